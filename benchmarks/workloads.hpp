// The steps that tensorlab-bench times. benchmarks/pytorch does the same work in PyTorch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

struct Request {
  std::string workload;
  std::string device = "cpu";
  std::int64_t batch = 0;   ///< 0 for the workload's own.
  std::int64_t frames = 0;  ///< Likewise.
  int runs = 5;
  bool infer = false;
  bool graphs = true;  ///< On a GPU.
  std::string dtype = "float";
  std::string tf32 = "conv";  ///< Or "off" or "all".
};

struct Timing {
  double seconds = -1;  ///< The median run, after two to warm up.
  double flops = 0;     ///< Of its products, convolutions and attention, by their definitions.
};

struct Measurement : Timing {
  std::int64_t memory_mb;         ///< How far the process's peak resident size rose from before the model was built.
  std::int64_t device_memory_mb;  ///< The peak of the tensors on a GPU, or 0.
  int threads;
};

std::vector<std::string> workload_names();
Measurement measure(const Request& request);

}  // namespace bench
