// The stages that a pipeline starts from, and the one that remembers another.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "tensorlab/data/cursor.hpp"
#include "tensorlab/data/delivery.hpp"

namespace tensorlab::detail {

template <class Item>
using PromiseAt = std::function<Promised<Item>(const Pass&, std::int64_t)>;

template <class Item>
class IndexCursor final : public Cursor<Item> {
 public:
  IndexCursor(PromiseAt<Item> at, std::int64_t size, Pass pass, SavedState& saved)
      : at_(std::move(at)), size_(size), pass_(std::move(pass)), next_(saved.take(size)) {
    saved.expect(size);
  }

  std::optional<Promised<Item>> next() override {
    const auto [index, count] = pass_.shard;
    if (next_ + index >= size_) return std::nullopt;
    if (count == 1) return at_(pass_, next_++);
    const Part part{ceil_div(size_ - index, count), next_ / count,
                    [shard = pass_.shard](std::int64_t k) { return shard.index + k * shard.count; }};
    next_ = std::min(next_ + count, size_);
    return at_(pass_.within(part), part.place(part.asked));
  }
  void save(CursorState& state) const override { state.insert(state.end(), {next_, size_}); }

 private:
  PromiseAt<Item> at_;
  std::int64_t size_;
  Pass pass_;
  std::int64_t next_;
};

/// A generator cannot seek, so to go on it is run up to its place.
template <class Item, class Generator>
class GeneratorCursor final : public Cursor<Item> {
 public:
  GeneratorCursor(Generator generator, const Pass& pass, SavedState& saved)
      : generator_(std::move(generator)), key_(pass.key) {
    for (const std::int64_t given = saved.take(); given_ < given;) SavedState::require(next().has_value());
  }

  std::optional<Promised<Item>> next() override {
    std::optional<Item> item = has_ended_ ? std::nullopt : generator_();
    has_ended_ = !item;
    if (has_ended_) return std::nullopt;
    return already_kept(mixed_bits(key_, given_++), std::move(*item));
  }
  void save(CursorState& state) const override { state.push_back(given_); }

 private:
  Generator generator_;
  std::uint64_t key_;
  std::int64_t given_ = 0;
  bool has_ended_ = false;
};

/// An item that is made at most once. If that throws, later askers get the same error.
template <class Item>
class Remembered {
 public:
  explicit Remembered(Promised<Item> promised) : make_(std::move(promised.get)) {}

  static Promised<Item> promise(std::shared_ptr<Remembered> self, std::uint64_t key) {
    return {key, [self = std::move(self)] { return self->get(); }};
  }

 private:
  std::optional<Item> get() {
    const std::scoped_lock lock(mutex_);
    try {
      if (make_) item_ = std::exchange(make_, nullptr)();
    } catch (...) {
      failure_ = std::current_exception();
    }
    if (failure_) std::rethrow_exception(failure_);
    if (!item_) return std::nullopt;
    // A later stage may change its tensors in place.
    return with_each_tensor(*item_, [](const auto& x) { return x.clone(); });
  }

  std::mutex mutex_;
  std::function<std::optional<Item>()> make_;
  std::optional<Item> item_;
  std::exception_ptr failure_;
};

/// What lies before a cache sees one pass, whichever loader or epoch asks first, so that a resumed run caches the same.
inline Pass frozen_pass(const Pass& pass, std::uint64_t seed) {
  return {mixed_bits(seed, ~std::uint64_t{0}), 0, pass.workers, pass.stop};
}

/// The items of a stream, as far as any pass has come.
template <class Item>
struct StreamCache {
  std::mutex mutex;
  std::deque<std::shared_ptr<Remembered<Item>>> items;
  bool is_whole = false;
};

/// Past what is cached, it walks the input itself, since a cursor cannot outlive its loader's threads.
template <class Item>
class CacheCursor final : public Cursor<Item> {
 public:
  CacheCursor(OpenCursor<Item> open, std::shared_ptr<StreamCache<Item>> cache, std::uint64_t seed, Pass pass,
              SavedState& saved)
      : open_(std::move(open)), cache_(std::move(cache)), seed_(seed), pass_(std::move(pass)), next_(saved.take()) {}

  std::optional<Promised<Item>> next() override {
    std::unique_lock lock(cache_->mutex);
    while (next_ >= std::ssize(cache_->items)) {
      if (cache_->is_whole) return std::nullopt;
      lock.unlock();
      if (SavedState start; !input_) input_ = open_(frozen_pass(pass_, seed_), start);
      auto promised = input_->next();
      if (pass_.stop.stop_requested()) return std::nullopt;  // the input may have ended early, or in another order
      lock.lock();
      if (!promised) {
        cache_->is_whole = true;
      } else if (walked_++ == std::ssize(cache_->items)) {
        cache_->items.push_back(std::make_shared<Remembered<Item>>(std::move(*promised)));
      }
    }
    const std::int64_t index = next_++;
    return Remembered<Item>::promise(cache_->items[index], mixed_bits(pass_.key, index));
  }
  void save(CursorState& state) const override { state.push_back(next_); }

 private:
  OpenCursor<Item> open_;
  std::shared_ptr<StreamCache<Item>> cache_;
  std::uint64_t seed_;
  Pass pass_;
  std::int64_t next_;
  CursorPointer<Item> input_;
  std::int64_t walked_ = 0;  // items of input_
};

}  // namespace tensorlab::detail
