// Groups utterances of similar length, and pads them on their way to a device.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "tensorlab/core/placement.hpp"
#include "tensorlab/data/stages/groups.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail {

/// Indices of clips.
using Batch = std::vector<std::size_t>;

inline void check_options(const speech::BatchOptions& options) {
  if (options.size >= 1 && options.max_frames >= 1) return;
  fail("BatchOptions: size ", options.size, " and max_frames ", options.max_frames, " must be at least 1");
}

/// `lengths` count samples. The clips are sorted by them, or by `places` if there are any.
inline std::vector<Batch> group_by_length(std::span<const std::int64_t> lengths, int sample_rate,
                                          const speech::BatchOptions& options,
                                          std::span<const std::int64_t> places = {}) {
  std::vector<std::int64_t> frames(lengths.size());
  std::ranges::transform(lengths, frames.begin(),
                         [=](std::int64_t length) { return ceil_div(100 * length, sample_rate); });
  return cut_by_length(frames, places.empty() ? lengths : places, options.max_frames, options.size);
}

/// Rounds up to a multiple of `unit` on a ladder with four rungs to each doubling.
inline std::int64_t ladder(std::int64_t size, std::int64_t unit) {
  const auto quarter = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)) / 4);
  return round_up(size, std::max(unit, quarter));
}

inline constexpr std::int64_t sample_rung = 2048;
inline constexpr std::int64_t label_rung = 16;

/// On Cuda, plans, cached blocks and graphs hold for one shape, so sizes go up the ladder there.
template <class Device>
inline constexpr bool rounds_shapes = !std::is_same_v<Device, Cpu>;

/// The rows that rounding adds have length 0.
template <class T, class Rows>
Padded<T> pad_rows(const Rows& rows, std::int64_t rung, bool rounds) {
  std::vector<std::int32_t> lengths;
  lengths.reserve(std::size(rows));
  for (const auto& row : rows) {
    if (std::ssize(row) > INT32_MAX / 2)
      fail<ShapeError>("a clip of ", std::size(row), " samples is too long for a batch");
    lengths.push_back(static_cast<std::int32_t>(std::size(row)));
  }
  Shape shape{std::ssize(rows), std::ranges::max(lengths)};
  if (rounds) shape = {ladder(shape[0], 1), ladder(shape[1], rung)};
  lengths.resize(shape[0]);
  const auto values = zeros<T>(shape);
  for (std::size_t b = 0; b < std::size(rows); ++b) std::ranges::copy(rows[b], values.data() + b * shape[1]);
  return {AlreadyMasked{}, values, tensor<std::int32_t>(lengths)};
}

template <class Device, class T, class Rows>
Padded<T, Device> pad_batch(const Rows& rows, std::int64_t rung) {
  return to<Device>(pad_rows<T>(rows, rung, rounds_shapes<Device>));
}

}  // namespace tensorlab::detail
