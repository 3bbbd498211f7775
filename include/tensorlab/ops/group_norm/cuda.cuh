// Group norm's sums on Cuda. A thread takes a block of rows for adjacent channels, which it reads in one access.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/group_norm/moments.hpp"

namespace tensorlab {
namespace detail::gpu {

template <int N, class T>
__device__ void sum_block(const BlockMoments<T>& pass, std::int64_t block, std::int64_t channel) {
  using P = Precise<T>;
  constexpr int at_once = 4;
  const std::int64_t channels = pass.frames.channels;
  const int rows = static_cast<int>(pass.real_rows(block));
  const T* const column = pass.input + pass.first_element(block) + channel;
  P origins[N], offsets[N] = {}, squares[N] = {};
  const Pack<T, N> first = load_pack<N>(column);
#pragma unroll
  for (int c = 0; c < N; ++c) origins[c] = convert<P>(first.values[c]);
  for (int row = 1; row < rows; row += at_once) {
    const int count = math::smaller(rows - row, at_once);
    Pack<T, N> packs[at_once];
#pragma unroll
    for (int i = 0; i < at_once; ++i) packs[i] = i < count ? load_pack<N>(column + (row + i) * channels) : first;
#pragma unroll
    for (int c = 0; c < N; ++c) {
      P sum = 0, sum_of_squares = 0;
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const P value = i < count ? convert<P>(packs[i].values[c]) - origins[c] : 0;
        sum += value;
        sum_of_squares += value * value;
      }
      add_to_moments(offsets[c], squares[c], sum, sum_of_squares, static_cast<P>(row), 1 / static_cast<P>(row + count));
      move_origin(origins[c], offsets[c], origins[c] + offsets[c]);
    }
  }
#pragma unroll
  for (int c = 0; c < N; ++c) {
    const std::int64_t at = block * channels + channel + c;
    pass.counts[at] = static_cast<P>(rows);
    pass.means[at] = origins[c];
    pass.squares[at] = squares[c];
  }
}

template <int N, class T>
__device__ void sum_block(const BlockGradients<T>& pass, std::int64_t block, std::int64_t channel) {
  using P = Precise<T>;
  const std::int64_t channels = pass.frames.channels, first = pass.first_element(block) + channel;
  const int rows = static_cast<int>(pass.real_rows(block));
  P means[N], totals[N] = {}, products[N] = {};
#pragma unroll
  for (int c = 0; c < N; ++c) means[c] = pass.means[block / pass.blocks * channels + channel + c];
#pragma unroll 4
  for (int row = 0; row < rows; ++row) {
    const auto x = load_pack<N>(pass.input + first + row * channels),
               grad = load_pack<N>(pass.grad + first + row * channels);
#pragma unroll
    for (int c = 0; c < N; ++c)
      pass.add(totals[c], products[c], convert<P>(x.values[c]), means[c], convert<P>(grad.values[c]));
  }
#pragma unroll
  for (int c = 0; c < N; ++c) {
    pass.totals[block * channels + channel + c] = totals[c];
    pass.products[block * channels + channel + c] = products[c];
  }
}

template <int N, class Pass>
struct SumBlock {
  Pass pass;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t block = quotient(i * N, pass.frames.channels);
    sum_block<N>(pass, block, i * N - block * pass.frames.channels);
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<detail::GroupNormMoments, backend::Cuda> {
  template <class T, class Pass>
  static void run(CudaContext& context, const Pass& pass) {
    using namespace detail::gpu;
    constexpr int n = std::min(pack_size<T>, 4);
    const std::int64_t count = pass.frames.batch * pass.blocks * pass.frames.channels;
    bool in_packs = pass.frames.channels % n == 0 && aligned_for_packs(pass.input);
    if constexpr (requires { pass.grad; }) in_packs = in_packs && aligned_for_packs(pass.grad);
    if (in_packs) return for_each_index(context, count / n, SumBlock<n, Pass>{pass});
    for_each_index(context, count, SumBlock<1, Pass>{pass});
  }
};

}  // namespace tensorlab
