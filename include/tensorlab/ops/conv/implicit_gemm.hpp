// Any convolution as a product whose left operand is read through offset tables, from a zero-bordered band of rows
// that stays in cache. No patch is ever copied.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/cpu/channel_pass.hpp"
#include "tensorlab/backend/cpu/gemm.hpp"
#include "tensorlab/ops/conv/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Along one axis: point i of a grid reads the source at i * source_step + each of `shifts`, with the weights of the
/// matching `taps`, and belongs to the target's position first + i * target_step.
struct GridAxis {
  std::int64_t source_step = 1;
  std::int64_t first = 0;
  std::int64_t target_step = 1;
  std::vector<std::int64_t> shifts;
  std::vector<std::int64_t> taps;

  [[gnu::noinline]] static GridAxis forward(const Window& window) {
    GridAxis axis{.source_step = window.stride, .first = 0, .target_step = 1, .shifts = {}, .taps = {}};
    for (std::int64_t tap = 0; tap < window.kernel; ++tap) axis.add(tap, window.position(0, tap));
    return axis;
  }

  /// The input positions that are `phase` modulo the stride, which all meet the same taps.
  [[gnu::noinline]] static GridAxis backward(const Window& window, std::int64_t phase) {
    GridAxis axis{.source_step = 1, .first = phase, .target_step = window.stride, .shifts = {}, .taps = {}};
    for (std::int64_t tap = window.kernel - 1; tap >= 0; --tap) {
      const std::int64_t start = phase - window.position(0, tap);
      if (start % window.stride == 0) axis.add(tap, start / window.stride);
    }
    return axis;
  }

  [[nodiscard]] std::int64_t points(std::int64_t size) const { return ceil_div(size - first, target_step); }
  [[nodiscard]] std::int64_t lowest() const { return shifts.empty() ? 0 : shifts.front(); }
  /// The source positions that `count` adjacent points reach.
  [[nodiscard]] std::int64_t reach(std::int64_t count) const {
    return (count - 1) * source_step + (shifts.empty() ? 0 : shifts.back()) - lowest() + 1;
  }

 private:
  [[gnu::noinline]] void add(std::int64_t tap, std::int64_t shift) {
    taps.push_back(tap);
    shifts.push_back(shift);
  }
};

/// Splits a grid over `target` into blocks of whole rows, and gives each block's view of `source`.
template <class T>
class PatchGrid {
 public:
  struct Block {
    std::int64_t b;
    std::int64_t row;
    std::int64_t rows;
  };

  PatchGrid(const T* data, const Frames& source, const Frames& target, GridAxis down, GridAxis across,
            std::int64_t groups)
      : data_(data), source_(source), down_(std::move(down)), across_(std::move(across)) {
    constexpr std::int64_t points_in_block = 384;
    columns_ = across_.points(target.width);
    block_rows_ = std::clamp<std::int64_t>(points_in_block / columns_, 1, down_.points(target.time));
    // A single short utterance must still give each thread an equal share.
    if (const std::int64_t rows = down_.points(target.time); target.batch == 1 && rows * columns_ > points_in_block / 4)
      block_rows_ = std::max<std::int64_t>(ceil_div(rows, round_up(ceil_div(rows, block_rows_), get_num_threads())), 1);
    band_stride_ = across_.reach(columns_) * source.channels;
    if (band_stride_ * sizeof(T) % 1024 == 0) band_stride_ += 64 / sizeof(T);  // or the rows would evict each other
    for (std::int64_t b = 0; b < target.batch; ++b) {
      const std::int64_t rows = down_.points(target.length(b));
      for (std::int64_t row = 0; row < rows; row += block_rows_) {
        blocks.push_back({b, row, std::min(block_rows_, rows - row)});
      }
    }
    points = std::vector<std::int64_t>(block_rows_ * columns_);
    for (std::int64_t row = 0; row < block_rows_; ++row) {
      for (std::int64_t column = 0; column < columns_; ++column) {
        points[row * columns_ + column] =
            row * down_.source_step * band_stride_ + column * across_.source_step * source.channels;
      }
    }
    const std::int64_t channels = source.channels / groups;
    patch = std::vector<std::int64_t>(down_.shifts.size() * across_.shifts.size() * channels);
    std::int64_t* next = patch.data();
    for (const std::int64_t row : down_.shifts) {
      for (const std::int64_t column : across_.shifts) {
        const std::int64_t tap = (row - down_.lowest()) * band_stride_ + (column - across_.lowest()) * source.channels;
        for (std::int64_t channel = 0; channel < channels; ++channel) *next++ = tap + channel;
      }
    }
  }

  PatchGrid(const PatchGrid&) = delete;
  PatchGrid& operator=(const PatchGrid&) = delete;
  [[gnu::noinline]] ~PatchGrid() = default;

  [[nodiscard]] const GridAxis& down() const { return down_; }
  [[nodiscard]] const GridAxis& across() const { return across_; }
  [[nodiscard]] std::int64_t columns() const { return columns_; }
  [[nodiscard]] int parts(std::int64_t outputs) const {
    return parts_for(std::ssize(blocks), std::ssize(points) * (std::ssize(patch) + 4) * ceil_div(outputs, lanes<T>));
  }

  [[nodiscard]] Scratch<T> new_band() const {
    const std::int64_t size = down_.reach(block_rows_) * band_stride_;
    auto band = scratch<T>(size);
    std::fill_n(band.data(), size, T(0));
    return band;
  }

  void fill_band(T* band, const Block& block) const {
    const std::int64_t left = across_.lowest() * source_.channels;
    const std::int64_t begin = std::max<std::int64_t>(left, 0);
    const std::int64_t count = std::min(source_.frame_size(), left + band_stride_) - begin;
    for (std::int64_t i = 0; count > 0 && i < down_.reach(block.rows); ++i) {
      const std::int64_t row = block.row * down_.source_step + down_.lowest() + i;
      T* const to = band + i * band_stride_ + begin - left;
      if (row >= 0 && row < source_.time) {
        std::copy_n(data_ + (block.b * source_.time + row) * source_.frame_size() + begin, count, to);
      } else {
        std::fill_n(to, count, T(0));
      }
    }
  }

  std::vector<Block> blocks;
  /// Offsets in a band: of each point of a block, and of each element of a patch from its point.
  std::vector<std::int64_t> points;
  std::vector<std::int64_t> patch;

 private:
  const T* data_;
  Frames source_;
  GridAxis down_;
  GridAxis across_;
  std::int64_t columns_;
  std::int64_t block_rows_;
  std::int64_t band_stride_;
};

/// Writes the grid's points of `target`. `weights` is [source channel, target channel] of the first tap and group.
template <class T>
void correlate(const PatchGrid<T>& grid, const ConvGeometry& geometry, const Matrices<T>& weights, T* out,
               const Frames& target, std::int64_t source_channels, const Epilogue<T>& epilogue) {
  constexpr std::int64_t width = panel_width<T>;
  constexpr std::int64_t chunk = 12 * tile_rows;
  // Deeper blocks store their sums less often, but need the larger second cache that comes with AVX-512.
  constexpr std::int64_t block_depth = sizeof(Vec<T>) == 64 ? 4096 / sizeof(T) : 256;
  const std::int64_t inputs = source_channels / geometry.groups;
  const std::int64_t outputs = target.channels / geometry.groups;
  const std::int64_t depth = std::ssize(grid.patch);
  const std::int64_t panels = ceil_div(outputs, width);

  const PackedMatrix<T> filters(depth, geometry.groups * panels * width);
  parallel_for(geometry.groups * panels, depth * width, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t panel = begin; panel < end; ++panel) {
      std::int64_t k = 0;
      for (const std::int64_t row : grid.down().taps) {
        for (const std::int64_t column : grid.across().taps) {
          Matrices<T> tap = weights.from(0, panel % panels * width, panel / panels);
          tap.data += (row * geometry.across.kernel + column) * geometry.group_inputs();
          filters.write(std::exchange(k, k + inputs), panel * width, tap, inputs,
                        std::min(width, outputs - panel % panels * width));
        }
      }
    }
  });

  parallel_parts(grid.parts(target.channels), std::ssize(grid.blocks), [&](int, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    const auto band = grid.new_band();
    const auto sums = scratch<T>(chunk * panels * width);
    for (const auto& block : std::span(grid.blocks).subspan(begin, end - begin)) {
      grid.fill_band(band.data(), block);
      for (std::int64_t first = 0; first < block.rows * grid.columns(); first += chunk) {
        const std::int64_t count = std::min(chunk, block.rows * grid.columns() - first);
        for (std::int64_t group = 0; group < geometry.groups; ++group) {
          for (std::int64_t k = 0; k == 0 || k < depth; k += block_depth) {
            multiply_block(IndexedLeft<T>{band.data() + group * inputs, &grid.points[first], grid.patch.data() + k},
                           filters.from(k, group * panels * width), {sums.data(), panels * width, k > 0}, count,
                           panels * width, std::min(block_depth, depth - k));
          }
          const Epilogue<T> ending = epilogue.from(group * outputs);
          std::int64_t row = block.row + first / grid.columns();
          for (std::int64_t i = 0, column = first % grid.columns(); i < count; ++i) {
            const std::int64_t frame = block.b * target.time + grid.down().first + row * grid.down().target_step;
            const std::int64_t pixel = frame * target.width + grid.across().first + column * grid.across().target_step;
            ending.apply(out + pixel * target.channels + group * outputs, sums.data() + i * panels * width, outputs);
            if (++column == grid.columns()) {
              column = 0;
              ++row;
            }
          }
        }
      }
    }
  });
}

template <class T>
PatchGrid<T> forward_grid(const ConvGeometry& geometry, const T* input) {
  return {input,
          geometry.input,
          geometry.output,
          GridAxis::forward(geometry.down),
          GridAxis::forward(geometry.across),
          geometry.groups};
}

template <class T>
void implicit_forward(const ConvForward<T>& pass, const Epilogue<T>& epilogue) {
  const ConvGeometry& geometry = pass.geometry;
  const Matrices<T> weights{pass.weight, 1, geometry.filter_size(), geometry.group_outputs() * geometry.filter_size()};
  correlate(forward_grid(geometry, pass.input), geometry, weights, pass.output, geometry.output,
            geometry.input.channels, epilogue);
}

template <class T>
void implicit_input_gradient(const ConvBackward<T>& pass) {
  const ConvGeometry& geometry = pass.geometry;
  const Matrices<T> weights{pass.weight, geometry.filter_size(), 1, geometry.group_outputs() * geometry.filter_size()};
  for (std::int64_t row = 0; row < std::min(geometry.down.stride, geometry.input.time); ++row) {
    for (std::int64_t column = 0; column < std::min(geometry.across.stride, geometry.input.width); ++column) {
      const PatchGrid<T> grid(pass.grad_output, geometry.output, geometry.input, GridAxis::backward(geometry.down, row),
                              GridAxis::backward(geometry.across, column), geometry.groups);
      correlate(grid, geometry, weights, pass.grad_input, geometry.input, geometry.output.channels, {});
    }
  }
}

/// The same patches, transposed: their elements are the rows of the product and the points are its depth.
template <class T>
void implicit_weight_gradient(const ConvBackward<T>& pass) {
  constexpr std::int64_t width = panel_width<T>;
  constexpr std::int64_t chunk = 192, block_rows = 96;
  const ConvGeometry& geometry = pass.geometry;
  const Frames& output = geometry.output;
  const PatchGrid<T> grid = forward_grid(geometry, pass.input);
  const std::int64_t size = geometry.filter_size();
  const std::int64_t outputs = geometry.group_outputs();
  const std::int64_t columns = round_up(outputs, width), stride = columns + (columns >= 256 ? 16 : 0);
  const std::int64_t part_size = geometry.groups * size * stride;
  const int parts = grid.parts(output.channels);
  const auto sums = scratch<T>(parts * part_size);

  parallel_parts(parts, std::ssize(grid.blocks), [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    const auto band = grid.new_band();
    PackedMatrix<T> grads(chunk, stride);
    std::fill_n(sums.data() + part * part_size, part_size, T(0));
    for (const auto& block : std::span(grid.blocks).subspan(begin, end - begin)) {
      grid.fill_band(band.data(), block);
      const Matrices<T> grad{pass.grad_output + (block.b * output.time + block.row) * output.frame_size(),
                             output.channels, 1};
      for (std::int64_t first = 0; first < block.rows * output.width; first += chunk) {
        const std::int64_t count = std::min(chunk, block.rows * output.width - first);
        for (std::int64_t group = 0; group < geometry.groups; ++group) {
          grads.assign(grad.from(first, group * outputs), count, outputs);
          for (std::int64_t row = 0; row < size; row += block_rows) {
            multiply_block(
                IndexedLeft<T>{band.data() + group * geometry.group_inputs(), &grid.patch[row], &grid.points[first]},
                grads.from(0, 0), {sums.data() + part * part_size + (group * size + row) * stride, stride, true},
                std::min(block_rows, size - row), columns, count);
          }
        }
      }
    }
  });

  parallel_for(output.channels, size * parts, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t channel = begin; channel < end; ++channel) {
      const T* const column = sums.data() + channel / outputs * size * stride + channel % outputs;
      for (std::int64_t i = 0; i < size; ++i) {
        T total = 0;
        for (int part = 0; part < parts; ++part) total += column[part * part_size + i * stride];
        pass.grad_weight[channel * size + i] = total;
      }
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
