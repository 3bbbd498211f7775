# The prebuilt libraries against the headers alone. One program is built in each mode, for every device.

add_executable(model-prebuilt model.cpp)
target_link_libraries(model-prebuilt PRIVATE tensorlab::prebuilt)
# As a project with no build type has it, or a Python extension.
target_compile_options(model-prebuilt PRIVATE -O0)
set_target_properties(model-prebuilt PROPERTIES TENSORLAB_MARCH none CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

if(TENSORLAB_WITH_CUDA)
  target_link_libraries(model-prebuilt PRIVATE tensorlab::prebuilt-cuda)
  file(CONFIGURE OUTPUT model.cu CONTENT "#include \"prebuilt/model.cpp\"\n")
  add_executable(model-header-only "${CMAKE_CURRENT_BINARY_DIR}/model.cu")
  target_link_libraries(model-header-only PRIVATE tensorlab::cuda)
else()
  add_executable(model-header-only model.cpp)
  target_link_libraries(model-header-only PRIVATE tensorlab::tensorlab)
endif()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
foreach(device IN LISTS devices)
  string(REPLACE cpu build label ${device})
  tensorlab_test(${device}.prebuilt.modes LABELS ${label} ENVIRONMENT TENSORLAB_NO_CPU_WARNING=0
    COMMAND bash "${here}/modes_test.sh" $<TARGET_FILE:model-prebuilt> $<TARGET_FILE:model-header-only> ${device})
endforeach()
if(TARGET tensorlab-kernels-avx512 AND TENSORLAB_BUILD_PROGRAMS)
  tensorlab_test(prebuilt.instructions LABELS build COMMAND bash "${here}/instructions_test.sh" $<TARGET_FILE:tensorlab-doctor>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  tensorlab_test(prebuilt.shared-state LABELS build
    COMMAND ${python} "${here}/shared_state_test.py" "${CMAKE_CXX_COMPILER}" ${header_flags})
endif()
