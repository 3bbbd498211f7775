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

/// A block of one panel of a weight, which all tiles of a task read in turn.
struct PanelBlock {
  const void* data;
  std::int64_t bytes;
};

/// Fetches the block that comes next, a little at each call, so that a weight arrives from memory while the arithmetic
/// goes on.
class Prefetcher {
 public:
  /// Each tile of `rows` makes `calls`. A single tile reads the weight in order, which the processor sees by itself.
  Prefetcher(PanelBlock next, std::int64_t rows, std::int64_t calls)
      : data_(next.data),
        step_(rows > tile_rows && calls > 0 ? ceil_div(next.bytes, ceil_div(rows, tile_rows) * calls) : 0) {}

  TENSORLAB_INLINE void operator()() {
    for (goal_ += step_; done_ < goal_; done_ += 64) prefetch_to_second_cache(data_, done_);
  }

 private:
  const void* data_;
  std::int64_t step_, goal_ = 0, done_ = 0;
};

/// Calls `tile(constant count, first row)` for tiles that cover `rows`, and differ by at most one row. A short one at
/// the end would wait for its own sums.
template <int Rows = tile_rows, class Tile>
TENSORLAB_INLINE void for_each_even_tile(std::int64_t rows, const Tile& tile, std::int64_t row = 0) {
  for (; rows - row > ceil_div(rows - row, tile_rows) * (Rows - 1); row += Rows)
    tile(std::integral_constant<int, Rows>{}, row);
  if constexpr (Rows > 1) for_each_even_tile<Rows - 1>(rows, tile, row);
}

/// `Weight` has
///   Unit, block_units       what the input is converted to, and how many of them a block of the depth has
///   units(), convert(...)   how many of them one pixel's channels make, and the function that makes them
///   block(panel, k, n)      the PanelBlock of n units from number k on; the panels of all groups are counted together
///   multiply_block(...)     sums [rows, panel] = or += patches x that block, while it prefetches another
///   scales(row)             the factors of the sums from that row of the weight on, or null
template <class Weight>
class PackedMultiplication {
 public:
  PackedMultiplication(const Weight& weight, const PackedProduct& product) : weight_(weight), product_(product) {}

  void run() const {
    const WeightLayout& layout = weight_.layout;
    const std::int64_t rows = product_.geometry.output.real_rows();
    if (rows == 0) return;
    const std::int64_t outputs = product_.geometry.output.channels / layout.groups,
                       row_tiles = ceil_div(rows, tile_rows);
    const int parts =
        parts_for(row_tiles * layout.groups * ceil_div(outputs, width), tile_rows * (layout.row_size() + 8));
    // With enough rows each thread has its own, which the op before has left in its cache. Otherwise they share the
    // rows, and each reads a part of the weight.
    std::int64_t down = ceil_div(rows, most_patches);
    if (rows >= parts * most_patches / 2) down = round_up(down, parts);
    std::int64_t columns = most_columns;
    while (columns > width && parts > 1 && down * layout.groups * ceil_div(outputs, columns) < 4 * parts) columns /= 2;
    const std::int64_t in_group = ceil_div(outputs, columns), across = layout.groups * in_group;

    share_tasks(parts, down * across, [&, this](TaskQueue& queue) {
      const FlushSubnormals flush;
      Patches<Weight> patches(weight_, product_);
      const auto sums = scratch<float>((has_gates() ? 2 : 1) * ceil_div(row_tiles, down) * tile_rows * stride);
      for (std::int64_t task = 0; queue.take(task);) {
        const std::int64_t i = task / across, first = row_tiles * i / down * tile_rows;
        const std::int64_t count = std::min(rows, row_tiles * (i + 1) / down * tile_rows) - first;
        const std::int64_t j = product_.starts_at_end ? mirrored(task % across, across, parts) : task % across;
        const std::int64_t column = j % in_group * columns;
        patches.load(first, count, j / in_group);
        compute({patches, count, j / in_group, column, std::min(columns, outputs - column)}, sums.data());
      }
    });
  }

 private:
  static constexpr std::int64_t width = panel_width<float>;
  static constexpr std::int64_t most_columns = 512;
  /// Columns need not start a panel.
  static constexpr std::int64_t stride = most_columns + width;

  struct Task {
    const Patches<Weight>& patches;
    std::int64_t rows, group, column, columns;
  };

  [[nodiscard]] bool has_gates() const { return product_.fusion.activation == FusedActivation::glu; }

  /// The task that is as far from the end of its thread's share as this one is from the start.
  static std::int64_t mirrored(std::int64_t task, std::int64_t count, int parts) {
    const std::int64_t part = ((task + 1) * parts - 1) / count;
    return count * part / parts + count * (part + 1) / parts - 1 - task;
  }

  void compute(const Task& task, float* sums) const {
    const std::int64_t channel = task.group * weight_.layout.group_outputs() + task.column;
    const SumRow values = sum_up(task, 0, sums);
    const SumRow gates =
        has_gates() ? sum_up(task, product_.geometry.output.channels, sums + task.rows * stride) : values;
    constexpr std::int64_t ahead = 3;
    for (std::int64_t i = 0; i < task.rows; ++i) {
      for (std::int64_t j = 0; i + ahead < task.rows && j < task.columns; j += 16) {
        prefetch(product_.output, task.patches.target(i + ahead) + channel + j);
        if (product_.fusion.residual != nullptr)
          prefetch(product_.fusion.residual, task.patches.target(i + ahead) + channel + j);
      }
      finish_row(product_, task.patches.target(i) + channel, task.columns,
                 {values.sums + i * stride, values.scales, values.bias},
                 {gates.sums + i * stride, gates.scales, gates.bias});
    }
  }

  /// For the task's columns, or those that lie `shift` further on.
  SumRow sum_up(const Task& task, std::int64_t shift, float* sums) const {
    const std::int64_t group_outputs = weight_.layout.group_outputs();
    const std::int64_t column = product_.first_row + task.column + shift, skipped = column % width;
    const std::int64_t first_panel = task.group * ceil_div(group_outputs, width) + column / width;
    const std::int64_t all_panels = weight_.layout.groups * ceil_div(group_outputs, width);
    const std::int64_t panels = ceil_div(skipped + task.columns, width);
    const std::int64_t depth = task.patches.depth(), blocks = ceil_div(depth, Weight::block_units);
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
      const Step next =
          n < panels * blocks ? step_at(n) : Step{std::min(panels, all_panels - 1 - first_panel), 0, step_at(0).units};
      weight_.multiply_block(task.patches.from(step.k), first_panel + step.panel, step.k, step.units,
                             {sums + step.panel * width, stride, step.k > 0}, task.rows,
                             weight_.block(first_panel + next.panel, next.k, next.units));
      step = next;
    }
    const std::int64_t channel = task.group * group_outputs + task.column + shift;
    return {sums + skipped, weight_.scales(product_.first_row + channel),
            product_.bias != nullptr ? product_.bias + channel : nullptr};
  }

  const Weight& weight_;
  const PackedProduct& product_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
