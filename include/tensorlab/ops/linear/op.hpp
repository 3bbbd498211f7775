// The tag and the passes of the linear op.
#pragma once

#include "tensorlab/backend/product.hpp"
#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/ops/linear/passes.hpp"

namespace tensorlab {
namespace op {
struct Linear {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// All operands are contiguous. `weight` is [outputs, inputs].
struct LinearGeometry {
  Frames input;
  Frames output;

  [[nodiscard]] double flops() const { return 2.0 * output.numel() * input.channels; }

  template <class T>
  [[nodiscard]] Product<T> forward(T* out, const T* x, const T* weight, std::int64_t rows) const {
    return {out, {x, input.channels, 1}, {weight, 1, input.channels}, rows, output.channels, input.channels};
  }
  template <class T>
  [[nodiscard]] Product<T> input_gradient(T* out, const T* grad, const T* weight, std::int64_t rows) const {
    return {out, {grad, output.channels, 1}, {weight, input.channels, 1}, rows, input.channels, output.channels};
  }
  template <class T>
  [[nodiscard]] Product<T> weight_gradient(T* out, const T* grad, const T* x, std::int64_t rows) const {
    return {out, {grad, 1, output.channels}, {x, input.channels, 1}, output.channels, input.channels, rows};
  }
};

template <class T>
using LinearForward = WeightedForward<LinearGeometry, T>;
/// The weight's gradient may be float where T is half or bf16.
template <class T, class Weight = T>
using LinearBackward = WeightedBackward<LinearGeometry, T, Weight>;

template <class T>
struct KernelCalls<op::Linear, T> : Calls<void(LinearForward<T>), void(LinearBackward<T>),
                                          CallsIf<sizeof(T) == 2, void(LinearBackward<T, Precise<T>>)>> {};

}  // namespace detail
}  // namespace tensorlab
