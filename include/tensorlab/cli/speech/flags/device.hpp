// The flags for the device and the batches, and the engine that they choose.
#pragma once

#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "tensorlab/backend/cards.hpp"
#include "tensorlab/base/cudnn_benchmark.hpp"
#include "tensorlab/base/tf32.hpp"
#include "tensorlab/cli/speech/flags/threads.hpp"
#include "tensorlab/cli/speech/flags/values.hpp"
#include "tensorlab/core/with_device.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail::cli {

inline CLI::Validator device_name() {
  return {[](const std::string& text) {
            const bool fits = text == "auto" || text == "cpu" || text == "cuda" || text.starts_with("cuda:");
            return fits ? "" : "'" + text + "' is not a device; use auto, cpu, cuda or cuda:N";
          },
          ""};
}

/// Only commands that do not train take int8.
inline void add_device_flags(CLI::App& command, Placement& placement, bool takes_int8 = false) {
  command.option_defaults()->group("Device and batches");
  command
      .add_option("--device", placement.device,
                  "Run on auto, cpu, cuda or cuda:N. auto takes the CPU only on a machine without an NVIDIA GPU.")
      ->check(device_name());
  std::vector<std::string> dtypes{"float", "bf16", "half"};
  if (takes_int8) dtypes.emplace_back("int8");
  command
      .add_option("--dtype", placement.dtype,
                  takes_int8 ? "Compute in this dtype. bf16 and half need a GPU, and int8 runs on the CPU."
                             : "Compute the activations in this dtype on a GPU. The weights are always float.")
      ->check(CLI::IsMember(dtypes));
  command
      .add_option("--tf32", placement.tf32,
                  "Let a GPU round float to TF32 nowhere, in convolutions, or also in matrix multiplications.")
      ->check(CLI::IsMember({"off", "conv", "all"}));
  command.add_flag(
      "--cudnn-benchmark", placement.cudnn_benchmark,
      "Choose a GPU's convolution algorithms by timing them for each shape. Two runs may then differ in rounding.");
  command
      .add_option_function<int>(
          "--memory-mb", [&](int megabytes) { placement.memory_bytes = megabytes * std::int64_t{1'000'000}; },
          "Limit the tensors on the device to this many MB. By default they may take all free memory.")
      ->check(at_least(1));
  add_threads_flag(command);
}

inline void add_batch_flags(CLI::App& command, speech::BatchOptions& batch) {
  name_fields({{"BatchOptions::size", "--batch"}, {"BatchOptions::max_frames", "--max-frames"}});
  command.option_defaults()->group("Device and batches");
  command.add_option("--batch", batch.size, "Put at most this many utterances in a batch.")->check(at_least(1));
  command
      .add_option("--max-frames", batch.max_frames,
                  "Put at most this many frames of 10 ms in a batch, padding included.")
      ->check(at_least(1));
}

inline const DeviceCode& code_for(const Program& program, const std::string& device) {
  const DeviceCode* cuda = nullptr;
  if (device == "auto") {
    cuda = program.load_cuda(machine_has_nvidia_card());
    if (cuda != nullptr && !cuda->has_card()) cuda = nullptr;
  } else if (parse_device(device).cuda) {
    cuda = program.load_cuda(true);
  }
  // Without CUDA, opening the CPU under a GPU's name throws why that cannot be.
  return cuda != nullptr ? *cuda : program.cpu;
}

/// Opens the device and names it on stderr, or throws why it cannot be used.
inline speech::Engine choose_engine(const Program& program, const Placement& placement) {
  set_allow_tf32_conv(placement.tf32 != "off");
  set_allow_tf32_matmul(placement.tf32 == "all");
  set_cudnn_benchmark(placement.cudnn_benchmark);
  if (placement.dtype == "int8") {
    if (placement.device.starts_with("cuda")) fail("--dtype int8 runs only on the CPU; on a GPU, use bf16 or half");
    Placement on_cpu = placement;
    on_cpu.device = "cpu";
    on_cpu.dtype = "float";
    speech::Engine engine = choose_engine(program, on_cpu);
    engine.load = engine.load_quantized;
    return engine;
  }
  const DeviceCode& code = code_for(program, placement.device);
  std::cerr << rank_prefix() + "device: " + code.open(placement) + '\n';
  return code.engine(placement.dtype);
}

/// The same without opening it, for plans that are for another machine.
inline speech::Engine unopened_engine(const Program& program, const Placement& placement) {
  const bool is_for_gpu = placement.device.starts_with("cuda") || placement.dtype != "float";
  const DeviceCode* const cuda = is_for_gpu ? program.load_cuda(true) : nullptr;
  return (cuda != nullptr ? *cuda : program.cpu).engine(placement.dtype);
}

}  // namespace tensorlab::detail::cli
