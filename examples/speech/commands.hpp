// The commands of tensorlab-speech, as its command line calls them.
#pragma once

#include <filesystem>
#include <string>
#include <tensorlab/speech/options.hpp>
#include <vector>

struct InferenceArguments {
  std::filesystem::path folder;
  tensorlab::speech::BatchOptions batch;
};

/// Each returns the exit status, or throws.
struct Commands {
  int (*train)(const tensorlab::speech::TrainOptions& options);
  int (*evaluate)(const InferenceArguments& arguments, const std::filesystem::path& manifest, bool json);
  int (*transcribe)(const InferenceArguments& arguments, const std::vector<std::filesystem::path>& files);
};

/// Opens the device and names it on stderr, or throws why it cannot be used.
Commands choose_commands(const std::string& device, const std::string& dtype);

// One file for each, so that they compile side by side.
Commands on_cpu();
Commands on_cuda_float();
Commands on_cuda_bf16();
Commands on_cuda_half();
