# [found]
cmake_minimum_required(VERSION 3.22)
project(mine LANGUAGES CXX)

set(TENSORLAB_MARCH native)  # for speed; tensorlab adds no -march unasked
find_package(tensorlab 1.0 REQUIRED COMPONENTS io)

add_executable(train train.cpp)
target_link_libraries(train PRIVATE tensorlab::io)
# [/found]

if(WITH_CUDA)
  # [cuda]
  enable_language(CUDA)
  find_package(tensorlab 1.0 REQUIRED COMPONENTS cuda)
  set_source_files_properties(train.cpp PROPERTIES LANGUAGE CUDA)
  set_target_properties(train PROPERTIES CUDA_ARCHITECTURES 80 CUDA_RUNTIME_LIBRARY Shared)
  target_link_libraries(train PRIVATE tensorlab::cuda)
  # [/cuda]
endif()

# [linalg]
find_package(tensorlab REQUIRED COMPONENTS linalg)
add_executable(solve solve.cpp)
target_link_libraries(solve PRIVATE tensorlab::linalg)
# [/linalg]

find_package(tensorlab REQUIRED COMPONENTS speech ${MORE_COMPONENTS})
add_executable(libraries libraries.cpp)
target_link_libraries(libraries PRIVATE tensorlab::speech)
