// Checks the values of an operand without waiting for the device.
#pragma once

#include <cstdint>

#include "tensorlab/core/operand.hpp"

namespace tensorlab {
namespace op {

struct CheckRange {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

template <class T>
struct ReportOutside {
  const T* values;
  Compute<T> low, high;
  const char* problem;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& fault) const {
    const auto value = convert<Compute<T>>(values[i]);
    if (!(value >= low && value <= high)) fault.report(problem, i);
  }
};

template <class T>
struct KernelCalls<op::CheckRange, T> : Calls<IndexCall<ReportOutside<T>>> {};

/// `problem` is a literal whose {} stands for the flat index of an element that is NaN, or not from `low` to `high`.
template <class T, class Device>
void check_range(const char* problem, const Tensor<T, Device>& x, Compute<T> low, Compute<T> high) {
  launch<op::CheckRange, T, Device>(x.numel(), ReportOutside<T>{packed(x).data(), low, high, problem});
}

}  // namespace detail
}  // namespace tensorlab
