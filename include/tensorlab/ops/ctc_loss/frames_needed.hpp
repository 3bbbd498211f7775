// The shortest input that has a CTC path for some labels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace tensorlab {

/// The fewest frames that have a path for `labels`: one for each, and one for a blank between equal neighbours.
template <std::ranges::forward_range Labels>
std::int64_t ctc_frames_needed(const Labels& labels) {
  std::int64_t frames = 0;
  auto previous = std::ranges::begin(labels);
  for (auto label = previous; label != std::ranges::end(labels); previous = label++) {
    frames += label != previous && *label == *previous ? 2 : 1;
  }
  return frames;
}

}  // namespace tensorlab
