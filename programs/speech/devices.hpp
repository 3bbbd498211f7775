// What the code for each device offers. That for the GPU is a module, which is loaded only if a GPU may be used.
#pragma once

#include <iostream>
#include <string>
#include <tensorlab/core/with_device.hpp>
#include <tensorlab/speech/training/trainable_model.hpp>

#include "commands.hpp"
#include "job.hpp"

tensorlab::speech::Engine cpu_engine();

struct CudaModule {
  bool (*has_card)();
  void (*open)(const Placement& placement);
  tensorlab::speech::Engine (*engine)(const std::string& dtype);
};

/// Opens the device and names it on stderr, or throws why it cannot be used.
template <class Device>
void open_device(const Placement& placement) {
  tensorlab::with_device<Device>(placement.device, [&](Device /*device*/) {
    std::cerr << rank_prefix() + "device: " + tensorlab::describe_device<Device>() + '\n';
    if (placement.memory_bytes) tensorlab::set_memory_limit<Device>(*placement.memory_bytes);
  });
}
