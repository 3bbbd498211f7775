// tensorlab-bench: times one workload and prints a JSON line.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <tensorlab/base/version.hpp>

#include "workloads.hpp"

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
  app.add_option("--runs", request.runs, "Timed runs")->check(positive)->capture_default_str();
  app.add_option("--dtype", request.dtype, "Of the activations, on a GPU")
      ->check(CLI::IsMember({"float", "bf16", "half"}));
  app.add_flag_callback("--bf16", [&] { request.dtype = "bf16"; }, "Short for --dtype bf16");
  app.add_option("--tf32", request.tf32,
                 "Where a GPU may round float to TF32: nowhere, in convolutions, or in matrix multiplications too")
      ->check(CLI::IsMember({"off", "conv", "all"}))
      ->capture_default_str();
  app.add_flag("!--no-graphs", request.graphs, "On a GPU, launch op by op and not as one CUDA graph");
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
