// Finds the pixel that a thread works on.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"

namespace tensorlab::detail::gpu {

struct Pixel {
  std::int64_t b;
  std::int64_t row;
  std::int64_t column;
  std::int64_t channel;

  __device__ Pixel(const Frames& frames, std::int64_t element) {
    const std::int64_t pixel = quotient(element, frames.channels);
    const std::int64_t frame = quotient(pixel, frames.width);
    b = quotient(frame, frames.time);
    row = frame - b * frames.time;
    column = pixel - frame * frames.width;
    channel = element - pixel * frames.channels;
  }

  /// The offset of the same utterance and channel elsewhere.
  [[nodiscard]] __device__ std::int64_t in(const Frames& frames, std::int64_t at_row, std::int64_t at_column) const {
    return ((b * frames.time + at_row) * frames.width + at_column) * frames.channels + channel;
  }
};

}  // namespace tensorlab::detail::gpu
