// Convolutions and matrix multiplications, from two files that are built for different vector instructions.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace mixed {

/// A square convolution over one square image, with the padding that keeps its size. A kernel of 1 is a linear layer.
struct Case {
  std::int64_t inputs, outputs, kernel, groups;
};
inline constexpr std::int64_t side = 7;
// Winograd, implicit GEMM, depthwise and GEMM, the last three with whole vectors and a tail at any width.
inline constexpr std::array<Case, 4> cases{{{32, 32, 3, 1}, {5, 37, 5, 1}, {37, 37, 3, 37}, {19, 37, 1, 1}}};

/// Values from -1 to 1.
inline std::vector<float> sample(std::int64_t count) {
  std::vector<float> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * i % 17 - 8) / 8;
  return values;
}

/// The outputs and gradients of several layers.
using Results = std::vector<std::vector<float>>;

struct Layers {
  /// Through functions that both files define, of which the linker keeps one copy.
  Results (*on_cpu)();
  /// Always through this file's own kernels.
  Results (*on_own_device)();
  /// One file may size the workspace of the CTC loss for the other's kernel.
  std::int64_t (*ctc_workspace_bytes)();
};

extern const Layers narrow;
extern const Layers wide;

}  // namespace mixed
