// Passes over rows that fit in registers, so that each value is read once. A team of threads along x takes a row, and
// the teams of a block lie along y. Each thread holds 8 values.
#pragma once

#include <algorithm>
#include <bit>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab::detail::gpu {

inline constexpr int values_per_thread = 8;
/// A thread has 128 registers in a team of 512, which is too few for doubles.
template <class T>
inline constexpr int widest_team = sizeof(T) == 8 ? 256 : 512;

/// Whether the lines of `axis` are rows that a team can hold. Other lines go through lines.cuh.
template <class T>
bool rows_fit_in_registers(const RaggedAxis& axis) {
  return axis.inner == 1 && axis.size <= values_per_thread * widest_team<T>;
}

/// A team is a power of two within a warp, or else whole warps.
inline dim3 teams_for(std::int64_t size) {
  const auto threads = static_cast<unsigned>(ceil_div(size, values_per_thread));
  const auto team =
      threads <= warp_threads ? std::bit_ceil(threads) : static_cast<unsigned>(round_up(threads, warp_threads));
  return {team, std::max(block_threads / team, 1U)};
}

template <class R>
using RowValues = std::array<R, values_per_thread>;

/// This thread's share of any row. With `in_packs` its values are adjacent, and move in vector accesses. Otherwise they
/// lie a team apart, which is still coalesced.
class RowShare {
 public:
  __device__ RowShare(std::int64_t size, bool in_packs)
      : size_(static_cast<int>(size)),
        first_(static_cast<int>(in_packs ? threadIdx.x * values_per_thread : threadIdx.x)),
        step_(in_packs ? 1 : static_cast<int>(blockDim.x)),
        in_packs_(in_packs) {}

  template <class... Pointers>
  static bool suits_packs(std::int64_t size, const Pointers*... pointers) {
    return size % values_per_thread == 0 && aligned_for_packs(pointers...);
  }

  [[nodiscard]] __device__ int column(int i) const { return first_ + i * step_; }
  [[nodiscard]] __device__ bool holds(int i) const { return column(i) < size_; }

  /// `absent` stands for what lies past the row's end, and for all of a row that is null.
  template <class R, class T>
  [[nodiscard]] __device__ RowValues<R> load(const T* row, R absent) const {
    constexpr int n = std::min(pack_size<T>, values_per_thread);
    RowValues<R> values;
    if (in_packs_ && row != nullptr && holds(0)) {
#pragma unroll
      for (int first = 0; first < values_per_thread; first += n) {
        const Pack<T, n> pack = load_pack<n>(row + first_ + first);
#pragma unroll
        for (int i = 0; i < n; ++i) values[first + i] = convert<R>(pack.values[i]);
      }
      return values;
    }
#pragma unroll
    for (int i = 0; i < values_per_thread; ++i)
      values[i] = row != nullptr && holds(i) ? convert<R>(row[column(i)]) : absent;
    return values;
  }

  /// Writes `value(i)` for each of this thread's places.
  template <class T, class F>
  __device__ void store(T* row, const F& value) const {
    constexpr int n = std::min(pack_size<T>, values_per_thread);
    Pack<T, n> packs[values_per_thread / n];
#pragma unroll
    for (int i = 0; i < values_per_thread; ++i) packs[i / n].values[i % n] = convert<T>(value(i));
    if (in_packs_ && holds(0)) {
#pragma unroll
      for (int k = 0; k < values_per_thread / n; ++k) store_pack<n>(row + first_ + k * n, packs[k]);
      return;
    }
#pragma unroll
    for (int i = 0; i < values_per_thread; ++i) {
      if (holds(i)) row[column(i)] = packs[i / n].values[i % n];
    }
  }

  /// Combines `term(i)` over the row, and gives the whole team the result. All threads of the block must call it.
  template <class R, class Term, class F>
  [[nodiscard]] __device__ R fold(R value, const Term& term, const F& f) const {
#pragma unroll
    for (int i = 0; i < values_per_thread; ++i) value = holds(i) ? f(value, term(i)) : value;
#pragma unroll
    for (unsigned distance = warp_threads / 2; distance > 0; distance /= 2) {
      if (distance < blockDim.x) value = f(value, __shfl_xor_sync(~0U, value, distance));
    }
    if (blockDim.x <= warp_threads) return value;
    __shared__ R of_warp[widest_team<R> / warp_threads];
    const unsigned warps = blockDim.x / warp_threads;
    R* const team = of_warp + threadIdx.y * warps;
    if (threadIdx.x % warp_threads == 0) team[threadIdx.x / warp_threads] = value;
    __syncthreads();
    value = team[0];
    for (unsigned warp = 1; warp < warps; ++warp) value = f(value, team[warp]);
    __syncthreads();
    return value;
  }

  template <class R, class Term>
  [[nodiscard]] __device__ R sum(const Term& term) const {
    return fold(R(0), term, [](R a, R b) { return a + b; });
  }

 private:
  int size_, first_, step_;
  bool in_packs_;
};

/// Calls `f(row, length)` equally often on all threads of the block. Past the last row, `length` is -1.
template <class F>
__device__ void for_each_row(const RaggedAxis& axis, const F& f) {
  for (std::int64_t first = std::int64_t{blockIdx.x} * blockDim.y; first < axis.outer;
       first += std::int64_t{gridDim.x} * blockDim.y) {
    const std::int64_t row = first + threadIdx.y;
    f(row, row < axis.outer ? static_cast<int>(axis.length(row)) : -1);
  }
}

}  // namespace tensorlab::detail::gpu
