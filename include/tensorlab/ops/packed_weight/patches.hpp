// The input of a multiplication by a packed weight, as one patch for each pixel of the output. No patch is copied: each
// is read through a table of offsets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// A copy of the input as [groups, batch, time, width, units], with a border of zeros. A Unit holds one or more
/// channels.
template <class Unit>
class Patches {
 public:
  /// A group's channels make `units`. `convert(to, from)` writes them for one pixel, and takes about `cost` operations.
  template <class Convert>
  Patches(const PackedProduct& product, std::int64_t groups, std::int64_t units, std::int64_t cost,
          const Convert& convert)
      : geometry_(product.geometry),
        pixel_(padded(units)),
        frame_((geometry_.input.width + 2 * geometry_.across.padding) * pixel_),
        time_(geometry_.input.time + 2 * geometry_.down.padding),
        copy_(scratch<Unit>(groups * geometry_.input.batch * time_ * frame_)) {
    const Frames& input = geometry_.input;
    parallel_for(input.batch * time_, groups * input.width * cost, [&, this](std::int64_t begin, std::int64_t end) {
      const FlushSubnormals flush;
      for (std::int64_t frame = begin; frame < end; ++frame) {
        const std::int64_t b = frame / time_, t = frame % time_ - geometry_.down.padding;
        if (t >= input.length(b) + geometry_.down.padding) continue;  // no window reaches it
        for (std::int64_t group = 0; group < groups; ++group) {
          Unit* to = copy_.data() + group * group_stride() + frame * frame_;
          const bool is_real = t >= 0 && t < input.length(b);
          if (!is_real || geometry_.across.padding > 0) std::fill_n(to, frame_, Unit{});
          if (!is_real) continue;
          to += geometry_.across.padding * pixel_;
          const float* from =
              product.input + (b * input.time + t) * input.frame_size() + group * (input.channels / groups);
          for (std::int64_t w = 0; w < input.width; ++w) convert(to + w * pixel_, from + w * input.channels);
        }
      }
    });
    offsets.resize(geometry_.down.kernel * geometry_.across.kernel * units);
    for (std::int64_t i = 0, *next = offsets.data(); i < geometry_.down.kernel; ++i) {
      for (std::int64_t j = 0; j < geometry_.across.kernel; ++j) {
        const std::int64_t tap = i * geometry_.down.dilation * frame_ + j * geometry_.across.dilation * pixel_;
        for (std::int64_t unit = 0; unit < units; ++unit) *next++ = tap + unit;
      }
    }
  }

  [[nodiscard]] const Unit* of_group(std::int64_t group) const { return copy_.data() + group * group_stride(); }

  /// For `count` real pixels of the output from number `first` on: where each one's patch starts, and where it goes.
  void locate(std::int64_t first, std::int64_t count, std::int64_t* starts, std::int64_t* targets) const {
    const Frames& output = geometry_.output;
    std::int64_t b = 0, t = first / output.width, w = first % output.width;
    for (std::int64_t i = 0; i < count; ++i) {
      while (t >= output.length(b)) t -= output.length(b++);
      starts[i] = (b * time_ + t * geometry_.down.stride) * frame_ + w * geometry_.across.stride * pixel_;
      targets[i] = ((b * output.time + t) * output.width + w) * output.channels;
      if (++w == output.width) w = 0, ++t;
    }
  }

  /// Of each unit of a patch from its start, in the order of the weight.
  std::vector<std::int64_t> offsets;

 private:
  /// Rows that are a large power of two apart would evict each other from the caches.
  static std::int64_t padded(std::int64_t units) {
    return units * sizeof(Unit) % 1024 == 0 ? units + ceil_div(64, sizeof(Unit)) : units;
  }

  [[nodiscard]] std::int64_t group_stride() const { return geometry_.input.batch * time_ * frame_; }

  Sliding geometry_;
  std::int64_t pixel_, frame_, time_;
  Scratch<Unit> copy_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
