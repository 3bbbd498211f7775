// Transposed convolutions: a convolution's input gradient, run forward.
#pragma once

#include <tuple>

#include "tensorlab/ops/conv.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab {

struct ConvTranspose1dOptions {
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t output_padding = 0;  ///< Added to the end of the result. It must be below the stride.
  std::int64_t groups = 1;
  std::int64_t dilation = 1;
};

struct ConvTranspose2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 output_padding = 0;
  std::int64_t groups = 1;
  Size2 dilation = 1;
};

namespace detail {

/// The size in which a window takes `size` places.
struct Unwindow {
  Window window;
  std::int64_t extra;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t places(std::int64_t size) const {
    const std::int64_t covered = (size - 1) * window.stride + window.span() - 2 * window.padding + extra;
    return size > 0 && covered > 0 ? covered : 0;
  }
};

inline void check_transposed_shapes(const char* op, const Shape& input, const Shape& weight, const Shape& bias,
                                    std::int64_t groups) {
  if (weight.rank() != input.rank() || weight.numel() == 0 || groups < 1 || weight[0] % groups != 0 ||
      weight[0] != input.back()) {
    fail<ShapeError>(op, ": weight ", weight, " is not [inputs, outputs / groups, kernel sizes] for input ", input,
                     " and ", count_of(groups, "group"), layout_hint(input, weight[0]));
  }
  if (!bias.empty() && bias != Shape{weight[1] * groups}) {
    fail<ShapeError>(op, ": weight ", weight, " needs a bias ", Shape{weight[1] * groups}, ", not ", bias);
  }
}

template <class T, class Device>
struct TransposedConvGradients {
  using Value = Tensor<T, Device>;
  ConvGeometry geometry;  ///< It points into both tensors of lengths.
  Lengths<Device> lengths, result_lengths;
  Saved<T, Device> input, filters;

  std::tuple<Value, Value> operator()(const Value& given) const {
    const Value grad = packed(given);
    Value grad_input = conv_gradient<T, Device>(filters->defined(), shape_of(geometry.output), grad);
    Value grad_weight = conv_gradient<T, Device>(input->defined(), geometry.stored_weight(), grad);
    if (grad.numel() > 0 && grad_input.defined()) {
      launch<op::Conv, T, Device>(
          ConvForward<T>{geometry, grad_input.data(), grad.data(), filters->data(), nullptr, Activation::none});
    }
    if (grad.numel() > 0 && grad_weight.defined()) {
      launch<op::Conv, T, Device>(
          ConvBackward<T>{geometry, nullptr, grad_weight.data(), input->data(), grad.data(), nullptr});
    }
    return std::tuple(std::move(grad_input), grad_weight.defined() ? grad_weight.permute({0, 3, 1, 2}) : Value());
  }
};

/// In the geometry, the convolution's input is this op's result.
template <Operand X, class T, class Device>
Like<X> convolve_transposed(const char* op, const X& x, const Tensor<T, Device>& weight, const Tensor<T, Device>& bias,
                            const ConvTranspose2dOptions& options) {
  using Value = Tensor<T, Device>;
  const auto& [stride, padding, extra, groups, dilation] = options;
  const WindowSettings settings{{weight.size(2), weight.size(3)}, stride, padding, dilation};
  check_window(op, settings);
  if (std::min(extra.height, extra.width) < 0 || extra.height >= stride.height || extra.width >= stride.width) {
    fail<ShapeError>(op, ": output_padding ", extra, " must be from 0 to below the stride ", stride);
  }
  const Unwindow down{{weight.size(2), stride.height, padding.height, dilation.height}, extra.height};
  const Unwindow across{{weight.size(3), stride.width, padding.width, dilation.width}, extra.width};
  const Shape shape{x.size(0), down.places(x.size(1)), across.places(x.size(2)), weight.size(1) * groups};
  if (shape[2] == 0 || (shape[1] == 0 && !PaddedOperand<X>)) {
    fail<ShapeError>(op, ": padding ", padding, " leaves nothing of the result for input ", x.shape());
  }
  check_window_range(op, "the padded size", {shape[1] + 2 * padding.height, shape[2] + 2 * padding.width}, 0);
  const auto lengths = lengths_of(x);
  const auto result_lengths = mapped_lengths(lengths, down);
  const ConvGeometry geometry{{{shape[0], shape[1], shape[2], shape[3], result_lengths.data()},
                               {x.size(0), x.size(1), x.size(2), x.size(3), lengths.data()},
                               down.window,
                               across.window},
                              groups};
  const Value input = packed(values_of(x));
  const Value filters = packed(weight.detach().permute({0, 2, 3, 1}));
  const Value result = allocate<T, Device>(shape);
  if (result.numel() > 0) {
    launch<op::Conv, T, Device>(
        ConvBackward<T>{geometry, result.data(), nullptr, input.data(), nullptr, filters.data()});
  }
  const TransposedConvGradients<T, Device> backward{geometry,
                                                    lengths,
                                                    result_lengths,
                                                    {op, weight.requires_grad() ? input : Value()},
                                                    {op, x.requires_grad() ? filters : Value()}};
  attach_gradient(op, result, backward, values_of(x), weight);
  const Like<X> unbiased = rewrap<X>(result, result_lengths);
  return bias.defined() ? unbiased + bias : unbiased;
}

}  // namespace detail

/// x [batch, height, width, inputs] with weight [inputs, outputs / groups, kernel height, kernel width] and bias
/// [outputs] or `{}` -> [batch, height', width', outputs]. For a Padded the lengths follow the rule of the height.
template <Operand X, Operand W, Operand B = TensorOf<W>>
Like<X> conv_transpose2d(const X& x, const W& weight, const B& bias = {}, const ConvTranspose2dOptions& options = {}) {
  if constexpr (detail::check_is_tensor<W>() && detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Conv, DtypeOf<X>, DeviceOf<X>, W, B>()) {
      constexpr const char* name = "conv_transpose2d";
      detail::check_is_image(name, x.shape());
      detail::check_transposed_shapes(name, x.shape(), weight.shape(), bias.defined() ? bias.shape() : Shape{},
                                      options.groups);
      return detail::convolve_transposed(name, x, weight, bias, options);
    }
  }
  return {};
}

/// x [batch, time, inputs] with weight [inputs, outputs / groups, kernel] -> [batch, time', outputs], where
/// time' = (time - 1) * stride - 2 * padding + dilation * (kernel - 1) + output_padding + 1.
template <Operand X, Operand W, Operand B = TensorOf<W>>
Like<X> conv_transpose1d(const X& x, const W& weight, const B& bias = {}, const ConvTranspose1dOptions& options = {}) {
  if constexpr (detail::check_is_tensor<W>() && detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Conv, DtypeOf<X>, DeviceOf<X>, W, B>()) {
      constexpr const char* name = "conv_transpose1d";
      detail::check_is_sequence(name, x.shape());
      detail::check_transposed_shapes(name, x.shape(), weight.shape(), bias.defined() ? bias.shape() : Shape{},
                                      options.groups);
      const ConvTranspose2dOptions planar{{options.stride, 1},
                                          {options.padding, 0},
                                          {options.output_padding, 0},
                                          options.groups,
                                          {options.dilation, 1}};
      return detail::convolve_transposed(name, x.unsqueeze(2), weight.unsqueeze(3), bias, planar).squeeze(2);
    }
  }
  return {};
}

}  // namespace tensorlab
