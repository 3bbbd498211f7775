// Rounding to int8, in blocks of up to 64 adjacent channels.
//
// A block is cut into quarters, and word s of its bytes holds element s of each. Scales are chosen so that no
// instruction can saturate or overflow, whatever the values are:
//   - The two input bytes of a pair add up to at most 128, and 128 * 255 fits in 16 bits.
//   - Each half of a block has a Euclidean norm of at most 200 in the weight and 163 in the input. By the
//     Cauchy-Schwarz inequality, its sum is then at most 32,600, which fits too.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "tensorlab/base/shape.hpp"
#include "tensorlab/ops/packed_weight/int8_dots.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

inline constexpr std::int64_t block_channels = 64, block_words = 16;
inline constexpr float most_weight_norm = 200, most_input_norm = 163;
/// Rounding 32 numbers adds at most sqrt(32) / 2 to their norm.
inline constexpr float rounding_norm = 3;

/// The words that hold a block of `channels`.
inline std::int64_t words_for(std::int64_t channels) { return ceil_div(std::min(channels, block_channels), 4); }

/// A block in float, in registers as far as they go.
TENSORLAB_ON_DEMAND
class FloatBlock {
 public:
  /// It takes the first 64 of `channels`.
  TENSORLAB_INLINE FloatBlock(const float* values, std::int64_t channels) {
    std::array<float, block_channels> spread;
    if (channels < block_channels) {
      spread.fill(0);
      for (std::int64_t c = 0, words = words_for(channels), quarter = 0; c < channels; c += words, ++quarter)
        std::copy_n(values + c, std::min(words, channels - c), &spread[quarter * block_words]);
      values = spread.data();
    }
    unroll<4 * vectors>([&, this](auto n) TENSORLAB_INLINE_LAMBDA {
      quarters_[n / vectors][n % vectors] = load(values + n * lanes<float>);
    });
  }

  /// For each lane, the largest size of an element, and with `OfPairs` also of a pair's sum.
  template <bool OfPairs>
  [[nodiscard]] TENSORLAB_INLINE Vec<float> largest() const {
    Vec<float> result(0);
    unroll<2 * vectors>([&, this](auto n) TENSORLAB_INLINE_LAMBDA {
      const Vec<float> a = quarters_[n / vectors * 2][n % vectors], b = quarters_[n / vectors * 2 + 1][n % vectors];
      Vec<float> size = math::larger(math::fabs(a), math::fabs(b));
      if constexpr (OfPairs) size = math::larger(size, math::fabs(a + b));
      result = n == 0 ? size : math::larger(result, size);
    });
    return result;
  }

  /// The larger squared norm of the two halves, after multiplying by `factor`. It is NaN if an element is.
  [[nodiscard]] TENSORLAB_INLINE float squared_norm(float factor) const {
    std::array<Vec<float>, 2> squares{Vec<float>(0), Vec<float>(0)};
    unroll<4 * vectors>([&, this](auto n) TENSORLAB_INLINE_LAMBDA {
      const Vec<float> value = quarters_[n / vectors][n % vectors] * Vec<float>(factor);
      squares[n / vectors / 2] = math::fma(value, value, squares[n / vectors / 2]);
    });
    const float low = sum_lanes<float>(squares[0]), high = sum_lanes<float>(squares[1]);
    return std::max(low, high) + 0 * high;
  }

  /// Writes 16 words of the elements times `factor`. It returns the sum of the first half plus 2^16 times the second's.
  TENSORLAB_INLINE std::int32_t round(float factor, std::int32_t* words) const {
    // Adding this leaves the nearest whole number in the low bits.
    const Vec<float> window(0x1.8p23F);
    Int32s sums(0);
    unroll<vectors>([&, this](auto j) TENSORLAB_INLINE_LAMBDA {
      std::array<Int32s, 4> whole;
      unroll<4>([&, this](auto i) TENSORLAB_INLINE_LAMBDA {
        whole[i] = math::reinterpret<Int32s>(math::fma(quarters_[i][j], Vec<float>(factor), window));
      });
      const Int32s byte(255);
      ((whole[0] & byte) | (whole[1] & byte) << 8 | (whole[2] & byte) << 16 | whole[3] << 24)
          .store_unaligned(words + j * lanes<float>);
      sums += whole[0] + whole[1] - math::reinterpret<Int32s>(window) - math::reinterpret<Int32s>(window) +
              ((whole[2] + whole[3]) << 16);
    });
    std::array<std::uint32_t, lanes<float>> parts;
    sums.store_unaligned(reinterpret_cast<std::int32_t*>(parts.data()));
    return static_cast<std::int32_t>(fold_halves(parts, [](std::uint32_t a, std::uint32_t b) { return a + b; }));
  }

 private:
  static constexpr int vectors = block_words / lanes<float>;

  std::array<std::array<Vec<float>, vectors>, 4> quarters_;
};

/// The factor that takes the largest size to 127. Sizes too small for that become zero.
TENSORLAB_ON_DEMAND
TENSORLAB_INLINE float factor_for(Vec<float> sizes) {
  const float largest = fold_lanes<float>(sizes, [](float a, float b) { return math::larger(a, b); });
  return largest > 1e-35F ? 127 / largest : 0;
}

/// Lowers `factor`, which gives that squared norm, so that the rounded norm is at most `most`. NaN stays NaN.
TENSORLAB_ON_DEMAND
TENSORLAB_INLINE float limited_factor(float factor, float squared_norm, float most) {
  const float room = most - rounding_norm;
  // Which of the two holds is a toss-up, so it must not be a branch.
  return factor * (room / math::sqrt(math::larger(Vec<float>(room * room), Vec<float>(squared_norm))).get(0));
}

TENSORLAB_INLINE float scale_for(float factor) { return factor == 0 ? 0 : 1 / factor; }

/// A block of the input. Each has a scale of its own, so an outlier costs only its neighbours their precision.
struct Int8Block {
  std::array<std::int32_t, block_words> words;
  float scale;  ///< NaN if an element is not finite.
  std::int32_t start;
};

template <class Dot>
void quantize_input(Int8Block* blocks, const float* values, std::int64_t channels) {
  // Each step of a block waits for the one before. In a loop for each step, the blocks overlap.
  const auto for_each_block = [&](const auto& f) TENSORLAB_INLINE_LAMBDA {
    for (std::int64_t c = 0; c < channels; c += block_channels)
      f(blocks[c / block_channels], FloatBlock<Dot>(values + c, channels - c));
  };
  for_each_block([](Int8Block& out, const auto& block)
                     TENSORLAB_INLINE_LAMBDA { out.scale = factor_for(block.template largest<true>()); });
  for_each_block([](Int8Block& out, const auto& block) TENSORLAB_INLINE_LAMBDA {
    out.scale = limited_factor(out.scale, block.squared_norm(out.scale), most_input_norm);
  });
  for_each_block([](Int8Block& out, const auto& block) TENSORLAB_INLINE_LAMBDA {
    const std::int32_t sums = block.round(out.scale, out.words.data()), low = static_cast<std::int16_t>(sums);
    out.scale = scale_for(out.scale);
    out.start = Dot::start(low, (sums >> 16) + (low < 0 ? 1 : 0));
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
