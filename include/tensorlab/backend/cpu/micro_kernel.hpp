// The register-tiled product of blocks that fit in cache. GEMM and both convolutions stand on it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/backend/product.hpp"
#include "tensorlab/base/shape.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// A tile is this many rows by two vectors. More rows would run out of registers for their addresses.
inline constexpr int tile_rows = vector_registers >= 32 ? 8 : 6;
template <class T>
inline constexpr std::int64_t panel_width = 2 * lanes<T>;

/// A left operand with element (i, k) at data[i * row_stride + k * depth_stride].
template <class T>
struct StridedLeft {
  const T* data;
  std::int64_t row_stride;
  std::int64_t depth_stride;

  [[nodiscard]] const T* row(std::int64_t i) const { return data + i * row_stride; }
  [[nodiscard]] std::int64_t offset(std::int64_t k) const { return k * depth_stride; }
};

/// A left operand with element (i, k) at data[i * row_stride + k * DepthStride].
template <class T, int DepthStride = 1>
struct RowsLeft {
  const T* data;
  std::int64_t row_stride;

  [[nodiscard]] const T* row(std::int64_t i) const { return data + i * row_stride; }
  [[nodiscard]] static std::int64_t offset(std::int64_t k) { return k * DepthStride; }
};

/// A left operand with element (i, k) at data[rows[i] + depths[k]], which reads an image as its patches.
template <class T>
struct IndexedLeft {
  const T* data;
  const std::int64_t* rows;
  const std::int64_t* depths;

  [[nodiscard]] const T* row(std::int64_t i) const { return data + rows[i]; }
  [[nodiscard]] std::int64_t offset(std::int64_t k) const { return depths[k]; }
};

/// One whose elements are adjacent in runs of `unrolled_steps`, which spares reading most of the offsets.
template <class T>
struct RunsLeft : IndexedLeft<T> {};

/// A right operand in panels of `panel_width` adjacent columns. Its last vector is read whole.
template <class T>
struct Panels {
  const T* data;
  std::int64_t depth_stride;
  std::int64_t panel_stride;

  static Panels packed(const T* data, std::int64_t depth) { return {data, panel_width<T>, depth * panel_width<T>}; }
  static Panels row_major(const T* data, std::int64_t row_stride) { return {data, row_stride, panel_width<T>}; }
};

template <class T>
struct BlockTarget {
  T* data;
  std::int64_t row_stride;
  bool accumulate = false;
};

/// Copies `depth` rows of up to one panel's columns to [depth, panel_width], with zeros in the columns beyond.
template <class T>
void pack_panel(T* out, const Matrices<T>& source, std::int64_t depth, std::int64_t columns) {
  constexpr std::int64_t width = panel_width<T>;
  if (columns < width) std::fill_n(out, depth * width, T(0));
  if (source.column_stride == 1 && columns >= width) {
    for (std::int64_t k = 0; k < depth; ++k) {
      store(out + k * width, load(source.data + k * source.row_stride));
      store(out + k * width + lanes<T>, load(source.data + k * source.row_stride + lanes<T>));
    }
    return;
  }
  // A few rows at a time, so that the transposed writes stay in the first cache.
  constexpr std::int64_t stretch = 64;
  for (std::int64_t first = 0; first < depth; first += stretch) {
    const std::int64_t last = std::min(depth, first + stretch);
    constexpr int side = strip_width<T>;
    std::int64_t j = 0;
    for (; source.row_stride == 1 && j + side <= std::min(columns, width); j += side) {
      const T* const column = source.data + j * source.column_stride;
      std::int64_t k = first;
      for (; k + 4 <= last; k += 4) transpose_strip(out + k * width + j, width, column + k, source.column_stride);
      for (; k < last; ++k) {
        for (int i = 0; i < side; ++i) out[k * width + j + i] = column[i * source.column_stride + k];
      }
    }
    for (; j < std::min(columns, width); ++j) {
      const T* const column = source.data + j * source.column_stride;
      for (std::int64_t k = first; k < last; ++k) out[k * width + j] = column[k * source.row_stride];
    }
  }
}

/// The steps of a tile's loop that are unrolled. Zen 2 loses a tenth of its peak without that, and more with 2 or 4.
inline constexpr int unrolled_steps = 16;

struct NoPrefetch {
  void operator()() const {}
};

/// `right` is a pointer, or anything else that `load` takes. `prefetch` is called once for each `Unrolled` steps.
template <int Rows, int Vectors, int Unrolled, class T, class Left, class Right, class Extent,
          class Prefetch = NoPrefetch>
TENSORLAB_INLINE void multiply_tile(const Left& left, std::int64_t first_row, Right right, std::int64_t right_stride,
                                    std::int64_t depth, const BlockTarget<T>& target, Extent extent,
                                    Prefetch&& prefetch = {}) {
  std::array<const T*, Rows> rows;
  std::array<std::array<Vec<T>, Vectors>, Rows> sums;
  unroll<Rows>([&](auto i) TENSORLAB_INLINE_LAMBDA {
    rows[i] = left.row(first_row + i);
    unroll<Vectors>([&](auto j) TENSORLAB_INLINE_LAMBDA { sums[i][j] = Vec<T>(T(0)); });
  });
  const auto add = [&](std::int64_t offset) TENSORLAB_INLINE_LAMBDA {
    std::array<Vec<T>, Vectors> factors;
    unroll<Vectors>([&](auto j) TENSORLAB_INLINE_LAMBDA { factors[j] = load(right + j * lanes<T>); });
    unroll<Rows>([&](auto i) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> factor(rows[i][offset]);
      unroll<Vectors>([&](auto j) TENSORLAB_INLINE_LAMBDA {
        if constexpr (Unrolled > 1) {
          add_product(sums[i][j], factor, factors[j]);
        } else {
          sums[i][j] = math::fma(factor, factors[j], sums[i][j]);
        }
      });
    });
    right = right + right_stride;
  };
  std::int64_t k = 0;
  for (; Unrolled > 1 && k + Unrolled <= depth; k += Unrolled) {
    prefetch();
    const std::int64_t first = left.offset(k);
    TENSORLAB_UNROLL_16
    for (int step = 0; step < Unrolled; ++step)
      add(std::is_same_v<Left, RunsLeft<T>> ? first + step : left.offset(k + step));
  }
  for (; k < depth; ++k) add(left.offset(k));
  const std::int64_t step = target.row_stride;
  T* const out = target.data + first_row * step;
  if (target.accumulate) {
    unroll<Rows * Vectors>([&](auto n) TENSORLAB_INLINE_LAMBDA {
      sums[n / Vectors][n % Vectors] += load(out + n / Vectors * step + n % Vectors * lanes<T>, extent);
    });
  }
  unroll<Rows * Vectors>([&](auto n) TENSORLAB_INLINE_LAMBDA {
    store(out + n / Vectors * step + n % Vectors * lanes<T>, sums[n / Vectors][n % Vectors], extent);
  });
}

/// Calls `tile(constant count, first row)` for tiles that cover `rows`.
template <class Tile>
TENSORLAB_INLINE void for_each_row_tile(std::int64_t rows, const Tile& tile) {
  std::int64_t row = 0;
  // Eight rows go as four and four, which keeps the multipliers busier than six and two.
  for (; rows - row >= tile_rows && (tile_rows == 8 || rows - row != 8); row += tile_rows)
    tile(std::integral_constant<int, tile_rows>{}, row);
  for (; rows - row >= 4; row += 4) tile(std::integral_constant<int, 4>{}, row);
  if (rows - row >= 2) {
    tile(std::integral_constant<int, 2>{}, row);
    row += 2;
  }
  if (rows - row >= 1) tile(std::integral_constant<int, 1>{}, row);
}

template <int Vectors, class T, class Left, class Extent>
[[gnu::noinline]] void multiply_strip(Left left, std::int64_t rows, const T* right, std::int64_t right_stride,
                                      std::int64_t depth, BlockTarget<T> target, Extent extent) {
  for_each_row_tile(rows, [&](auto count, std::int64_t row) TENSORLAB_INLINE_LAMBDA {
    constexpr bool is_usual =
        count == tile_rows && Vectors == 2 && std::is_same_v<T, float> && !std::is_same_v<Left, StridedLeft<T>>;
    multiply_tile<count, Vectors, is_usual ? unrolled_steps : 1>(left, row, right, right_stride, depth, target, extent);
  });
}

/// target [rows, columns] = or += left [rows, depth] x right [depth, columns], on this thread.
template <class T, class Left>
void multiply_block(const Left& left, const Panels<T>& right, const BlockTarget<T>& target, std::int64_t rows,
                    std::int64_t columns, std::int64_t depth) {
  for (std::int64_t column = 0; column < columns;) {
    const T* const panel = right.data + column / panel_width<T> * right.panel_stride + column % panel_width<T>;
    const BlockTarget<T> strip{target.data + column, target.row_stride, target.accumulate};
    const std::int64_t rest = columns - column;
    if (rest >= panel_width<T>) {
      multiply_strip<2>(left, rows, panel, right.depth_stride, depth, strip, Whole{});
      column += panel_width<T>;
    } else {
      const Partial extent{static_cast<int>(std::min(rest, lanes<T>))};
      multiply_strip<1>(left, rows, panel, right.depth_stride, depth, strip, extent);
      column += lanes<T>;
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
