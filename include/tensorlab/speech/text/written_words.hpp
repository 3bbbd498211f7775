// A text cut into words as its author wrote them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/text/markup.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab::detail {

/// What lies between spaces; in Chinese and Japanese, a character with the punctuation beside it.
struct WrittenWord {
  std::string text;
  std::string spoken;  ///< Without tags such as [noise], and without control characters.
  bool follows_space = true;
  bool leads = false;  ///< It starts a line, a sentence or a quotation, so it belongs with the next word.
};

/// The length of the tag, such as "[door slams]" or "<unk>", that `text` starts with, or 0.
inline std::size_t written_tag_length(std::string_view text) {
  constexpr std::size_t longest = 120;
  constexpr std::string_view opening = "[<{", closing = "]>}";
  const std::size_t kind = opening.find(text[0]);
  if (kind == std::string_view::npos || text.starts_with("< ")) return 0;
  const std::size_t end = text.substr(0, longest).find_first_of(std::string{opening[kind], closing[kind]}, 1);
  return end != std::string_view::npos && text[end] == closing[kind] ? end + 1 : 0;
}

inline bool ends_sentence(std::string_view word) {
  return std::string_view(".!?\u2026\u3002\uFF01\uFF1F").find(last_code_point(word).bytes) != std::string_view::npos;
}

inline std::vector<WrittenWord> written_words(std::string_view text) {
  std::vector<WrittenWord> words;
  bool after_space = true, starts_line = true;
  bool has_body = false, is_unspaced = false;  // of the last word: more than punctuation; a Chinese character
  const auto start_word = [&] {
    const bool starts_sentence = !words.empty() && ends_sentence(words.back().text);
    words.push_back({{}, {}, after_space, starts_line || starts_sentence});
    after_space = starts_line = has_body = is_unspaced = false;
  };
  while (!text.empty()) {
    if (const std::size_t length = written_tag_length(text); length > 0) {
      if (after_space || is_unspaced) start_word();
      words.back().text += speech::TextNormalizer{}(text.substr(0, length));
      words.back().spoken += ' ';
      has_body = true;
      text.remove_prefix(length);
      continue;
    }
    const auto [value, bytes] = first_code_point(text);
    text.remove_prefix(bytes.size());
    if (is_white_space(value)) {
      after_space = true;
      starts_line = starts_line || value == '\n';
      continue;
    }
    const utf8proc_category_t category = utf8proc_category(value);
    const bool opens = category == UTF8PROC_CATEGORY_PS || category == UTF8PROC_CATEGORY_PI;
    const bool is_body = (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
                         (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO);
    const bool stands_alone = is_body && is_unspaced_script(value);
    const bool opens_unspaced = opens && !text.empty() && is_unspaced_script(first_code_point(text).value);
    if (after_space || (has_body && (stands_alone || opens_unspaced || (is_unspaced && (is_body || opens)))))
      start_word();
    WrittenWord& word = words.back();
    word.leads = word.leads || (opens && word.text.empty());
    word.text += bytes;
    if (!is_control(value) && category != UTF8PROC_CATEGORY_CF) word.spoken += bytes;
    // Persian and Indic vocabularies have the two joiners.
    if (value == 0x200C || value == 0x200D) word.spoken += bytes;
    has_body = has_body || is_body;
    is_unspaced = is_unspaced || stands_alone;
  }
  std::erase_if(words, [](const WrittenWord& word) { return speech::TextNormalizer{}(word.text).empty(); });
  return words;
}

}  // namespace tensorlab::detail
