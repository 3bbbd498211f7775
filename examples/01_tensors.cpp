// Tensors and placement. Usage: 01_tensors [auto|cpu|cuda]
#include <iostream>
#include <tensorlab/tensorlab.hpp>

#include "run.hpp"

template <class Device>
bool tour() {
  // The dtype and the device are part of the type. Shapes are not.
  const tl::Tensor<float, Device> x = tl::arange<float, Device>(6).reshape({2, 3});
  std::cout << x << "\n\n";

  // Views share their elements, and arithmetic broadcasts.
  const auto centred = x - tl::mean(x, 1, {.keepdim = true});
  std::cout << "centred rows, transposed: " << centred.transpose(0, 1) << "\n\n";

  // Nothing converts or moves unasked. `x + counts` would not build, and nor would a sum across two devices.
  const tl::Tensor<std::int64_t, Device> counts = tl::sum(x > 1, 1);
  const tl::Tensor<double, tl::Cpu> shares = tl::to<tl::Cpu>(tl::cast<double>(counts) / 3);
  std::cout << "share of each row above 1: " << shares << "\n\n";

  // The registry can be asked what would build.
  static_assert(tl::supports<tl::op::Cumsum, std::int64_t, Device>);
  static_assert(!tl::supports<tl::op::Conv, std::int64_t, Device>);

  // A Padded carries the length of each row, and no op lets the padding count.
  const tl::Padded batch{x, tl::tensor<std::int64_t, Device>({3, 2})};
  const auto means = tl::mean(batch, tl::over_time);
  std::cout << tl::flip(batch, 1) << "\nmean over time: " << means << '\n';
  return means.to_vector() == std::vector<float>{1, 3.5};
}

int main(int argc, char** argv) {
  return run(argc, argv, []<class Device>(Device) { return tour<Device>(); });
}
