// N-gram language models with back-off.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/decoding/lm/arpa.hpp"

namespace tensorlab::speech {

/// Of one word in its context.
struct NgramScore {
  float log10_probability;
  int length;  ///< Of the longest n-gram that matched.
};

/// An n-gram language model with back-off. Many threads may share one.
class NgramModel {
 public:
  using Word = std::uint32_t;

  /// Reads an ARPA file, plain or gzipped. If it has no <unk>, unknown words get a log10 probability of -100.
  explicit NgramModel(const std::filesystem::path& path, const io::TextOptions& options = {});

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int order() const { return static_cast<int>(ngrams_.counts.size()); }
  /// The file's n-grams of each order.
  [[nodiscard]] const std::vector<std::int64_t>& counts() const { return ngrams_.counts; }
  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = ngrams_.words.bytes() + word_count() * sizeof(ngrams_.unigrams[0]) + ngrams_.longest.bytes();
    for (const auto& table : ngrams_.middle) total += table.bytes();
    return total;
  }

  /// Words are numbered from 0 to below this.
  [[nodiscard]] Word word_count() const { return ngrams_.words.size(); }
  [[nodiscard]] std::string_view spelling(Word word) const { return ngrams_.words[word]; }
  /// `unknown()` for a word that the model lacks.
  [[nodiscard]] Word word(std::string_view text) const { return ngrams_.words.find(text).value_or(unknown_); }
  [[nodiscard]] Word unknown() const { return unknown_; }
  [[nodiscard]] std::optional<Word> sentence_start() const { return find_mark("<s>", "<S>"); }
  [[nodiscard]] std::optional<Word> sentence_end() const { return find_mark("</s>", "</S>"); }

  /// Of `next` after the words of `context`, of which the last is the latest.
  [[nodiscard]] NgramScore score(std::span<const Word> context, Word next) const {
    const int known = static_cast<int>(std::min<std::size_t>(context.size(), order() - 1));
    // For each n: the hashes of the last n words of the context, without `next` and with it.
    std::array<std::uint64_t, detail::max_ngram_order> without, with;
    without[0] = 0;
    with[0] = detail::with_earlier_word(0, next);
    for (int n = 1; n <= known; ++n) {
      without[n] = detail::with_earlier_word(without[n - 1], context[context.size() - n]);
      with[n] = detail::with_earlier_word(with[n - 1], context[context.size() - n]);
    }
    // Pruning can remove an n-gram and keep a longer one that ends with it, so the search starts from the longest.
    float backoff = 0;
    for (int n = known; n > 0; --n) {
      if (n + 1 == order()) {
        if (const auto entry = ngrams_.longest.find(with[n])) return {backoff + entry->probability, n + 1};
      } else if (const auto entry = ngrams_.middle[n - 1].find(with[n])) {
        return {backoff + entry->probability, n + 1};
      }
      if (n == 1) {
        backoff += ngrams_.unigrams.at(context.back()).backoff;
      } else if (const auto entry = ngrams_.middle[n - 2].find(without[n])) {
        backoff += entry->backoff;
      }
    }
    return {backoff + ngrams_.unigrams.at(next).probability, 1};
  }

 private:
  [[nodiscard]] std::optional<Word> find_mark(std::string_view usual, std::string_view other) const {
    const auto found = ngrams_.words.find(usual);
    return found ? found : ngrams_.words.find(other);
  }

  std::filesystem::path path_;
  detail::Ngrams ngrams_;
  Word unknown_ = 0;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED NgramModel::NgramModel(const std::filesystem::path& path, const io::TextOptions& options)
    : path_(path), ngrams_(detail::ArpaReader(path, options).read()) {
  if (!find_mark("<unk>", "<UNK>")) {
    ngrams_.words.insert("<unk>");
    ngrams_.unigrams.push_back({-100, 0});
  }
  unknown_ = *find_mark("<unk>", "<UNK>");
}
#endif

}  // namespace tensorlab::speech
