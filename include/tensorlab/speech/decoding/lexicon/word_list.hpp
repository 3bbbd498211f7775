// The words of a lexicon as they are written in results, and found in texts whatever their case.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/entries.hpp"
#include "tensorlab/speech/decoding/lexicon/lines.hpp"
#include "tensorlab/speech/text/letter_case.hpp"
#include "tensorlab/speech/tokens.hpp"

namespace tensorlab::detail {

/// The one case of nearly all the words in the texts that have any; or `keep`.
inline speech::LetterCase usual_case(std::span<const std::string> texts) {
  std::int64_t with_lower = 0, with_upper = 0;
  for (std::string_view text : texts) {
    for (std::string_view word; !(word = take_field(text)).empty();) {
      if (is_filler(word)) continue;
      bool has_lower = false, has_upper = false;
      for_each_code_point(word, [&](const CodePoint& point) {
        const utf8proc_category_t category = utf8proc_category(point.value);
        has_lower = has_lower || category == UTF8PROC_CATEGORY_LL;
        has_upper = has_upper || category == UTF8PROC_CATEGORY_LU;
      });
      with_lower += has_lower ? 1 : 0;
      with_upper += has_upper ? 1 : 0;
    }
  }
  return with_lower > 20 * with_upper   ? speech::LetterCase::lower
         : with_upper > 20 * with_lower ? speech::LetterCase::upper
                                        : speech::LetterCase::keep;
}

/// Numbers words from 0. Those that the normaliser makes equal are one.
class WordList {
 public:
  static constexpr std::int32_t none = -1;

  /// A part of a text, and its word or `none`.
  struct Piece {
    std::string text;
    std::int32_t word;
  };

  explicit WordList(const speech::TextNormalizer& normalizer = {}) : WordList(normalizer, normalizer) {}
  /// `of_texts` is what the texts that are looked up have gone through. Its language says which cases belong together.
  WordList(speech::TextNormalizer normalizer, const speech::TextNormalizer& of_texts)
      : normalizer_(std::move(normalizer)),
        language_(of_texts.english ? "" : of_texts.language),
        is_upper_(of_texts.letter_case == speech::LetterCase::upper) {}

  [[nodiscard]] const speech::TextNormalizer& normalizer() const { return normalizer_; }
  [[nodiscard]] std::int32_t size() const { return static_cast<std::int32_t>(texts_.size()); }
  [[nodiscard]] const std::string& operator[](std::int32_t word) const { return texts_[word]; }

  void reserve(std::size_t words) { first_.reserve(words); }

  /// `none` if nothing is left of the word once it is normalised.
  std::int32_t add(std::string_view word) {
    std::string text = normalizer_(word);
    if (text.empty()) return none;
    std::int32_t* next = &first_.try_emplace(folded(text), none).first->second;
    for (; *next != none; next = &other_case_[*next]) {
      if (texts_[*next] == text) return *next;
    }
    *next = size();
    other_case_.push_back(none);
    texts_.push_back(std::move(text));
    return size() - 1;
  }

  /// The first word that differs from the normalised text only in case, or `none`.
  [[nodiscard]] std::int32_t first_like(std::string_view text) const {
    const auto found = first_.find(folded(text));
    return found == first_.end() ? none : found->second;
  }
  /// The next such word, or `none`.
  [[nodiscard]] std::int32_t next_like(std::int32_t word) const { return other_case_[word]; }

  /// The word in the same case, or else in another.
  [[nodiscard]] std::int32_t find(std::string_view text) const {
    const std::int32_t first = first_like(text);
    for (std::int32_t word = first; word != none; word = next_like(word)) {
      if (texts_[word] == text) return word;
    }
    return first;
  }

  /// The words of a normalised text. Chinese and Japanese are cut so that few characters are unknown, and then into
  /// few words.
  [[nodiscard]] std::vector<Piece> split(std::string_view text) const {
    std::vector<Piece> pieces;
    for (std::string_view field; !(field = take_field(text)).empty();) split_field(field, pieces);
    return pieces;
  }

 private:
  [[nodiscard]] std::string folded(std::string_view text) const {
    std::string converted, result;
    if (!language_.empty()) {
      // Greek capitals lose their accents, so texts in upper case can only be compared without them.
      converted = is_upper_ ? composed(CaseConverter(true, language_)(std::string(text))) : std::string(text);
      text = converted = composed(CaseConverter(false, language_)(converted));
    }
    for_each_code_point(text, [&](const CodePoint& point) {
      constexpr std::int32_t curly_quote = 0x2019;
      append_code_point(result, point.value == curly_quote ? '\'' : utf8proc_tolower(point.value));
    });
    return result;
  }

  void split_field(std::string_view field, std::vector<Piece>& pieces) const {
    constexpr std::size_t longest = 16;  // characters in a word that stands beside others
    if (const std::int32_t word = find(field); word != none) return pieces.push_back({std::string(field), word});
    std::vector<std::size_t> cuts;
    bool after_unspaced = true;
    for_each_code_point(field, [&](const CodePoint& point) {
      const bool is_unspaced = is_unspaced_script(point.value);
      if (std::exchange(after_unspaced, is_unspaced) || is_unspaced) cuts.push_back(point.bytes.data() - field.data());
    });
    cuts.push_back(field.size());
    struct Choice {
      std::pair<int, int> cost;  // unknown pieces and all pieces, from here on
      std::size_t end;
      std::int32_t word;
    };
    const auto between = [&](std::size_t i, std::size_t j) { return field.substr(cuts[i], cuts[j] - cuts[i]); };
    std::vector<Choice> best(cuts.size());
    for (std::size_t i = cuts.size() - 1; i-- > 0;) {
      best[i] = {{best[i + 1].cost.first + 1, best[i + 1].cost.second + 1}, i + 1, none};
      for (std::size_t j = i + 1; j < std::min(cuts.size(), i + longest + 1); ++j) {
        const std::pair cost(best[j].cost.first, best[j].cost.second + 1);
        if (const std::int32_t word = find(between(i, j)); word != none && cost <= best[i].cost)
          best[i] = {cost, j, word};
      }
    }
    for (std::size_t i = 0; i + 1 < cuts.size(); i = best[i].end)
      pieces.push_back({std::string(between(i, best[i].end)), best[i].word});
  }

  speech::TextNormalizer normalizer_;
  std::string language_;
  bool is_upper_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::int32_t> first_;  // by the folded text
  std::vector<std::int32_t> other_case_;
};

}  // namespace tensorlab::detail
