// What the acoustic models share.
#pragma once

#include <string>

#include "tensorlab/ops/reduce.hpp"

namespace tensorlab::detail {

inline void check_features(const char* model, const Shape& features, std::int64_t bins) {
  if (features.rank() != 3 || features[2] != bins) {
    fail<ShapeError>(model, ": features ", features, " are not [batch, frames, ", bins, "]");
  }
}

/// For the networks that halve a spectrum up to three times.
inline void check_bins(const std::string& model, int bins) {
  if (constexpr int fewest = 8; bins < fewest) fail(model, " needs at least ", fewest, " bins, not ", bins);
}

/// [batch, time, 2 * hidden] -> [batch, time, hidden]
template <class T, class Device>
Padded<T, Device> sum_directions(const Padded<T, Device>& x) {
  return sum(x.reshape({x.size(0), x.size(1), 2, x.size(2) / 2}), 2);
}

}  // namespace tensorlab::detail
