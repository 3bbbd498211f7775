# A user's project. It finds the installed tensorlab, or adds the source tree in TENSORLAB_SOURCE.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 80-virtual)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  set(cuda cuda)
endif()

if(TENSORLAB_SOURCE)
  add_subdirectory("${TENSORLAB_SOURCE}" tensorlab)
else()
  find_package(tensorlab 0.1 REQUIRED COMPONENTS speech ${cuda} ${MORE_COMPONENTS})
endif()

add_executable(user main.cpp)
target_link_libraries(user PRIVATE tensorlab::speech)
if(cuda)
  set_source_files_properties(main.cpp PROPERTIES LANGUAGE CUDA)
  target_link_libraries(user PRIVATE tensorlab::cuda)
endif()
