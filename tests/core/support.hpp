// What the core's tests share.
#pragma once

#include <numeric>
#include <string>
#include <vector>

#include "support/tensors.hpp"

namespace test {

using Floats = std::vector<float>;

inline Tensor<float> floats(const Floats& values) { return tl::tensor<float, Device>(values); }

/// 0, 1, 2, ... in this shape.
template <class T = float>
Tensor<T> counting(const tl::Shape& shape) {
  Values values(shape.numel());
  std::iota(values.begin(), values.end(), 0.0);
  return make<T>(values, shape);
}

template <class OnDevice = Device>
std::int64_t bytes_in_use() {
  return tl::memory_stats<OnDevice>().allocated_bytes;
}

}  // namespace test

/// The expression throws a tl::Kind with exactly this message, at once or at the next wait for the device.
#define CHECK_REFUSED(Kind, expression, ...) CHECK(test::error_of<tl::Kind>([&] { (void)(expression); }) == __VA_ARGS__)
