# The registry against the table in the docs, and against the kernels that the other tests ran.

set(ops "${CMAKE_CURRENT_BINARY_DIR}/ops.inc")
file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
add_custom_command(OUTPUT "${ops}" DEPENDS list_ops.py ${headers}
  COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/list_ops.py" "${ops}" "${CMAKE_CXX_COMPILER}" ${header_flags})
add_custom_target(list-ops DEPENDS "${ops}")

add_executable(print-registry print.cpp)
add_dependencies(print-registry list-ops)
add_dependencies(cpu-tests print-registry)
target_include_directories(print-registry PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(print-registry PRIVATE ${tensorlab_own_core} ${tensorlab_job_components})
tensorlab_use_cuda(print-registry print.cpp)

set(jobs_are_built 0)
if(tensorlab_nccl_FOUND OR (tensorlab_mpi_FOUND AND NOT TENSORLAB_WITH_CUDA))
  set(jobs_are_built 1)
endif()
set(compare "${CMAKE_COMMAND}" -E env JOBS_ARE_BUILT=${jobs_are_built} ${python} "${CMAKE_CURRENT_SOURCE_DIR}/registry_test.py" $<TARGET_FILE:print-registry>)
set(page "${PROJECT_SOURCE_DIR}/docs/support.md")
add_custom_target(support-table COMMAND ${compare} write "${page}" DEPENDS print-registry)
tensorlab_test(build.support-table LABELS build COMMAND ${compare} table "${page}")

foreach(device IN LISTS devices)
  get_property(traces GLOBAL PROPERTY tensorlab_${device}_traces)
  string(REPLACE c C backend ${device})
  tensorlab_test(${device}.registry LABELS ${device} COMMAND ${compare} tested ${backend} ${traces})
  set_tests_properties(${device}.registry PROPERTIES FIXTURES_REQUIRED ${device}-traces)
endforeach()
