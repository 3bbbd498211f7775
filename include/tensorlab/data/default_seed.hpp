// Where a loader starts that was given no seed, so that one which is made anew does not repeat the one before.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/data/cursor.hpp"
#include "tensorlab/ops/random/op.hpp"

namespace tensorlab::detail {

/// A loader goes on with the next epoch of its pipeline. If that has never been read, it takes a seed that follows from
/// `manual_seed` and from the epoch that such a loader read last. So a resumed run finds the same seeds again.
class DefaultSeeds {
 public:
  TENSORLAB_SHARED static DefaultSeeds& instance() {
    static auto* const seeds = new DefaultSeeds;
    return *seeds;
  }

  /// The seed and the epoch for a new loader.
  [[nodiscard]] PipelineHistory start(const PipelineHistory& history) {
    const std::scoped_lock lock(mutex_);
    if (history.generation == generation_) return history;
    // Another loader that is rewound in each epoch leads to the same seed again.
    std::uint64_t seed = next_seed_;
    while (read_.contains(seed)) seed = mixed_bits(seed, 1);
    return {generation_, seed, 0};
  }

  /// The seed of `manual_seed`, if that was called since `start`.
  [[nodiscard]] std::optional<std::uint64_t> seed_since(const PipelineHistory& start) {
    const std::scoped_lock lock(mutex_);
    return start.generation == generation_ ? std::nullopt : std::optional(manual_seed_);
  }

  void note_read(PipelineHistory& history, std::uint64_t seed, std::int64_t epoch) {
    const std::scoped_lock lock(mutex_);
    history = {generation_, seed, epoch + 1};
    next_seed_ = mixed_bits(~seed, epoch);
    read_.insert(seed);
  }

 private:
  DefaultSeeds() {
    Generators& generators = Generators::instance();
    const std::scoped_lock lock(generators.mutex);
    next_seed_ = generators.seed;
    generators.reseed_others.emplace_back([this](RngState state) {
      const std::scoped_lock own_lock(mutex_);
      next_seed_ = manual_seed_ = state.seed;
      read_.clear();
      ++generation_;
    });
  }

  std::mutex mutex_;
  std::uint64_t next_seed_ = 0, manual_seed_ = 0;
  std::set<std::uint64_t> read_;  // the seeds that loaders have read with since manual_seed
  std::uint64_t generation_ = 1;  // counts the calls of manual_seed
};

}  // namespace tensorlab::detail
