// A matrix in shared memory, and its products on tensor cores. A block has 4 warps.
#pragma once

#include "tensorlab/backend/cuda/mma.cuh"
#include "tensorlab/ops/attention/path.hpp"

namespace tensorlab::detail::gpu::fused {

inline constexpr int tile_rows = FusedTiles::rows, warp_rows = 16;
inline constexpr int threads = tile_rows / warp_rows * warp_threads;

/// Rows of one head in global memory. Those from `begin` to below `end` are real.
template <class T>
struct Source {
  const T* data;
  std::int64_t stride;
  int begin, end, depth;
};

template <class T, int Width>
struct Tile {
  static constexpr int stride = Width + FusedTiles::skew;
  T* data;

  /// Takes its memory from the front of `memory`.
  __device__ static Tile take(T*& memory, int rows) {
    memory += rows * stride;
    return {memory - rows * stride};
  }

  [[nodiscard]] __device__ T* at(int row, int column) const { return data + row * stride + column; }
  [[nodiscard]] __device__ Tile from(int row, int column = 0) const { return {at(row, column)}; }

  /// The block starts to copy `rows` rows from `first` on, 16 bytes at a time or else 8. All that is not real is zero.
  __device__ void fetch(const Source<T>& source, int first, int rows, bool is_wide) const {
    // Otherwise the compiler computes every copy's addresses before the loop over tiles, and runs out of registers.
    unsigned thread = threadIdx.x;
    asm volatile("" : "+r"(thread));
    const auto in_pieces = [&, this]<int N>(std::integral_constant<int, N>) {
      const int column = static_cast<int>(thread % (Width / N) * N);
#pragma unroll 2
      for (int row = static_cast<int>(thread / (Width / N)); row < rows; row += threads / (Width / N)) {
        const bool is_real = first + row >= source.begin && first + row < source.end && column < source.depth;
        copy_async<2 * N>(at(row, column), is_real ? source.data + (first + row) * source.stride + column : source.data,
                          is_real);
      }
    };
    is_wide ? in_pieces(std::integral_constant<int, 8>{}) : in_pieces(std::integral_constant<int, 4>{});
  }

  /// The [16, 16] at a place as a left operand; or with `Transposes`, its transpose.
  template <bool Transposes = false>
  [[nodiscard]] __device__ Fragment left(int row, int column) const {
    const int lane = lane_index();
    return Transposes ? load_fragment<true>(at(row + lane % 8 + lane / 16 * 8, column + (lane & 8)))
                      : load_fragment<false>(at(row + lane % 16, column + lane / 16 * 8));
  }

  /// sums [16, 8 N] += operand [16, 16] times this tile's rows from `row` on.
  template <int N>
  __device__ __forceinline__ void add_product(Accumulator (&sums)[N], const Fragment& operand, int row) const {
#pragma unroll
    for (int n = 0; n < N; n += 2) {
      const Fragment b = load_fragment<true>(at(row + lane_index() % 16, 8 * n + lane_index() / 16 * 8));
      mma<T>(sums[n], operand, b.values[0], b.values[1]);
      mma<T>(sums[n + 1], operand, b.values[2], b.values[3]);
    }
  }

  /// sums [16, 8 N] = this tile's first 16 rows times the transpose of the first 8 N rows of `other`.
  template <int N>
  __device__ __forceinline__ void times_transposed(Accumulator (&sums)[N], const Tile& other) const {
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) sums[i / 4][i % 4] = 0;
#pragma unroll 4  // any more, and a head of 128 runs out of registers
    for (int k = 0; k < Width; k += 16) {
      const Fragment a = left(0, k);
#pragma unroll
      for (int n = 0; n < N; n += 2) {
        const Fragment b = other.left(8 * n, k);
        mma<T>(sums[n], a, b.values[0], b.values[2]);
        mma<T>(sums[n + 1], a, b.values[1], b.values[3]);
      }
    }
  }

  /// Rounds sums [16, 8 N] into the first 16 rows.
  template <int N>
  __device__ __forceinline__ void put(const Accumulator (&sums)[N]) const {
#pragma unroll
    for (int i = 0; i < 4 * N; i += 2) {
      *reinterpret_cast<std::uint32_t*>(at(accumulator_row(i % 4), i / 4 * 8 + accumulator_column(0))) =
          pair_of<T>(sums[i / 4][i % 4], sums[i / 4][i % 4 + 1]);
    }
  }

  /// A warp writes `rows` rows of `sums` to global memory. They pass through this tile, so that whole rows go at once.
  __device__ void write(const Accumulator (&sums)[Width / 8], T* out, std::int64_t out_stride, int rows,
                        int depth) const {
    __syncwarp();
    put(sums);
    __syncwarp();
#pragma unroll 4
    for (int i = 4 * lane_index(); i < warp_rows * Width; i += 4 * warp_threads) {
      const int row = i / Width, column = i % Width;
      if (row < rows && column < depth) store_pack<4>(out + row * out_stride + column, load_pack<4>(at(row, column)));
    }
  }
};

/// sums [16, 8 N] += weights [16, 8 K] times the first 8 K rows of `rows`.
template <class T, int Width, int N, int K>
__device__ __forceinline__ void add_weighted(Accumulator (&sums)[N], const Accumulator (&weights)[K],
                                             const Tile<T, Width>& rows) {
#pragma unroll
  for (int k = 0; k < K; k += 2) rows.add_product(sums, as_fragment<T>(weights[k], weights[k + 1]), 8 * k);
}

}  // namespace tensorlab::detail::gpu::fused
