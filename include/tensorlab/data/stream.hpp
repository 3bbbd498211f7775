// Items that come in order, such as the records of a file.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "tensorlab/data/collate.hpp"
#include "tensorlab/data/stages/groups.hpp"
#include "tensorlab/data/stages/order.hpp"
#include "tensorlab/data/stages/shard.hpp"
#include "tensorlab/data/stages/sources.hpp"
#include "tensorlab/data/stages/transform.hpp"

namespace tensorlab {
namespace detail {

struct StreamTraits {
  bool may_drop = false;     ///< Whether a promise may give nothing.
  bool is_shuffled = false;  ///< Whether the order may depend on the epoch or the seed.
};

inline std::uint64_t cache_seed(std::optional<std::uint64_t> seed, bool is_shuffled) {
  if (is_shuffled && !seed) {
    fail(
        "cache: every epoch would repeat the first order of the shuffle before it; shuffle after the cache, or give "
        "cache a seed to keep one order");
  }
  return seed.value_or(0);
}

inline void check_shard(std::int64_t index, std::int64_t count) {
  if (index < 0 || index >= count) fail("shard: there is no shard ", index, " of ", count, "; they count from 0");
}

}  // namespace detail

namespace data {

/// A recipe: nothing is read until a `Loader` runs it, and each method gives a new one. Items must be copyable, and
/// functions safe to call from many threads at once.
template <class Item>
class [[nodiscard]] Stream {
  static constexpr bool is_on_host = !detail::is_off_host<Item>();
  static_assert(is_on_host,
                "tensorlab: the stages of a pipeline run on the host; data::make_loader<Device> moves the batches");

 public:
  using value_type = Item;

  /// Internal.
  explicit Stream(detail::OpenCursor<Item> open, detail::StreamTraits traits = {})
      : open_(std::move(open)), traits_(traits) {}

  /// `f(item)`, or `f(item, Random&)` for augmentation, on the loader's threads.
  template <class F>
  [[nodiscard]] Stream<detail::Mapped<F, Item>> map(F f) const {
    return wrapped<detail::Mapped<F, Item>>(detail::mapping<Item>(std::move(f)), may_drop());
  }

  /// The items for which `keep(item)` is true.
  template <class Keep>
  [[nodiscard]] Stream filter(Keep keep) const {
    return wrapped<Item>(detail::filtering<Item>(std::move(keep)), true);
  }

  /// Drops an item for which an earlier `map` throws a FileError. `report` is called on one thread at a time.
  [[nodiscard]] Stream skip_bad_files(std::function<void(const FileError&)> report) const {
    return wrapped<Item>(detail::skipping_file_errors<Item>(std::move(report)), true);
  }

  /// Each item is drawn from the next `buffer` ones, so none comes more than that many places early. To mix a sorted
  /// file well, it must be about as large as the file.
  [[nodiscard]] Stream shuffle(Integer buffer) const {
    detail::check_at_least("shuffle", "the buffer", buffer, 1);
    return staged<Item, detail::ShuffleCursor<Item>>({may_drop(), true}, open_, buffer);
  }

  /// Every `count`th item, from number `index` on. After a shuffle, those are the items of the sources, so each is in
  /// the same shard for every epoch and seed. `drop_last` then walks the sources once for each shard.
  [[nodiscard]] Stream shard(Integer index, Integer count, const ShardOptions& options = {}) const {
    detail::check_shard(index, count);
    if (!is_shuffled()) return strided(index, count, INT64_MAX, options.drop_last);
    const detail::OpenCursor<Item> open = without_gaps().open_;
    return Stream(
        [=](const detail::Pass& pass, detail::SavedState& saved) {
          return detail::SourceShardCursor<Item>::open(open, {index, count}, options.drop_last, pass, saved);
        },
        {.is_shuffled = true});
  }

  /// The first `count` items of each epoch.
  [[nodiscard]] Stream take(Integer count) const {
    detail::check_at_least("take", "the count", count, 0);
    if (!is_shuffled()) return strided(0, 1, count, false);
    return staged<Item, detail::StrideCursor<Item>>({.is_shuffled = true}, without_gaps().open_, 0, 1, count, false);
  }

  /// Vectors of `size` items.
  [[nodiscard]] Stream<std::vector<Item>> group(Integer size, const BatchOptions& options = {}) const {
    detail::check_at_least("batch", "the size", size, 1);
    return Stream<std::vector<Item>>(
        [=, open = without_gaps().open_](const detail::Pass& pass, detail::SavedState& saved) {
          return std::make_unique<detail::GroupCursor<Item>>(open(pass, saved), size, options.drop_last);
        },
        {false, is_shuffled()});
  }
  [[nodiscard]] auto batch(Integer size, const BatchOptions& options = {}) const {
    return group(size, options).map(collate);
  }
  [[nodiscard]] auto padded_batch(Integer size, const BatchOptions& options = {}) const {
    return group(size, options).map(collate_padded);
  }

  /// Vectors of items of about the same `length(item)`; follow it with `map(collate_padded)`. It holds two pools of
  /// items in memory, so where lengths are known before decoding, put it first.
  template <class Length>
  [[nodiscard]] Stream<std::vector<Item>> bucket(Length length, const BucketOptions& options) const {
    detail::check_at_least("bucket", "max_frames", options.max_frames, 1);
    detail::check_at_least("bucket", "max_size", options.max_size, 1);
    detail::check_at_least("bucket", "the pool", options.pool, 1);
    return staged<std::vector<Item>, detail::BucketCursor<Item, Length>>({false, is_shuffled() || options.shuffle},
                                                                         prefetch(options.pool).open_, length, options);
  }

  /// Keeps each item in memory once it is made. Every epoch then gets the same ones in the same order, so shuffle and
  /// augment after it. The stages before it draw from this seed, by default 0, and not from the loader's. After a
  /// shuffle it throws unless it is given one, since it would freeze the order.
  [[nodiscard]] Stream cache(std::optional<std::uint64_t> given_seed = std::nullopt) const {
    const std::uint64_t seed = detail::cache_seed(given_seed, is_shuffled());
    return Stream(
        [seed, open = open_, items = std::make_shared<detail::StreamCache<Item>>()](const detail::Pass& pass,
                                                                                    detail::SavedState& saved) {
          return detail::shard_of_source<Item>(
              std::make_unique<detail::CacheCursor<Item>>(open, items, seed, pass, saved), pass);
        },
        {.may_drop = may_drop()});
  }

  /// Makes the next `count` items side by side. The loader does that for whole batches; this spreads the items of one.
  [[nodiscard]] Stream prefetch(Integer count) const {
    detail::check_at_least("prefetch", "the count", count, 1);
    return Stream(
        [count, open = open_](const detail::Pass& pass, detail::SavedState& saved) {
          return std::make_unique<detail::AheadCursor<Item>>(open(pass, saved), count, pass);
        },
        {false, is_shuffled()});
  }

  /// Internal.
  [[nodiscard]] const detail::OpenCursor<Item>& opener() const { return open_; }
  /// Internal.
  [[nodiscard]] bool may_drop() const { return traits_.may_drop; }
  /// Internal.
  [[nodiscard]] bool is_shuffled() const { return traits_.is_shuffled; }
  /// Internal.
  [[nodiscard]] const std::shared_ptr<detail::PipelineHistory>& history() const { return history_; }
  /// Internal: a stream whose every promise gives an item.
  [[nodiscard]] Stream without_gaps(std::int64_t look_ahead = 64) const {
    return may_drop() ? prefetch(look_ahead) : *this;
  }

 private:
  /// Of a stream in a fixed order. To a later shard the result is a source, so that it keeps the same items.
  [[nodiscard]] Stream strided(std::int64_t index, std::int64_t count, std::int64_t most, bool drop_last) const {
    return Stream([=, open = without_gaps().open_](const detail::Pass& pass, detail::SavedState& saved) {
      detail::Pass whole = pass;
      whole.shard = {};
      return detail::shard_of_source<Item>(
          std::make_unique<detail::StrideCursor<Item>>(open, index, count, most, drop_last, whole, saved), pass);
    });
  }

  template <class Result, class Stage, class... Settings>
  static Stream<Result> staged(detail::StreamTraits traits, Settings... settings) {
    return Stream<Result>([=](const detail::Pass& pass,
                              detail::SavedState& saved) { return std::make_unique<Stage>(settings..., pass, saved); },
                          traits);
  }

  template <class Result, class Wrap>
  [[nodiscard]] Stream<Result> wrapped(Wrap wrap, bool may_drop) const {
    return Stream<Result>(
        [wrap, open = open_](const detail::Pass& pass, detail::SavedState& saved) {
          return std::make_unique<detail::WrappingCursor<Result, Item, Wrap>>(open(pass, saved), wrap);
        },
        {may_drop, is_shuffled()});
  }

  detail::OpenCursor<Item> open_;
  detail::StreamTraits traits_;
  std::shared_ptr<detail::PipelineHistory> history_ = std::make_shared<detail::PipelineHistory>();
};

/// `start()` is called for each epoch, and gives a function that returns the next item, or std::nullopt at the end.
/// That runs on one thread, so leave heavy work to `map`.
template <class Start>
auto generate(Start start) {
  using Generator = std::invoke_result_t<const Start&>;
  using Item = typename std::invoke_result_t<Generator&>::value_type;
  return Stream<Item>([start = std::move(start)](const detail::Pass& pass, detail::SavedState& saved) {
    return detail::shard_of_source<Item>(
        std::make_unique<detail::GeneratorCursor<Item, Generator>>(start(), pass, saved), pass);
  });
}

/// The items of `make(epoch)`, which gives a Stream or a Dataset. Epochs count from 0.
template <class Make>
auto per_epoch(Make make) {
  using Item = typename std::invoke_result_t<const Make&, std::int64_t>::value_type;
  return Stream<Item>(
      [make = std::move(make)](const detail::Pass& pass, detail::SavedState& saved) {
        return make(pass.epoch).without_gaps().opener()(pass, saved);
      },
      {.is_shuffled = true});
}

/// One after the other.
template <class Item>
Stream<Item> concatenate(const std::vector<Stream<Item>>& parts) {
  detail::check_at_least("concatenate", "the number of parts", std::ssize(parts), 1);
  std::vector<detail::OpenCursor<Item>> openers(parts.size());
  std::ranges::transform(parts, openers.begin(), &Stream<Item>::opener);
  return Stream<Item>(
      [openers](const detail::Pass& pass, detail::SavedState& saved) {
        return std::make_unique<detail::ConcatenationCursor<Item>>(openers, pass, saved);
      },
      {std::ranges::any_of(parts, &Stream<Item>::may_drop), std::ranges::any_of(parts, &Stream<Item>::is_shuffled)});
}

/// Each item comes from a part that is drawn by its weight. An epoch lasts until every part has been seen whole; those
/// that end sooner start again.
template <class Item>
Stream<Item> mix(const std::vector<std::pair<Stream<Item>, double>>& parts) {
  detail::check_at_least("mix", "the number of parts", std::ssize(parts), 1);
  std::vector<std::pair<detail::OpenCursor<Item>, double>> openers;
  for (const auto& [part, weight] : parts) {
    if (!(weight > 0) || !std::isfinite(weight)) detail::fail("mix: a weight is ", weight, ", but must be above 0");
    openers.emplace_back(part.without_gaps().opener(), weight);
  }
  return Stream<Item>(
      [openers](const detail::Pass& pass, detail::SavedState& saved) {
        return std::make_unique<detail::MixCursor<Item>>(openers, pass, saved);
      },
      {.is_shuffled = true});
}

}  // namespace data
}  // namespace tensorlab
