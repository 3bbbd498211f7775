// The packed, threaded matrix product.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "tensorlab/backend/cpu/packed_matrix.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// What happens to each finished row of a product while it is still in cache.
template <class T>
struct Epilogue {
  const T* bias = nullptr;
  bool relu = false;

  [[nodiscard]] Epilogue from(std::int64_t column) const { return {bias != nullptr ? bias + column : nullptr, relu}; }

  TENSORLAB_INLINE void apply(T* out, const T* in, std::int64_t columns) const {
    for_each_vector<T>(columns, [=, *this](std::int64_t j, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(out + j, this->finished(load(in + j, extent), j, extent), extent);
    });
  }

  template <class Extent>
  [[nodiscard]] TENSORLAB_INLINE Vec<T> finished(Vec<T> value, std::int64_t column, Extent extent) const {
    if (bias != nullptr) value += load(bias + column, extent);
    return relu ? math::relu(value) : value;
  }
};

/// One thread's packing buffers, and its loops over blocks sized for the first and second caches.
template <class T>
class BlockedProduct {
 public:
  /// out [rows, columns] with `out_stride` = left x right.
  void run(T* out, std::int64_t out_stride, const Matrices<T>& left, const Matrices<T>& right, std::int64_t rows,
           std::int64_t columns, std::int64_t depth, const Epilogue<T>& epilogue) {
    const std::int64_t depth_blocks = std::max<std::int64_t>(1, ceil_div(depth, block_depth));
    for (std::int64_t column = 0; column < columns; column += block_columns) {
      const std::int64_t width = std::min(block_columns, columns - column);
      for (std::int64_t block = 0; block < depth_blocks; ++block) {
        const std::int64_t first = depth * block / depth_blocks;
        const std::int64_t deep = depth * (block + 1) / depth_blocks - first;
        right_.assign(right.from(first, column), deep, width);
        for (std::int64_t row = 0; row < rows; row += block_rows) {
          const std::int64_t height = std::min(block_rows, rows - row);
          T* const target = out + row * out_stride + column;
          multiply_rows(deep > 0 ? left.from(row, first) : Matrices<T>{left_.data()}, {target, out_stride, block > 0},
                        height, width, deep);
          if (block + 1 < depth_blocks || (epilogue.bias == nullptr && !epilogue.relu)) continue;
          for (std::int64_t i = 0; i < height; ++i) {
            epilogue.from(column).apply(target + i * out_stride, target + i * out_stride, width);
          }
        }
      }
    }
  }

 private:
  static constexpr std::int64_t block_depth = 256;
  static constexpr std::int64_t block_rows = 72;
  static constexpr std::int64_t block_columns = 2048 / sizeof(T);

  /// Rows that are runs in memory are read in place. A transposed block is gathered, as it spans too many pages.
  void multiply_rows(const Matrices<T>& block, const BlockTarget<T>& target, std::int64_t height, std::int64_t width,
                     std::int64_t deep) const {
    if (block.column_stride == 1)
      return multiply_block(RowsLeft<T>{block.data, block.row_stride}, right_.from(0, 0), target, height, width, deep);
    for (std::int64_t k = 0; k < deep; ++k) {
      const T* const from = block.data + k * block.column_stride;
      T* const to = left_.data() + k * block_rows;
      for (std::int64_t i = 0; i < height; i += 64 / sizeof(T)) prefetch(from, 8 * block.column_stride + i);
      for_each_vector<T>(height, [=](std::int64_t i, auto extent)
                                     TENSORLAB_INLINE_LAMBDA { store(to + i, load(from + i, extent), extent); });
    }
    multiply_block(RowsLeft<T, block_rows>{left_.data(), 1}, right_.from(0, 0), target, height, width, deep);
  }

  Scratch<T> left_ = scratch<T>(block_rows * block_depth);
  PackedMatrix<T> right_{block_depth, block_columns};
};

/// For a few rows times a transposed matrix, as when a layer sees one frame. Packing would cost more than the product.
template <class T>
void multiply_by_dots(const Product<T>& product, const Epilogue<T>& epilogue) {
  constexpr int width = 8;  // columns at a time; past the end, the first one is repeated
  const std::int64_t groups = ceil_div(product.columns, width);
  parallel_for(product.batch * groups, product.rows * product.depth, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t item = task / groups, first = task % groups * width;
      const std::int64_t count = std::min<std::int64_t>(width, product.columns - first);
      std::array<const T*, width> columns;
      for (int j = 0; j < width; ++j) columns[j] = product.right.from(0, first + (j < count ? j : 0), item).data;
      for (std::int64_t i = 0; i < product.rows; ++i) {
        const T* const row = product.left.from(i, 0, item).data;
        std::array<Vec<T>, width> sums;
        sums.fill(Vec<T>(T(0)));
        for_each_vector<T>(product.depth, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
          const Vec<T> factor = load(row + k, extent);
          unroll<width>([&](auto j) TENSORLAB_INLINE_LAMBDA {
            sums[j] = math::fma(factor, load(columns[j] + k, extent), sums[j]);
          });
        });
        std::array<T, width> totals;
        unroll<width>([&](auto j) TENSORLAB_INLINE_LAMBDA { totals[j] = sum_lanes<T>(sums[j]); });
        epilogue.from(first).apply(product.out + (item * product.rows + i) * product.columns + first, totals.data(),
                                   count);
      }
    }
  });
}

/// For a small result of a long sum, as in a weight's gradient. Each thread then packs only its share of the operands,
/// which is the one that the op before has left in its cache.
template <class T>
void multiply_by_shares_of_depth(const Product<T>& product, int parts) {
  const std::int64_t size = product.rows * product.columns;
  const auto others = scratch<T>((parts - 1) * size);
  parallel_parts(parts, product.depth, [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    BlockedProduct<T>().run(part == 0 ? product.out : others.data() + (part - 1) * size, product.columns,
                            product.left.from(0, begin), product.right.from(begin, 0), product.rows, product.columns,
                            end - begin, {});
  });
  parallel_for(size, parts, [&](std::int64_t begin, std::int64_t end) {
    for (const T* other = others.data(); other < others.data() + (parts - 1) * size; other += size) {
      TENSORLAB_SIMD_LOOP
      for (std::int64_t i = begin; i < end; ++i) product.out[i] += other[i];
    }
  });
}

template <class T>
void gemm(Context& /*context*/, const Product<T>& product, const Epilogue<T>& epilogue = {}) {
  const std::int64_t rows = product.rows;
  const std::int64_t columns = product.columns;
  if (product.batch * rows * columns == 0) return;
  if (rows <= 4 && product.depth >= 256 && product.left.column_stride == 1 && product.right.row_stride == 1)
    return multiply_by_dots(product, epilogue);
  const std::int64_t row_tiles = ceil_div(rows, tile_rows);
  const std::int64_t panels = ceil_div(columns, panel_width<T>);
  const int parts = parts_for(product.batch * row_tiles * panels, 2 * tile_rows * (product.depth + 8));
  if (parts > 1 && product.batch == 1 && product.left.column_stride != 1 && epilogue.bias == nullptr &&
      !epilogue.relu && product.depth >= 2 * parts * std::min(rows, columns) + parts)
    return multiply_by_shares_of_depth(product, parts);

  // Each thread owns rectangles of the result, as near to square as can be, so that it packs little.
  const std::int64_t pieces = product.batch >= 4 * parts ? 1 : parts / std::gcd<std::int64_t>(parts, product.batch);
  std::int64_t down = 1;
  for (std::int64_t count = 2; count <= pieces; ++count) {
    const auto edge = [&](std::int64_t cuts) { return rows / cuts + columns * cuts / pieces; };
    if (pieces % count == 0 && edge(count) <= edge(down)) down = count;
  }
  const std::int64_t across = pieces / down;

  parallel_parts(parts, product.batch * pieces, [&](int /*part*/, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    BlockedProduct<T> blocked;
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t item = task / pieces;
      const auto row_at = [&](std::int64_t cut) { return std::min(rows, row_tiles * cut / down * tile_rows); };
      const auto column_at = [&](std::int64_t cut) {
        return std::min(columns, panels * cut / across * panel_width<T>);
      };
      const std::int64_t row = row_at(task % down);
      const std::int64_t column = column_at(task % pieces / down);
      const std::int64_t height = row_at(task % down + 1) - row;
      const std::int64_t width = column_at(task % pieces / down + 1) - column;
      if (height == 0 || width == 0) continue;
      const bool empty = product.depth == 0;  // then the operands are null
      blocked.run(product.out + (item * rows + row) * columns + column, columns,
                  empty ? product.left : product.left.from(row, 0, item),
                  empty ? product.right : product.right.from(0, column, item), height, width, product.depth,
                  epilogue.from(column));
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
