// What layers with a weight and a bias share.
#pragma once

#include <algorithm>
#include <cmath>

#include "tensorlab/core/prepared.hpp"
#include "tensorlab/nn/init.hpp"
#include "tensorlab/nn/module.hpp"
#include "tensorlab/nn/module/parametrization.hpp"

namespace tensorlab::detail {

/// PyTorch's default for weights and biases: uniform within 1 / sqrt(fan_in).
template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> default_initialised(Tensor<T, Device> x, std::int64_t fan_in) {
  const double bound = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(fan_in, 1)));
  nn::init::uniform_(x, -bound, bound);
  return x;
}

}  // namespace tensorlab::detail
