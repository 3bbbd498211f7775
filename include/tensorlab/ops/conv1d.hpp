// The convolution over time, as a two-dimensional one of width 1.
#pragma once

#include "tensorlab/ops/conv.hpp"

namespace tensorlab {

struct Conv1dOptions {
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
  /// In place of `padding`: zeros before the start only, so that output frame t sees no input after t * stride.
  bool causal = false;
  Activation activation = Activation::none;
};

/// x [batch, time, inputs] with weight [outputs, inputs / groups, kernel] and bias [outputs] -> [batch, time',
/// outputs].
template <Operand X, Operand W, Operand B = TensorOf<W>>
Like<X> conv1d(const X& x, const W& weight, const B& bias, const Conv1dOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (detail::check_is_tensor<W>() && detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Conv, T, Device, W, B>()) {
      detail::check_is_sequence("conv1d", x.shape());
      detail::check_conv_shapes("conv1d", x.shape(), weight.shape(), options.groups);
      detail::check_bias<T, Device>("conv1d", weight, bias);
      if (options.causal && options.padding != 0) detail::fail("conv1d: a causal convolution takes no other padding");
      const std::int64_t padding = options.causal ? (weight.size(2) - 1) * options.dilation : options.padding;
      const Conv2dOptions planar{
          {options.stride, 1}, {padding, 0}, {options.dilation, 1}, options.groups, options.activation};
      const auto lengths = detail::lengths_of(x);
      detail::Lengths<Device> output_lengths;
      auto result = detail::convolve<T, Device, 1>("conv1d", detail::values_of(x).unsqueeze(2), lengths,
                                                   weight.unsqueeze(3), bias, planar, output_lengths)
                        .squeeze(2);
      if (!options.causal) return detail::rewrap<X>(std::move(result), std::move(output_lengths));

      // cuDNN pads both ends alike, so the frames that begin past the end are cut off again.
      const detail::Window starts{.stride = options.stride};
      result = result.slice(1, 0, starts.places(x.size(1)));
      if constexpr (PaddedOperand<X>) {
        output_lengths = detail::windowed_lengths(lengths, starts);
        result = detail::masked(std::move(result), output_lengths);
      }
      return detail::rewrap<X>(std::move(result), std::move(output_lengths));
    }
  }
  return {};
}

/// Without a bias.
template <Operand X, Operand W>
Like<X> conv1d(const X& x, const W& weight, const Conv1dOptions& options = {}) {
  if constexpr (gate<op::Conv, DtypeOf<X>, DeviceOf<X>, W>()) return conv1d(x, weight, TensorOf<W>(), options);
  return {};
}

}  // namespace tensorlab
