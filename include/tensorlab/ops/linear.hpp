// The affine map of a linear layer.
#pragma once

#include <tuple>

#include "tensorlab/core/prepared.hpp"
#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/linear/op.hpp"
#include "tensorlab/ops/packed_weight/rows.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/linear/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/linear/cuda.cuh"
#endif

namespace tensorlab {

struct LinearOptions {
  Activation activation = Activation::none;
};

namespace detail {

/// The input and the weight are each kept only if the other needs a gradient.
template <class T, class Device, class W = T>
struct LinearGradients {
  using Value = Tensor<T, Device>;
  using Weight = Tensor<W, Device>;
  LinearGeometry geometry;
  Shape input_shape;
  SavedActivation<T, Device> ending;
  Saved<T, Device> input;
  Saved<W, Device> weight;

  std::tuple<Value, Weight, Weight> operator()(Value grad) const {
    Weight grad_bias = ending.template backward<W>(grad);
    Value grad_input;
    Weight grad_weight;
    if (weight->defined()) grad_input = allocate<T, Device>(input_shape);
    if (input->defined()) grad_weight = gradient_memory<W, Device>(1, {grad.size(-1), input_shape.back()});
    launch<op::Linear, T, Device>(LinearBackward<T, W>{geometry, grad_input.data(), grad_weight.data(), grad.data(),
                                                       input->data(), data_to_read(prepared<T>(*weight))});
    return std::tuple(std::move(grad_input), std::move(grad_weight), std::move(grad_bias));
  }
};

/// Where T is half or bf16, the weight and the bias may be a layer's float parameters. The products then read their
/// prepared copies, and the gradients are summed in float and never rounded.
template <class T, class Device, class W = T>
Tensor<T, Device> linear(const Tensor<T, Device>& x, const Lengths<Device>& lengths, const Tensor<W, Device>& weight,
                         const Tensor<W, Device>& bias, Activation activation) {
  using Value = Tensor<T, Device>;
  using Weight = Tensor<W, Device>;
  if (weight.dim() != 2) fail<ShapeError>("linear: weight ", weight.shape(), " is not [outputs, inputs]");
  if (x.dim() < (lengths.defined() ? 3 : 1)) {
    fail<ShapeError>("linear: input ", x.shape(), " has no axis of features for weight ", weight.shape());
  }
  if (x.size(-1) != weight.size(1)) {
    fail<ShapeError>("linear: input ", x.shape(), " has ", count_of(x.size(-1), "feature"), ", but weight ",
                     weight.shape(), " expects ", weight.size(1));
  }
  check_bias("linear", weight, bias);

  Shape shape = x.shape();
  shape.back() = weight.size(0);
  const LinearGeometry geometry{frames_of(x.shape(), lengths), frames_of(shape, lengths)};
  const Value input = packed(x);
  const Weight matrix = packed(weight);
  Value result = allocate<T, Device>(shape);
  const Value offsets = prepared<T>(packed(bias));
  PackedRows rows;
  if constexpr (may_be_packed<T, Device>) {
    rows = find_packed_matrix(matrix.handle());
    if (rows) {
      launch_packed<op::Linear>(rows, {.geometry = {geometry.input, geometry.output},
                                       .output = result.data(),
                                       .input = input.data(),
                                       .bias = offsets.data(),
                                       .fusion = fusion_of(activation)});
    }
  }
  if (!rows) {
    launch<op::Linear, T, Device>(LinearForward<T>{geometry, result.data(), input.data(), prepared<T>(matrix).data(),
                                                   offsets.data(), activation});
  }
  if (ends_without_gradient("linear", result, x, weight, bias)) return result;

  const LinearGradients<T, Device, W> backward{geometry,
                                               x.shape(),
                                               {"linear", result, lengths, bias, activation},
                                               {"linear", weight.requires_grad() ? input : Value()},
                                               {"linear", x.requires_grad() ? matrix : Weight()}};
  attach_gradient("linear", result, backward, x, weight, bias);
  return result;
}

/// `linear` for a layer, whose parameters are in Precise<T>.
template <Operand X, class W = Precise<DtypeOf<X>>>
Like<X> apply_linear(const X& x, const std::type_identity_t<TensorOf<X, W>>& weight,
                     const std::type_identity_t<TensorOf<X, W>>& bias = {}, Activation activation = Activation::none) {
  const auto lengths = lengths_of(x);
  return rewrap<X>(linear<DtypeOf<X>, DeviceOf<X>, W>(values_of(x), lengths, weight, bias, activation), lengths);
}

}  // namespace detail

/// activation(x [..., inputs] x weight [outputs, inputs]^T + bias [outputs]) -> [..., outputs]. `bias` may be `{}`.
template <Operand X, Operand W, Operand B = TensorOf<W>>
Like<X> linear(const X& x, const W& weight, const B& bias = {}, LinearOptions options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (detail::check_is_tensor<W>() && detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Linear, T, Device, W, B>()) {
      const auto lengths = detail::lengths_of(x);
      return detail::rewrap<X>(
          detail::linear<T, Device>(detail::values_of(x), lengths, weight, bias, options.activation), lengths);
    }
  }
  return {};
}

}  // namespace tensorlab
