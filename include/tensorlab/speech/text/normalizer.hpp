// The normaliser of transcripts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/names.hpp"

namespace tensorlab {
namespace speech {

/// What a TextNormalizer does to letters.
enum class LetterCase : std::uint8_t { keep, lower, upper };

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::LetterCase> = std::to_array<std::string_view>({"keep", "lower", "upper"});

inline bool is_letter(std::int32_t value) {
  const utf8proc_category_t category = utf8proc_category(value);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ME && !is_unspaced_script(value);
}

/// The tag, such as "[noise]" or "<unk>", that starts at `at`; or nothing. One of several words must stand apart from
/// its neighbours, so that "x<y and z>w" has none.
inline std::string_view tag_at(std::string_view text, std::size_t at) {
  constexpr std::size_t longest = 64;
  if (text[at] != '[' && text[at] != '<') return {};
  const std::size_t last = text.substr(at, longest).find_first_of("[]<>", 1);
  if (last == std::string_view::npos || text[at + last] != (text[at] == '[' ? ']' : '>')) return {};
  const std::string_view name = text.substr(at + 1, last - 1), after = text.substr(at + last + 1);
  if (name.empty() || trimmed(name).size() != name.size()) return {};
  const bool touches_word = (at > 0 && is_letter(last_code_point(text.substr(0, at)).value)) ||
                            (!after.empty() && is_letter(first_code_point(after).value));
  return touches_word && name.find(' ') != std::string_view::npos ? std::string_view() : text.substr(at, last + 1);
}

inline bool is_tag(std::string_view token) { return !token.empty() && tag_at(token, 0).size() == token.size(); }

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

  friend bool operator==(const TextNormalizer&, const TextNormalizer&) = default;

  std::string operator()(std::string_view text) const;

 private:
  [[nodiscard]] const std::string* find_kept(std::string_view tag) const {
    auto found = std::ranges::find(kept_tags, tag);
    if (found == kept_tags.end()) found = std::ranges::find(kept_tags, detail::lower_case(tag), detail::lower_case);
    return found == kept_tags.end() ? nullptr : &*found;
  }
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::string TextNormalizer::operator()(std::string_view text) const {
  constexpr std::int32_t zero_width_space = 0x200B, soft_hyphen = 0xAD, byte_order_mark = 0xFEFF, curly_quote = 0x2019;
  const std::string folded = detail::in_normal_form(text, UTF8PROC_COMPOSE | (nfkc ? UTF8PROC_COMPAT : 0));
  std::string result;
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
    if (const std::string_view tag = drop_tags ? detail::tag_at(folded, at) : ""; !tag.empty()) {
      tag_end = at + tag.size();
      const std::string* kept = find_kept(tag);
      if (kept == nullptr) return void(++marks);
      part_from_last(value);
      return void(result += *kept);
    }
    if (value == zero_width_space || value == soft_hyphen || value == byte_order_mark) return;
    if (detail::is_white_space(value)) return void(++spaces);
    if (strip_punctuation && detail::is_punctuation(value) && kept_marks.find(point.bytes) == std::string::npos) {
      return void(++(value == '\'' || value == curly_quote ? apostrophes : marks));
    }
    part_from_last(value);
    detail::append_code_point(result, letter_case == LetterCase::lower   ? utf8proc_tolower(value)
                                      : letter_case == LetterCase::upper ? utf8proc_toupper(value)
                                                                         : value);
  });
  return detail::composed(clean_up_spaces ? detail::without_spaces_before_marks(result) : result);
}
#endif

}  // namespace speech
}  // namespace tensorlab
