cmake_minimum_required(VERSION 3.22)
project(mine LANGUAGES CXX)

if(url)
  # [fetched]
  set(TENSORLAB_PREBUILT ON)
  include(FetchContent)
  FetchContent_Declare(tensorlab GIT_REPOSITORY "${url}" GIT_TAG main)
  FetchContent_MakeAvailable(tensorlab)
  # [/fetched]
  add_executable(train train.cpp)
  target_link_libraries(train PRIVATE tensorlab::prebuilt)
  return()
endif()

# [found]
find_package(tensorlab 1.0 REQUIRED COMPONENTS prebuilt)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE tensorlab::prebuilt)
# [/found]

if(WITH_CUDA)
  # [cuda]
  find_package(tensorlab 1.0 REQUIRED COMPONENTS prebuilt-cuda)
  target_link_libraries(train PRIVATE tensorlab::prebuilt-cuda)
  # [/cuda]
endif()

find_package(tensorlab REQUIRED COMPONENTS prebuilt-speech)
add_executable(recognize recognize.cpp)
target_link_libraries(recognize PRIVATE tensorlab::prebuilt-speech)

find_package(tensorlab REQUIRED COMPONENTS prebuilt-speech-cli OPTIONAL_COMPONENTS mpi)
add_executable(my-speech command_line.cpp)
target_link_libraries(my-speech PRIVATE tensorlab::prebuilt-speech-cli $<TARGET_NAME_IF_EXISTS:tensorlab::mpi>)
