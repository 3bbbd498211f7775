// The range that a training loop reads its batches from.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "tensorlab/data/dataset.hpp"
#include "tensorlab/data/default_seed.hpp"
#include "tensorlab/data/delivery.hpp"
#include "tensorlab/data/feeder.hpp"
#include "tensorlab/data/fingerprint.hpp"
#if defined(TENSORLAB_HAS_CUDA)
#include "tensorlab/data/cuda_delivery.cuh"
#endif

namespace tensorlab::data {

struct LoaderOptions {
  /// With one, a loader starts at epoch 0 and always gives the same batches. Without, it follows `manual_seed`, and
  /// one that is made anew goes on with another epoch.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// That read and decode; by default as many as ops use, up to 8. With 0, the consumer's own thread does it.
  int threads = std::min(get_num_threads(), 8);
  int prefetch = threads + 2;  ///< The most batches that are ready or under way. Each takes its memory.
  /// How many will be read, if that is known. Otherwise the first batches of one more are prepared for nothing.
  std::int64_t epochs = INT64_MAX;
};

/// From the moment that the first batch was there.
struct LoaderStats {
  std::int64_t batches = 0;
  double seconds = 0;
  double waited_seconds = 0;  ///< That the consumer spent asking for batches.

  /// The share of `seconds` that the consumer spent waiting.
  [[nodiscard]] double input_wait() const { return seconds > 0 ? waited_seconds / seconds : 0; }
  /// Whether the waits are long enough, and have gone on for long enough, to be worth telling.
  [[nodiscard]] bool is_bottleneck() const { return input_wait() > 0.1 && waited_seconds > 1; }
};

/// Each loop over it is the rest of the current epoch, with every tensor of a batch on `Device`. An item's error is
/// thrown where its batch would have come, and a new loop goes on after that batch; an error of a source ends the
/// epoch.
template <class HostBatch, class Device = Cpu>
class Loader {
  using Delivery = detail::Delivery<Device>;
  using Parcel = decltype(std::declval<const Delivery&>().send(std::declval<HostBatch>()));
  using Clock = std::chrono::steady_clock;

 public:
  using Batch = detail::BatchOn<HostBatch, Device>;

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(Loader& loader) : loader_(&loader) {}
    Batch& operator*() const { return *loader_->current(); }
    Iterator& operator++() {
      if (loader_->current()) loader_->pass_current();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !loader_->current(); }

   private:
    Loader* loader_ = nullptr;
  };

  /// Work starts with the first batch that is asked for.
  explicit Loader(const Stream<HostBatch>& batches, const LoaderOptions& options = {})
      : open_(batches.without_gaps(std::max(options.prefetch, 1)).opener()), options_(options) {
    detail::check_at_least("Loader", "threads", options.threads, 0);
    detail::check_at_least("Loader", "prefetch", options.prefetch, 1);
    position_.seed = options.seed.value_or(0);
    if (options.seed) return;
    history_ = batches.history();
    default_start_ = detail::DefaultSeeds::instance().start(*history_);
    position_ = {default_start_->seed, default_start_->next_epoch};
    first_epoch_ = position_.epoch;
  }

  Iterator begin() {
    // A loop that was left at its epoch's last batch has not seen the end, and this one must not be empty for that.
    const bool was_left_early = std::exchange(is_in_loop_, false);
    pass_current();
    if (was_left_early && !current()) pass_current();
    return Iterator(*this);
  }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

  /// Nothing at the end of an epoch; the call after that starts the next.
  std::optional<Batch> next() {
    const Clock::time_point asked = Clock::now();
    if (!feeder_) start();
    std::optional<detail::AsWorker> as_worker;
    if (options_.threads == 0) as_worker.emplace();
    auto entry = feeder_->take();
    if (history_) detail::DefaultSeeds::instance().note_read(*history_, position_.seed, position_.epoch);
    position_ = std::move(entry.after);
    if (entry.failure) std::rethrow_exception(entry.failure);
    std::optional<Batch> batch;
    if (entry.parcel.valid()) batch = delivery_->receive(entry.parcel.get());

    const Clock::time_point now = Clock::now();
    if (stats_.batches == 0) first_batch_at_ = now;
    stats_.seconds = std::chrono::duration<double>(now - first_batch_at_).count();
    stats_.waited_seconds += stats_.batches == 0 ? 0 : std::chrono::duration<double>(now - asked).count();
    stats_.batches += batch ? 1 : 0;
    return batch;
  }

  /// After the batch that was given last, however far the threads are ahead.
  [[nodiscard]] const Position& position() const { return position_; }

  /// Goes on from there, with that position's seed. `{.seed = s, .epoch = n}` is the start of an epoch.
  void seek(Position position) {
    detail::check_at_least("Loader", "the epoch", position.epoch, 0);
    if (position.batches != 0 && position.stages.empty()) detail::fail("Loader: within an epoch, seek to a position()");
    has_own_seed_ = true;
    first_epoch_ = 0;
    restart_at(std::move(position));
  }

  /// From here on, gives only batch `index` of every `count`, and does not read the others. The position of index 0
  /// stays good for any other index and count.
  void deal(int index, int count) {
    detail::check_shard(index, count);
    if (hand_ == std::pair(index, count)) return;
    hand_ = {index, count};
    if (default_start_) position_.seed = 0;  // processes that deal must agree on it, whatever their `manual_seed`
    restart_at(position_);
  }

  /// Internal: a seed for a run that starts at epoch 0 and repeats none that was read. Empty if one was given.
  [[nodiscard]] std::optional<std::uint64_t> default_seed_for_run() {
    follow_manual_seed();
    if (options_.seed || has_own_seed_) return std::nullopt;
    return position_.epoch == 0 ? position_.seed : detail::mixed_bits(position_.seed, position_.epoch);
  }
  /// Internal: the same for loaders with the same data. It makes one batch.
  [[nodiscard]] std::uint64_t fingerprint() const { return detail::fingerprint_of(open_, options_.threads); }

  [[nodiscard]] const LoaderStats& stats() const { return stats_; }
  void reset_stats() { stats_ = {}; }

 private:
  /// Fetched only when it is looked at, so that a loop over `views::take` loses no batch.
  std::optional<Batch>& current() {
    if (!has_current_) {
      is_in_loop_ = false;
      current_ = next();
      has_current_ = true;
      is_in_loop_ = current_.has_value();
    }
    return current_;
  }
  void pass_current() {
    current_.reset();
    has_current_ = false;
  }

  void restart_at(Position position) {
    feeder_.reset();
    default_start_.reset();
    is_in_loop_ = false;
    position_ = std::move(position);
  }

  /// `manual_seed` also holds for a loader that was made before it, but has not been read.
  void follow_manual_seed() {
    if (!default_start_) return;
    if (const auto seed = detail::DefaultSeeds::instance().seed_since(*default_start_)) {
      position_ = {*seed};
      first_epoch_ = 0;
    }
    default_start_.reset();
  }

  void start() {
    follow_manual_seed();
    const auto open = [all = open_, hand = hand_](const detail::Pass& pass, detail::SavedState& saved) {
      return std::make_unique<detail::DealCursor<HostBatch>>(all(pass, saved), hand.first, hand.second);
    };
    feeder_ = std::make_unique<detail::Feeder<HostBatch, Parcel>>(
        open, [delivery = delivery_](HostBatch batch) { return delivery->send(std::move(batch)); }, position_,
        options_.threads, options_.prefetch, first_epoch_ + std::min(options_.epochs, INT64_MAX - first_epoch_));
  }

  detail::OpenCursor<HostBatch> open_;
  LoaderOptions options_;
  std::pair<int, int> hand_{0, 1};
  std::shared_ptr<const Delivery> delivery_ = std::make_shared<Delivery>();
  Position position_;
  std::int64_t first_epoch_ = 0;                          // from which `epochs` counts
  std::shared_ptr<detail::PipelineHistory> history_;      // without a seed
  std::optional<detail::PipelineHistory> default_start_;  // until it is used
  LoaderStats stats_;
  Clock::time_point first_batch_at_;
  std::optional<Batch> current_;
  bool has_current_ = false, is_in_loop_ = false, has_own_seed_ = false;
  std::unique_ptr<detail::Feeder<HostBatch, Parcel>> feeder_;
};

/// A Loader whose batches land on `Device`. One that is kept for all epochs prepares the next while the last ends.
template <class Device = Cpu, class HostBatch>
Loader<HostBatch, Device> make_loader(const Stream<HostBatch>& batches, const LoaderOptions& options = {}) {
  return Loader<HostBatch, Device>(batches, options);
}

}  // namespace tensorlab::data
