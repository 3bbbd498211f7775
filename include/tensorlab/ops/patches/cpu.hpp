// The Cpu kernel of op::Patches. Both directions gather, so each element is written once.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "tensorlab/backend/cpu/core_kernels.hpp"
#include "tensorlab/ops/patches/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// A pixel that is read, and where its tap starts in a patch. Both count elements.
struct PatchTap {
  std::int64_t pixel, feature;
};

template <class T>
TENSORLAB_INLINE void unfold_pixel(T* patch, const T* image, std::span<const PatchTap> found, std::int64_t groups,
                                   std::int64_t run, std::int64_t taps) {
  if (std::ssize(found) < taps) std::fill_n(patch, groups * taps * run, T(0));
  for (const auto [pixel, feature] : found) {
    if (run == 1) {
      for (std::int64_t c = 0; c < groups; ++c) patch[c * taps + feature] = image[pixel + c];
      continue;
    }
    for (std::int64_t group = 0; group < groups; ++group) {
      T* const to = patch + group * taps * run + feature;
      const T* const from = image + pixel + group * run;
      for_each_vector<T>(run, [=](std::int64_t i, auto extent)
                                  TENSORLAB_INLINE_LAMBDA { store(to + i, load(from + i, extent), extent); });
    }
  }
}

template <class T>
TENSORLAB_INLINE void fold_pixel(T* out, const T* patches, std::span<const PatchTap> found, std::int64_t groups,
                                 std::int64_t run, std::int64_t taps) {
  if (run == 1 && found.size() == 1) {
    const T* const from = patches + found[0].pixel + found[0].feature;
    for (std::int64_t c = 0; c < groups; ++c) out[c] = from[c * taps];
    return;
  }
  for (std::int64_t group = 0; group < groups; ++group, out += run) {
    const std::int64_t first = group * taps * run;
    if (run == 1) {
      T total = 0;
      for (const auto [pixel, feature] : found) total += patches[first + pixel + feature];
      *out = total;
      continue;
    }
    for_each_vector<T>(run, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
      Vec<T> total(0);
      for (const auto [pixel, feature] : found) total += load(patches + first + pixel + feature + i, extent);
      store(out + i, total, extent);
    });
  }
}

/// The taps across the width for each written column, which are the same in all frames.
TENSORLAB_ON_DEMAND
class ColumnTaps {
 public:
  explicit ColumnTaps(const PatchGeometry& geometry) {
    for (std::int64_t x = 0; x < geometry.written().width; ++x) {
      geometry.for_each_partner(geometry.across, x, geometry.read().width,
                                [&, this](std::int64_t j, std::int64_t column) {
                                  taps_.push_back({column * geometry.read().channels, j * geometry.run});
                                });
      starts_.push_back(taps_.size());
    }
  }

  std::span<const PatchTap> operator[](std::int64_t x) const {
    return {taps_.data() + starts_[x], taps_.data() + starts_[x + 1]};
  }

 private:
  std::vector<PatchTap> taps_;
  std::vector<std::size_t> starts_{0};
};

/// Writes the pixels from `begin` to `end`, counted over the whole batch.
template <class T>
void move_patches(T* out, const T* in, const PatchGeometry geometry, const ColumnTaps<>& columns, std::int64_t begin,
                  std::int64_t end) {
  const Frames own = geometry.written();
  const Frames other = geometry.read();
  const std::int64_t run = geometry.run;
  const std::int64_t groups = geometry.input.channels / run;
  const std::int64_t taps = geometry.taps();
  std::vector<PatchTap> rows;
  std::vector<PatchTap> found(taps);
  for (std::int64_t frame = begin / own.width; frame * own.width < end; ++frame) {
    const std::int64_t b = frame / own.time;
    const std::int64_t y = frame % own.time;
    rows.clear();
    geometry.for_each_partner(
        geometry.down, y, y < own.length(b) ? other.length(b) : 0, [&](std::int64_t i, std::int64_t row) {
          rows.push_back({(b * other.time + row) * other.frame_size(), i * geometry.across.kernel * run});
        });
    const std::int64_t first = frame * own.width;
    for (std::int64_t x = std::max<std::int64_t>(begin - first, 0); x < std::min(end - first, own.width); ++x) {
      PatchTap* next = found.data();
      for (const PatchTap& row : rows) {
        for (const PatchTap& column : columns[x]) *next++ = {row.pixel + column.pixel, row.feature + column.feature};
      }
      T* const pixel = out + (first + x) * own.channels;
      if (geometry.folds) {
        fold_pixel(pixel, in, {found.data(), next}, groups, run, taps);
      } else {
        unfold_pixel(pixel, in, {found.data(), next}, groups, run, taps);
      }
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Patches, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* out, const T* in, const detail::PatchGeometry& geometry) {
    const detail::cpu::ColumnTaps<> columns(geometry);
    detail::cpu::parallel_for(geometry.written().rows(), geometry.output.channels,
                              [&](std::int64_t begin, std::int64_t end) {
                                detail::cpu::move_patches(out, in, geometry, columns, begin, end);
                              });
  }
};

}  // namespace tensorlab
