// The tag, geometry and passes of the convolution.
#pragma once

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/ops/linear/passes.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace op {
struct Conv {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// Kernels get the weight and its gradient as contiguous [outputs, kernel height, kernel width, inputs of a group].
struct ConvGeometry : Sliding {
  std::int64_t groups = 1;

  [[nodiscard]] std::int64_t group_inputs() const { return input.channels / groups; }
  [[nodiscard]] std::int64_t group_outputs() const { return output.channels / groups; }
  [[nodiscard]] std::int64_t taps() const { return down.kernel * across.kernel; }
  /// The weights of one output channel.
  [[nodiscard]] std::int64_t filter_size() const { return taps() * group_inputs(); }
  [[nodiscard]] double flops() const { return 2.0 * output.numel() * filter_size(); }
  [[nodiscard]] Shape stored_weight() const { return {output.channels, down.kernel, across.kernel, group_inputs()}; }
};

/// The output is never empty.
template <class T>
using ConvForward = WeightedForward<ConvGeometry, T>;
template <class T>
using ConvBackward = WeightedBackward<ConvGeometry, T>;

/// A pass whose window is one wide. A back end may overload `run` for it, to leave out code that cannot apply.
template <class Pass>
struct OneDimensional : Pass {};

template <class T>
struct KernelCalls<op::Conv, T> : Calls<void(ConvForward<T>), void(ConvBackward<T>),
                                        void(OneDimensional<ConvForward<T>>), void(OneDimensional<ConvBackward<T>>)> {};

}  // namespace detail
}  // namespace tensorlab
