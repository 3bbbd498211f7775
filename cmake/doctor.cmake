# tensorlab-doctor, which must start on any machine, and the probes that it loads from ../lib/tensorlab.

add_library(doctor-built-for OBJECT programs/doctor/built_for.cpp)
target_link_libraries(doctor-built-for PRIVATE tensorlab::tensorlab)
target_compile_definitions(doctor-built-for PRIVATE TENSORLAB_NO_CPU_CHECK)
target_compile_options(doctor-built-for PRIVATE -fno-sanitize=all)

add_executable(tensorlab-doctor programs/doctor/main.cpp $<TARGET_OBJECTS:doctor-built-for>)
target_compile_features(tensorlab-doctor PRIVATE cxx_std_20)
target_include_directories(tensorlab-doctor PRIVATE include)
target_include_directories(tensorlab-doctor SYSTEM PRIVATE "${TENSORLAB_rapidjson_INCLUDE_DIR}")
target_link_libraries(tensorlab-doctor PRIVATE CLI11::CLI11)

tensorlab_module(tensorlab-doctor doctor-cpu programs/doctor/probe.cpp ${tensorlab_own_core})
set_target_properties(doctor-cpu PROPERTIES CXX_VISIBILITY_PRESET hidden)
if(TENSORLAB_WITH_CUDA)
  file(CONFIGURE OUTPUT doctor-probe.cu CONTENT "#include \"${PROJECT_SOURCE_DIR}/programs/doctor/probe.cpp\"\n")
  tensorlab_module(tensorlab-doctor doctor-cuda "${PROJECT_BINARY_DIR}/doctor-probe.cu" ${tensorlab_own_core})
  tensorlab_use_cuda(doctor-cuda "${PROJECT_BINARY_DIR}/doctor-probe.cu")
  set_target_properties(doctor-cuda PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)

  # The doctor looks for the files that the programs ask the dynamic linker for, in the same folders.
  set(files "")
  set(folders "")
  foreach(library "${CUDA_cudart_LIBRARY}" "${CUDA_cublasLt_LIBRARY}" "${CUDA_cublas_LIBRARY}" "${CUDA_cufft_LIBRARY}"
                  "${TENSORLAB_cudnn_LIBRARY}")
    file(REAL_PATH "${library}" real)
    string(REGEX MATCH "lib[A-Za-z]+\\.so\\.[0-9]+" file "${real}")
    string(APPEND files " ${file}")
    cmake_path(GET library PARENT_PATH folder)
    list(APPEND folders "${folder}")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  target_compile_definitions(tensorlab-doctor PRIVATE "TENSORLAB_CUDA_LIBRARIES=\"${files}\"")
  set_target_properties(tensorlab-doctor PROPERTIES BUILD_RPATH "${CMAKE_BUILD_RPATH};${folders}" INSTALL_RPATH "${folders}")
endif()
