// Layer norm on Cuda for rows that fit in registers. Forward may first add a residual branch, with its dropout.
#pragma once

#include "tensorlab/backend/cuda/channel_pass.cuh"
#include "tensorlab/ops/layer_norm/op.hpp"
#include "tensorlab/ops/random/philox.hpp"
#include "tensorlab/ops/reduce/rows.cuh"

namespace tensorlab::detail::gpu {

static_assert(residual_step == values_per_thread && widest_residual<float> == values_per_thread * widest_team<float> &&
              widest_residual<double> == values_per_thread * widest_team<double>);

template <class R>
struct HeldSums {
  const RowShare& share;
  const RowValues<R>& x;

  __device__ R of_differences(R centre) const {
    return share.sum<R>([&, this](int i) { return x[i] - centre; });
  }
  __device__ R of_squares(R centre) const {
    return share.sum<R>([&, this](int i) { return (x[i] - centre) * (x[i] - centre); });
  }
};

/// Adds the branch's elements from number `first` on, which is a multiple of 4, and rounds as the stored sum will be.
template <class T, class R>
__device__ void add_residual(RowValues<R>& x, RowValues<R> branch, const Residual<T>& residual,
                             const std::array<std::uint64_t, 2>& key, std::int64_t first) {
  if (residual.random_key != nullptr) {
#pragma unroll
    for (int block = 0; block < values_per_thread / 4; ++block) {
      const auto words = philox_words(key[0], key[1], first / 4 + block);
#pragma unroll
      for (int k = 0; k < 4; ++k) branch[4 * block + k] = residual.dropout(&words[k], branch[4 * block + k]);
    }
  }
#pragma unroll
  for (int i = 0; i < values_per_thread; ++i) x[i] = convert<R>(convert<T>(x[i] + residual.scale * branch[i]));
}

template <class T>
__global__ void __launch_bounds__(widest_team<T>) normalise_rows_kernel(const LayerNormForward<T> pass, bool in_packs) {
  using R = Precise<T>;
  const std::int64_t size = pass.axis.size;
  const Residual<T>& residual = pass.residual;
  const RowShare share(size, in_packs);
  const RowValues<R> weight = share.load(pass.weight, R(1)), bias = share.load(pass.bias, R(0));
  std::array<std::uint64_t, 2> key{};
  if (residual.random_key != nullptr) key = {residual.random_key[0], residual.random_key[1]};
  for_each_row(pass.axis, [&](std::int64_t row, int length) {
    const auto real = [&](const T* data) { return length > 0 ? data + row * size : nullptr; };
    RowValues<R> x = share.load(real(residual.branch != nullptr ? residual.skipped : pass.input), R(0));
    if (residual.branch != nullptr) {
      add_residual(x, share.load(real(residual.branch), R(0)), residual, key, row * size + share.column(0));
      if (length >= 0) share.store(const_cast<T*>(pass.input) + row * size, [&](int i) { return x[i]; });
    }
    const R first = share.sum<R>([&](int i) { return share.column(i) == 0 ? x[i] : R(0); });
    const RowStatistics<R> measured = pass.measure(first, HeldSums<R>{share, x});
    if (length > 0 && threadIdx.x == 0) pass.save(row, measured);
    if (length < 0) return;
    share.store(pass.out + row * size,
                [&](int i) { return length > 0 ? measured.output(x[i], weight[i], bias[i]) : R(0); });
  });
}

/// `partial` is [gridDim.x, 2, size], for the weight and the bias, or null.
template <class T>
__global__ void __launch_bounds__(widest_team<T>)
    backpropagate_rows_kernel(const LayerNormBackward<T> pass, bool in_packs, Precise<T>* partial) {
  using R = Precise<T>;
  const std::int64_t size = pass.axis.size;
  const RowShare share(size, in_packs);
  const RowValues<R> weight = share.load(pass.weight, R(1));
  RowValues<R> sums[2] = {};
  for_each_row(pass.axis, [&](std::int64_t row, int length) {
    const auto real = [&](const T* data) { return length > 0 ? data + row * size : nullptr; };
    const RowValues<R> x = share.load(real(pass.input), R(0)), grad = share.load(real(pass.grad), R(0));
    const RowStatistics<R> saved = length > 0 ? pass.saved(row) : RowStatistics<R>{0, 0};
    const auto scaled = [&](int i) { return grad[i] * weight[i]; };
    const R mean_scaled = pass.centred ? pass.mean_of(share.sum<R>(scaled)) : 0;
    const R mean_product = pass.mean_of(share.sum<R>([&](int i) { return scaled(i) * saved.normalised(x[i]); }));
    if (length < 0) return;
    share.store(pass.out + row * size,
                [&](int i) { return length > 0 ? saved.gradient(x[i], scaled(i), mean_scaled, mean_product) : R(0); });
#pragma unroll
    for (int i = 0; i < values_per_thread; ++i) {
      sums[0][i] += grad[i] * saved.normalised(x[i]);
      sums[1][i] += grad[i];
    }
  });
  if (partial == nullptr) return;
  __shared__ R shared[values_per_thread * widest_team<T>];  // a row for each team
  const unsigned width = values_per_thread * blockDim.x;
#pragma unroll
  for (int kind = 0; kind < 2; ++kind) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < values_per_thread; ++i) shared[threadIdx.y * width + share.column(i)] = sums[kind][i];
    __syncthreads();
    for (unsigned column = threadIdx.y * blockDim.x + threadIdx.x; column < size; column += blockDim.x * blockDim.y) {
      R total = 0;
      for (unsigned y = 0; y < blockDim.y; ++y) total += shared[y * width + column];
      partial[(2 * std::int64_t{blockIdx.x} + kind) * size + column] = total;
    }
  }
}

template <class T>
void normalise_held_rows(Context& context, const LayerNormForward<T>& pass) {
  const Residual<T>& residual = pass.residual;
  const bool in_packs = RowShare::suits_packs(pass.axis.size, pass.input, pass.out, pass.weight, pass.bias,
                                              residual.skipped, residual.branch);
  const dim3 block = teams_for(pass.axis.size);
  // Each thread reads its weights once, so it takes two rows if there are enough to fill the GPU.
  const std::int64_t turns = pass.axis.outer >= 2 * block.y * context.properties().multiProcessorCount ? 2 : 1;
  normalise_rows_kernel<<<blocks_for(context, pass.axis.outer, turns * block.y), block, 0, context.stream()>>>(
      pass, in_packs);
}

template <class T>
void backpropagate_held_rows(Context& context, const LayerNormBackward<T>& pass) {
  const RaggedAxis& axis = pass.axis;
  const bool in_packs = RowShare::suits_packs(axis.size, pass.input, pass.out, pass.weight, pass.grad);
  const dim3 block = teams_for(axis.size);
  const std::int64_t parts =
      std::clamp<std::int64_t>(ceil_div(axis.outer, tuning.norm_rows_per_team * block.y), 1, summing_blocks(context));
  const auto partial = context.scratch<Precise<T>>(pass.has_totals() ? 2 * axis.size * parts : 0);
  backpropagate_rows_kernel<<<static_cast<unsigned>(parts), block, 0, context.stream()>>>(
      pass, in_packs, pass.has_totals() ? partial.data() : nullptr);
  if (pass.has_totals()) finish_channels<2>(context, partial.data(), axis.size, parts, pass.totals);
}

}  // namespace tensorlab::detail::gpu
