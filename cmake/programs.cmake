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

function(tensorlab_host_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${tensorlab_own_components} CLI11::CLI11)
endfunction()

# A part of `program` that it loads from ../lib/tensorlab when it runs.
set(tensorlab_modules "")
function(tensorlab_module program name source)
  add_library(${name} MODULE "${source}")
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/tensorlab$<0:>")
  target_link_libraries(${program} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(${program} ${name})
  set(tensorlab_modules ${tensorlab_modules} ${name} PARENT_SCOPE)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" programs/speech/*.cpp)
tensorlab_host_program(tensorlab-speech ${sources})
if(tensorlab_mpi_FOUND)
  target_link_libraries(tensorlab-speech PRIVATE tensorlab::mpi)
endif()
if(TENSORLAB_WITH_CUDA)
  tensorlab_module(tensorlab-speech speech-cuda programs/speech/on_cuda.cu
    ${tensorlab_own_components} ${tensorlab_job_components} tensorlab::cuda)
  # The module must share the program's allocator, generators and other process-wide state.
  set_target_properties(tensorlab-speech PROPERTIES ENABLE_EXPORTS ON)
  set_source_files_properties(programs/speech/placement.cpp PROPERTIES COMPILE_DEFINITIONS TENSORLAB_HAS_CUDA_MODULE)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" benchmarks/*.cpp)
tensorlab_program(tensorlab-bench benchmarks/workloads.cpp ${sources})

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
