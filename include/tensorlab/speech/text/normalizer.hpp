// The normaliser of transcripts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/names.hpp"
#include "tensorlab/speech/text/tags.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/text/english/speller.hpp"
#include "tensorlab/speech/text/letter_case.hpp"
#endif

namespace tensorlab {
namespace speech {

/// What a TextNormalizer does to letters.
enum class LetterCase : std::uint8_t { keep, lower, upper };

}  // namespace speech

namespace detail {

namespace english {
class Phrases;
}

template <>
inline constexpr auto names_of<speech::LetterCase> = std::to_array<std::string_view>({"keep", "lower", "upper"});

/// What transformers' `clean_up_tokenization_spaces` does to a text.
inline std::string without_spaces_before_marks(std::string text) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    std::string result;
    std::size_t done = 0;
    for (std::size_t at = 0; (at = text.find(spaced, done)) != std::string::npos; done = at + spaced.size())
      result.append(text, done, at - done).append(trimmed(spaced));
    text = result.append(text, done);
  }
  return text;
}

/// The same for words with a `text` and a `follows_space`.
template <class Words>
void remove_spaces_before_marks(Words& words) {
  std::string text;
  for (const auto& word : words) text.append(word.follows_space && !text.empty() ? " " : "").append(word.text);
  text = without_spaces_before_marks(std::move(text));
  for (std::size_t at = 0; auto& word : words) {
    if (at > 0) at += (word.follows_space = text[at] == ' ') ? 1 : 0;
    at += word.text.size();
  }
}

}  // namespace detail

namespace speech {

/// It always composes accents (NFC), drops zero-width spaces, soft hyphens and byte-order marks, and leaves one space
/// between words and none around them.
struct TextNormalizer {
  LetterCase letter_case = LetterCase::keep;
  /// Punctuation parts words as a space does, except beside Chinese or Japanese. An apostrophe inside a word stays.
  bool strip_punctuation = false;
  bool nfkc = false;       ///< Full-width letters, ligatures and the like become their plain forms.
  std::string kept_marks;  ///< Punctuation that is not stripped, such as "-".
  bool drop_tags = false;  ///< Leave out tags such as [noise] and <unk>. A new Vocabulary turns this on.
  /// Tags that stay as they are spelled here, whatever their case in the text. A Vocabulary lists those that it has.
  std::vector<std::string> kept_tags;
  bool drop_spaces = false;      ///< For a model that cannot write them.
  bool clean_up_spaces = false;  ///< No space before . ? ! , and endings such as 's, as in transformers.
  /// A code such as "tr" or "el-GR". Letter case then follows that language: Turkish and Azerbaijani have a dotted and
  /// a dotless I, and Greek a final sigma. By default each code point is converted alone.
  std::string language;
  /// Spells out English numbers, symbols and abbreviations: "Mr. Li's $25" becomes "mister li's twenty five dollars".
  /// It also applies NFKC, removes all punctuation, and gives lower case unless `letter_case` is `upper`.
  bool english = false;

  friend bool operator==(const TextNormalizer&, const TextNormalizer&) = default;

  std::string operator()(std::string_view text) const;

  /// Both texts, normalised for scoring. With `english`, a number gets the reading that the other text has, such as
  /// "nine one one" for "911", and a contraction is written out if either text has its long form.
  [[nodiscard]] std::pair<std::string, std::string> for_scoring(std::string_view reference,
                                                                std::string_view hypothesis) const;

  /// This normaliser with the steps of `added` too. The case and language of `added` win, if it has them.
  [[nodiscard]] TextNormalizer with(const TextNormalizer& added) const;

 private:
  [[nodiscard]] std::string spelled_out(std::string_view text, const detail::english::Phrases& other) const;
  [[nodiscard]] std::string tidied(const std::string& folded) const;

  [[nodiscard]] const std::string* find_kept(std::string_view tag) const {
    auto found = std::ranges::find(kept_tags, tag);
    if (found == kept_tags.end()) found = std::ranges::find(kept_tags, detail::lower_case(tag), detail::lower_case);
    return found == kept_tags.end() ? nullptr : &*found;
  }
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
inline std::string TextNormalizer::tidied(const std::string& folded) const {
  constexpr std::int32_t zero_width_space = 0x200B, soft_hyphen = 0xAD, byte_order_mark = 0xFEFF, curly_quote = 0x2019;
  std::string result;
  result.reserve(folded.size());
  // Case depends on the neighbours, so it is converted for all the text between two tags at once.
  std::size_t converted = 0;
  const auto convert_case = [&, this] {
    if (letter_case == LetterCase::keep) return;
    const detail::CaseConverter converter(letter_case == LetterCase::upper, english ? std::string() : language);
    result.replace(converted, std::string::npos, converter(result.substr(converted)));
  };
  std::int32_t last = 0;
  int spaces = 0, apostrophes = 0, marks = 0;  // since the last character that was kept
  const auto part_from_last = [&, this](std::int32_t value) {
    if (apostrophes == 1 && spaces + marks == 0 && detail::is_letter(last) && detail::is_letter(value)) {
      result += '\'';
    } else if (spaces + apostrophes + marks > 0 && !result.empty() && !drop_spaces) {
      if (spaces > 0 || !(detail::is_unspaced_script(last) || detail::is_unspaced_script(value))) result += ' ';
    }
    spaces = apostrophes = marks = 0;
    last = value;
  };
  std::size_t tag_end = 0;
  detail::for_each_code_point(folded, [&, this](const detail::CodePoint& point) {
    const auto at = static_cast<std::size_t>(point.bytes.data() - folded.data());
    if (at < tag_end) return;
    const std::int32_t value = point.value;
    if (value >= 'a' && value <= 'z' && spaces + apostrophes + marks == 0) {
      last = value;
      return result.push_back(point.bytes[0]);
    }
    if (const std::string_view tag = drop_tags ? detail::tag_at(folded, at) : ""; !tag.empty()) {
      tag_end = at + tag.size();
      const std::string* kept = find_kept(tag);
      if (kept == nullptr) return void(++marks);
      part_from_last(value);
      convert_case();
      return void(converted = result.append(*kept).size());
    }
    if (value == zero_width_space || value == soft_hyphen || value == byte_order_mark) return;
    if (detail::is_white_space(value)) return void(++spaces);
    if (strip_punctuation && detail::is_punctuation(value) && kept_marks.find(point.bytes) == std::string::npos) {
      return void(++(value == '\'' || value == curly_quote ? apostrophes : marks));
    }
    part_from_last(value);
    result += point.bytes;
  });
  convert_case();
  return detail::composed(clean_up_spaces ? detail::without_spaces_before_marks(result) : result);
}

inline std::string TextNormalizer::spelled_out(std::string_view text, const detail::english::Phrases& other) const {
  detail::english::Speller::KeepsTag keeps_tag;
  if (drop_tags) keeps_tag = [this](std::string_view tag) { return find_kept(tag) != nullptr; };
  return tidied(detail::english::Speller(text, other, keeps_tag).run());
}

TENSORLAB_COMPILED std::string TextNormalizer::operator()(std::string_view text) const {
  if (english) return spelled_out(text, {});
  return tidied(detail::in_normal_form(text, UTF8PROC_COMPOSE | (nfkc ? UTF8PROC_COMPAT : 0)));
}

TENSORLAB_COMPILED std::pair<std::string, std::string> TextNormalizer::for_scoring(std::string_view reference,
                                                                                   std::string_view hypothesis) const {
  using detail::english::Phrases, detail::english::with_long_forms;
  if (!english) return {(*this)(reference), (*this)(hypothesis)};
  const std::string heard = spelled_out(hypothesis, Phrases((*this)(reference)));
  Phrases phrases(heard);
  const std::string said = spelled_out(reference, phrases);
  phrases.add(said);
  return {tidied(with_long_forms(said, phrases)), tidied(with_long_forms(heard, phrases))};
}

TENSORLAB_COMPILED TextNormalizer TextNormalizer::with(const TextNormalizer& added) const {
  TextNormalizer both = *this;
  if (added.letter_case != LetterCase::keep) both.letter_case = added.letter_case;
  if (!added.language.empty()) both.language = added.language;
  if (added.strip_punctuation) both.kept_marks = added.kept_marks;
  if (added.drop_tags) both.kept_tags = added.kept_tags;
  for (const auto step : {&TextNormalizer::strip_punctuation, &TextNormalizer::nfkc, &TextNormalizer::drop_tags,
                          &TextNormalizer::drop_spaces, &TextNormalizer::clean_up_spaces, &TextNormalizer::english}) {
    both.*step = this->*step || added.*step;
  }
  return both;
}
#endif

}  // namespace speech
}  // namespace tensorlab
