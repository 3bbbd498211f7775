// What a program hands to the command line: its name, its arguments, and its models' code for each device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tensorlab/speech/training/trainable_model.hpp"

namespace tensorlab::detail::cli {

struct Placement {
  std::string device = "auto";
  std::string dtype = "float";
  std::string tf32 = "conv";
  bool cudnn_benchmark = false;
  std::optional<std::int64_t> memory_bytes;  ///< The most that tensors may take on the device.
};

struct DeviceCode {
  bool (*has_card)();
  /// Opens the device and returns its description, or throws why it cannot be used.
  std::string (*open)(const Placement& placement);
  speech::Engine (*engine)(const std::string& dtype);
};

struct Program {
  std::string name;
  std::string description;
  int argc;
  char** argv;
  DeviceCode cpu;
  /// Null in a build without CUDA. If the code cannot be loaded, it throws where a GPU is `needed`, or else gives null.
  const DeviceCode* (*load_cuda)(bool needed);
  speech::Catalog catalog;
};

}  // namespace tensorlab::detail::cli
