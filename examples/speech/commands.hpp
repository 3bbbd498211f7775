// The commands of tensorlab-speech. They are compiled apart from its command line, by nvcc where there is CUDA.
#pragma once

#include <filesystem>
#include <string>
#include <tensorlab/speech/options.hpp>
#include <vector>

struct InferenceArguments {
  std::filesystem::path folder;
  tensorlab::speech::BatchOptions batch;
};

// Each returns the exit status, or throws.

int run_train(const std::string& device, const tensorlab::speech::TrainOptions& options);
int run_evaluate(const std::string& device, const InferenceArguments& arguments, const std::filesystem::path& manifest,
                 bool json);
int run_transcribe(const std::string& device, const InferenceArguments& arguments,
                   const std::vector<std::filesystem::path>& files);
