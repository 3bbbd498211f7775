// Items that can be had in any order, such as the files of a folder.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/data/stream.hpp"

namespace tensorlab::data {

/// A Stream that knows its size, and so can be shuffled whole. The methods that keep that give a Dataset again.
template <class Item>
class [[nodiscard]] Dataset : public Stream<Item> {
 public:
  /// Internal.
  Dataset(std::int64_t size, detail::PromiseAt<Item> promise_at, bool shuffled = false)
      : Stream<Item>(
            [=](const detail::Pass& pass, detail::SavedState& saved) {
              return std::make_unique<detail::IndexCursor<Item>>(promise_at, size, pass, saved);
            },
            {.is_shuffled = shuffled}),
        size_(size),
        at_(std::move(promise_at)) {}

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Makes one item now, with the random numbers of seed 0 and epoch 0.
  Item operator[](std::int64_t index) const {
    if (index < 0 || index >= size_) detail::fail("Dataset: there is no item ", index, " among ", size_);
    return at_({detail::mixed_bits(0, 0), 0, nullptr, {}}, index).get().value();
  }

  template <class F>
  [[nodiscard]] Dataset<detail::Mapped<F, Item>> map(F f) const {
    return {size_,
            [at = at_, wrap = detail::mapping<Item>(std::move(f))](const detail::Pass& pass, std::int64_t i) {
              return wrap(at(pass, i));
            },
            this->is_shuffled()};
  }

  using Stream<Item>::shuffle;
  /// Another permutation of all items in each epoch. It takes no memory. A later `slice`, `take` or `shard` has the
  /// same items for every epoch and seed, and only their order changes.
  [[nodiscard]] Dataset shuffle() const {
    return {size_,
            [at = at_, size = size_](const detail::Pass& pass, std::int64_t i) {
              if (pass.part == nullptr) return at(pass.of_input(0), detail::permuted(i, size, pass.key));
              const detail::Part part = pass.part->unshuffled(size, pass.key);
              return at(pass.of_input(0).within(part), part.place(part.asked));
            },
            true};
  }

  /// One permutation for all epochs and loaders. Before `slice` or `take`, `seed` chooses the split.
  [[nodiscard]] Dataset shuffle_once(std::uint64_t seed) const {
    return rearranged(
        size_,
        [size = size_, key = detail::mixed_bits(seed, 0)](std::int64_t i) { return detail::permuted(i, size, key); },
        false);
  }

  /// `count` of the items, or all if there are fewer, drawn anew in each epoch.
  [[nodiscard]] Dataset sample(Integer count) const {
    detail::check_at_least("sample", "the count", count, 0);
    return shuffle().rearranged(std::min<std::int64_t>(count, size_), std::identity(), false);
  }

  /// Python's items[start:stop:step], for numbers that are not negative.
  [[nodiscard]] Dataset slice(Integer start, Integer stop = to_end, Integer step = 1) const {
    detail::check_at_least("slice", "start and stop", std::min<std::int64_t>(start, stop), 0);
    detail::check_at_least("slice", "the step", step, 1);
    stop = std::min<std::int64_t>(stop, size_);
    const std::int64_t size = stop > start ? (stop - start - 1) / step + 1 : 0;
    return rearranged(size, [=](std::int64_t i) { return start + i * step; }, size < size_);
  }
  [[nodiscard]] Dataset take(Integer count) const { return slice(0, count); }
  [[nodiscard]] Dataset shard(Integer index, Integer count, const ShardOptions& options = {}) const {
    detail::check_shard(index, count);
    const Dataset whole = slice(index, to_end, count);
    // No split, so that a shuffle leaves out another item in each epoch.
    return options.drop_last ? whole.rearranged(size_ / count, std::identity(), false) : whole;
  }

  [[nodiscard]] Dataset<std::vector<Item>> group(Integer size, const BatchOptions& options = {}) const {
    detail::check_at_least("batch", "the size", size, 1);
    return {size_ / size + (options.drop_last || size_ % size == 0 ? 0 : 1),
            [size, at = at_, total = size_](const detail::Pass& pass, std::int64_t i) {
              std::vector<detail::Promised<Item>> promises(std::min<std::int64_t>(size, total - i * size));
              for (std::int64_t row = 0; row < std::ssize(promises); ++row) {
                promises[row] = pass.part == nullptr
                                    ? at(pass, i * size + row)
                                    : at(pass.within(pass.part->ungrouped(std::min<std::int64_t>(size, total), row)),
                                         i * size + row);
              }
              return detail::promise_all(std::move(promises));
            },
            this->is_shuffled()};
  }
  [[nodiscard]] auto batch(Integer size, const BatchOptions& options = {}) const {
    return group(size, options).map(collate);
  }
  [[nodiscard]] auto padded_batch(Integer size, const BatchOptions& options = {}) const {
    return group(size, options).map(collate_padded);
  }

  [[nodiscard]] Dataset cache(std::optional<std::uint64_t> given_seed = std::nullopt) const {
    const std::uint64_t seed = detail::cache_seed(given_seed, this->is_shuffled());
    struct Items {
      std::mutex mutex;
      std::unordered_map<std::int64_t, std::shared_ptr<detail::Remembered<Item>>> by_index;
    };
    return {size_, [seed, at = at_, items = std::make_shared<Items>()](const detail::Pass& pass, std::int64_t i) {
              const std::scoped_lock lock(items->mutex);
              auto& item = items->by_index[i];
              if (!item) item = std::make_shared<detail::Remembered<Item>>(at(detail::frozen_pass(pass, seed), i));
              return detail::Remembered<Item>::promise(item, detail::mixed_bits(pass.key, i));
            }};
  }

  /// Internal.
  [[nodiscard]] const detail::PromiseAt<Item>& promiser() const { return at_; }

 private:
  /// Item i of the result is item `place(i)`. With `splits`, a shuffle before it keeps to those items.
  template <class Place>
  [[nodiscard]] Dataset rearranged(std::int64_t size, Place place, bool splits) const {
    splits = splits && this->is_shuffled();
    return {size,
            [size, place, splits, at = at_](const detail::Pass& pass, std::int64_t i) {
              if (pass.part != nullptr) return at(pass.within(pass.part->through(size, place)), place(i));
              return splits ? at(pass.within({size, i, place}), place(i)) : at(pass, place(i));
            },
            this->is_shuffled()};
  }

  std::int64_t size_;
  detail::PromiseAt<Item> at_;
};

/// The numbers from 0 to below `size`; `map` them to anything that has an index.
inline Dataset<std::int64_t> range(Integer size) {
  detail::check_at_least("range", "the size", size, 0);
  return {size, [](const detail::Pass& pass, std::int64_t i) {
            return detail::already_kept(detail::mixed_bits(pass.key, i), i);
          }};
}

/// A Dataset that owns `items`.
template <class Item>
Dataset<Item> from_vector(std::vector<Item> items) {
  const auto shared = std::make_shared<const std::vector<Item>>(std::move(items));
  return range(std::ssize(*shared)).map([shared](std::int64_t i) -> Item { return (*shared)[i]; });
}

/// Item i is a tuple of each tensor's row i.
template <class First, class... Rest>
auto from_tensors(const Tensor<First>& first, const Tensor<Rest>&... rest) {
  if (((rest.size(0) != first.size(0)) || ...)) detail::fail<ShapeError>("from_tensors: their first sizes differ");
  return range(first.size(0)).map([=](std::int64_t i) { return std::tuple(first.select(0, i), rest.select(0, i)...); });
}

/// One after the other.
template <class Item>
Dataset<Item> concatenate(const std::vector<Dataset<Item>>& parts) {
  std::vector<std::int64_t> starts{0};
  for (const Dataset<Item>& part : parts) starts.push_back(starts.back() + part.size());
  return {starts.back(),
          [=](const detail::Pass& pass, std::int64_t i) {
            const std::size_t part = std::ranges::upper_bound(starts, i) - starts.begin() - 1;
            const std::int64_t start = starts[part];
            if (pass.part == nullptr) return parts[part].promiser()(pass.of_input(part), i - start);
            const detail::Part within =
                pass.part->through(starts[part + 1], [start](std::int64_t p) { return p - start; });
            return parts[part].promiser()(pass.of_input(part).within(within), i - start);
          },
          std::ranges::any_of(parts, &Dataset<Item>::is_shuffled)};
}

}  // namespace tensorlab::data
