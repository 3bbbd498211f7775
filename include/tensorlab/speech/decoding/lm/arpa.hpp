// The ARPA text format of n-gram models.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/decoding/lm/ngram_tables.hpp"

namespace tensorlab::detail {

inline constexpr int max_ngram_order = 32;

/// Logarithms are to base 10.
struct Ngrams {
  std::vector<std::int64_t> counts;
  WordTable words;
  std::vector<ProbabilityAndBackoff> unigrams;
  std::vector<NgramTable<ProbabilityAndBackoff>> middle;  ///< From order 2 to the last but one.
  NgramTable<Probability> longest;
};

class ArpaReader {
 public:
  ArpaReader(const std::filesystem::path& path, const io::TextOptions& options) : lines_(path, options) {}

  Ngrams read() && {
    // A preamble may mention the mark, but not on a line of its own.
    while (line_ != "\\data\\") advance("a line \\data\\; this is not an ARPA file");
    read_counts();
    for (int order = 1; order <= std::ssize(model_.counts); ++order) read_section(order);
    if (line_ != "\\end\\") lines_.refuse("expected \\end\\, not ", in_quotes(line_));
    while (lines_.next()) continue;  // gzip's checksum comes last
    return std::move(model_);
  }

 private:
  void advance(const char* awaited = "\\end\\") {
    do {
      const auto line = lines_.next();
      if (!line) lines_.refuse("the file ends without ", awaited);
      if (lines_.number() == 1 && line->starts_with("mmap lm ")) {
        lines_.refuse("this is KenLM's binary format; give the ARPA file that it was built from");
      }
      // Other white space than these may be a word.
      line_ = line->substr(std::min(line->find_first_not_of(" \t"), line->size()));
      line_ = line_.substr(0, line_.find_last_not_of(" \t") + 1);
    } while (line_.empty());
  }

  template <class Number>
  Number number(std::string_view field, const char* what) const {
    Number value{};
    const auto parsed = std::from_chars(field.data(), field.data() + field.size(), value);
    if (parsed.ec != std::errc{} || parsed.ptr != field.data() + field.size()) {
      lines_.refuse(in_quotes(field), " is not ", what);
    }
    return value;
  }

  /// Minus infinity becomes -99, which is the format's usual stand-in for it.
  [[nodiscard]] float logarithm(std::string_view field, const char* what) const {
    const auto value = number<double>(field, what);
    if (!(value <= 99)) lines_.refuse(in_quotes(field), " is not ", what);
    return static_cast<float>(value < -1e6 ? -99 : value);
  }

  void read_counts() {
    constexpr std::int64_t most = 3'000'000'000, shortest_line = 3;
    std::int64_t total = 0;
    for (advance(); line_.starts_with("ngram"); advance()) {
      const std::string_view rest = line_.substr(5);
      const std::size_t equals = std::min(rest.find('='), rest.size());
      const int order = number<int>(trimmed(rest.substr(0, equals)), "an order");
      const auto count = number<std::int64_t>(trimmed(rest.substr(std::min(equals + 1, rest.size()))), "a count");
      if (order != std::ssize(model_.counts) + 1)
        lines_.refuse("expected the count of order ", model_.counts.size() + 1);
      if (order > max_ngram_order) lines_.refuse("the order is above the limit of ", max_ngram_order);
      if (count < 0 || count > most) lines_.refuse("the count must be from 0 to ", most);
      total += count;
      if (total > lines_.most_lines(shortest_line)) {
        lines_.refuse("the file is too short for ", total, " n-grams; was it cut?");
      }
      model_.counts.push_back(count);
    }
    if (model_.counts.empty() || model_.counts[0] == 0) lines_.refuse("expected 'ngram 1=' and the number of words");
  }

  void read_section(int order) {
    const std::int64_t count = model_.counts[order - 1];
    if (order == 1) {
      model_.words = WordTable(count + 1);  // room for <unk>
    } else if (order < std::ssize(model_.counts)) {
      model_.middle.emplace_back(count);
    } else {
      model_.longest = NgramTable<Probability>(count);
    }
    if (const std::string title = message('\\', order, "-grams:"); line_ != title) {
      if (count == 0) return;
      lines_.refuse("expected ", title, ", not ", in_quotes(line_));
    }
    std::int64_t seen = 0;
    for (advance(); !line_.starts_with('\\'); advance()) {
      if (++seen > count) lines_.refuse("there are more ", order, "-grams than the ", count, " that \\data\\ gives");
      if (!add_entry(order)) lines_.refuse("this ", order, "-gram is listed twice");
    }
    if (seen < count) lines_.refuse("there are ", seen, ' ', order, "-grams, but \\data\\ gives ", count);
  }

  bool add_entry(int order) {
    std::string_view rest = line_;
    const float probability = logarithm(take_field(rest), "the logarithm of a probability");
    for (int i = 0; i < order; ++i) words_[i] = take_field(rest);
    const std::string_view last = take_field(rest);
    if (words_[order - 1].empty() || !rest.empty()) {
      lines_.refuse("a ", order, "-gram is a probability, ", count_of(order, "word"), " and perhaps a back-off weight");
    }
    const float backoff = last.empty() ? 0 : logarithm(last, "a back-off weight");
    if (order == 1) return add_word(words_[0], {probability, backoff});
    std::uint64_t key = 0;
    for (int i = order - 1; i >= 0; --i) {
      const auto id = model_.words.find(words_[i]);
      if (!id) lines_.refuse(in_quotes(words_[i]), " is not among the 1-grams");
      key = with_earlier_word(key, *id);
    }
    return order < std::ssize(model_.counts) ? model_.middle.back().insert(key, {probability, backoff})
                                             : model_.longest.insert(key, {probability});
  }

  /// Hugging Face's recipe for wav2vec2 copies the line of <s> as </s>, though KenLM has written a true one. Whichever
  /// comes first, the copy does not count.
  bool add_word(std::string_view word, ProbabilityAndBackoff entry) {
    if (model_.words.insert(word)) {
      model_.unigrams.push_back(entry);
      return true;
    }
    const auto end = model_.words.find(word), start = model_.words.find("<s>");
    if (word != "</s>" || !end) return false;
    if (start && model_.unigrams[*end] == model_.unigrams[*start]) model_.unigrams[*end] = entry;
    return true;
  }

  LineReader lines_;
  std::string_view line_;
  std::vector<std::string_view> words_{max_ngram_order};
  Ngrams model_;
};

}  // namespace tensorlab::detail
