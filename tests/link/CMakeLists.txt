# A file built by g++ and one built by nvcc, for different vector instructions, linked in both orders.

add_library(link-host OBJECT host.cpp)
target_link_libraries(link-host PRIVATE tensorlab::tensorlab)
add_library(link-device OBJECT device.cu)
target_link_libraries(link-device PRIVATE tensorlab::cuda)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_target_properties(link-device PROPERTIES TENSORLAB_MARCH x86-64)
endif()
# Nothing is inlined, so that the linker has two copies of each shared function to choose from.
target_compile_options(link-host PRIVATE -O0)

function(tensorlab_link_test first second)
  set(program cuda-link-${first}-first-tests)
  add_executable(${program} $<TARGET_OBJECTS:link-${first}> $<TARGET_OBJECTS:link-${second}>)
  target_link_libraries(${program} PRIVATE cuda-main)
  set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX)
  add_dependencies(cuda-tests ${program})
  tensorlab_test_file(cuda.link.${first}-first cuda ${program} link/host.cpp)
  # The cases that stay on the Cpu need no card.
  tensorlab_test(link.${first}-first LABELS build COMMAND $<TARGET_FILE:${program}> --no-skip --test-suite=no-gpu)
endfunction()

tensorlab_link_test(host device)
tensorlab_link_test(device host)
