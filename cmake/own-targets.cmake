# Settings for the project's own programs and tests. None of them reaches a project that uses tensorlab.

set(tensorlab_own_headers "")
foreach(component speech records images)
  if(NOT tensorlab_${component}_FOUND)
    message(FATAL_ERROR "tensorlab's programs and tests need ${tensorlab_${component}_MISSING}; "
                        "scripts/install-dependencies installs that")
  endif()
  list(APPEND tensorlab_own_headers tensorlab::${component})
endforeach()

set(tensorlab_own_components ${tensorlab_own_headers})
set(tensorlab_own_core tensorlab::io)
set(tensorlab_own_cuda tensorlab::cuda)
if(TENSORLAB_PREBUILT)
  set(tensorlab_own_core tensorlab::prebuilt)
  set(tensorlab_own_cuda tensorlab::prebuilt-cuda)
  list(APPEND tensorlab_own_components tensorlab::prebuilt-speech)
endif()

# The language of a file that uses Cuda. With the prebuilt libraries, only one that has device code of its own needs nvcc.
function(tensorlab_cuda_language result source)
  cmake_path(ABSOLUTE_PATH source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  file(STRINGS "${source}" device_code REGEX "TENSORLAB_HOST_DEVICE|__global__|__device__|\\.cuh>|user_op\\.hpp" LIMIT_COUNT 1)
  if(TENSORLAB_PREBUILT AND NOT device_code)
    set(${result} CXX PARENT_SCOPE)
  else()
    set(${result} CUDA PARENT_SCOPE)
  endif()
endfunction()

# Lets `source`, a file of `target`, use Cuda if this build has it.
function(tensorlab_use_cuda target source)
  if(TENSORLAB_WITH_CUDA)
    tensorlab_cuda_language(language "${source}")
    set_source_files_properties("${source}" PROPERTIES LANGUAGE ${language})
    target_link_libraries(${target} PRIVATE ${tensorlab_own_cuda})
  endif()
endfunction()

# What the programs that train are linked with.
set(tensorlab_job_components "")
foreach(component mpi nccl)
  if(tensorlab_${component}_FOUND)
    list(APPEND tensorlab_job_components tensorlab::${component})
    message(STATUS "tensorlab: ${component} is on")
  endif()
endforeach()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin$<0:>")  # the same for every configuration

find_program(TENSORLAB_CCACHE ccache)
if(TENSORLAB_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${TENSORLAB_CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER "${TENSORLAB_CCACHE}")
endif()

# Adds flags of the host compiler to this folder's targets, whether or not nvcc drives it.
function(tensorlab_add_host_flags)
  foreach(flag IN LISTS ARGN)
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>${flag}")
  endforeach()
endfunction()

tensorlab_add_host_flags(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # clang 19 blames each call of std::stable_sort for a deprecated function inside libstdc++ 12. g++ reports real ones.
  tensorlab_add_host_flags(-Wno-deprecated-declarations)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ then collects no garbage below 2 GB, which spares an eighth of its time.
  tensorlab_add_host_flags(--param=ggc-min-heapsize=1000000)
endif()
if(TENSORLAB_WARNINGS_AS_ERRORS)
  tensorlab_add_host_flags(-Werror)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()

string(REPLACE "," ";" sanitizers "${TENSORLAB_SANITIZE}")
foreach(sanitizer IN LISTS sanitizers)
  tensorlab_add_host_flags(-fsanitize=${sanitizer} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${sanitizer})
endforeach()

set(tensorlab_light_sanitizer_flags "")
set(tensorlab_kernel_sanitizer_flags "")
if(TENSORLAB_SANITIZE STREQUAL "address,undefined")
  # This check opens a pipe, so it reports a false error in the tests that use up all file descriptors.
  tensorlab_add_host_flags(-fno-sanitize=vptr)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    tensorlab_add_host_flags(--param=asan-instrumentation-with-call-threshold=0)
    # For code that parses no files, these halve the time that g++ takes. ASan still reports the null, dangling and
    # overflowing pointers that the omitted checks are about, once they are used.
    set(tensorlab_light_sanitizer_flags -fno-sanitize=null,alignment,object-size,pointer-overflow
        -fsanitize-undefined-trap-on-error)
    # Without these, each SIMD value lives on the stack and is checked there, and the kernels are 20 times as slow.
    set(tensorlab_kernel_sanitizer_flags ${tensorlab_light_sanitizer_flags} -O1 -fno-sanitize-address-use-after-scope)
  endif()
endif()

message(STATUS "tensorlab: ${CMAKE_BUILD_TYPE} build with ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}, "
               "-march=${TENSORLAB_MARCH}")
