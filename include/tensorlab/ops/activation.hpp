// The part of a front that convolutions and linear layers share: their bias and fused activation.
#pragma once

#include <utility>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/activation/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/activation/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/activation/cuda.cuh"
#endif

namespace tensorlab::detail {

/// Takes a gradient back through y = activation(x + bias).
template <class T, class Device>
class SavedActivation {
 public:
  template <class Bias>
  SavedActivation(const char* op, const Tensor<T, Device>& output, Lengths<Device> lengths,
                  const Tensor<Bias, Device>& bias, Activation activation)
      : output_(op, activation == Activation::none ? Tensor<T, Device>() : output),
        lengths_(std::move(lengths)),
        bias_wanted_(bias.requires_grad()) {}

  /// Makes `grad` the contiguous gradient of x, and returns that of the bias if it needs one. The bias is the op's
  /// third input.
  template <class Bias = T>
  Tensor<Bias, Device> backward(Tensor<T, Device>& grad) const {
    const bool activated = output_->defined();
    grad = activated ? writable(std::move(grad)) : packed(grad);
    Tensor<Bias, Device> grad_bias;
    if (bias_wanted_) grad_bias = gradient_memory<Bias, Device>(2, {grad.size(-1)});
    if (activated || bias_wanted_) {
      launch<op::ActivationGradient, T, Device>(ActivationBackward<T, Bias>{
          frames_of(grad.shape(), lengths_), grad.data(), output_->data(), grad_bias.data()});
    }
    return grad_bias;
  }

  /// Undefined if there is no activation.
  [[nodiscard]] const Tensor<T, Device>& output() const { return *output_; }
  [[nodiscard]] const Lengths<Device>& lengths() const { return lengths_; }

 private:
  Saved<T, Device> output_;
  Lengths<Device> lengths_;
  bool bias_wanted_;
};

template <class T, class Device>
void check_bias(const char* op, const Tensor<T, Device>& weight, const Tensor<T, Device>& bias) {
  if (bias.defined() && bias.shape() != Shape{weight.size(0)}) {
    fail<ShapeError>(op, ": weight ", weight.shape(), " needs a bias ", Shape{weight.size(0)}, ", not ", bias.shape());
  }
}

template <Operand X>
constexpr bool check_is_tensor() {
  constexpr bool is_tensor = !PaddedOperand<X>;
  static_assert(is_tensor, "tensorlab: only the first operand of this op may be Padded; pass values() for the others");
  return is_tensor;
}

}  // namespace tensorlab::detail
