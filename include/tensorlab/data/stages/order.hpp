// The stages that choose which item of a stream comes next. None of them looks at an item.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "tensorlab/data/cursor.hpp"

namespace tensorlab::data {

struct ShardOptions {
  bool drop_last = false;  ///< Leave out the last few items, so that all shards have the same size.
};

}  // namespace tensorlab::data

namespace tensorlab::detail {

/// It goes on from a saved state by dealing out the same promises again.
template <class Item>
class ShuffleCursor final : public Cursor<Item> {
 public:
  ShuffleCursor(const OpenCursor<Item>& open, std::int64_t capacity, const Pass& pass, SavedState& saved)
      : capacity_(capacity), random_(pass.key), stop_(pass.stop) {
    SavedState start;
    input_ = open(pass.of_input(0), start);
    const std::int64_t given = saved.take();
    saved.expect(capacity);
    while (given_ < given) SavedState::require(next().has_value());
  }

  std::optional<Promised<Item>> next() override {
    while (std::ssize(buffer_) < capacity_ && !stop_.stop_requested()) {
      auto promised = input_->next();
      if (!promised) break;
      buffer_.push_back(std::move(*promised));
    }
    if (buffer_.empty()) return std::nullopt;
    std::swap(buffer_[random_.below(std::ssize(buffer_))], buffer_.back());
    std::optional<Promised<Item>> chosen = std::move(buffer_.back());
    buffer_.pop_back();
    ++given_;
    return chosen;
  }
  void save(CursorState& state) const override { state.insert(state.end(), {given_, capacity_}); }

 private:
  std::int64_t capacity_;
  data::Random random_;
  std::stop_token stop_;
  CursorPointer<Item> input_;
  std::vector<Promised<Item>> buffer_;
  std::int64_t given_ = 0;
};

/// Number `index` of the next `count` items. With `needs_all`, nothing if there are fewer.
template <class Item>
std::optional<Promised<Item>> one_of_next(Cursor<Item>& input, std::int64_t index, std::int64_t count, bool needs_all) {
  std::optional<Promised<Item>> chosen;
  for (std::int64_t i = 0; i < count; ++i) {
    auto promised = input.next();
    if (!promised && needs_all) return std::nullopt;
    if (!promised) break;
    if (i == index) chosen = std::move(promised);
  }
  return chosen;
}

/// Gives item `index` of every `count`, and at most `most` of them, which a later shard has its part of. Its input
/// must drop nothing.
template <class Item>
class StrideCursor final : public Cursor<Item> {
 public:
  StrideCursor(const OpenCursor<Item>& open, std::int64_t index, std::int64_t count, std::int64_t most, bool drop_last,
               const Pass& pass, SavedState& saved)
      : index_(index),
        count_(count),
        most_(most == INT64_MAX ? most : (most + pass.shard.count - 1 - pass.shard.index) / pass.shard.count),
        drop_last_(drop_last),
        given_(saved.take()),
        input_(open(pass, saved)) {}

  std::optional<Promised<Item>> next() override {
    if (given_ >= most_) return std::nullopt;
    std::optional<Promised<Item>> chosen = one_of_next(*input_, index_, count_, drop_last_);
    given_ += chosen ? 1 : 0;
    return chosen;
  }
  void save(CursorState& state) const override {
    state.push_back(given_);
    input_->save(state);
  }

 private:
  std::int64_t index_, count_, most_;
  bool drop_last_;
  std::int64_t given_;
  CursorPointer<Item> input_;
};

/// Gives item `index` of every `count`. Its state is that of its input, so it holds for any other index and count.
template <class Item>
class DealCursor final : public Cursor<Item> {
 public:
  DealCursor(CursorPointer<Item> input, std::int64_t index, std::int64_t count)
      : index_(index), count_(count), input_(std::move(input)) {}

  std::optional<Promised<Item>> next() override { return one_of_next(*input_, index_, count_, false); }
  void save(CursorState& state) const override { input_->save(state); }

 private:
  std::int64_t index_, count_;
  CursorPointer<Item> input_;
};

template <class Item>
class ConcatenationCursor final : public Cursor<Item> {
 public:
  ConcatenationCursor(std::vector<OpenCursor<Item>> parts, Pass pass, SavedState& saved)
      : parts_(std::move(parts)),
        pass_(std::move(pass)),
        part_(saved.take(std::ssize(parts_) - 1)),
        input_(parts_[part_](pass_.of_input(part_), saved)) {}

  std::optional<Promised<Item>> next() override {
    for (SavedState start;; ++part_) {
      auto promised = input_->next();
      if (promised || part_ + 1 == std::ssize(parts_)) return promised;
      input_ = parts_[part_ + 1](pass_.of_input(part_ + 1), start);
    }
  }
  void save(CursorState& state) const override {
    state.push_back(part_);
    input_->save(state);
  }

 private:
  std::vector<OpenCursor<Item>> parts_;
  Pass pass_;
  std::int64_t part_;
  CursorPointer<Item> input_;
};

/// A part that has ended starts again, with new random numbers, until all have ended once. Parts must drop nothing.
template <class Item>
class MixCursor final : public Cursor<Item> {
 public:
  MixCursor(const std::vector<std::pair<OpenCursor<Item>, double>>& parts, Pass pass, SavedState& saved)
      : pass_(std::move(pass)), draws_(saved.take()) {
    for (const auto& [open, weight] : parts) {
      Part& part = parts_.emplace_back(Part{open, weight, saved.take(), nullptr});
      part.input = open(pass_of(parts_.size() - 1), saved);
      total_weight_ += weight;
    }
  }

  std::optional<Promised<Item>> next() override {
    while (std::ranges::count(parts_, 0, &Part::rounds) > 0) {
      std::size_t chosen = 0;
      double rest = data::Random(mixed_bits(pass_.key, draws_++)).uniform(0, total_weight_);
      while (chosen + 1 < parts_.size() && (rest -= parts_[chosen].weight) >= 0) ++chosen;
      Part& part = parts_[chosen];
      if (auto promised = part.input->next()) return promised;
      ++part.rounds;
      if (std::ranges::count(parts_, 0, &Part::rounds) == 0) break;
      SavedState start;
      part.input = part.open(pass_of(chosen), start);
      // An empty part has nothing even now, and the draw is made again.
      if (auto promised = part.input->next()) return promised;
    }
    return std::nullopt;
  }

  void save(CursorState& state) const override {
    state.push_back(draws_);
    for (const Part& part : parts_) {
      state.push_back(part.rounds);
      part.input->save(state);
    }
  }

 private:
  struct Part {
    OpenCursor<Item> open;
    double weight;
    std::int64_t rounds;  // that it has finished
    CursorPointer<Item> input;
  };

  [[nodiscard]] Pass pass_of(std::size_t part) const { return pass_.of_input(part).of_input(parts_[part].rounds); }

  Pass pass_;
  std::int64_t draws_;
  double total_weight_ = 0;
  std::vector<Part> parts_;
};

}  // namespace tensorlab::detail
