// 3x3 convolutions by Winograd's F(4x4, 3x3), with a quarter of the multiplications. Each thread transforms, multiplies
// and transforms back a block of tiles at a time, so that only the images themselves pass through memory.
#pragma once

#include <vector>

#include "tensorlab/ops/conv/op.hpp"
#include "tensorlab/ops/conv/winograd_tiles.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {
namespace winograd {

template <class T>
bool suits(const ConvGeometry& geometry) {
  const auto is_plain = [](const Window& window) {
    return window.kernel == 3 && window.stride == 1 && window.dilation == 1;
  };
  return is_plain(geometry.down) && is_plain(geometry.across) && geometry.groups == 1 &&
         geometry.input.channels % lanes<T> == 0 && geometry.output.channels % lanes<T> == 0;
}

/// A correlation of `source` with 3x3 filters into `target`. Backward, the source is the output's gradient, and the
/// filters' gradient is the correlation of its patches with the input's tiles: both gradients share one transform.
template <class T>
struct Sweep {
  Frames source_frames;
  Frames target_frames;
  Size2 margin;
  const T* source;
  T* target;         ///< Null if only `filter_gradient` is wanted.
  Matrices<T> taps;  ///< [source channel, target channel], for `target`.
  Epilogue<T> epilogue;
  T* filter_gradient = nullptr;
  const T* input = nullptr;  ///< Shaped as the target, for `filter_gradient`.
};

template <class T>
void run(const Sweep<T>& sweep) {
  const std::int64_t sources = sweep.source_frames.channels;
  const std::int64_t targets = sweep.target_frames.channels;
  const bool wants_target = sweep.target != nullptr;
  const bool wants_filters = sweep.filter_gradient != nullptr;
  const Tiling tiling(sweep.target_frames);
  constexpr std::int64_t block = 48;  // fewer tiles would reload the filters too often, and more leave the cache
  const int parts = std::min<std::int64_t>(parts_for(tiling.count(), points * sources * targets / lanes<T>),
                                           std::max<std::int64_t>(1, tiling.count() / tile_rows));

  const Planes<T> filters = wants_target ? transform_filters(sweep.taps, sources, targets) : Planes<T>(0);
  std::vector<Planes<T>> sums;
  for (int part = 0; wants_filters && part < parts; ++part) sums.emplace_back(sources * targets);

  parallel_parts(parts, tiling.count(), [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    const Planes<T> patches(block * sources);
    const Planes<T> tiles(block * targets);
    const std::vector<T> zeros(std::max(sources, targets));
    std::vector<T> discard(targets);
    std::vector<Corner> corners;
    // With no tiles it still runs once, which zeroes the sums.
    for (std::int64_t first = begin; first == begin || first < end; first += block) {
      const std::int64_t count = std::min(block, end - first);
      corners.clear();
      for (std::int64_t i = 0; i < count; ++i) corners.push_back(tiling[first + i]);
      transform_tiles<FromPatch>(patches, sweep.source, sweep.source_frames, corners, sweep.margin, zeros.data());
      if (wants_filters) transform_tiles<FromTile>(tiles, sweep.input, sweep.target_frames, corners, 0, zeros.data());
      for (int point = 0; point < points; ++point) {
        if (wants_filters) {
          multiply_block(StridedLeft<T>{patches[point], 1, sources}, Panels<T>::row_major(tiles[point], targets),
                         {sums[part][point], targets, first > begin}, sources, targets, count);
        }
        if (wants_target) {
          multiply_block(RowsLeft<T>{patches[point], sources}, Panels<T>::packed(filters[point], sources),
                         {tiles[point], targets}, count, targets, sources);
        }
      }
      if (wants_target) finish_tiles(sweep.target, sweep.target_frames, corners, tiles, sweep.epilogue, discard.data());
    }
  });
  if (wants_filters) finish_filter_gradient(sweep.filter_gradient, sums, sources, targets);
}

template <class T>
void forward(const ConvForward<T>& pass, const Epilogue<T>& epilogue) {
  const ConvGeometry& geometry = pass.geometry;
  const std::int64_t inputs = geometry.input.channels;
  run<T>({.source_frames = geometry.input,
          .target_frames = geometry.output,
          .margin = {geometry.down.padding, geometry.across.padding},
          .source = pass.input,
          .target = pass.output,
          .taps = {pass.weight, 1, 9 * inputs, inputs},
          .epilogue = epilogue});
}

template <class T>
void backward(const ConvBackward<T>& pass) {
  const ConvGeometry& geometry = pass.geometry;
  const std::int64_t inputs = geometry.input.channels;
  run<T>({.source_frames = geometry.output,
          .target_frames = geometry.input,
          .margin = {2 - geometry.down.padding, 2 - geometry.across.padding},
          .source = pass.grad_output,
          .target = pass.grad_input,
          .taps = {pass.grad_input != nullptr ? pass.weight + 8 * inputs : nullptr, 9 * inputs, 1, -inputs},
          .epilogue = {},
          .filter_gradient = pass.grad_weight,
          .input = pass.input});
}

}  // namespace winograd
}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
