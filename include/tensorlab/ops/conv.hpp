// The two-dimensional convolution.
#pragma once

#include <tuple>
#include <type_traits>

#include "tensorlab/base/cudnn_benchmark.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/conv/op.hpp"
#include "tensorlab/ops/layout_hint.hpp"
#include "tensorlab/ops/packed_weight/rows.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/conv/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/conv/cuda.cuh"
#endif

namespace tensorlab {

struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  std::int64_t groups = 1;
  Activation activation = Activation::none;
};

namespace detail {

void check_conv_shapes(const char* op, const Shape& input, const Shape& weight, std::int64_t groups);

/// `filters` is the weight with its inputs last.
inline PackedRows find_packed_filters(const Handle& filters, const ConvGeometry& geometry) {
  if (!filters->storage->is_packed) return {};
  const bool halves_time = geometry.down.stride == 2 && geometry.down.dilation == 1 && geometry.input.width == 1 &&
                           geometry.output.width == 1 && geometry.across.padding == 0;
  return find_packed_rows(filters, {geometry.output.channels, geometry.down.kernel, geometry.across.kernel,
                                    geometry.group_inputs(), geometry.groups, halves_time});
}

/// Memory for a gradient that is `wanted`. No kernel runs for an empty `grad`, so then it holds zeros.
template <class T, class Device>
Tensor<T, Device> conv_gradient(bool wanted, const Shape& shape, const Tensor<T, Device>& grad) {
  if (!wanted) return {};
  return grad.numel() > 0 ? allocate<T, Device>(shape) : filled<T, Device>(shape, T(0));
}

/// The input and the filters are each kept only if the other needs a gradient.
template <class T, class Device, int Dimensions>
struct ConvGradients {
  using Value = Tensor<T, Device>;
  using Backward = std::conditional_t<Dimensions == 1, OneDimensional<ConvBackward<T>>, ConvBackward<T>>;
  ConvGeometry geometry;  ///< It points into `lengths`, and into those of `ending`.
  Lengths<Device> lengths;
  SavedActivation<T, Device> ending;
  Saved<T, Device> input, filters;

  std::tuple<Value, Value, Value> operator()(Value grad) const {
    Value grad_bias = ending.backward(grad);
    Value grad_input = conv_gradient(filters->defined(), shape_of(geometry.input), grad);
    Value grad_weight = conv_gradient(input->defined(), geometry.stored_weight(), grad);
    if (grad.numel() > 0 && (grad_input.defined() || grad_weight.defined())) {
      launch<op::Conv, T, Device>(Backward{ConvBackward<T>{geometry, grad_input.data(), grad_weight.data(), grad.data(),
                                                           input->data(), data_to_read(*filters)}});
    }
    if (grad_weight.defined()) grad_weight = grad_weight.permute({0, 3, 1, 2});
    return std::tuple(std::move(grad_input), std::move(grad_weight), std::move(grad_bias));
  }
};

/// The caller has checked the shapes against each other.
template <class T, class Device, int Dimensions = 2>
Tensor<T, Device> convolve(const char* op, const Tensor<T, Device>& x, const Lengths<Device>& lengths,
                           const Tensor<T, Device>& weight, const Tensor<T, Device>& bias, const Conv2dOptions& options,
                           Lengths<Device>& output_lengths) {
  using Value = Tensor<T, Device>;
  using Forward = std::conditional_t<Dimensions == 1, OneDimensional<ConvForward<T>>, ConvForward<T>>;
  const WindowSettings settings{{weight.size(2), weight.size(3)}, options.stride, options.padding, options.dilation};
  const ConvGeometry geometry{slide(op, x.shape(), lengths, settings, weight.size(0), output_lengths), options.groups};
  const Value input = packed(x);
  const Value filters = packed(weight.detach().permute({0, 2, 3, 1}));
  Value result = allocate<T, Device>(shape_of(geometry.output));
  const Value offsets = packed(bias);
  PackedRows rows;
  if constexpr (may_be_packed<T, Device>) {
    rows = find_packed_filters(filters.handle(), geometry);
    if (rows) {
      launch_packed<op::Conv>(rows, {.geometry = geometry,
                                     .output = result.data(),
                                     .input = input.data(),
                                     .bias = offsets.data(),
                                     .fusion = fusion_of(options.activation)});
    }
  }
  if (!rows && result.numel() > 0) {
    launch<op::Conv, T, Device>(Forward{
        ConvForward<T>{geometry, result.data(), input.data(), filters.data(), offsets.data(), options.activation}});
  }
  if (ends_without_gradient(op, result, x, weight, bias)) return result;

  const ConvGradients<T, Device, Dimensions> backward{geometry,
                                                      lengths,
                                                      {op, result, output_lengths, bias, options.activation},
                                                      {op, weight.requires_grad() ? input : Value()},
                                                      {op, x.requires_grad() ? filters : Value()}};
  attach_gradient(op, result, backward, x, weight, bias);
  return result;
}

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void check_conv_shapes(const char* op, const Shape& input, const Shape& weight,
                                          std::int64_t groups) {
  if (weight.rank() != input.rank() || weight.numel() == 0) {
    fail<ShapeError>(op, ": weight ", weight, " for input ", input,
                     " is not [outputs, inputs, kernel sizes], or is empty");
  }
  if (groups < 1 || weight[0] % groups != 0) {
    fail<ShapeError>(op, ": the ", weight[0], " outputs of weight ", weight, " do not divide into ", groups, " groups");
  }
  if (input.back() != weight[1] * groups) {
    fail<ShapeError>(op, ": input ", input, " has ", count_of(input.back(), "channel"), ", but weight ", weight,
                     groups > 1 ? message(" in ", groups, " groups") : "", " expects ", weight[1] * groups,
                     layout_hint(input, weight[1] * groups));
  }
}
#endif

}  // namespace detail

/// x [batch, height, width, inputs] with weight [outputs, inputs / groups, kernel height, kernel width] and bias
/// [outputs] -> [batch, height', width', outputs]. For a Padded x the height is time, and the lengths follow the same
/// rule as the height. The weight is read in place if its inputs are adjacent in memory, as those of nn::Conv2d are.
template <Operand X, Operand W, Operand B = TensorOf<W>>
Like<X> conv2d(const X& x, const W& weight, const B& bias, const Conv2dOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (detail::check_is_tensor<W>() && detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Conv, T, Device, W, B>()) {
      detail::check_is_image("conv2d", x.shape());
      detail::check_conv_shapes("conv2d", x.shape(), weight.shape(), options.groups);
      detail::check_bias<T, Device>("conv2d", weight, bias);
      detail::Lengths<Device> lengths;
      auto result = detail::convolve<T, Device>("conv2d", detail::values_of(x), detail::lengths_of(x), weight, bias,
                                                options, lengths);
      return detail::rewrap<X>(std::move(result), std::move(lengths));
    }
  }
  return {};
}

/// Without a bias.
template <Operand X, Operand W>
Like<X> conv2d(const X& x, const W& weight, const Conv2dOptions& options = {}) {
  if constexpr (gate<op::Conv, DtypeOf<X>, DeviceOf<X>, W>()) return conv2d(x, weight, TensorOf<W>(), options);
  return {};
}

}  // namespace tensorlab
