// A copy whose source and target run along different axes. A tile passes through shared memory, so both are coalesced.
#pragma once

#include <utility>

#include "tensorlab/backend/cuda/elementwise.cuh"

namespace tensorlab::detail::gpu {

inline constexpr int transposed_tile = warp_threads;

/// `tiles` has the two axes first, in units of tiles: the target's adjacent elements, and then the source's.
template <class W>
__global__ void __launch_bounds__(block_threads)
    transpose_kernel(const TENSORLAB_GRID_CONSTANT Loop<2> tiles, std::int64_t columns, std::int64_t rows, W* out,
                     const W* in) {
  constexpr int size = transposed_tile, step = block_threads / size;
  __shared__ W tile[size][size + (sizeof(W) < 4 ? 4 / sizeof(W) : 1)];  // the padding avoids bank conflicts
  const int x = static_cast<int>(threadIdx.x) % size, y = static_cast<int>(threadIdx.x) / size;
  const std::int64_t column_stride = tiles.strides[0][1] / size, row_stride = tiles.strides[1][0] / size;
  for (std::int64_t i = blockIdx.x; i < tiles.count; i += gridDim.x) {
    const auto at = offsets_of(tiles, i);
    const std::int64_t band = quotient(i, tiles.sizes[0]);
    const std::int64_t columns_left = columns - (i - band * tiles.sizes[0]) * size;
    const std::int64_t rows_left = rows - (band - quotient(band, tiles.sizes[1]) * tiles.sizes[1]) * size;
#pragma unroll
    for (int column = y; column < size; column += step) {
      if (column < columns_left && x < rows_left) tile[column][x] = in[at[1] + column * column_stride + x];
    }
    __syncthreads();
#pragma unroll
    for (int row = y; row < size; row += step) {
      if (row < rows_left && x < columns_left) out[at[0] + row * row_stride + x] = tile[x][row];
    }
    __syncthreads();
  }
}

/// Returns false, and does nothing, if the copy is no such transpose.
template <class W>
bool copy_transposed(Context& context, Loop<2> loop, W* out, const W* in) {
  constexpr std::int64_t shortest = 8;  // below it, most of a tile would be idle
  int axis = 1;
  while (axis < loop.rank && loop.strides[axis][1] != 1) ++axis;
  if (loop.count == 0 || axis == loop.rank || loop.strides[0][0] != 1 || loop.strides[0][1] <= 1 ||
      std::min(loop.sizes[0], loop.sizes[axis]) < shortest) {
    return false;
  }
  std::swap(loop.sizes[1], loop.sizes[axis]);
  std::swap(loop.strides[1], loop.strides[axis]);
  const Loop<2> tiles = in_groups(in_groups(loop, 0, transposed_tile), 1, transposed_tile);
  transpose_kernel<<<blocks_for(context, tiles.count, 1), block_threads, 0, context.stream()>>>(tiles, loop.sizes[0],
                                                                                                loop.sizes[1], out, in);
  return true;
}

}  // namespace tensorlab::detail::gpu
