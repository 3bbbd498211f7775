// The blocking and the threads of a multiplication by a packed weight, in float or in int8.
//
// A sum is taken in the same order however the work is cut, so a result depends on neither the batch nor the threads.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "tensorlab/backend/cpu/micro_kernel.hpp"
#include "tensorlab/ops/packed_weight/epilogue.hpp"
#include "tensorlab/ops/packed_weight/patches.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// A block of one panel of a weight, which fits the first cache.
struct PanelBlock {
  const void* data;
  std::int64_t bytes;
};

/// Calls `multiply(first, count)` for the rows below `rows`, a tile or two at a time. Between those, it fetches the
/// block that comes next, so that a weight arrives from memory while the arithmetic goes on.
template <class Multiply>
TENSORLAB_INLINE void for_each_tile(std::int64_t rows, PanelBlock next, const Multiply& multiply) {
  constexpr std::int64_t line = 64;
  const std::int64_t tiles = std::max<std::int64_t>(rows / tile_rows, 1);
  const std::int64_t share = tiles > 1 ? round_up(ceil_div(next.bytes, tiles), line) : 0;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    for (std::int64_t at = tile * share; at < (tile + 1) * share; at += line)
      prefetch_to_second_cache(static_cast<const char*>(next.data), at);
    multiply(tile * tile_rows, tile + 1 < tiles ? tile_rows : rows - tile * tile_rows);
  }
}

/// `Weight` has
///   Unit, block_units       what the input is converted to, and how many of them a block of the depth has
///   block(column, k, n)     the PanelBlock of n units from number k on; `column` counts the panels of all groups
///   multiply_block(...)     sums [rows, panel] = or += patches x that block
///   scales(row)             the factors of the sums from that row of the weight on, or null
template <class Weight>
class PackedMultiplication {
 public:
  using Unit = typename Weight::Unit;

  PackedMultiplication(const Weight& weight, const PackedProduct& product, const Patches<Unit>& patches)
      : weight_(weight), product_(product), patches_(patches) {}

  void run() const {
    const WeightLayout& layout = weight_.layout;
    const std::int64_t rows = product_.geometry.output.real_rows();
    if (rows == 0) return;
    const std::int64_t outputs = product_.geometry.output.channels / layout.groups;
    const std::int64_t row_tiles = ceil_div(rows, tile_rows), down = ceil_div(rows, most_rows);
    const int parts =
        parts_for(row_tiles * layout.groups * ceil_div(outputs, width), 2 * tile_rows * (layout.row_size() + 8));
    std::int64_t columns = most_columns;
    while (columns > width && parts > 1 && down * layout.groups * ceil_div(outputs, columns) < 4 * parts) columns /= 2;
    const std::int64_t in_group = ceil_div(outputs, columns), across = layout.groups * in_group;
    // Tasks that follow each other share the larger operand, so that it comes from memory only once.
    const bool shares_rows = product_.geometry.input.numel() > product_.rows() * layout.row_size();

    const auto work = [&, this](float* sums, std::int64_t task) {
      const std::int64_t i = shares_rows ? task / across : task % down, j = shares_rows ? task % across : task / down;
      const std::int64_t first = row_tiles * i / down * tile_rows, column = j % in_group * columns;
      compute({first, std::min(rows, row_tiles * (i + 1) / down * tile_rows) - first, j / in_group, column,
               std::min(columns, outputs - column)},
              sums);
    };
    const std::int64_t tasks = down * across, room = 2 * std::min(rows, most_rows) * stride;
    if (row_tiles > 2) {
      return share_tasks(parts, tasks, [&](TaskQueue& queue) {
        const FlushSubnormals flush;
        const auto sums = scratch<float>(room);
        for (std::int64_t task = 0; queue.take(task);) work(sums.data(), task);
      });
    }
    // Reading the weight is all the work here. Each thread streams one part of it, which may then stay in its cache.
    parallel_parts(parts, tasks, [&, this](int /*part*/, std::int64_t begin, std::int64_t end) {
      const FlushSubnormals flush;
      alignas(64) std::array<float, 2 * 2 * tile_rows * stride> sums;
      for (std::int64_t i = begin; i < end; ++i) work(sums.data(), product_.starts_at_end ? begin + end - 1 - i : i);
    });
  }

 private:
  static constexpr std::int64_t width = panel_width<float>;
  /// The patches of so many rows stay in the second cache, for one block of the depth.
  static constexpr std::int64_t most_rows = 192;
  static constexpr std::int64_t most_columns = 128;
  /// Columns need not start a panel.
  static constexpr std::int64_t stride = most_columns + width;

  struct Task {
    std::int64_t first_row, rows, group, column, columns;
  };

  void compute(const Task& task, float* sums) const {
    std::array<std::int64_t, most_rows> starts, targets;
    patches_.locate(task.first_row, task.rows, starts.data(), targets.data());
    const std::int64_t channel = task.group * weight_.layout.group_outputs() + task.column;
    const SumRow values = sum_up(task, 0, starts.data(), sums);
    const SumRow gates = product_.fusion.activation == FusedActivation::glu
                             ? sum_up(task, product_.geometry.output.channels, starts.data(), sums + task.rows * stride)
                             : values;
    for (std::int64_t i = 0; i < task.rows; ++i) {
      finish_row(product_, targets[i] + channel, task.columns, {values.sums + i * stride, values.scales, values.bias},
                 {gates.sums + i * stride, gates.scales, gates.bias});
    }
  }

  /// For the task's columns, or those that lie `shift` further on.
  SumRow sum_up(const Task& task, std::int64_t shift, const std::int64_t* starts, float* sums) const {
    const std::int64_t group_outputs = weight_.layout.group_outputs();
    const std::int64_t column = product_.first_row + task.column + shift, skipped = column % width;
    const std::int64_t first_panel = task.group * ceil_div(group_outputs, width) + column / width;
    const std::int64_t panels = ceil_div(skipped + task.columns, width);
    const std::int64_t depth = std::ssize(patches_.offsets), blocks = ceil_div(depth, Weight::block_units);
    // With few rows, the order of memory matters more than that of the patches.
    const bool by_panel = task.rows <= 2 * tile_rows;
    struct Step {
      std::int64_t panel, k, units;
    };
    const auto step_at = [&](std::int64_t n) {
      const std::int64_t k = (by_panel ? n % blocks : n / panels) * Weight::block_units;
      return Step{by_panel ? n / blocks : n % panels, k, std::min(Weight::block_units, depth - k)};
    };
    Step step = step_at(0);
    for (std::int64_t n = 1; n <= panels * blocks; ++n) {
      const Step next = n < panels * blocks ? step_at(n) : step;
      const PanelBlock block = weight_.block(first_panel + step.panel, step.k, step.units);
      for_each_tile(task.rows, weight_.block(first_panel + next.panel, next.k, next.units),
                    [&, this](std::int64_t row, std::int64_t count) TENSORLAB_INLINE_LAMBDA {
                      weight_.multiply_block(
                          IndexedLeft<Unit>{patches_.of_group(task.group), starts + row, &patches_.offsets[step.k]},
                          block, step.k, step.units, {sums + row * stride + step.panel * width, stride, step.k > 0},
                          count);
                    });
      step = next;
    }
    const std::int64_t channel = task.group * group_outputs + task.column + shift;
    return {sums + skipped, weight_.scales(product_.first_row + channel),
            product_.bias != nullptr ? product_.bias + channel : nullptr};
  }

  const Weight& weight_;
  const PackedProduct& product_;
  const Patches<Unit>& patches_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
