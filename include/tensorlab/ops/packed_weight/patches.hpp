// The input of a multiplication by a packed weight, as one patch for each pixel of the output. A thread converts the
// frames that some pixels need into a band of its own, and reads their patches through tables of offsets.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "tensorlab/backend/cpu/micro_kernel.hpp"
#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Processors with AVX-512 have a second cache of a megabyte or more, and it is fast enough to feed the tile. Their
/// blocks are twice as deep, and about twice as tall.
inline constexpr std::int64_t block_scale = lanes<float> >= 16 ? 2 : 1;

/// The patches of so many pixels stay in the second cache, for one block of the depth.
inline constexpr std::int64_t most_patches = block_scale == 2 ? 304 : 144;

/// A band is [frames, width, units] of one group, with a border of zeros. `Weight::convert` makes a pixel's units.
/// Floats that need no border are read where they lie.
template <class Weight>
class Patches {
 public:
  using Unit = typename Weight::Unit;

  Patches(const Weight& weight, const PackedProduct& product)
      : weight_(weight),
        input_(product.input),
        geometry_(product.geometry),
        units_(weight.units()),
        is_in_place_(std::is_same_v<Unit, float> && weight.layout.groups == 1 && geometry_.down.padding == 0 &&
                     geometry_.across.padding == 0),
        frame_((geometry_.input.width + 2 * geometry_.across.padding) * units_),
        offsets_(scratch<std::int64_t>(depth())) {
    std::int64_t* next = offsets_.data();
    for (std::int64_t i = 0; i < geometry_.down.kernel; ++i) {
      for (std::int64_t j = 0; j < geometry_.across.kernel; ++j) {
        const std::int64_t tap = i * geometry_.down.dilation * frame_ + j * geometry_.across.dilation * units_;
        for (std::int64_t unit = 0; unit < units_; ++unit) *next++ = tap + unit;
      }
    }
  }

  /// The units of a patch.
  [[nodiscard]] std::int64_t depth() const { return geometry_.down.kernel * geometry_.across.kernel * units_; }

  /// Takes `count` real pixels of the output, from number `first` on.
  void load(std::int64_t first, std::int64_t count, std::int64_t group) {
    if (first == first_ && group == group_) return;
    first_ = first;
    group_ = group;
    const std::int64_t size = frame_ * locate(count, [](std::int64_t, std::int64_t, std::int64_t) {});
    if (is_in_place_) return;
    if (size > room_) band_ = scratch<Unit>(room_ = size);
    locate(count,
           [this](std::int64_t place, std::int64_t b, std::int64_t t) { fill(band_.data() + place * frame_, b, t); });
  }

  /// The patches from their unit `k` on.
  [[nodiscard]] IndexedLeft<Unit> from(std::int64_t k) const {
    if constexpr (std::is_same_v<Unit, float>) {
      if (is_in_place_) return {input_, starts_.data(), offsets_.data() + k};
    }
    return {band_.data(), starts_.data(), offsets_.data() + k};
  }

  /// Where pixel i starts in the output.
  [[nodiscard]] std::int64_t target(std::int64_t i) const { return targets_[i]; }

 private:
  /// Calls `add(place in the band, utterance, frame)` for each frame that is needed, and returns their number.
  template <class Add>
  std::int64_t locate(std::int64_t count, const Add& add) {
    const Frames& output = geometry_.output;
    const Window& down = geometry_.down;
    std::int64_t b = 0, t = first_ / output.width, w = first_ % output.width;
    std::int64_t frames = 0, end = INT64_MIN;  // the band ends before that frame of the input
    for (std::int64_t i = 0; i < count; ++i) {
      for (; t >= output.length(b); end = INT64_MIN) t -= output.length(b++);
      for (end = std::max(end, down.position(t, 0)); end < down.position(t, 0) + down.span(); ++end)
        add(frames++, b, end);
      const std::int64_t frame = is_in_place_ ? b * geometry_.input.time + t * down.stride : frames - down.span();
      starts_[i] = frame * frame_ + w * geometry_.across.stride * units_;
      targets_[i] = ((b * output.time + t) * output.width + w) * output.channels;
      if (++w == output.width) w = 0, ++t;
    }
    return frames;
  }

  void fill(Unit* to, std::int64_t b, std::int64_t t) const {
    const Frames& input = geometry_.input;
    const bool is_real = t >= 0 && t < input.length(b);
    if (!is_real || geometry_.across.padding > 0) std::fill_n(to, frame_, Unit{});
    if (!is_real) return;
    const float* const from = input_ + (b * input.time + t) * input.frame_size() + group_ * weight_.layout.inputs;
    for (std::int64_t w = 0; w < input.width; ++w)
      weight_.convert(to + (geometry_.across.padding + w) * units_, from + w * input.channels);
  }

  const Weight& weight_;
  const float* input_;
  Sliding geometry_;
  std::int64_t units_;
  bool is_in_place_;
  std::int64_t frame_;
  std::int64_t first_ = -1, group_ = -1, room_ = 0;
  Scratch<std::int64_t> offsets_;
  Scratch<Unit> band_ = scratch<Unit>(0);
  std::array<std::int64_t, most_patches> starts_, targets_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
