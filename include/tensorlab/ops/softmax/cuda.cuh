// Softmax and log_softmax on Cuda. A team of one thread, one warp or one block normalises each line.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/softmax/op.hpp"

namespace tensorlab {
namespace detail::gpu {

/// Combines one value from each of `Team` threads, and gives all of them the result.
template <int Team, class R, class F>
__device__ R fold_team(R value, const F& f) {
  if constexpr (Team == block_threads) {
    using BlockReduce = cub::BlockReduce<R, block_threads>;
    __shared__ typename BlockReduce::TempStorage storage;
    __shared__ R result;
    value = BlockReduce(storage).Reduce(value, f);
    if (threadIdx.x == 0) result = value;
    __syncthreads();
    value = result;
    __syncthreads();
  } else if constexpr (Team > 1) {
#pragma unroll
    for (int distance = Team / 2; distance > 0; distance /= 2) value = f(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

/// This thread's share of one line.
template <int Team>
struct TeamLine {
  std::int64_t first, length, stride;

  template <class F>
  __device__ void each(const F& f) const {
#pragma unroll 4
    for (std::int64_t k = threadIdx.x % Team; k < length; k += Team) f(first + k * stride);
  }

  /// Combines `term(offset)` over the whole line.
  template <class R, class Term, class F>
  __device__ R fold(R start, const Term& term, const F& f) const {
    each([&](std::int64_t at) { start = f(start, term(at)); });
    return fold_team<Team>(start, f);
  }
};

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
    const R normaliser = Op::normaliser(line.fold(R(0), power, [](R a, R b) { return a + b; }));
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
    const R total = line.fold(R(0), term, [](R a, R b) { return a + b; });
    line.each([&](std::int64_t at) {
      out[at] = convert<T>(Op::gradient(convert<R>(grad[at]), convert<R>(result[at]), total));
    });
  }
};

template <int Team, class Pass>
__global__ void softmax_kernel(RaggedAxis axis, Pass pass) {
  for (std::int64_t line = thread_index() / Team; line < axis.outer * axis.inner; line += thread_count() / Team) {
    const std::int64_t o = quotient(line, axis.inner);
    const std::int64_t first = line + o * (axis.size - 1) * axis.inner;
    const std::int64_t length = axis.length(o);
    if (length > 0) pass(TeamLine<Team>{first, length, axis.inner});
    for (std::int64_t k = length + threadIdx.x % Team; k < axis.size; k += Team) pass.out[first + k * axis.inner] = 0;
  }
}

template <class Pass>
void run_softmax_pass(Context& context, const RaggedAxis& axis, const Pass& pass) {
  const std::int64_t lines = axis.outer * axis.inner;
  if (lines * axis.size == 0) return;
  const auto start = [&](auto* kernel, int team) {
    kernel<<<blocks_for(context, lines * team), block_threads, 0, context.stream()>>>(axis, pass);
  };
  // A thread for each column coalesces, but needs many columns to fill the card.
  const bool many_columns = axis.inner >= 8 && lines >= 32 * axis.size;
  if (axis.size <= 8 || many_columns) return start(softmax_kernel<1, Pass>, 1);
  if (axis.size <= 1024) return start(softmax_kernel<warp_threads, Pass>, warp_threads);
  start(softmax_kernel<block_threads, Pass>, block_threads);
}

template <class Op>
struct SoftmaxKernel {
  using dtypes = FloatingTypes;

  template <class T>
  static void run(Context& context, T* out, const T* in, const RaggedAxis& axis) {
    run_softmax_pass(context, axis, SoftmaxForward<Op, T>{out, in});
  }

  template <class T>
  static void run(Context& context, T* grad_in, const T* grad, const T* out, const RaggedAxis& axis) {
    run_softmax_pass(context, axis, SoftmaxBackward<Op, T>{grad_in, grad, out});
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Softmax, backend::Cuda> : detail::gpu::SoftmaxKernel<op::Softmax> {};
template <>
struct Kernel<op::LogSoftmax, backend::Cuda> : detail::gpu::SoftmaxKernel<op::LogSoftmax> {};

}  // namespace tensorlab
