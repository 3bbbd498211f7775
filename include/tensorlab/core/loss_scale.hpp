// A loss scale holds for one backward pass. Leaves divide it out as they take their gradient, so nothing else meets it.
#pragma once

#include <typeinfo>
#include <vector>

#include "tensorlab/core/accumulate.hpp"

namespace tensorlab::detail {

/// The factor that `Optimizer::scale_loss` has applied.
struct LossScale {
  struct Copy {
    const std::type_info* device;
    Handle value;
  };

  const void* owner = nullptr;
  std::vector<Copy> copies;                      ///< A double on each device of the optimizer.
  double (*read_copy)(const Handle&) = nullptr;  ///< Of the last copy.

  /// For any other device. It waits.
  [[nodiscard]] double read() const { return read_copy(copies.back().value); }

  /// Undefined if `Device` has no copy.
  template <class Device>
  [[nodiscard]] Tensor<double, Device> on() const {
    for (const Copy& copy : copies) {
      if (*copy.device == typeid(Device)) return Tensor<double, Device>(copy.value);
    }
    return {};
  }

  /// Writes `scaled` divided by this scale to `gradient`, or adds it.
  template <class T, class Device>
  void unscale(const Tensor<T, Device>& gradient, const Tensor<T, Device>& scaled, bool adds) const {
    const Tensor<double, Device> copy = on<Device>();
    const Unscale rule = copy.defined() ? Unscale{copy.data(), 1} : Unscale{nullptr, read()};
    add_into<Device>(gradient.output(), scaled.input(), rule, adds);
  }
};

}  // namespace tensorlab::detail
