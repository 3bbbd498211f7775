// The affine map of a linear layer.
#pragma once

#include <tuple>

#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/linear/op.hpp"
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
template <class T, class Device>
struct LinearGradients {
  using Value = Tensor<T, Device>;
  LinearGeometry geometry;
  Shape input_shape;
  SavedActivation<T, Device> ending;
  Saved<T, Device> input, weight;

  std::tuple<Value, Value, Value> operator()(Value grad) const {
    Value grad_bias = ending.backward(grad);
    Value grad_input;
    Value grad_weight;
    if (weight->defined()) grad_input = allocate<T, Device>(input_shape);
    if (input->defined()) grad_weight = allocate<T, Device>({grad.size(-1), input_shape.back()});
    launch<op::Linear, T, Device>(
        LinearBackward<T>{geometry, grad_input.data(), grad_weight.data(), grad.data(), input->data(), weight->data()});
    return std::tuple(std::move(grad_input), std::move(grad_weight), std::move(grad_bias));
  }
};

template <class T, class Device>
Tensor<T, Device> linear(const Tensor<T, Device>& x, const Lengths<Device>& lengths, const Tensor<T, Device>& weight,
                         const Tensor<T, Device>& bias, Activation activation) {
  using Value = Tensor<T, Device>;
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
  const Value matrix = packed(weight);
  Value result = allocate<T, Device>(shape);
  launch<op::Linear, T, Device>(
      LinearForward<T>{geometry, result.data(), input.data(), matrix.data(), packed(bias).data(), activation});
  if (ends_without_gradient("linear", result, x, weight, bias)) return result;

  const LinearGradients<T, Device> backward{geometry,
                                            x.shape(),
                                            {"linear", result, lengths, bias, activation},
                                            {"linear", weight.requires_grad() ? input : Value()},
                                            {"linear", x.requires_grad() ? matrix : Value()}};
  attach_gradient("linear", result, backward, x, weight, bias);
  return result;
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
