// The Cuda kernel of op::Linear.
#pragma once

#include "tensorlab/backend/cuda/gemm_epilogue.cuh"
#include "tensorlab/ops/activation/cuda.cuh"
#include "tensorlab/ops/linear/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Linear, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::LinearForward<T>& pass) {
    const detail::LinearGeometry& geometry = pass.geometry;
    const auto product = geometry.forward(pass.output, pass.input, pass.weight, geometry.input.rows());
    const bool has_added = pass.bias != nullptr && gemm_with_bias(context, product, pass.bias);
    if (!has_added) gemm(context, product);
    apply_bias_and_activation(context, pass.output, geometry.output, has_added ? nullptr : pass.bias, pass.activation);
  }

  template <class T, class Weight>
  static void run(CudaContext& context, const detail::LinearBackward<T, Weight>& pass) {
    const detail::LinearGeometry& geometry = pass.geometry;
    const std::int64_t rows = geometry.input.rows();
    if (pass.grad_input != nullptr) {
      gemm(context, geometry.input_gradient(pass.grad_input, pass.grad_output, pass.weight, rows));
      fill_padding(context, pass.grad_input, geometry.input);  // 0 x an infinite weight would leave NaN there
    }
    if (pass.grad_weight != nullptr) {
      const auto product = geometry.weight_gradient<T>(nullptr, pass.grad_output, pass.input, rows);
      detail::gpu::Blas(context).multiply_into(pass.grad_weight, product);
    }
  }
};

}  // namespace tensorlab
