// Groups utterances of similar length, and pads them on their way to a device.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/core/placement.hpp"
#include "tensorlab/speech/clips.hpp"

namespace tensorlab::detail {

/// Indices of clips, from the shortest to the longest.
using Batch = std::vector<std::size_t>;

inline void check_options(const speech::BatchOptions& options) {
  if (options.size >= 1 && options.max_frames >= 1) return;
  fail("BatchOptions: size ", options.size, " and max_frames ", options.max_frames, " must be at least 1");
}

/// Leaves out the clips that have no features.
inline std::vector<Batch> group_by_length(std::span<const Clip> clips, const speech::BatchOptions& options) {
  const auto frames = [&](std::size_t i) { return clips[i].features.size(0); };
  Batch order;
  for (std::size_t i = 0; i < clips.size(); ++i) {
    if (clips[i].features.defined()) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(frames(i), i); });
  std::vector<Batch> batches;
  for (const std::size_t i : order) {
    const std::int64_t rows = batches.empty() ? options.size : std::ssize(batches.back());
    if (rows == options.size || (rows + 1) * frames(i) > options.max_frames) batches.emplace_back();
    batches.back().push_back(i);
  }
  return batches;
}

/// Rounds up to a multiple of `unit` on a ladder with four rungs to each doubling.
inline std::int64_t ladder(std::int64_t size, std::int64_t unit) {
  const auto quarter = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)) / 4);
  return round_up(size, std::max(unit, quarter));
}

/// Joins host rows [length, ...] into one upload. On Cuda, plans, cached blocks and graphs hold for one shape, so
/// both sizes go up the ladder there; the added rows have length 0.
template <class Device, class T, class RowOf>
Padded<T, Device> pad_batch(const Batch& batch, const RowOf& row_of) {
  Shape shape = row_of(batch.front()).shape();
  for (const std::size_t i : batch) shape[0] = std::max(shape[0], row_of(i).size(0));
  shape.insert(0, std::ssize(batch));
  if constexpr (!std::is_same_v<Device, Cpu>) {
    shape[0] = ladder(shape[0], 1);
    shape[1] = ladder(shape[1], 16);
  }
  const auto values = empty<T>(shape);  // Padded zeroes the rest
  std::vector<std::int64_t> lengths(shape[0]);
  for (std::size_t b = 0; b < batch.size(); ++b) {
    const Tensor<T>& row = row_of(batch[b]);
    std::copy_n(row.data(), row.numel(), values.data() + b * shape.product(1, shape.rank()));
    lengths[b] = row.size(0);
  }
  return {to<Device>(values), tensor<std::int64_t, Device>(lengths)};
}

template <class T, class Device>
Padded<T, Device> pad_features(std::span<const Clip> clips, const Batch& batch) {
  return cast<T>(pad_batch<Device, float>(batch, [&](std::size_t i) -> auto& { return clips[i].features; }));
}

/// An allocation failure's message, with the batch that it happened in.
inline std::string blame_batch(const OutOfMemory& error, std::span<const Clip> clips, const Batch& batch) {
  std::string text = message(error.what(), "; in a batch of ", count_of(std::ssize(batch), "utterance"), " of up to ",
                             clips[batch.back()].seconds, " s: ");
  for (const std::size_t i : batch) text += message(i == batch.front() ? "" : ", ", clips[i].name);
  return text + (batch.size() > 1 ? "; try smaller batches" : "; cut the recording into shorter ones");
}

}  // namespace tensorlab::detail
