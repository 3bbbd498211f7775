// A convolution over time with 3 taps and stride 2, in 7 multiplications for 3 frames where the definition takes 9.
//
// The even input frames e meet the taps g0 and g2, and the odd ones o meet g1. Winograd's F(3, 2) serves the first:
//   p = (e1 + e2) (g0 + g2) / 2      y0 = (e0 - e2) g0 + o0 g1 + p + q
//   q = (e2 - e1) (g0 - g2) / 2      y1 =                o1 g1 + p - q
//                                    y2 = (e3 - e1) g2 + o2 g1 + p + q
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "tensorlab/ops/packed_weight/float.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

TENSORLAB_ON_DEMAND
class HalvingWeight final : public PackedWeight {
 public:
  explicit HalvingWeight(const WeightLayout& given)
      : PackedWeight(given, false), matrix_(5 * given.inputs, given.outputs) {}

  void set_run(std::int64_t index, const float* values, const float* /*scales*/) override {
    const auto [first, rows] = layout.run(index);
    const std::int64_t inputs = layout.inputs;
    if (!are_finite(values, rows * 3 * inputs)) is_finite = false;
    matrix_.write(0, first, {values, 1, 3 * inputs}, 3 * inputs, rows);
    for (std::int64_t column = first; column < first + rows; column += width) {
      float* const panel = matrix_.at(0, column);
      for (std::int64_t i = 0, tap = inputs * width; i < tap; ++i) {
        panel[3 * tap + i] = panel[i] / 2 + panel[2 * tap + i] / 2;
        panel[4 * tap + i] = panel[i] / 2 - panel[2 * tap + i] / 2;
      }
    }
  }

  void get_row(std::int64_t row, float* values, float* /*scale*/) const override {
    for (std::int64_t k = 0; k < layout.row_size(); ++k) values[k] = *matrix_.at(k, row);
  }

  void multiply(const PackedProduct& product) const override {
    const Frames& output = product.geometry.output;
    std::vector<Task> tasks;
    for (std::int64_t b = 0; b < output.batch; ++b) {
      const std::int64_t tiles = ceil_div(output.length(b), 3);
      for (std::int64_t first = 0; first < tiles; first += most_tiles)
        tasks.push_back({b, first, std::min(most_tiles, tiles - first)});
    }
    share_tasks(parts_for(std::ssize(tasks), layout.numel()), std::ssize(tasks), [&, this](TaskQueue& queue) {
      const FlushSubnormals flush;
      const auto left = scratch<float>(most_tiles * left_stride), sums = scratch<float>(5 * most_tiles * sums_stride());
      const std::vector<float> zeros(layout.inputs);
      for (std::int64_t i = 0; queue.take(i);) compute(product, tasks[i], {left.data(), sums.data(), zeros.data()});
    });
  }

 private:
  static constexpr std::int64_t width = panel_width<float>;
  static constexpr std::int64_t most_tiles = 48 * block_scale;
  static constexpr std::int64_t block_depth = 256 * block_scale, left_stride = block_depth + 16;

  /// Tiles of 3 output frames of one utterance.
  struct Task {
    std::int64_t b, first, tiles;
  };

  struct Buffers {
    float* left;
    float* sums;  ///< y0, y1, y2, p and q, each [most_tiles, sums_stride()]
    const float* zeros;
  };

  /// sums[target] += (frame + sign * other frame) x taps[tap], with frames counted from the start of a tile.
  struct Term {
    int target, tap, frame, other;
    float sign;
    bool is_first;
  };
  static constexpr std::array<Term, 7> terms{{{0, 0, 0, 4, -1, true},
                                              {0, 1, 1, 0, 0, false},
                                              {1, 1, 3, 0, 0, true},
                                              {2, 1, 5, 0, 0, true},
                                              {2, 2, 6, 2, -1, false},
                                              {3, 3, 2, 4, 1, true},
                                              {4, 4, 4, 2, -1, true}}};

  [[nodiscard]] std::int64_t sums_stride() const { return round_up(layout.outputs, width) + 16; }

  void compute(const PackedProduct& product, const Task& task, const Buffers& buffers) const {
    const std::int64_t stride = sums_stride(), plane = most_tiles * stride;
    for (const Term& term : terms) {
      for (std::int64_t k = 0; k < layout.inputs; k += block_depth) {
        const std::int64_t depth = std::min(block_depth, layout.inputs - k), row = term.tap * layout.inputs + k;
        gather(product, task, term, k, depth, buffers);
        for (std::int64_t column = 0; column < layout.outputs; column += width) {
          const PanelBlock next{matrix_.at(row, column + width < layout.outputs ? column + width : 0),
                                depth * width * std::int64_t{sizeof(float)}};
          float* const sums = buffers.sums + term.target * plane + column;
          multiply_panel(RowsLeft<float>{buffers.left, left_stride}, matrix_.at(row, column), depth,
                         {sums, stride, k > 0 || !term.is_first}, task.tiles, next);
        }
      }
    }
    const Frames& output = product.geometry.output;
    for (std::int64_t i = 0; i < task.tiles; ++i) {
      float* const y = buffers.sums + i * stride;
      for (std::int64_t j = 0; j < layout.outputs; j += lanes<float>) {
        const Vec<float> p = load(y + 3 * plane + j), q = load(y + 4 * plane + j);
        store(y + j, load(y + j) + (p + q));
        store(y + plane + j, load(y + plane + j) + (p - q));
        store(y + 2 * plane + j, load(y + 2 * plane + j) + (p + q));
      }
      for (std::int64_t n = 0, t = 3 * (task.first + i); n < 3 && t < output.length(task.b); ++n, ++t) {
        finish_row(product, (task.b * output.time + t) * output.channels, output.channels,
                   {y + n * plane, nullptr, product.bias}, {});
      }
    }
  }

  /// The left operand of a term, for `depth` channels from `k` on.
  static void gather(const PackedProduct& product, const Task& task, const Term& term, std::int64_t k,
                     std::int64_t depth, const Buffers& buffers) {
    const Frames& input = product.geometry.input;
    const auto frame = [&](std::int64_t tile, int number) {
      const std::int64_t t = product.geometry.down.position(3 * (task.first + tile), number);
      const bool is_real = t >= 0 && t < input.length(task.b);
      return is_real ? product.input + (task.b * input.time + t) * input.channels + k : buffers.zeros;
    };
    for (std::int64_t i = 0; i < task.tiles; ++i) {
      const float* const one = frame(i, term.frame);
      const float* const other = term.sign != 0 ? frame(i, term.other) : buffers.zeros;
      float* const out = buffers.left + i * left_stride;
      for_each_vector<float>(depth,
                             [=, sign = Vec<float>(term.sign)](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
                               store(out + c, math::fma(load(other + c, extent), sign, load(one + c, extent)));
                             });
    }
  }

  PackedMatrix<float> matrix_;  // g0, g1, g2, and the factors of p and q
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
