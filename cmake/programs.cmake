# The examples and the benchmark program.

find_package(CLI11 REQUIRED)

# `device_source` is a .cpp file that nvcc compiles when CUDA is on.
function(tensorlab_program name device_source)
  add_executable(${name} ${device_source} ${ARGN})
  target_link_libraries(${name} PRIVATE tensorlab::speech CLI11::CLI11)
  if(TENSORLAB_WITH_CUDA)
    set_source_files_properties(${device_source} PROPERTIES LANGUAGE CUDA)
    target_link_libraries(${name} PRIVATE tensorlab::cuda)
  endif()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" examples/speech/*.cpp)
tensorlab_program(tensorlab-speech examples/speech/placement.cpp ${sources})
if(TENSORLAB_WITH_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" examples/speech/*.cu)
  target_sources(tensorlab-speech PRIVATE ${sources})
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" benchmarks/*.cpp)
tensorlab_program(tensorlab-bench benchmarks/workloads.cpp ${sources})

set(tensorlab_examples "")
file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp examples/*.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(TENSORLAB_WITH_CUDA OR source MATCHES "cpp$")
    tensorlab_program(${name} "${source}")
    list(APPEND tensorlab_examples ${name})
  endif()
endforeach()
