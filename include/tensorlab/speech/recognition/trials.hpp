// Decodes a corpus's cached outputs with one search after another, and counts the errors of each.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/metrics.hpp"
#include "tensorlab/speech/recognition/output_cache.hpp"

namespace tensorlab::detail {

class Trials {
 public:
  /// `scored` are the cache's items that can be used, and `unit` is what an error is.
  Trials(const speech::AcousticModel& model, const OutputCache& cache, std::vector<const OutputCache::Item*> scored,
         std::span<const speech::Utterance> utterances, speech::TokenKind unit)
      : model_(model), cache_(cache), items_(std::move(scored)), unit_(unit) {
    // The longest go first, so that the threads end together.
    std::ranges::stable_sort(items_, std::greater(), &OutputCache::Item::bytes);
    for (const OutputCache::Item* item : items_) references_.push_back(tokens_of(utterances[item->index].text));
  }

  /// Several searches run together only if there are too few recordings to keep the threads busy.
  [[nodiscard]] std::vector<std::int64_t> errors(std::span<const speech::BeamSearchOptions> settings) const {
    const auto together = static_cast<std::size_t>(ceil_div(std::int64_t{2} * get_num_threads(), std::ssize(items_)));
    std::vector<std::atomic<std::int64_t>> counts(settings.size());
    for (std::size_t first = 0; first < settings.size(); first += together) {
      std::vector<std::shared_ptr<const speech::Search>> searches;
      for (std::size_t i = first; i < std::min(first + together, settings.size()); ++i)
        searches.push_back(model_.search(settings[i]));
      for_each_item(items_.size() * searches.size(), [&, this](std::size_t task) {
        const std::size_t item = task / searches.size(), search = task % searches.size();
        const std::string text = cache_.decode(*items_[item], *searches[search]).text;
        counts[first + search] += speech::count_edits(references_[item], tokens_of(text)).errors();
      });
    }
    return {counts.begin(), counts.end()};
  }

  /// One for each of the cache's items. One that cannot be used tells why.
  [[nodiscard]] std::vector<speech::Transcript> transcripts(const speech::Search& search) const {
    std::vector<speech::Transcript> results = greedy_transcripts(cache_);
    for_each_item(items_.size(), [&, this](std::size_t i) {
      results[items_[i] - cache_.items().data()] = cache_.decode(*items_[i], search);
    });
    return results;
  }

  static std::vector<speech::Transcript> greedy_transcripts(const OutputCache& cache) {
    std::vector<speech::Transcript> results;
    results.reserve(cache.items().size());
    for (const OutputCache::Item& item : cache.items()) results.push_back(item.greedy);
    return results;
  }

 private:
  [[nodiscard]] std::vector<std::string> tokens_of(const std::string& text) const {
    return scored_tokens(model_.vocabulary().normalizer()(text), unit_);
  }

  const speech::AcousticModel& model_;
  const OutputCache& cache_;
  std::vector<const OutputCache::Item*> items_;
  speech::TokenKind unit_;
  std::vector<std::vector<std::string>> references_;
};

}  // namespace tensorlab::detail
