// A linear layer or a convolution together with what follows it. Each function gives what its ops give one after
// another. They are one pass if the layer's weight is packed or quantised, no gradient is recorded, and the layer has
// no hooks, adapter, norm or activation of its own.
#pragma once

#include <cstdint>

#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/norm.hpp"
#include "tensorlab/ops/nonlinear.hpp"

namespace tensorlab {
namespace detail {

/// Calls a convolution with a kernel of 1 as the one matrix multiplication that it is.
template <class T, class Device>
struct Pointwise {
  const nn::Conv1d<T, Device>& layer;

  Padded<T, Device> operator()(const Padded<T, Device>& x) const {
    const LayerCall call(layer.hooks, x);
    return call.finish(apply_linear(call.input(), layer.effective_weight().squeeze(2), layer.bias));
  }
};

template <class Layer, Operand X>
bool may_fuse(const Layer& layer, Activation own, const X& x) {
  return layer.weight.defined() && layer.weight.handle()->storage->is_packed && own == Activation::none &&
         !layer.hooks.list && !layer.parametrization.current &&
         !needs_gradient(values_of(x), layer.weight, layer.bias) &&
         (!layer.bias.defined() || layer.bias.shape() == Shape{layer.weight.size(0)});
}

/// The result of `product` for `layer`, with that shape. It is undefined unless `residual` is, or fits it.
template <class Op, class Layer, Operand X>
X run_fused(const char* op, const Layer& layer, const PackedRows& rows, PackedProduct product, const X& x, Shape shape,
            const Lengths<Cpu>& lengths, const X& residual) {
  if (product.fusion.activation == FusedActivation::glu) {
    if (shape.back() % 2 != 0 || rows.weight->layout.groups != 1 || rows.weight->layout.halves_time) return {};
    product.geometry.output.channels = shape.back() /= 2;
  }
  const Tensor<float>& added = values_of(residual);
  if (added.defined()) {
    if (added.shape() != shape || !added.is_contiguous() || needs_gradient(added)) return {};
    if constexpr (PaddedOperand<X>) check_equal_lengths("add", residual.lengths(), lengths);
  }
  const Tensor<float> input = packed(values_of(x)), bias = packed(layer.bias), result = allocate<float, Cpu>(shape);
  product.output = result.data();
  product.input = input.input().data;
  product.bias = bias.data();
  product.fusion.residual = added.data();
  launch_packed<Op>(rows, product);
  (void)finish_op(op, result, values_of(x), layer.weight, layer.bias);
  return rewrap<X>(result, lengths);
}

/// Undefined where it does not apply. A class that derives from a layer may compute something else.
template <class Layer, Operand X>
X try_fused([[maybe_unused]] const Layer& layer, [[maybe_unused]] const X& x, [[maybe_unused]] Fusion fusion,
            [[maybe_unused]] const X& residual = {}) {
  if constexpr (may_be_packed<DtypeOf<X>, DeviceOf<X>> && std::is_same_v<Layer, nn::Linear<float, Cpu>>) {
    if (!may_fuse(layer, layer.activation, x) || x.dim() < 1 || x.size(-1) != layer.weight.size(1)) return {};
    const PackedRows rows = find_packed_matrix(layer.weight.handle());
    const Lengths<Cpu> lengths = lengths_of(x);
    if (!rows || (lengths.defined() && x.dim() < 3)) return {};
    Shape shape = x.shape();
    shape.back() = layer.weight.size(0);
    const Sliding geometry{frames_of(x.shape(), lengths), frames_of(shape, lengths)};
    return run_fused<op::Linear>("linear", layer, rows, {.geometry = geometry, .fusion = fusion}, x, shape, lengths,
                                 residual);
  } else if constexpr (may_be_packed<DtypeOf<X>, DeviceOf<X>> && std::is_same_v<Layer, nn::Conv1d<float, Cpu>>) {
    const Conv1dOptions& options = layer.options;
    if (!may_fuse(layer, options.activation, x) || options.causal || x.dim() != 3 ||
        x.size(2) != layer.weight.size(1) * options.groups)
      return {};
    const WindowSettings settings{
        {layer.weight.size(2), 1}, {options.stride, 1}, {options.padding, 0}, {options.dilation, 1}};
    Lengths<Cpu> lengths;
    const ConvGeometry geometry{
        slide("conv1d", {x.size(0), x.size(1), 1, x.size(2)}, lengths_of(x), settings, layer.weight.size(0), lengths),
        options.groups};
    const PackedRows rows = find_packed_filters(layer.weight.transpose(1, 2).handle(), geometry);
    if (!rows) return {};
    return run_fused<op::Conv>("conv1d", layer, rows, {.geometry = geometry, .fusion = fusion}, x,
                               {x.size(0), geometry.output.time, layer.weight.size(0)}, lengths, residual);
  } else if constexpr (std::is_same_v<Layer, Pointwise<DtypeOf<X>, DeviceOf<X>>>) {
    return try_fused(layer.layer, x, fusion, residual);
  } else {
    return {};
  }
}

}  // namespace detail

namespace nn {

/// gelu(layer(x))
template <class Layer, Operand X>
Like<X> fused_gelu(const Layer& layer, const X& x) {
  const auto y = detail::try_fused<Layer, Like<X>>(layer, x, {detail::FusedActivation::gelu});
  return detail::values_of(y).defined() ? y : gelu(layer(x));
}

/// silu(layer(x))
template <class Layer, Operand X>
Like<X> fused_silu(const Layer& layer, const X& x) {
  const auto y = detail::try_fused<Layer, Like<X>>(layer, x, {detail::FusedActivation::silu});
  return detail::values_of(y).defined() ? y : silu(layer(x));
}

/// glu(layer(x))
template <class Layer, Operand X>
Like<X> fused_glu(const Layer& layer, const X& x) {
  const auto y = detail::try_fused<Layer, Like<X>>(layer, x, {detail::FusedActivation::glu});
  return detail::values_of(y).defined() ? y : glu(layer(x));
}

/// residual + scale * dropout(layer(x), dropout_p). It is one pass only without dropout.
template <class Layer, Operand X>
Like<X> fused_add(const Like<X>& residual, const Layer& layer, const X& x, double dropout_p = 0, double scale = 1) {
  Like<X> sum;
  if (dropout_p == 0) sum = detail::try_fused<Layer, Like<X>>(layer, x, {.scale = static_cast<float>(scale)}, residual);
  return detail::values_of(sum).defined() ? sum : detail::add_branch(residual, layer(x), dropout_p, scale);
}

/// The sum of `fused_add`, and `norm` of it. Where the sum is not part of the layer's pass, it is
/// `norm.after_adding(residual, layer(x), dropout_p, scale)`.
template <class Norm, class Layer, Operand X>
NormalisedSum<Like<X>> fused_add_norm(const Norm& norm, const Like<X>& residual, const Layer& layer, const X& x,
                                      double dropout_p = 0, double scale = 1) {
  Like<X> sum;
  if (dropout_p == 0) sum = detail::try_fused<Layer, Like<X>>(layer, x, {.scale = static_cast<float>(scale)}, residual);
  if (detail::values_of(sum).defined()) return {sum, norm(sum)};
  return norm.after_adding(residual, layer(x), dropout_p, scale);
}

}  // namespace nn
}  // namespace tensorlab
