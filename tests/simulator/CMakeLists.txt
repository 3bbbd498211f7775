# The simulator, libcudasim.so, and the choice between it and a GPU.

set(outputs "${PROJECT_BINARY_DIR}/tests")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${outputs}$<0:>")  # the same for every configuration
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# It is preloaded into programs of every kind, such as the shell, so it never has a sanitizer.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

# Each unit joins several sources, which would otherwise spend most of their time on the same headers.
file(GLOB units CONFIGURE_DEPENDS units/*.cpp)
set(headers ${CUDAToolkit_INCLUDE_DIRS} "${TENSORLAB_cudnn_INCLUDE_DIR}")
set(libraries "${TENSORLAB_cudnn_LIBRARY}")
foreach(library cudart cublas cublasLt cufft curand)
  if(TARGET CUDA::${library})
    list(APPEND libraries $<TARGET_FILE:CUDA::${library}>)
  endif()
endforeach()
if(TENSORLAB_nccl_LIBRARY)
  list(APPEND headers "${TENSORLAB_nccl_INCLUDE_DIR}")
  list(APPEND libraries "${TENSORLAB_nccl_LIBRARY}")
else()
  list(FILTER units EXCLUDE REGEX "/nccl\\.cpp$")
endif()

add_library(cudasim-objects OBJECT ${units})
target_compile_features(cudasim-objects PRIVATE cxx_std_20)
target_include_directories(cudasim-objects PRIVATE src)
target_include_directories(cudasim-objects SYSTEM PRIVATE ${headers})
# It is optimised in every build type. Its integers wrap and its products round as those of PTX do.
target_compile_options(cudasim-objects PRIVATE -O2 "$<$<BOOL:${tensorlab_march}>:-march=${tensorlab_march}>"
  -fwrapv -ffp-contract=off -fno-strict-aliasing -fno-math-errno -fno-trapping-math -fno-semantic-interposition
  -Wno-psabi $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

add_custom_command(OUTPUT stubs.cpp COMMAND_EXPAND_LISTS VERBATIM
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/write-stubs" stubs.cpp $<TARGET_OBJECTS:cudasim-objects> ${libraries} ${headers}
  DEPENDS write-stubs src/api/passthrough src/libs/passthrough cudasim-objects $<TARGET_OBJECTS:cudasim-objects>)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp" PROPERTIES COMPILE_OPTIONS -O0)

find_package(Threads REQUIRED)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")
add_library(cudasim MODULE "${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp")
target_link_libraries(cudasim PRIVATE cudasim-objects Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cudasim PRIVATE "LINKER:--version-script=${exports},-Bsymbolic,-z,defs")
set_target_properties(cudasim PROPERTIES LINK_DEPENDS "${exports}")

add_executable(find-gpu find_gpu.cpp)
target_compile_features(find-gpu PRIVATE cxx_std_20)
target_include_directories(find-gpu PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(find-gpu PRIVATE CUDA::cudart)
set_target_properties(find-gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${outputs}$<0:>")
add_dependencies(cudasim find-gpu)

set(choice "${CMAKE_CURRENT_BINARY_DIR}/choose-device.cmake")
configure_file(choose-device.cmake.in "${choice}" @ONLY)
set_property(DIRECTORY .. APPEND PROPERTY TEST_INCLUDE_FILES "${choice}")
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/CTestCustom.cmake"
  CONTENT "set(CTEST_CUSTOM_POST_TEST [[\"${CMAKE_COMMAND}\" -P \"${choice}\"]])\n")

add_subdirectory(tests)
