// The Cpu kernel of op::Conv.
#pragma once

#include "tensorlab/ops/conv/depthwise.hpp"
#include "tensorlab/ops/conv/implicit_gemm.hpp"
#include "tensorlab/ops/conv/winograd.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Conv, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::ConvForward<T>& pass) {
    namespace cpu = detail::cpu;
    if (!cpu::winograd::suits<T>(pass.geometry)) return direct(pass);
    cpu::winograd::forward(pass, epilogue_of(pass));
    cpu::fill_padding(pass.output, pass.geometry.output);
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::ConvBackward<T>& pass) {
    namespace cpu = detail::cpu;
    if (!cpu::winograd::suits<T>(pass.geometry)) return direct(pass);
    cpu::winograd::backward(pass);
    if (pass.grad_input != nullptr) cpu::fill_padding(pass.grad_input, pass.geometry.input);
  }

  /// Winograd needs a 3x3 window, so a program that has only conv1d does not compile it.
  template <class T, class Pass>
  static void run(CpuContext& /*context*/, const detail::OneDimensional<Pass>& pass) {
    direct<T>(pass);
  }

 private:
  template <class T>
  static detail::cpu::Epilogue<T> epilogue_of(const detail::ConvForward<T>& pass) {
    return {pass.bias, pass.activation == Activation::relu};
  }

  template <class T>
  static void direct(const detail::ConvForward<T>& pass) {
    namespace cpu = detail::cpu;
    if (cpu::depthwise::suits(pass.geometry)) {
      cpu::depthwise::correlate<false>(pass.output, pass.input, pass.weight, pass.geometry, epilogue_of(pass));
    } else {
      cpu::implicit_forward(pass, epilogue_of(pass));
    }
    cpu::fill_padding(pass.output, pass.geometry.output);
  }

  template <class T>
  static void direct(const detail::ConvBackward<T>& pass) {
    namespace cpu = detail::cpu;
    if (cpu::depthwise::suits(pass.geometry)) {
      if (pass.grad_input != nullptr) {
        cpu::depthwise::correlate<true>(pass.grad_input, pass.grad_output, pass.weight, pass.geometry, {});
      }
      if (pass.grad_weight != nullptr) cpu::depthwise::weight_gradient(pass);
    } else {
      if (pass.grad_input != nullptr) cpu::implicit_input_gradient(pass);
      if (pass.grad_weight != nullptr) cpu::implicit_weight_gradient(pass);
    }
    if (pass.grad_input != nullptr) cpu::fill_padding(pass.grad_input, pass.geometry.input);
  }
};

}  // namespace tensorlab
