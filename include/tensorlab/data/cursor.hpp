// How the stages of a pipeline talk to each other.
//
// A stage hands on promises of items, not items. Ordering, shuffling and batching those is cheap and runs on one
// thread, which makes it reproducible. Keeping a promise (reading, decoding) is the work that runs on many, and the
// promises that are skipped cost none of it.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "tensorlab/data/part.hpp"
#include "tensorlab/data/workers.hpp"

namespace tensorlab::detail {

template <class Item>
struct Promised {
  std::uint64_t key;  ///< Of the item's random numbers.
  /// It is called at most once, on any thread. It gives nothing if a filter drops the item.
  std::function<std::optional<Item>()> get;
};

/// Item `index` of every `count`.
struct Shard {
  std::int64_t index = 0, count = 1;
};

/// How far the loaders without a seed have read a pipeline. DefaultSeeds keeps it.
struct PipelineHistory {
  std::uint64_t generation = 0, seed = 0;
  std::int64_t next_epoch = 0;
};

/// One pass over a stage.
struct Pass {
  std::uint64_t key;  ///< From the seed, the epoch and the stage's place in the pipeline.
  std::int64_t epoch;
  Workers* workers;
  std::stop_token stop;
  Shard shard{};               ///< That the sources of a stream give.
  const Part* part = nullptr;  ///< That a split of a dataset reads; null for all.

  /// For input `number` of this stage. Its keys are not the stage's own, which are `mixed_bits(key, n)` for n >= 0.
  [[nodiscard]] Pass of_input(std::uint64_t number) const {
    return {mixed_bits(~key, number), epoch, workers, stop, shard, part};
  }

  [[nodiscard]] Pass within(const Part& given) const { return {key, epoch, workers, stop, shard, &given}; }
};

/// Where each stage of a pipeline stands, from the last stage on.
using CursorState = std::vector<std::int64_t>;

/// Takes a CursorState apart. Without one, every stage starts at its beginning.
class SavedState {
 public:
  SavedState() = default;
  explicit SavedState(std::span<const std::int64_t> numbers) : rest_(numbers), is_given_(!numbers.empty()) {}

  std::int64_t take(std::int64_t highest = INT64_MAX) {
    if (!is_given_) return 0;
    require(!rest_.empty() && rest_[0] >= 0 && rest_[0] <= highest);
    return std::exchange(rest_, rest_.subspan(1))[0];
  }

  std::int64_t take_or(std::int64_t at_start) { return is_given_ ? take() : at_start; }

  /// For a number that describes the pipeline, such as a size.
  void expect(std::int64_t number) { require(take() == number || !is_given_); }
  void expect_end() const { require(rest_.empty()); }

  static void require(bool holds) {
    if (!holds) fail("Loader: the position is from another pipeline, or the data has changed since it was saved");
  }

 private:
  std::span<const std::int64_t> rest_;
  bool is_given_ = false;
};

template <class Item>
class Cursor {
 public:
  Cursor() = default;
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  virtual ~Cursor() = default;

  /// Nothing at the end, however often it is asked.
  virtual std::optional<Promised<Item>> next() = 0;
  /// Appends what the constructor takes from a SavedState to go on from here.
  virtual void save(CursorState& state) const = 0;

  [[nodiscard]] CursorState saved() const {
    CursorState state;
    save(state);
    return state;
  }
};

template <class Item>
using CursorPointer = std::unique_ptr<Cursor<Item>>;
template <class Item>
using OpenCursor = std::function<CursorPointer<Item>(const Pass&, SavedState&)>;

template <class Item>
Promised<Item> already_kept(std::uint64_t key, Item item) {
  return {key, [item = std::move(item)]() mutable { return std::optional<Item>(std::move(item)); }};
}

/// In a handler: a promise that throws the same.
template <class Item>
Promised<Item> failing_as_now(std::uint64_t key) {
  return {key, [failure = std::current_exception()]() -> std::optional<Item> { std::rethrow_exception(failure); }};
}

inline void check_at_least(const char* stage, const char* name, std::int64_t value, std::int64_t lowest) {
  if (value < lowest) fail(stage, ": ", name, " is ", value, ", but must be at least ", lowest);
}

}  // namespace tensorlab::detail
