// Softmax and log_softmax on Cuda.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/reduce/lines.cuh"
#include "tensorlab/ops/softmax/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class Op, class T>
struct SoftmaxForward {
  T* out;
  const T* in;

  template <class Line>
  __device__ void operator()(const Line& line) const {
    using R = Compute<T>;
    const auto x = [&](std::int64_t at) { return convert<R>(in[at]); };
    const R largest = line.fold(R(-math::infinity<R>), x, [](R a, R b) { return math::larger(b, a); });
    const auto power = [&](std::int64_t at) { return math::exp(x(at) - largest); };
    const R normaliser = Op::normaliser(line.template sum<R>(power));
    line.each([&](std::int64_t at) { out[at] = convert<T>(Op::result(x(at) - largest, normaliser)); });
  }
};

template <class Op, class T>
struct SoftmaxBackward {
  T* out;
  const T* grad;
  const T* result;

  template <class Line>
  __device__ void operator()(const Line& line) const {
    using R = Compute<T>;
    const auto term = [&](std::int64_t at) { return Op::gradient_term(convert<R>(grad[at]), convert<R>(result[at])); };
    const R total = line.template sum<R>(term);
    line.each([&](std::int64_t at) {
      out[at] = convert<T>(Op::gradient(convert<R>(grad[at]), convert<R>(result[at]), total));
    });
  }
};

template <class Op>
struct SoftmaxKernel {
  template <class T>
  static void run(Context& context, T* out, const T* in, const RaggedAxis& axis) {
    for_each_line(context, axis, SoftmaxForward<Op, T>{out, in});
  }

  template <class T>
  static void run(Context& context, T* grad_in, const T* grad, const T* out, const RaggedAxis& axis) {
    for_each_line(context, axis, SoftmaxBackward<Op, T>{grad_in, grad, out});
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Softmax, backend::Cuda> : detail::gpu::SoftmaxKernel<op::Softmax> {};
template <>
struct Kernel<op::LogSoftmax, backend::Cuda> : detail::gpu::SoftmaxKernel<op::LogSoftmax> {};

}  // namespace tensorlab
