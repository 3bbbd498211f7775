// What the tests of pipelines share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tensorlab/data/loader.hpp>
#include <vector>

namespace test {

inline std::vector<std::int64_t> sorted(std::vector<std::int64_t> numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

/// The numbers below `count`, from a source that is no Dataset.
inline tensorlab::data::Stream<std::int64_t> streamed_range(std::int64_t count) {
  return tensorlab::data::generate([count] {
    return [count, next = std::int64_t{0}]() mutable { return next < count ? std::optional(next++) : std::nullopt; };
  });
}

}  // namespace test
