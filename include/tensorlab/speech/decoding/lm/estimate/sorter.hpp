// Sorts the n-grams of a text in a given amount of memory: runs that fit are sorted, stored and then merged.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/backend/cpu/threads.hpp"
#include "tensorlab/speech/decoding/lm/estimate/options.hpp"
#include "tensorlab/speech/decoding/lm/estimate/spool.hpp"
#include "tensorlab/speech/decoding/lm/estimate/words.hpp"

namespace tensorlab::detail::kneser_ney {

/// The words of an n-gram's context from the latest back, and then its own last word: "a b c" is b, a, c. Before the
/// start of a sentence there is <s> again.
using Ngram = std::array<Word, max_estimated_order>;

/// An n-gram is packed into as few bits as its words need.
struct Packing {
  int order;
  int bits;  ///< For a word.

  Packing(int ngram_order, Word words) : order(ngram_order), bits(static_cast<int>(std::bit_width(words - 1))) {}
  [[nodiscard]] int words_per_limb() const { return 64 / bits; }
  [[nodiscard]] int limbs() const { return (order + words_per_limb() - 1) / words_per_limb(); }
};

template <std::size_t Limbs>
class NgramSorter {
 public:
  NgramSorter(const Packing& packing, std::int64_t count, std::int64_t bytes, std::filesystem::path folder)
      : packing_(packing),
        capacity_(std::min(count, bytes / key_bytes)),
        folder_(std::move(folder)),
        runs_((count + capacity_ - 1) / capacity_) {
    constexpr std::int64_t smallest_window = 16;
    if (runs_ > 1 && runs_ * smallest_window > capacity_) {
      fail<OutOfMemory>("Kneser-Ney: ", count, " n-grams cannot be sorted in ", bytes, " bytes; raise ",
                        option_name("KneserNeyOptions::memory_bytes"));
    }
    keys_.reserve(capacity_);
    for (int i = 0; i < packing.order; ++i)
      places_[i] = {i / packing.words_per_limb(), 64 - (i % packing.words_per_limb() + 1) * packing.bits};
  }

  void add(const Ngram& ngram) {
    if (std::ssize(keys_) == capacity_) store_run();
    Key key{};
    for (int i = 0; i < packing_.order; ++i) key[places_[i].limb] |= std::uint64_t{ngram[i]} << places_[i].shift;
    keys_.push_back(key);
  }

  /// Calls `use(ngram)` for each that was added, in order.
  template <class Use>
  void for_each(const Use& use) && {
    Ngram ngram{};
    const std::uint64_t mask = (std::uint64_t{1} << packing_.bits) - 1;
    const auto give = [&, this](const Key& key) {
      for (int i = 0; i < packing_.order; ++i) ngram[i] = (key[places_[i].limb] >> places_[i].shift) & mask;
      use(ngram);
    };
    if (file_) return merge_runs(give);
    sort();
    for (const Key& key : keys_) give(key);
  }

 private:
  using Key = std::array<std::uint64_t, Limbs>;
  using Bounds = std::array<std::int64_t, 257>;
  static constexpr std::int64_t key_bytes = sizeof(Key);

  struct Place {
    int limb, shift;
  };

  /// Moves the keys into buckets by one byte, in place.
  static Bounds distribute(std::span<Key> keys, int byte) {
    const auto digit = [limb = byte / 8, shift = 56 - byte % 8 * 8](const Key& key) {
      return static_cast<int>((key[limb] >> shift) & 0xFF);
    };
    Bounds bounds{};
    for (const Key& key : keys) ++bounds[digit(key) + 1];
    for (int bucket = 0; bucket < 256; ++bucket) bounds[bucket + 1] += bounds[bucket];
    Bounds next = bounds;
    for (int bucket = 0; bucket < 256; ++bucket) {
      for (; next[bucket] < bounds[bucket + 1]; ++next[bucket]) {
        Key key = keys[next[bucket]];
        for (int home = digit(key); home != bucket; home = digit(key)) std::swap(key, keys[next[home]++]);
        keys[next[bucket]] = key;
      }
    }
    return bounds;
  }

  /// A radix sort from `byte` on. Parts of up to `leave` keys go to `rest(part, byte)` instead.
  static void split(std::span<Key> keys, int byte, std::size_t leave,
                    const std::function<void(std::span<Key>, int)>& rest) {
    if (keys.size() < 2 || byte == key_bytes) return;
    if (keys.size() <= leave) return rest(keys, byte);
    const Bounds bounds = distribute(keys, byte);
    for (int bucket = 0; bucket < 256; ++bucket)
      split(keys.subspan(bounds[bucket], bounds[bucket + 1] - bounds[bucket]), byte + 1, leave, rest);
  }

  void sort() {
    constexpr std::size_t few = 96;
    const int threads = get_num_threads();
    const auto finish = [](std::span<Key> part, int /*byte*/) { std::sort(part.begin(), part.end()); };
    // Frequent words make some buckets far larger than others, so threads take the next part when they are free.
    std::vector<std::pair<std::span<Key>, int>> parts;
    split(keys_, 0, std::max(few, keys_.size() / (2 * threads)), [&](std::span<Key> part, int byte) {
      part.size() <= few ? finish(part, byte) : void(parts.emplace_back(part, byte));
    });
    std::atomic<std::size_t> taken{0};
    cpu::parallel_parts(threads, threads, [&](int /*thread*/, std::int64_t /*begin*/, std::int64_t /*end*/) {
      for (std::size_t i = taken++; i < parts.size(); i = taken++) split(parts[i].first, parts[i].second, few, finish);
    });
  }

  void store_run() {
    sort();
    if (!file_) file_.emplace(folder_);
    file_->append(keys_.data(), std::ssize(keys_) * key_bytes);
    keys_.clear();
  }

  /// Each run is read through its own window of `keys_`.
  template <class Give>
  void merge_runs(const Give& give) {
    store_run();
    keys_.resize(capacity_);
    const std::int64_t window = capacity_ / runs_, total = file_->size() / key_bytes;
    struct Run {
      std::int64_t fetched = 0, at = 0, filled = 0;
    };
    using Head = std::pair<Key, std::int64_t>;
    std::vector<Run> runs(runs_);
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    const auto next_key = [&, this](std::int64_t index) -> const Key* {
      Run& run = runs[index];
      if (run.at == run.filled) {
        const std::int64_t first = index * capacity_ + run.fetched;
        run.filled = std::min({window, capacity_ - run.fetched, total - first});
        run.fetched += run.filled;
        run.at = 0;
        file_->read_at(first * key_bytes, &keys_[index * window], run.filled * key_bytes);
      }
      return run.filled == 0 ? nullptr : &keys_[index * window + run.at++];
    };
    for (std::int64_t index = 0; index < runs_; ++index) heads.emplace(*next_key(index), index);
    while (!heads.empty()) {
      const Head head = heads.top();
      heads.pop();
      const Key* key = &head.first;
      for (; key != nullptr && (heads.empty() || *key <= heads.top().first); key = next_key(head.second)) give(*key);
      if (key != nullptr) heads.emplace(*key, head.second);
    }
  }

  Packing packing_;
  std::array<Place, max_estimated_order> places_{};
  std::int64_t capacity_;
  std::filesystem::path folder_;
  std::int64_t runs_;
  std::vector<Key> keys_;
  std::optional<TemporaryFile> file_;
};

}  // namespace tensorlab::detail::kneser_ney
