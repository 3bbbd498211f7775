# Programs written as a user would, with only the public names. Each is built once, for every device.

foreach(name custom_model parity)
  add_executable(api-${name} ${name}.cpp)
  target_link_libraries(api-${name} PRIVATE ${tensorlab_own_core})
  tensorlab_use_cuda(api-${name} ${name}.cpp)
  if(tensorlab_simulates)
    add_dependencies(api-${name} cudasim)
  endif()
endforeach()

foreach(device IN LISTS devices)
  set(label ${device})
  if(device STREQUAL "cpu")
    set(label examples)
  endif()
  tensorlab_test(${device}.api.custom_model LABELS ${label}
    COMMAND $<TARGET_FILE:api-custom_model> ${device} custom_model-${device}.safetensors)
  tensorlab_test(${device}.api.parity LABELS ${label}
    COMMAND ${with_pytorch} "${CMAKE_CURRENT_SOURCE_DIR}/parity_test.py" $<TARGET_FILE:api-parity> ${device})
endforeach()
