# The simulator's own tests. They run on it whether or not there is a GPU.

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(run bash "${here}/../run")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_target(simulator-tests DEPENDS cudasim)

# A program holds only PTX, unless the further arguments set other properties.
function(tensorlab_simulator_program name source)
  add_executable(cudasim-${name} ${source})
  target_compile_options(cudasim-${name} PRIVATE --extended-lambda -UNDEBUG)
  set_target_properties(cudasim-${name} PROPERTIES CUDA_ARCHITECTURES 80-virtual ${ARGN})
  add_dependencies(simulator-tests cudasim-${name})
endfunction()

function(tensorlab_simulator_test name)
  tensorlab_test(simulator.${name} LABELS simulator COMMAND ${ARGN})
  # The Python tests load NVIDIA's libraries by name.
  cmake_path(GET TENSORLAB_cudnn_LIBRARY PARENT_PATH cudnn)
  set_property(TEST simulator.${name} PROPERTY ENVIRONMENT_MODIFICATION "CUDASIM_LIBRARY=set:$<TARGET_FILE:cudasim>"
    CUDA_VISIBLE_DEVICES=unset: "LD_LIBRARY_PATH=path_list_prepend:${cudnn}:$<TARGET_FILE_DIR:CUDA::cublasLt>")
endfunction()

foreach(name runtime kernels math half cub_block cub_device cub_more thrust)
  tensorlab_simulator_program(${name} ${name}.cu)
  foreach(seed 1 2)
    tensorlab_simulator_test(${name}.seed-${seed} env CUDASIM_SEED=${seed} ${run} $<TARGET_FILE:cudasim-${name}>)
  endforeach()
endforeach()
# Only machine code says how many registers a kernel needs.
set_target_properties(cudasim-runtime PROPERTIES CUDA_ARCHITECTURES 80)

tensorlab_simulator_program(bugs bugs.cu)
tensorlab_simulator_program(bugs-no-ptx bugs.cu CUDA_ARCHITECTURES 80-real)
tensorlab_simulator_program(bugs-static bugs.cu CUDA_RUNTIME_LIBRARY Static)
tensorlab_simulator_program(bugs-lz4 bugs.cu)
target_compile_options(cudasim-bugs-lz4 PRIVATE --compress-mode=speed)
tensorlab_simulator_test(bugs bash "${here}/bugs_test.sh" $<TARGET_FILE:cudasim-bugs>)

tensorlab_simulator_program(speed speed.cu)

tensorlab_simulator_test(contracts ${run} ${python} "${here}/libraries/contracts.py" cublas cudnn cufft)
if(TENSORLAB_nccl_LIBRARY)
  tensorlab_simulator_test(nccl ${run} ${python} "${here}/libraries/contracts.py" nccl)
else()
  tensorlab_simulator_test(nccl sh -c "echo 'skipped: no nccl' && exit 77")
endif()
tensorlab_simulator_test(numbers ${run} ${with_pytorch} "${here}/libraries/compare_all.py")
