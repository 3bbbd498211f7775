# Installs the headers and the package that find_package(tensorlab) reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_DATADIR}/cmake/tensorlab")
configure_package_config_file(cmake/tensorlab-config.cmake.in tensorlab-config.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A program that is written for one release builds with all later ones.
write_basic_package_version_file(tensorlab-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY include/tensorlab TYPE INCLUDE COMPONENT library)
install(FILES LICENSE README.md CONTRIBUTING.md TYPE DOC COMPONENT library)
install(DIRECTORY docs TYPE DOC COMPONENT library)
install(FILES cmake/components.cmake cmake/cuda-libraries.cmake "${PROJECT_BINARY_DIR}/tensorlab-config.cmake"
              "${PROJECT_BINARY_DIR}/tensorlab-config-version.cmake"
        DESTINATION "${package_dir}" COMPONENT library)
if(TENSORLAB_PREBUILT)
  set(libraries tensorlab-core tensorlab-kernels)
  foreach(part speech speech-cli cuda)
    set(installed_${part}_library "")
    if(TARGET "${tensorlab_prebuilt_${part}_library}")
      list(APPEND libraries ${tensorlab_prebuilt_${part}_library})
      set(installed_${part}_library "\${tensorlab_library_dir}/libtensorlab-${part}.so.${PROJECT_VERSION}")
    endif()
  endforeach()
  install(TARGETS ${libraries} LIBRARY COMPONENT prebuilt)
  if(TARGET tensorlab-kernels-avx512)
    install(TARGETS tensorlab-kernels-avx512
      LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/glibc-hwcaps/x86-64-v4" COMPONENT prebuilt NAMELINK_SKIP)
  endif()
  configure_package_config_file(cmake/tensorlab-prebuilt.cmake.in tensorlab-prebuilt.cmake
    INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_LIBDIR
    NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
  install(FILES "${PROJECT_BINARY_DIR}/tensorlab-prebuilt.cmake" DESTINATION "${package_dir}" COMPONENT prebuilt)
endif()
if(TENSORLAB_BUILD_PROGRAMS)
  set_target_properties(tensorlab-speech tensorlab-records tensorlab-bench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(TENSORLAB_PREBUILT)
    file(RELATIVE_PATH from_programs "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    set_property(TARGET tensorlab-speech tensorlab-records tensorlab-bench PROPERTY INSTALL_RPATH "$ORIGIN/${from_programs}")
    set_property(TARGET ${tensorlab_modules} PROPERTY INSTALL_RPATH "$ORIGIN/../../bin/${from_programs}")
  endif()
  install(TARGETS tensorlab-speech tensorlab-records tensorlab-bench tensorlab-doctor OPTIONAL COMPONENT programs)
  install(TARGETS ${tensorlab_modules} DESTINATION "${CMAKE_INSTALL_BINDIR}/../lib/tensorlab" OPTIONAL
          COMPONENT programs)
endif()
