// A packed weight in float.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/backend/cpu/packed_matrix.hpp"
#include "tensorlab/ops/packed_weight/product.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

inline bool are_finite(const float* values, std::int64_t count) {
  Vec<float> zeros(0);
  for_each_vector<float>(count, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    const Vec<float> value = load(values + i, extent);
    zeros |= value - value;  // NOLINT(misc-redundant-expression): it is NaN for infinity and NaN
  });
  return sum_lanes<float>(zeros) == 0;
}

class FloatWeight final : public PackedWeight {
 public:
  using Unit = float;
  static constexpr std::int64_t block_units = 256;

  explicit FloatWeight(const WeightLayout& given)
      : PackedWeight(given, false),
        group_columns_(round_up(given.group_outputs(), width)),
        matrix_(given.row_size(), given.groups * group_columns_) {}

  void set_run(std::int64_t index, const float* values, const float* /*scales*/) override {
    const auto [first, rows] = layout.run(index);
    if (!are_finite(values, rows * layout.row_size())) is_finite = false;
    matrix_.write(0, column_of(first), {values, 1, layout.row_size()}, layout.row_size(), rows);
  }

  void get_row(std::int64_t row, float* values, float* /*scale*/) const override {
    const float* const column = matrix_.at(0, column_of(row));
    for (std::int64_t k = 0; k < layout.row_size(); ++k) values[k] = column[k * width];
  }

  void multiply(const PackedProduct& product) const override {
    const std::int64_t inputs = layout.inputs;
    const Patches<float> patches(product, layout.groups, inputs, inputs / 2 + 4,
                                 [=](float* to, const float* from) { std::copy_n(from, inputs, to); });
    PackedMultiplication(*this, product, patches).run();
  }

  [[nodiscard]] PanelBlock block(std::int64_t panel, std::int64_t k, std::int64_t units) const {
    return {matrix_.at(k, panel * width), units * width * std::int64_t{sizeof(float)}};
  }

  static void multiply_block(const IndexedLeft<float>& left, PanelBlock right, std::int64_t /*k*/, std::int64_t units,
                             const BlockTarget<float>& target, std::int64_t rows) {
    multiply_strip<2>(left, rows, static_cast<const float*>(right.data), width, units, target, Whole{});
  }

  static const float* scales(std::int64_t /*row*/) { return nullptr; }

 private:
  static constexpr std::int64_t width = panel_width<float>;

  [[nodiscard]] std::int64_t column_of(std::int64_t row) const {
    return row / layout.group_outputs() * group_columns_ + row % layout.group_outputs();
  }

  std::int64_t group_columns_;
  PackedMatrix<float> matrix_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
