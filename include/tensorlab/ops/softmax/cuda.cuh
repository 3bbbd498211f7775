// Softmax and log_softmax on Cuda.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/reduce/lines.cuh"
#include "tensorlab/ops/reduce/rows.cuh"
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

/// The same two for rows that fit in registers. `result` is null in the forward pass.
template <class Op, class T>
__global__ void __launch_bounds__(widest_team<T>)
    softmax_rows_kernel(RaggedAxis axis, bool in_packs, T* out, const T* in, const T* result) {
  using R = Compute<T>;
  const RowShare share(axis.size, in_packs);
  for_each_row(axis, [&](std::int64_t row, int length) {
    const auto load = [&](const T* data) { return share.load(length > 0 ? data + row * axis.size : nullptr, R(0)); };
    const auto real = [&](int i, R value, R otherwise = 0) { return share.column(i) < length ? value : otherwise; };
    const auto store = [&](const auto& value) {
      if (length >= 0) share.store(out + row * axis.size, [&](int i) { return real(i, value(i)); });
    };
    const RowValues<R> x = load(in);
    if (result != nullptr) {
      const RowValues<R> y = load(result);
      const R total = share.sum<R>([&](int i) { return real(i, Op::gradient_term(x[i], y[i])); });
      return store([&](int i) { return Op::gradient(x[i], y[i], total); });
    }
    constexpr R lowest = -math::infinity<R>;
    const R largest =
        share.fold(lowest, [&](int i) { return real(i, x[i], lowest); }, [](R a, R b) { return math::larger(b, a); });
    const R normaliser = Op::normaliser(share.sum<R>([&](int i) { return real(i, math::exp(x[i] - largest)); }));
    store([&](int i) { return Op::result(x[i] - largest, normaliser); });
  });
}

template <class Op, class T>
void softmax_rows(Context& context, const RaggedAxis& axis, T* out, const T* in, const T* result) {
  if (axis.outer * axis.size == 0) return;
  const dim3 block = teams_for(axis.size);
  softmax_rows_kernel<Op><<<blocks_for(context, axis.outer, block.y), block, 0, context.stream()>>>(
      axis, RowShare::suits_packs(axis.size, out, in, result), out, in, result);
}

template <class Op>
struct SoftmaxKernel {
  template <class T>
  static void run(Context& context, T* out, const T* in, const RaggedAxis& axis) {
    if (rows_fit_in_registers<T>(axis)) return softmax_rows<Op, T>(context, axis, out, in, nullptr);
    for_each_line(context, axis, SoftmaxForward<Op, T>{out, in});
  }

  template <class T>
  static void run(Context& context, T* grad_in, const T* grad, const T* out, const RaggedAxis& axis) {
    if (rows_fit_in_registers<T>(axis)) return softmax_rows<Op, T>(context, axis, grad_in, grad, out);
    for_each_line(context, axis, SoftmaxBackward<Op, T>{grad_in, grad, out});
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Softmax, backend::Cuda> : detail::gpu::SoftmaxKernel<op::Softmax> {};
template <>
struct Kernel<op::LogSoftmax, backend::Cuda> : detail::gpu::SoftmaxKernel<op::LogSoftmax> {};

}  // namespace tensorlab
