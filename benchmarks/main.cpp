// tensorlab-bench: times one workload and prints a JSON line.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <string>
#include <tensorlab/base/cuda_tuning.hpp>
#include <tensorlab/base/cudnn_benchmark.hpp>
#include <tensorlab/base/version.hpp>
#include <utility>

#include "workloads.hpp"

namespace {

using tensorlab::detail::gpu::tuning;
using tensorlab::detail::gpu::tuning_choices;

void list_tuning() {
  for (const auto& [name, field, others, workload] : tuning_choices) {
    std::printf(R"({"name": "%s", "value": %ld, "others": [%ld, %ld], "workload": "%s"})"
                "\n",
                std::string(name).c_str(), tuning.*field, others[0], others[1], std::string(workload).c_str());
  }
  throw CLI::Success();
}

void tune(const std::pair<std::string, std::int64_t>& given) {
  for (const auto& [name, field, others, workload] : tuning_choices) {
    if (name != given.first) continue;
    // 0 turns a kernel off, and makes sense only for the constants that list it.
    const std::int64_t least = others[0] == 0 ? 0 : 1;
    if (given.second < least)
      throw CLI::ValidationError("--tune", given.first + " must be at least " + std::to_string(least));
    tuning.*field = given.second;
    return;
  }
  throw CLI::ValidationError("--tune", "there is no constant " + given.first + "; see --list-tuning");
}

}  // namespace

int main(int argc, char** argv) try {
  bench::Request request;
  CLI::App app("Times one step of a workload: the median of the runs, after two to warm up.", "tensorlab-bench");
  app.set_version_flag("--version", tensorlab::version());
  const auto positive = CLI::Range(1, 1 << 30);
  app.add_option("workload", request.workload)->required()->check(CLI::IsMember(bench::workload_names()));
  app.add_flag("--infer", request.infer, "Forward only, one utterance");
  app.add_option("--device", request.device, "cpu, cuda, cuda:N or auto")->capture_default_str();
  app.add_option("--batch", request.batch, "Utterances, in place of the workload's own number")->check(positive);
  app.add_option("--frames", request.frames, "Frames of each, likewise")->check(positive);
  app.add_option("--runs", request.runs, "Timed runs")->check(positive)->take_last()->capture_default_str();
  app.add_option("--dtype", request.dtype, "Of the activations, on a GPU")
      ->check(CLI::IsMember({"float", "bf16", "half"}));
  app.add_flag_callback("--bf16", [&] { request.dtype = "bf16"; }, "Short for --dtype bf16");
  app.add_option("--tf32", request.tf32,
                 "Where a GPU may round float to TF32: nowhere, in convolutions, or in matrix multiplications too")
      ->check(CLI::IsMember({"off", "conv", "all"}))
      ->capture_default_str();
  app.add_flag("!--no-graphs", request.graphs, "On a GPU, launch op by op and not as one CUDA graph");
  app.add_flag_callback(
      "--cudnn-benchmark", [] { tensorlab::set_cudnn_benchmark(true); },
      "On a GPU, choose convolution algorithms by timing them");
  app.add_option_function<std::pair<std::string, std::int64_t>>(
      "--tune", tune, "Set one tuning constant of the Cuda kernels, by its name");
  app.add_flag_callback("--list-tuning", list_tuning, "Print those constants as JSON lines, and exit")
      ->trigger_on_parse();
  CLI11_PARSE(app, argc, argv);

  const bench::Measurement result = bench::measure(request);
  std::printf(R"({"workload": "%s%s", "seconds": %.6f, "memory_mb": %ld, "threads": %d, "layout": %s)",
              request.workload.c_str(), request.infer ? "-infer" : "", result.seconds, result.memory_mb, result.threads,
              request.workload.starts_with("ctc") ? "null" : R"("nhwc")");
  std::printf(R"(, "flops": %.0f)", result.flops);
  if (result.device_memory_mb > 0) std::printf(R"(, "device_memory_mb": %ld)", result.device_memory_mb);
  std::puts("}");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tensorlab-bench: %s\n", error.what());
  return 1;
}
