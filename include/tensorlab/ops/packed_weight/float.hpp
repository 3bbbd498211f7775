// A packed weight in float. Many published models were trained in half. Their weights are kept in half, which loses
// nothing, and halves the memory that a decoding step reads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "tensorlab/backend/cpu/packed_matrix.hpp"
#include "tensorlab/ops/packed_weight/product.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

TENSORLAB_ON_DEMAND
bool are_finite(const float* values, std::int64_t count) {
  Vec<float> zeros(0);
  for_each_vector<float>(count, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    const Vec<float> value = load(values + i, extent);
    zeros |= value - value;  // NOLINT(misc-redundant-expression): it is NaN for infinity and NaN
  });
  return sum_lanes<float>(zeros) == 0;
}

TENSORLAB_ON_DEMAND
bool fit_in_half(const float* values, std::int64_t count) {
  Vec<float> errors(0);
  for_each_vector<float>(count, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    std::array<half, lanes<float>> rounded;
    const Vec<float> value = load(values + i, extent);
    store(rounded.data(), value);
    errors |= load(rounded.data()) ^ value;
  });
  std::array<std::uint32_t, lanes<float>> bits;
  std::memcpy(bits.data(), &errors.data, sizeof(bits));
  return std::ranges::max(bits) == 0;
}

/// A place in a panel of half, and one that takes a copy of all that is loaded from it.
struct Widening {
  const half* from;
  float* to;

  TENSORLAB_INLINE Widening operator+(std::int64_t count) const { return {from + count, to + count}; }
  TENSORLAB_INLINE friend Vec<float> load(Widening place) {
    const Vec<float> value = load(place.from);
    store(place.to, value);
    return value;
  }
};

/// target [rows, panel] = or += left x one panel, while it prefetches `next`.
template <class Left, class Right>
[[gnu::noinline]] void multiply_panel(Left left, Right right, std::int64_t depth, BlockTarget<float> target,
                                      std::int64_t rows, PanelBlock next) {
  Prefetcher prefetch(next, rows, depth / unrolled_steps);
  for_each_even_tile(rows, [&](auto count, std::int64_t row) TENSORLAB_INLINE_LAMBDA {
    multiply_tile<count, 2, unrolled_steps>(left, row, right, panel_width<float>, depth, target, Whole{}, prefetch);
  });
}

TENSORLAB_ON_DEMAND
class FloatWeight final : public PackedWeight {
 public:
  using Unit = float;
  static constexpr std::int64_t block_units = 256 * block_scale;

  explicit FloatWeight(const WeightLayout& given)
      : PackedWeight(given, false), group_columns_(round_up(given.group_outputs(), width)) {}

  void make_room_for(const float* values, std::int64_t count) override {
    if (floats_) return;
    const Requesting requesting(MemoryUse::weights);
    const std::int64_t depth = layout.row_size(), columns = layout.groups * group_columns_;
    if (converts_half && fit_in_half(values, count)) {
      if (halves_.data() == nullptr) halves_ = scratch<half>(depth * columns);
      return;
    }
    floats_.emplace(depth, columns);
    if (halves_.data() != nullptr) widen(floats_->at(0, 0), halves_.data(), depth * columns);
    halves_ = scratch<half>(0);
  }

  void set_run(std::int64_t index, const float* values, const float* /*scales*/) override {
    const auto [first, rows] = layout.run(index);
    const std::int64_t depth = layout.row_size();
    if (!are_finite(values, rows * depth)) is_finite = false;
    if (floats_) return floats_->write(0, column_of(first), {values, 1, depth}, depth, rows);
    alignas(64) std::array<float, block_units * width> panel;
    for (std::int64_t j = 0; j < rows; j += width) {
      for (std::int64_t k = 0; k < depth; k += block_units) {
        const std::int64_t count = std::min(block_units, depth - k);
        pack_panel<float>(panel.data(), {values + j * depth + k, 1, depth}, count, rows - j);
        half* const out = half_at(k, column_of(first) + j);
        for (std::int64_t i = 0; i < count * width; i += lanes<float>) store(out + i, load(&panel[i]));
      }
    }
  }

  void get_row(std::int64_t row, float* values, float* /*scale*/) const override {
    const std::int64_t column = column_of(row);
    for (std::int64_t k = 0; k < layout.row_size(); ++k)
      values[k] = floats_ ? *floats_->at(k, column) : detail::convert<float>(*half_at(k, column));
  }

  void multiply(const PackedProduct& product) const override { PackedMultiplication(*this, product).run(); }

  [[nodiscard]] std::int64_t units() const { return layout.inputs; }
  void convert(float* to, const float* from) const { std::copy_n(from, layout.inputs, to); }

  [[nodiscard]] PanelBlock block(std::int64_t panel, std::int64_t k, std::int64_t units) const {
    if (floats_) return {floats_->at(k, panel * width), units * width * std::int64_t{sizeof(float)}};
    return {half_at(k, panel * width), units * width * std::int64_t{sizeof(half)}};
  }

  void multiply_block(const IndexedLeft<float>& left, std::int64_t panel, std::int64_t k, std::int64_t units,
                      const BlockTarget<float>& target, std::int64_t rows, PanelBlock next) const {
    alignas(64) std::array<float, block_units * width> widened;
    const float* right = floats_ ? floats_->at(k, panel * width) : widened.data();
    if (layout.taps() > 1 && layout.inputs % unrolled_steps != 0) {
      if (!floats_) widen(widened.data(), half_at(k, panel * width), units * width);
      return multiply_panel(left, right, units, target, rows, next);
    }
    RunsLeft<float> runs{left};
    if (floats_) return multiply_panel(runs, right, units, target, rows, next);
    const half* const halves = half_at(k, panel * width);
    if (rows < 3 * tile_rows) return multiply_panel(runs, halves, units, target, rows, next);
    // The first tile leaves the floats for the others.
    multiply_tile<tile_rows, 2, unrolled_steps>(runs, 0, Widening{halves, widened.data()}, width, units, target,
                                                Whole{});
    runs.rows += tile_rows;
    multiply_panel(runs, right, units,
                   {target.data + tile_rows * target.row_stride, target.row_stride, target.accumulate},
                   rows - tile_rows, next);
  }

  static const float* scales(std::int64_t /*row*/) { return nullptr; }

 private:
  static constexpr std::int64_t width = panel_width<float>;

  static void widen(float* out, const half* in, std::int64_t count) {
    for (std::int64_t i = 0; i < count; i += lanes<float>) store(out + i, load(in + i));
  }

  [[nodiscard]] std::int64_t column_of(std::int64_t row) const {
    return row / layout.group_outputs() * group_columns_ + row % layout.group_outputs();
  }

  [[nodiscard]] half* half_at(std::int64_t k, std::int64_t column) const {
    return halves_.data() + (column / width * layout.row_size() + k) * width + column % width;
  }

  std::int64_t group_columns_;
  /// One of the two holds the values, in the same order.
  std::optional<PackedMatrix<float>> floats_;
  Scratch<half> halves_ = scratch<half>(0);
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
