find_package(doctest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(component dlpack linalg)
  if(NOT tensorlab_${component}_FOUND)
    message(FATAL_ERROR "tensorlab's tests need ${tensorlab_${component}_MISSING}; "
                        "'scripts/install-dependencies tests' installs what is missing")
  endif()
endforeach()

cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH parent)
set(TENSORLAB_SHARED_DATA "${parent}/shared/data" CACHE PATH "Optional test data; tests that need it skip without it")
option(TENSORLAB_SIMULATOR "Build the simulator, on which the Cuda tests run where there is no GPU" ON)

# Compiling takes the tests far longer than running does. The prebuilt kernels and all device code stay optimised.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
if(TENSORLAB_PREBUILT)
  set(CMAKE_CXX_FLAGS_RELEASE -O0)
endif()
set(CMAKE_CUDA_FLAGS_RELEASE -O0)
if(tensorlab_test_architectures)
  set(CMAKE_CUDA_ARCHITECTURES ${tensorlab_test_architectures})
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
include_directories("${CMAKE_CURRENT_SOURCE_DIR}")
add_compile_definitions(DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_VOID_CAST_EXPRESSIONS)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_DEFINITIONS "TENSORLAB_SHARED_DATA=\"${TENSORLAB_SHARED_DATA}\"")
link_libraries(doctest::doctest)
# nvcc warns that a lambda such as []<class T>() {} cannot become a function pointer, which no test asks of it.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--diag-suppress=445>")

include("${PROJECT_SOURCE_DIR}/cmake/join-sources.cmake")
include("${PROJECT_SOURCE_DIR}/cmake/test-folders.cmake")
file(GLOB_RECURSE references CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/reference"
     reference/*.txt reference/*.json reference/*.safetensors)
foreach(reference IN LISTS references)
  configure_file(reference/${reference} ${reference} COPYONLY)
endforeach()

# For the tests that run a compiler themselves.
set(python "${Python3_EXECUTABLE}" -B)
set(folders ${TENSORLAB_xsimd_INCLUDE_DIR} ${TENSORLAB_rapidjson_INCLUDE_DIR} ${TENSORLAB_sndfile_INCLUDE_DIR}
            ${TENSORLAB_soxr_INCLUDE_DIR} ${TENSORLAB_utf8proc_INCLUDE_DIR} ${TENSORLAB_dlpack_INCLUDE_DIR}
            ${TENSORLAB_avformat_INCLUDE_DIR} ${TENSORLAB_zlib_INCLUDE_DIR} ${TENSORLAB_protozero_INCLUDE_DIR} ${TENSORLAB_turbojpeg_INCLUDE_DIR}
            ${TENSORLAB_png_INCLUDE_DIR} ${TENSORLAB_sentencepiece_INCLUDE_DIR} ${MPI_CXX_INCLUDE_DIRS})
list(REMOVE_ITEM folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM folders PREPEND -I)
set(header_flags -std=c++20 "-I${PROJECT_SOURCE_DIR}/include" ${folders})

set(with_pytorch bash "${CMAKE_CURRENT_SOURCE_DIR}/support/with_pytorch.sh")

set(devices cpu)
set(tensorlab_simulates OFF)
if(TENSORLAB_WITH_CUDA)
  list(APPEND devices cuda)
  if(TENSORLAB_SIMULATOR AND CUDAToolkit_VERSION_MAJOR EQUAL 13)
    set(tensorlab_simulates ON)
    add_subdirectory(simulator)
  elseif(TENSORLAB_SIMULATOR)
    message(STATUS "tensorlab: the simulator is off: it needs CUDA 13, so without a GPU the Cuda tests are skipped")
  endif()
endif()
if(NOT tensorlab_simulates)
  file(REMOVE "${PROJECT_BINARY_DIR}/CTestCustom.cmake")  # an earlier configuration's notice of the simulator
endif()

foreach(device IN LISTS devices)
  add_custom_target(${device}-tests)
  add_library(${device}-main OBJECT support/main.cpp)
  if(device STREQUAL "cuda")
    target_compile_definitions(cuda-main PRIVATE TENSORLAB_TESTS_NEED_GPU)
    target_link_libraries(cuda-main PUBLIC ${tensorlab_own_cuda})
    if(tensorlab_simulates)
      add_dependencies(cuda-main cudasim)
    endif()
  endif()
  foreach(folder core ops nn optim data diagnostics acoustics)
    tensorlab_test_folder(${folder} ${device})
  endforeach()
  set(job_component mpi)
  if(device STREQUAL "cuda")
    set(job_component nccl)
  endif()
  if(tensorlab_${job_component}_FOUND)
    tensorlab_test_folder(distributed ${device})
    target_link_libraries(${device}-distributed-tests PRIVATE tensorlab::${job_component})
    if(TENSORLAB_BUILD_PROGRAMS AND NOT TENSORLAB_SANITIZE)
      tensorlab_test(${device}.distributed.program LABELS ${device} distributed COMMAND bash
        "${CMAKE_CURRENT_SOURCE_DIR}/distributed/program_test.sh" $<TARGET_FILE:tensorlab-speech> ${device}
        $<TARGET_FILE:${device}-distributed-tests>)
    endif()
  else()
    tensorlab_test(${device}.distributed LABELS ${device} COMMAND sh -c "echo 'skipped: no ${job_component}' && exit 77")
  endif()
  if(TENSORLAB_BUILD_PROGRAMS)
    add_dependencies(${device}-tests tensorlab-speech)
    set(mode ${device})
    if(device STREQUAL "cpu" AND TENSORLAB_SANITIZE)
      set(mode brief)
    endif()
    tensorlab_test(${device}.speech.program LABELS ${device} COMMAND bash
      "${CMAKE_CURRENT_SOURCE_DIR}/speech/program_test.sh" $<TARGET_FILE:tensorlab-speech> ${mode}
      "${CMAKE_CURRENT_SOURCE_DIR}/reference/wav2vec2-base")
    if(device STREQUAL "cuda")
      tensorlab_test(cuda.speech.counts LABELS cuda COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/speech/program_test.sh"
        $<TARGET_FILE:tensorlab-speech> counts "${CMAKE_CURRENT_SOURCE_DIR}/reference/wav2vec2-base")
    endif()
    if(NOT TENSORLAB_SANITIZE)
      tensorlab_test(${device}.doctor LABELS ${device} COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/diagnostics/doctor_test.sh"
        $<TARGET_FILE:tensorlab-doctor> ${device} $<TARGET_FILE:tensorlab-speech>)
    endif()
  endif()
endforeach()
foreach(folder linalg io inference input speech train)
  tensorlab_test_folder(${folder} cpu)
endforeach()
# No other program links LAPACK, which shows that nothing else needs it.
target_link_libraries(cpu-linalg-tests PRIVATE tensorlab::linalg)
if(TENSORLAB_FFMPEG)
  # The same cases as a build without FFmpeg has them.
  add_executable(cpu-sndfile-tests io/audio_test.cpp)
  target_compile_options(cpu-sndfile-tests PRIVATE -UTENSORLAB_WITH_FFMPEG -O0)
  target_link_libraries(cpu-sndfile-tests PRIVATE cpu-main tensorlab::audio ${tensorlab_own_core})
  add_dependencies(cpu-tests cpu-sndfile-tests)
  tensorlab_test(cpu.io.audio.no-ffmpeg LABELS cpu COMMAND $<TARGET_FILE:cpu-sndfile-tests> --test-suite-exclude=samples)
  tensorlab_test(cpu.io.audio.no-ffmpeg.samples LABELS cpu COMMAND $<TARGET_FILE:cpu-sndfile-tests> --test-suite=samples)
endif()

if(NOT TENSORLAB_SANITIZE OR TENSORLAB_WITH_CUDA)
  add_subdirectory(link)
endif()
if(TENSORLAB_WITH_CUDA)
  tensorlab_test(cuda.core.no-card LABELS cuda ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
    COMMAND $<TARGET_FILE:cuda-core-tests> --no-skip --test-suite=no-card)
  # The same case, always with NVIDIA's own runtime.
  tensorlab_test(build.no-card LABELS build ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
    COMMAND $<TARGET_FILE:cuda-core-tests> --no-skip --test-suite=no-card)
  tensorlab_test(cuda.data.uploads LABELS cuda
    COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/data/uploads_test.sh" $<TARGET_FILE:cuda-data-tests>)
  tensorlab_write_cuda_test_list("${CMAKE_CURRENT_BINARY_DIR}/cuda-tests.txt")
  if(TENSORLAB_BUILD_PROGRAMS)
    tensorlab_test(speech.missing-libraries LABELS examples
      COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/speech/libraries_test.sh" $<TARGET_FILE:tensorlab-speech>)
    tensorlab_test(cuda.gpu-bundle LABELS cuda COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/build/gpu_bundle_test.sh"
      "${PROJECT_SOURCE_DIR}/scripts/assemble-gpu-bundle" "${PROJECT_BINARY_DIR}")
  endif()
else()
  tensorlab_test(cuda.not-built LABELS cuda COMMAND sh -c "echo 'skipped: this build has no CUDA' && exit 77")
endif()
if(NOT TENSORLAB_SANITIZE)
  add_subdirectory(api)
  add_subdirectory(threads)
  if(TENSORLAB_PREBUILT)
    add_subdirectory(prebuilt)
  endif()
  tensorlab_test_folder(docs cpu)
  if(TENSORLAB_SENTENCEPIECE)
    # The same file, as a build without SentencePiece has it.
    add_executable(cpu-no-sentencepiece-tests speech/subwords_test.cpp)
    target_compile_options(cpu-no-sentencepiece-tests PRIVATE -UTENSORLAB_WITH_SENTENCEPIECE -O0)
    target_link_libraries(cpu-no-sentencepiece-tests PRIVATE cpu-main tensorlab::speech ${tensorlab_own_core})
    add_dependencies(cpu-tests cpu-no-sentencepiece-tests)
    tensorlab_test(cpu.speech.no-sentencepiece LABELS cpu COMMAND $<TARGET_FILE:cpu-no-sentencepiece-tests>)
  endif()
endif()
add_subdirectory(build)
add_subdirectory(peers/opinfo/driver)
add_subdirectory(registry)
if(TENSORLAB_BUILD_PROGRAMS)
  set(speech bash "${CMAKE_CURRENT_SOURCE_DIR}/speech")
  foreach(name mandarin resume faults learning lm evaluate tune convert phones)
    tensorlab_test(speech.${name} LABELS examples COMMAND ${speech}/${name}_test.sh $<TARGET_FILE:tensorlab-speech>)
  endforeach()
  if(TENSORLAB_SENTENCEPIECE)
    tensorlab_test(speech.subwords LABELS examples COMMAND ${speech}/subwords_test.sh $<TARGET_FILE:tensorlab-speech>)
  endif()
  tensorlab_test(speech.transcribe LABELS examples COMMAND ${speech}/transcribe_test.sh
    $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference/wav2vec2-base")
  tensorlab_test(speech.released-folders LABELS examples COMMAND ${speech}/released_folders_test.sh
    $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference/model-folders-1.tar.xz")
  tensorlab_test(speech.released-runs LABELS examples COMMAND ${speech}/released_runs_test.sh
    $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference/scratch-runs-1.tar.xz")
  if(TENSORLAB_CURL)
    foreach(name hub hub_faults)
      tensorlab_test(speech.${name} LABELS examples COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/speech/${name}_test.py"
        $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference/wav2vec2-base")
    endforeach()
  endif()
  tensorlab_test(speech.pretrained LABELS pretrained
    COMMAND ${speech}/pretrained_test.sh $<TARGET_FILE:tensorlab-speech> "${TENSORLAB_SHARED_DATA}/formats/speech")
  tensorlab_test(speech.fine-tuning LABELS examples COMMAND ${speech}/fine_tuning_test.sh
    $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference")
  tensorlab_test(speech.parakeet LABELS examples COMMAND ${speech}/parakeet_test.sh
    $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference")
  tensorlab_test(speech.quantize LABELS examples COMMAND ${speech}/quantize_test.sh
    $<TARGET_FILE:tensorlab-speech> "${CMAKE_CURRENT_SOURCE_DIR}/reference")
  tensorlab_test(speech.whisper-tiny LABELS pretrained
    COMMAND ${speech}/whisper_tiny_test.sh $<TARGET_FILE:tensorlab-speech> "${TENSORLAB_SHARED_DATA}/formats/speech")
  add_subdirectory(examples)
endif()
