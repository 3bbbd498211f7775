# The installed programs, the benchmark programs and the examples.

find_package(CLI11 REQUIRED)
if(TENSORLAB_QUICK_BUILD)
  set(CMAKE_CUDA_FLAGS_RELEASE -DNDEBUG)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
  # The tests train and transcribe with this file's kernels.
  if(TENSORLAB_SANITIZE)
    set_source_files_properties(programs/speech/on_cpu.cpp PROPERTIES COMPILE_OPTIONS "${tensorlab_quick_sanitizer_flags}")
  else()
    set_source_files_properties(programs/speech/on_cpu.cpp PROPERTIES COMPILE_OPTIONS -O3)
  endif()
endif()

# `device_source` is a .cpp file that nvcc compiles when CUDA is on. It comes last, so that of the inline functions that
# it shares with the other files, the linker takes theirs.
function(tensorlab_program name device_source)
  list(REMOVE_ITEM ARGN ${device_source})
  add_executable(${name} ${ARGN} ${device_source})
  target_link_libraries(${name} PRIVATE ${tensorlab_own_components} CLI11::CLI11)
  if(TENSORLAB_WITH_CUDA)
    set_source_files_properties(${device_source} PROPERTIES LANGUAGE CUDA)
    # Their tests train on Cpu.
    if(TENSORLAB_QUICK_BUILD AND name MATCHES "^0[6-9]")
      set_source_files_properties(${device_source} PROPERTIES COMPILE_OPTIONS -O1)
      # Without a GPU, their device code is only compiled.
      if(tensorlab_test_architectures AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
        set_property(SOURCE ${device_source} APPEND PROPERTY COMPILE_OPTIONS --Ofast-compile=max)
      endif()
    endif()
    target_link_libraries(${name} PRIVATE tensorlab::cuda)
  endif()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" programs/speech/*.cpp)
tensorlab_program(tensorlab-speech programs/speech/placement.cpp ${sources})
target_link_libraries(tensorlab-speech PRIVATE ${tensorlab_job_components})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" benchmarks/*.cpp)
tensorlab_program(tensorlab-bench benchmarks/workloads.cpp ${sources})

function(tensorlab_host_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${tensorlab_own_components} CLI11::CLI11)
endfunction()

tensorlab_host_program(tensorlab-records programs/records/main.cpp)
tensorlab_host_program(tensorlab-bench-decode benchmarks/speech/decode.cpp)
tensorlab_host_program(tensorlab-bench-input benchmarks/input/main.cpp)

find_package(benchmark QUIET)
find_library(TENSORLAB_openblas_LIBRARY openblas)
if(benchmark_FOUND AND TENSORLAB_openblas_LIBRARY)
  tensorlab_host_program(tensorlab-bench-kernels benchmarks/kernels/main.cpp)
  target_link_libraries(tensorlab-bench-kernels PRIVATE benchmark::benchmark "${TENSORLAB_openblas_LIBRARY}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/doctor.cmake")

set(tensorlab_examples "")
file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp examples/*.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(TENSORLAB_WITH_CUDA OR source MATCHES "cpp$")
    tensorlab_program(${name} "${source}")
    target_link_libraries(${name} PRIVATE ${tensorlab_job_components})
    if(tensorlab_test_architectures)
      set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES ${tensorlab_test_architectures})
    endif()
    list(APPEND tensorlab_examples ${name})
  endif()
endforeach()
