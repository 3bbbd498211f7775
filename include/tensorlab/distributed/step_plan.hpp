// Lets ranks exchange gradients without talking on the host, so that a step can be a CUDA graph.
//
// A full step tells the other ranks, midway, how many means its loss has and which parameters got a gradient. A rank
// remembers that for the shape of its batch. Once all ranks can promise the same, the step needs no such message.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "tensorlab/distributed/buckets.hpp"

namespace tensorlab::detail {

struct StepPlan {
  std::int64_t means = 0;
  std::vector<Arrival> arrivals;

  bool operator==(const StepPlan&) const = default;

  /// A whole number above 0 that a double holds.
  [[nodiscard]] double fingerprint() const {
    const std::string_view bytes(reinterpret_cast<const char*>(arrivals.data()), arrivals.size());
    return static_cast<double>(((std::hash<std::string_view>()(bytes) >> 14) ^ static_cast<std::uint64_t>(means)) + 1);
  }
};

}  // namespace tensorlab::detail
