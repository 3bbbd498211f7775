// A packed weight in int8, with a scale for each output channel.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "tensorlab/ops/packed_weight/int8_blocks.hpp"
#include "tensorlab/ops/packed_weight/product.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// A panel is [words of a row, panel_width]. Each tap starts a new block.
template <class Dot>
class Int8Weight final : public PackedWeight {
 public:
  using Unit = Int8Block;
  static constexpr std::int64_t block_units = 16 * block_scale;

  explicit Int8Weight(const WeightLayout& given)
      : PackedWeight(given, true),
        group_panels_(ceil_div(given.group_outputs(), width)),
        first_words_(first_words(given)),
        words_(scratch<std::int32_t>(given.groups * group_panels_ * first_words_.back() * width)),
        scales_(given.outputs) {}

  void set_run(std::int64_t index, const float* values, const float* scales) override {
    const auto [first, rows] = layout.run(index);
    for (std::int64_t i = 0; i < rows; ++i) {
      const float* const row = values + i * layout.row_size();
      const float factor = factor_of(row, scales != nullptr);
      scales_[first + i] = scale_for(factor) * (scales != nullptr ? scales[i] : 1);
      if (!math::is_finite(scales_[first + i])) is_finite = false;
      std::int32_t* const column = column_of(first + i);
      for_each_block([&, this](std::int64_t unit, std::int64_t k, std::int64_t channels) TENSORLAB_INLINE_LAMBDA {
        std::array<std::int32_t, block_words> words;
        (void)FloatBlock<Dot>(row + k, channels).round(factor, words.data());
        std::int32_t* const out = column + first_words_[unit] * width;
        for (std::int64_t s = 0; s < words_for(channels); ++s) out[s * width] = words[s] ^ offsets;
      });
    }
    // The tile reads the columns beyond the last too.
    std::int32_t* const last = column_of(first + rows - 1);
    for (std::int64_t s = 0; rows % width != 0 && s < first_words_.back(); ++s)
      std::fill_n(last + s * width + 1, width - rows % width, offsets);
  }

  void get_row(std::int64_t row, float* values, float* scale) const override {
    if (scale != nullptr) *scale = scales_[row];
    const float factor = scale != nullptr ? 1 : scales_[row];
    const std::int32_t* const column = column_of(row);
    for_each_block([&, this](std::int64_t unit, std::int64_t k, std::int64_t channels) {
      for (std::int64_t s = 0, words = words_for(channels); s < words; ++s) {
        std::int32_t word = column[(first_words_[unit] + s) * width] ^ offsets;
        for (std::int64_t c = s; c < channels; c += words, word >>= 8)
          values[k + c] = factor * static_cast<float>(static_cast<std::int8_t>(word));
      }
    });
  }

  void multiply(const PackedProduct& product) const override { PackedMultiplication(*this, product).run(); }

  [[nodiscard]] std::int64_t units() const { return ceil_div(layout.inputs, block_channels); }
  void convert(Int8Block* to, const float* from) const { quantize_input<Dot>(to, from, layout.inputs); }

  [[nodiscard]] PanelBlock block(std::int64_t panel, std::int64_t k, std::int64_t units) const {
    return {words_.data() + (panel * first_words_.back() + first_words_[k]) * width,
            (first_words_[k + units] - first_words_[k]) * width * std::int64_t{sizeof(std::int32_t)}};
  }

  [[gnu::noinline]] void multiply_block(IndexedLeft<Int8Block> left, std::int64_t panel, std::int64_t k,
                                        std::int64_t units, BlockTarget<float> target, std::int64_t rows,
                                        PanelBlock next) const {
    const auto* const right = static_cast<const std::int32_t*>(block(panel, k, units).data);
    Prefetcher prefetch(next, rows, units);
    for_each_even_tile(rows, [&, this](auto count, std::int64_t row) TENSORLAB_INLINE_LAMBDA {
      tile<count>(left, row, right, &first_words_[k], units, target, prefetch);
    });
  }

  [[nodiscard]] const float* scales(std::int64_t row) const { return &scales_[row]; }

 private:
  static constexpr std::int64_t width = panel_width<float>;
  /// Flipping a byte's top bit adds 128 to it.
  static constexpr auto offsets = static_cast<std::int32_t>(Dot::weight_offset * 0x01010101U);

  /// Of each block of a row, and then the number of all.
  static std::vector<std::int64_t> first_words(const WeightLayout& given) {
    std::vector<std::int64_t> firsts{0};
    for (std::int64_t tap = 0; tap < given.taps(); ++tap) {
      for (std::int64_t c = 0; c < given.inputs; c += block_channels)
        firsts.push_back(firsts.back() + words_for(given.inputs - c));
    }
    return firsts;
  }

  /// Calls `f(number, first element, channels)` for the blocks of a row.
  template <class F>
  TENSORLAB_INLINE void for_each_block(const F& f) const {
    for (std::int64_t tap = 0, unit = 0; tap < layout.taps(); ++tap) {
      for (std::int64_t c = 0; c < layout.inputs; c += block_channels)
        f(unit++, tap * layout.inputs + c, std::min(block_channels, layout.inputs - c));
    }
  }

  /// Whole numbers stay as they are, unless another program has rounded them without the bounds.
  [[nodiscard]] float factor_of(const float* row, bool is_whole) const {
    Vec<float> sizes(0);
    for_each_block([&](std::int64_t, std::int64_t k, std::int64_t channels) TENSORLAB_INLINE_LAMBDA {
      sizes = math::larger(sizes, FloatBlock<Dot>(row + k, channels).template largest<false>());
    });
    const float factor = is_whole ? std::min(1.0F, factor_for(sizes)) : factor_for(sizes);
    float squared = 0;
    for_each_block([&](std::int64_t, std::int64_t k, std::int64_t channels) TENSORLAB_INLINE_LAMBDA {
      const float next = FloatBlock<Dot>(row + k, channels).squared_norm(factor);
      squared = std::max(squared, next) + 0 * next;
    });
    if (is_whole && factor == 1 && squared <= most_weight_norm * most_weight_norm) return 1;
    return limited_factor(factor, squared, most_weight_norm);
  }

  [[nodiscard]] std::int32_t* column_of(std::int64_t row) const {
    const std::int64_t group = row / layout.group_outputs(), column = row % layout.group_outputs();
    return words_.data() + (group * group_panels_ + column / width) * first_words_.back() * width + column % width;
  }

  template <int Rows>
  TENSORLAB_INLINE static void tile(const IndexedLeft<Int8Block>& left, std::int64_t first_row,
                                    const std::int32_t* right, const std::int64_t* firsts, std::int64_t units,
                                    const BlockTarget<float>& target, Prefetcher& prefetch) {
    std::array<const Int8Block*, Rows> rows;
    alignas(64) std::array<float, Rows * width> totals;
    float* const out = target.data + first_row * target.row_stride;
    const auto each_sum = [](const auto& f) TENSORLAB_INLINE_LAMBDA {
      unroll<Rows>([&](auto i) TENSORLAB_INLINE_LAMBDA {
        unroll<2>([&](auto j) TENSORLAB_INLINE_LAMBDA { f(i, j, i * width + j * lanes<float>); });
      });
    };
    unroll<Rows>([&](auto i) TENSORLAB_INLINE_LAMBDA { rows[i] = left.row(first_row + i); });
    each_sum([&](auto i, auto j, auto at) TENSORLAB_INLINE_LAMBDA {
      store(&totals[at], target.accumulate ? load(out + i * target.row_stride + j * lanes<float>) : Vec<float>(0));
    });
    for (std::int64_t unit = 0; unit < units; ++unit) {
      const std::int64_t offset = left.offset(unit), words = firsts[unit + 1] - firsts[unit];
      std::array<std::array<Int32s, 2>, Rows> sums;
      each_sum([&](auto i, auto j, auto) TENSORLAB_INLINE_LAMBDA { sums[i][j] = Int32s(rows[i][offset].start); });
      const auto add = [&](std::int64_t s) TENSORLAB_INLINE_LAMBDA {
        const std::array weights{Int32s::load_unaligned(right), Int32s::load_unaligned(right + lanes<float>)};
        unroll<Rows>([&](auto i) TENSORLAB_INLINE_LAMBDA {
          const Int32s inputs(rows[i][offset].words[s]);
          unroll<2>([&](auto j) TENSORLAB_INLINE_LAMBDA { sums[i][j] = Dot::add(sums[i][j], weights[j], inputs); });
        });
        right += width;
      };
      prefetch();
      for (std::int64_t s = 0; s < words; ++s) add(s);
      each_sum([&](auto i, auto j, auto at) TENSORLAB_INLINE_LAMBDA {
        store(&totals[at],
              math::fma(xsimd::to_float(Dot::total(sums[i][j])), Vec<float>(rows[i][offset].scale), load(&totals[at])));
      });
      asm volatile("" : "+m"(totals));  // the whole numbers need the registers
    }
    each_sum([&](auto i, auto j, auto at)
                 TENSORLAB_INLINE_LAMBDA { store(out + i * target.row_stride + j * lanes<float>, load(&totals[at])); });
  }

  std::int64_t group_panels_;
  std::vector<std::int64_t> first_words_;
  Scratch<std::int32_t> words_;
  std::vector<float> scales_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
