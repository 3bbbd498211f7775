// How far an error rate may be from that of other utterances of the same kind.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/metrics.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include <random>
#endif

namespace tensorlab::speech {

/// The ends are fractions, as the rates are.
struct ConfidenceInterval {
  double low = 0;
  double high = 0;

  friend bool operator==(const ConfidenceInterval&, const ConfidenceInterval&) = default;
};

/// The 95% confidence interval of the error rate, by the bootstrap: the middle 95% of the rates of 2,000 corpora that
/// are drawn from the utterances with replacement. Over 10,000 utterances are first pooled at random into that many
/// groups, which gives the same spread in bounded time. Fewer than two utterances give nothing.
std::optional<ConfidenceInterval> confidence_interval(std::span<const EditCounts> utterances, std::uint64_t seed = 0);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::optional<ConfidenceInterval> confidence_interval(std::span<const EditCounts> utterances,
                                                                         std::uint64_t seed) {
  constexpr std::size_t draws = 2000, tail = draws / 40, most_groups = 10'000;
  if (utterances.size() < 2) return std::nullopt;
  struct Group {
    std::int64_t errors = 0, reference = 0;

    void add(std::int64_t more_errors, std::int64_t more_reference) {
      errors += more_errors;
      reference += more_reference;
    }
  };
  std::vector<Group> groups(std::min(utterances.size(), most_groups));
  // The standard fixes this generator's numbers, but not those of its distributions.
  std::mt19937_64 random(seed);
  const auto any_group = [&]() -> Group& { return groups[(random() >> 32) * groups.size() >> 32]; };
  for (std::size_t i = 0; i < utterances.size(); ++i)
    (utterances.size() > most_groups ? any_group() : groups[i]).add(utterances[i].errors(), utterances[i].reference);

  std::vector<double> rates(draws);
  for (double& rate : rates) {
    Group sum;
    for (std::size_t left = groups.size(); left > 0; --left) {
      const Group& group = any_group();
      sum.add(group.errors, group.reference);
    }
    rate = EditCounts{.reference = sum.reference, .substitutions = sum.errors}.rate();
  }
  std::ranges::sort(rates);
  return ConfidenceInterval{rates[tail], rates[draws - 1 - tail]};
}
#endif

}  // namespace tensorlab::speech
