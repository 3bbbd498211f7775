# The prebuilt libraries. They have no logic of their own: their files include the headers and instantiate them.
# cmake/components.cmake has the targets that users link.

include("${PROJECT_SOURCE_DIR}/cmake/join-sources.cmake")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(folder "${PROJECT_BINARY_DIR}/lib")

# They serve any processor with AVX2, and take AVX-512 where it is there, unless TENSORLAB_MARCH names one kind. For
# the sanitizers, this machine's is enough.
set(march portable)
if(NOT TENSORLAB_MARCH MATCHES "^(|none|native)$" OR (TENSORLAB_SANITIZE AND TENSORLAB_MARCH))
  set(march ${TENSORLAB_MARCH})
elseif(TENSORLAB_MARCH STREQUAL "native" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  file(STRINGS /proc/cpuinfo has_avx2 REGEX " avx2 " LIMIT_COUNT 1)
  if(NOT has_avx2)
    set(march native)
  endif()
endif()

# Gives a library or its objects the flags that hold whatever the build type is.
function(tensorlab_prebuilt_flags target optimisation)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON TENSORLAB_MARCH ${march}
    INTERPROCEDURAL_OPTIMIZATION OFF CXX_VISIBILITY_PRESET default CUDA_VISIBILITY_PRESET default
    VISIBILITY_INLINES_HIDDEN OFF UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-fno-semantic-interposition")
  if(NOT TENSORLAB_SANITIZE)
    target_compile_options(${target} PRIVATE ${optimisation})
    target_compile_definitions(${target} PRIVATE NDEBUG)
  endif()
endfunction()

# tensorlab_library(TARGET FILE_NAME OPTIMISATION SOURCES...)
function(tensorlab_library target name optimisation)
  add_library(${target} SHARED ${ARGN})
  tensorlab_prebuilt_flags(${target} ${optimisation})
  # The ABI holds for one release. A library calls its own copies of inline functions, since the program's may be slower.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} VERSION ${PROJECT_VERSION} DEBUG_POSTFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${folder}$<0:>" INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  if(NOT TENSORLAB_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Compiles fronts.cpp into `target` for the indices and for each further argument, which is a dtype. `macros` choose the
# device.
function(tensorlab_add_fronts target macros)
  foreach(dtype indices ${ARGN})
    set(objects ${target}-${dtype})
    add_library(${objects} OBJECT EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/prebuilt/fronts.cpp")
    tensorlab_prebuilt_flags(${objects} -O2)
    target_compile_definitions(${objects} PRIVATE ${macros} $<$<NOT:$<STREQUAL:${dtype},indices>>:FRONTS_DTYPE=${dtype}>
      "$<$<IN_LIST:${dtype},half;bf16>:FRONTS_ARE_NARROW>")
    target_link_libraries(${objects} PRIVATE tensorlab::tensorlab $<$<STREQUAL:${target},tensorlab-cuda>:tensorlab::cuda>)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
  endforeach()
endfunction()

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp)
# In a large file the compiler inlines less, so the kernels that are built for speed stay apart.
set(cpu_kernels ${kernels})
if(TENSORLAB_SANITIZE)
  tensorlab_joined_sources(cpu_kernels kernels cpp 7 ${kernels})
endif()
tensorlab_library(tensorlab-kernels tensorlab-kernels -O3 ${cpu_kernels} instructions.cpp)
target_link_libraries(tensorlab-kernels PRIVATE tensorlab::tensorlab)
set_source_files_properties(${cpu_kernels} PROPERTIES COMPILE_OPTIONS "${tensorlab_kernel_sanitizer_flags}")
set_source_files_properties(fronts.cpp speech/engine.cpp PROPERTIES COMPILE_OPTIONS "${tensorlab_light_sanitizer_flags}")

if(march STREQUAL "portable" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # The dynamic linker takes a library from this folder in place of the one above, if the processor can run it.
  tensorlab_library(tensorlab-kernels-avx512 tensorlab-kernels -O3 ${kernels} instructions.cpp)
  target_link_libraries(tensorlab-kernels-avx512 PRIVATE tensorlab::tensorlab)
  set_target_properties(tensorlab-kernels-avx512 PROPERTIES TENSORLAB_MARCH x86-64-v4
    LIBRARY_OUTPUT_DIRECTORY "${folder}/glibc-hwcaps/x86-64-v4$<0:>")
  add_dependencies(tensorlab-kernels tensorlab-kernels-avx512)
endif()

tensorlab_library(tensorlab-core tensorlab -O2 runtime.cpp train.cpp)
tensorlab_add_fronts(tensorlab-core TENSORLAB_PREBUILT float double)
target_link_libraries(tensorlab-core PRIVATE tensorlab::io tensorlab-kernels)

if(tensorlab_speech_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS speech/*.cpp)
  tensorlab_library(tensorlab-speech-library tensorlab-speech -O2 ${sources})
  # It calls the plain functions that speech/runtime.cpp compiles.
  set_source_files_properties(speech/engine.cpp PROPERTIES COMPILE_DEFINITIONS TENSORLAB_PREBUILT_SPEECH)
  target_link_libraries(tensorlab-speech-library PRIVATE tensorlab::speech tensorlab::prebuilt)
endif()

if(tensorlab_speech-cli_FOUND)
  # It only parses flags and calls the other libraries, so more optimisation would gain nothing.
  tensorlab_library(tensorlab-speech-cli tensorlab-speech-cli -O1 cli/speech.cpp)
  target_link_libraries(tensorlab-speech-cli PRIVATE tensorlab::speech-cli tensorlab::prebuilt-speech)
endif()

if(TENSORLAB_WITH_CUDA)
  add_subdirectory(cuda)
endif()
