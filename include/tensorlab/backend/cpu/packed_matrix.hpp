// The right operand of matrix multiplications, in the order in which the register tile reads it.
#pragma once

#include <cstdint>

#include "tensorlab/backend/cpu/micro_kernel.hpp"
#include "tensorlab/backend/cpu/runtime.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// [depth, columns] as panels [depth, panel_width]. The last panel is filled up with zeros.
template <class T>
class PackedMatrix {
 public:
  static constexpr std::int64_t width = panel_width<T>;

  /// It has room for that size, and holds no values yet.
  PackedMatrix(std::int64_t depth, std::int64_t columns)
      : memory_(scratch<T>(depth * round_up(columns, width) + 1)), depth_(depth) {}

  PackedMatrix(const Matrices<T>& source, std::int64_t depth, std::int64_t columns) : PackedMatrix(depth, columns) {
    write_in_parallel(source, depth, columns);
  }

  /// Packs `source` [rows, columns] into the first rows.
  void write_in_parallel(const Matrices<T>& source, std::int64_t rows, std::int64_t columns) const {
    parallel_for(
        rows > 0 ? ceil_div(columns, width) : 0, width * rows, [&, this](std::int64_t begin, std::int64_t end) {
          write(0, begin * width, source.from(0, begin * width), rows, std::min(columns, end * width) - begin * width);
        });
  }

  /// out [rows, count] = left [rows, depth] x `count` columns from `first` on, which starts a panel, on this thread.
  void multiply(T* out, std::int64_t out_stride, const RowsLeft<T>& left, std::int64_t rows, std::int64_t first,
                std::int64_t count) const {
    // So much of a panel stays in the first cache. It leaves room for a bias after 256 features.
    const std::int64_t blocks = std::max<std::int64_t>(ceil_div(depth_, 264), 1);
    for (std::int64_t block = 0; block < blocks; ++block) {
      const std::int64_t k = depth_ * block / blocks;
      multiply_block(RowsLeft<T>{left.data + k, left.row_stride}, from(k, first), {out, out_stride, block > 0}, rows,
                     count, depth_ * (block + 1) / blocks - k);
    }
  }

  /// Packs `source` on this thread. It may be smaller than there is room for.
  void assign(const Matrices<T>& source, std::int64_t depth, std::int64_t columns) {
    depth_ = depth;
    // A few rows of all panels at a time, where rows are the runs in memory.
    const std::int64_t stretch = source.column_stride == 1 ? 8 : depth;
    for (std::int64_t k = 0; k < depth; k += stretch)
      write(k, 0, source.from(k, 0), std::min(stretch, depth - k), columns);
  }

  /// Packs `source` [rows, columns] into the block that starts at `row`, and at the `column` where a panel starts.
  void write(std::int64_t row, std::int64_t column, const Matrices<T>& source, std::int64_t rows,
             std::int64_t columns) const {
    for (std::int64_t j = 0; j < columns; j += width)
      pack_panel(at(row, column + j), source.from(0, j), rows, columns - j);
  }

  /// `column` starts a panel.
  [[nodiscard]] Panels<T> from(std::int64_t row, std::int64_t column) const {
    return Panels<T>::packed(at(row, column), depth_);
  }

  /// The next row's element is `width` further on.
  [[nodiscard]] T* at(std::int64_t row, std::int64_t column) const {
    return memory_.data() + (column / width * depth_ + row) * width + column % width;
  }

 private:
  Scratch<T> memory_;
  std::int64_t depth_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
