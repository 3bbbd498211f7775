# Programs that share the library among threads, under ThreadSanitizer.

# Older sanitizers do not start where a kernel spreads addresses widely.
execute_process(COMMAND setarch -R true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
if(NOT refused)
  set(launcher setarch -R)
endif()

function(tensorlab_threads_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;ARGUMENTS")
  add_executable(threads-${name} ${arg_SOURCES})
  # The sanitizer cannot see into the prebuilt libraries.
  target_link_libraries(threads-${name} PRIVATE ${tensorlab_own_headers})
  target_compile_options(threads-${name} PRIVATE -fsanitize=thread -Og)
  target_link_options(threads-${name} PRIVATE -fsanitize=thread)
  tensorlab_test(threads.${name} LABELS threads COMMAND ${launcher} $<TARGET_FILE:threads-${name}> ${arg_ARGUMENTS})
  set_tests_properties(threads.${name} PROPERTIES ENVIRONMENT
    "OMP_NUM_THREADS=2;TSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/suppressions.txt'")
endfunction()

tensorlab_threads_test(recognizer SOURCES recognizer.cpp ARGUMENTS "${PROJECT_SOURCE_DIR}/tests/reference/wav2vec2-base")
tensorlab_threads_test(kernels SOURCES kernels.cpp $<TARGET_OBJECTS:cpu-main>)
tensorlab_threads_test(loader SOURCES ../input/pipeline_test.cpp ../data/batches_test.cpp $<TARGET_OBJECTS:cpu-main>)
