# The installed programs, the benchmark programs and the examples.

find_package(CLI11 REQUIRED)

function(tensorlab_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${tensorlab_own_components} CLI11::CLI11)
endfunction()

# For files that only join prebuilt code together, more optimisation than this gains nothing and takes twice as long.
function(tensorlab_optimise_lightly)
  if(TENSORLAB_PREBUILT)
    set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:$<$<CONFIG:Release>:-O1>>")
  endif()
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
tensorlab_program(tensorlab-speech ${sources})
tensorlab_optimise_lightly(${sources} programs/speech/on_cuda.cu programs/doctor/main.cpp)
if(tensorlab_mpi_FOUND)
  target_link_libraries(tensorlab-speech PRIVATE tensorlab::mpi)
endif()
if(TENSORLAB_WITH_CUDA)
  tensorlab_module(tensorlab-speech speech-cuda programs/speech/on_cuda.cu
    ${tensorlab_own_components} ${tensorlab_job_components})
  tensorlab_use_cuda(speech-cuda programs/speech/on_cuda.cu)
  # The module must share the program's allocator, generators and other process-wide state.
  set_target_properties(tensorlab-speech PROPERTIES ENABLE_EXPORTS ON)
  set_source_files_properties(programs/speech/placement.cpp PROPERTIES COMPILE_DEFINITIONS TENSORLAB_HAS_CUDA_MODULE)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" benchmarks/*.cpp)
tensorlab_program(tensorlab-bench ${sources})
tensorlab_use_cuda(tensorlab-bench benchmarks/workloads.cpp)
tensorlab_optimise_lightly(${sources})

tensorlab_program(tensorlab-records programs/records/main.cpp)
tensorlab_program(tensorlab-bench-decode benchmarks/speech/decode.cpp)
tensorlab_program(tensorlab-bench-input benchmarks/input/main.cpp)
tensorlab_program(tensorlab-bench-ops benchmarks/ops/main.cpp)
tensorlab_optimise_lightly(benchmarks/ops/main.cpp)

find_package(benchmark QUIET)
find_library(TENSORLAB_openblas_LIBRARY openblas)
if(benchmark_FOUND AND TENSORLAB_openblas_LIBRARY)
  tensorlab_program(tensorlab-bench-kernels benchmarks/kernels/main.cpp)
  target_link_libraries(tensorlab-bench-kernels PRIVATE benchmark::benchmark "${TENSORLAB_openblas_LIBRARY}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/doctor.cmake")

set(tensorlab_examples "")
file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp examples/*.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(TENSORLAB_WITH_CUDA OR source MATCHES "cpp$")
    tensorlab_program(${name} "${source}")
    tensorlab_use_cuda(${name} "${source}")
    tensorlab_optimise_lightly("${source}")
    target_link_libraries(${name} PRIVATE ${tensorlab_job_components})
    if(tensorlab_test_architectures)
      set_target_properties(${name} PROPERTIES CUDA_ARCHITECTURES ${tensorlab_test_architectures})
    endif()
    list(APPEND tensorlab_examples ${name})
  endif()
endforeach()
