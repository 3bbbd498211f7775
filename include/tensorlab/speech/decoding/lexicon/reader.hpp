// Reads pronunciation dictionaries. Their formats have no header, so a first pass over the lines tells them apart.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/decoding/lexicon/entries.hpp"
#include "tensorlab/speech/decoding/lexicon/pinyin.hpp"

namespace tensorlab::detail {

class LexiconReader {
 public:
  static constexpr std::size_t max_tokens = 1000;

  /// `text` is valid UTF-8.
  LexiconReader(std::string_view text, std::filesystem::path path) : text_(composed(text)), path_(std::move(path)) {}

  LexiconEntries read() && {
    std::int64_t lines = 0, of_characters = 0, of_ones = 0, joined = 0, quoted = 0, swapped = 0;
    bool has_fractions = false;
    for_each_line([&, this] {
      ++lines;
      of_characters += lists_characters() ? 1 : 0;
      of_ones += fields_.size() > 2 && fields_[1] == "1" ? 1 : 0;
      has_fractions = has_fractions || (fields_.size() > 2 && is_fraction(fields_[1]));
      joined += fields_[0].find_first_of(",;=", 1) < fields_[0].size() - 1 ? 1 : 0;
      quoted += fields_[0].front() == '"' && fields_.back().back() == '"' ? 1 : 0;
      swapped += is_swapped() ? 1 : 0;
    });
    if (lines == 0) fail<FileError>(path_, ": lists no pronunciation");
    if (2 * joined > lines) {
      fail<FileError>(path_, ": a comma, a semicolon or an equals sign follows its words; a lexicon has a space or a ",
                      "tab there");
    }
    if (2 * quoted > lines) fail<FileError>(path_, ": its columns are in quotes; save it without them");
    if (2 * swapped > lines)
      fail<FileError>(path_,
                      ": its lines have several Chinese characters and then one syllable; put the syllable first");
    has_probabilities_ = has_fractions || of_ones == lines;
    const bool is_asrt = 2 * of_characters > lines;
    if (!is_asrt) word_numbers_.reserve(lines);
    for_each_line([&, this] { is_asrt ? read_characters() : read_word(); });
    return std::move(entries_);
  }

 private:
  using Numbers = std::unordered_map<std::string_view, std::int32_t>;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<FileError>(path_, ':', line_, ": ", parts...);
  }

  static std::string shown(std::string_view field) { return in_quotes(printable(field)); }

  /// Calls `f` with `fields_` set, for each line that is neither empty nor a comment.
  template <class F>
  void for_each_line(const F& f) {
    line_ = 0;
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = trimmed(rest.substr(0, rest.find('\n')));
      rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
      ++line_;
      // CMUdict has the words ";SEMI-COLON" and "#SHARP-SIGN".
      if (line.empty() || line == "#" || line.starts_with(";;") || line.starts_with("##") || line.starts_with("# "))
        continue;
      fields_.clear();
      bool is_open = false;
      for_each_code_point(line, [&, this](const CodePoint& point) {
        const bool was_open = std::exchange(is_open, !is_white_space(point.value));
        if (is_open && !was_open) fields_.push_back(point.bytes);
        if (is_open && was_open) fields_.back() = {fields_.back().begin(), point.bytes.end()};
      });
      f();
    }
  }

  static std::optional<double> number_in(std::string_view field) {
    if (field[0] != '.' && field[0] != '-' && (field[0] < '0' || field[0] > '9')) return std::nullopt;
    std::string digits(field);
    std::ranges::replace(digits, ',', '.');
    double value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return error == std::errc{} && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
  }

  /// A whole number may be a token, as in X-SAMPA.
  static bool is_fraction(std::string_view field) {
    return number_in(field) && field.find_first_of(".,eE") != std::string_view::npos && field.back() != '.';
  }

  static bool is_chinese(std::string_view field) {
    bool all_han = true;
    for_each_code_point(field, [&](const CodePoint& point) { all_han = all_han && is_han(point.value); });
    return all_han;
  }

  /// Whether the line starts like "ni3 你拟". The other way round, it would be a word and its pronunciation.
  [[nodiscard]] bool lists_characters() const {
    return fields_.size() > 1 && is_chinese(fields_[1]) && read_syllable(fields_[0]);
  }

  /// "你拟 ni3": no word of several characters has one syllable.
  [[nodiscard]] bool is_swapped() const {
    if (fields_.size() != 2 || first_code_point(fields_[0]).bytes == fields_[0] || !is_chinese(fields_[0]))
      return false;
    const std::optional<Syllable> syllable = read_syllable(fields_[1]);
    return syllable && syllable->tone != 0;
  }

  void read_characters() {
    if (!read_syllable(fields_[0]) || !std::ranges::all_of(std::span(fields_).subspan(1), is_chinese)) {
      refuse("most lines have a syllable and then its Chinese characters, but this one does not");
    }
    for (const std::string_view field : std::span(fields_).subspan(1)) {
      for_each_code_point(field, [this](const CodePoint& point) { add(point.bytes, {fields_.data(), 1}, 1); });
    }
  }

  void read_word() {
    const std::string_view word = fields_[0];
    if (lists_characters() && read_syllable(word)->tone != 0) {
      refuse("this line has a syllable and then its Chinese characters, but most have a word and then its tokens");
    }
    std::span<const std::string_view> tokens = std::span(fields_).subspan(1);
    double probability = 1;
    if (const auto number = has_probabilities_ && !tokens.empty() ? number_in(tokens[0]) : std::nullopt) {
      if (!(*number > 0 && *number <= 1)) refuse("the probability ", tokens[0], " is not above 0 and at most 1");
      probability = *number;
      // Kaldi's lexiconp_silprob.txt and the Montreal Forced Aligner have three more numbers, for silence.
      const bool has_more = tokens.size() > 3 && is_fraction(tokens[1]) && number_in(tokens[2]) && number_in(tokens[3]);
      tokens = tokens.subspan(has_more ? 4 : 1);
    } else {
      tokens = without_comment(tokens);
      check_tab(word, tokens);
    }
    if (tokens.empty()) refuse(shown(word), " has no pronunciation");
    if (tokens.size() > max_tokens) refuse(shown(word), " has more than ", max_tokens, " tokens");
    // flashlight ends a word with "|", and Kaldi tells homophones apart by "#1" and "#2".
    while (tokens.size() > 1 && (tokens.back() == "|" || is_numbered(tokens.back(), "#", "")))
      tokens = tokens.first(tokens.size() - 1);
    const std::size_t bracket = word.rfind('(');
    const bool is_variant = bracket > 0 && bracket < word.size() && is_numbered(word.substr(bracket), "(", ")");
    add(is_variant ? word.substr(0, bracket) : word, tokens, probability);
  }

  static bool is_numbered(std::string_view text, std::string_view before, std::string_view after) {
    return text.size() > before.size() + after.size() && text.starts_with(before) && text.ends_with(after) &&
           text.find_first_not_of("0123456789", before.size()) >= text.size() - after.size();
  }

  /// CMUdict's "aalto AA1 L T OW2 # name, finnish".
  static std::span<const std::string_view> without_comment(std::span<const std::string_view> tokens) {
    if (tokens.size() < 3 || tokens.back() == "|") return tokens;
    const auto mark = std::find(tokens.begin() + 1, tokens.end() - 1, "#");
    return mark == tokens.end() - 1 ? tokens : std::span(tokens.begin(), mark);
  }

  /// In "new york<TAB>N UW ...", "york" would be taken for a token.
  void check_tab(std::string_view word, std::span<const std::string_view> tokens) const {
    if (tokens.size() < 2) return;
    const std::string_view line(word.begin(), tokens.back().end());
    const std::size_t tab = line.find('\t');
    if (tab == std::string_view::npos || line.begin() + tab < tokens[0].begin()) return;
    refuse("the word ", shown(line.substr(0, tab)), " has a space; list its parts, or join them with an underscore");
  }

  std::int32_t number_of(std::string_view text, Numbers& numbers, std::vector<std::string>& texts) const {
    const auto [known, is_new] = numbers.try_emplace(text, static_cast<std::int32_t>(texts.size()));
    if (!is_new) return known->second;
    for_each_code_point(text, [&, this](const CodePoint& point) {
      if (is_control(point.value)) refuse(shown(text), " has a control character");
    });
    texts.emplace_back(text);
    return known->second;
  }

  void add(std::string_view word, std::span<const std::string_view> tokens, double probability) {
    constexpr double least = 1e-30;  // that a float holds
    const auto end = [this] { return static_cast<std::int32_t>(entries_.sequences.size()); };
    const std::int32_t begin = end();
    for (const std::string_view token : tokens)
      entries_.sequences.push_back(number_of(token, token_numbers_, entries_.tokens));
    entries_.all.push_back({number_of(word, word_numbers_, entries_.words), begin, end(),
                            static_cast<float>(std::max(probability, least))});
  }

  std::string text_;
  std::filesystem::path path_;
  std::int64_t line_ = 0;
  std::vector<std::string_view> fields_;
  bool has_probabilities_ = false;
  Numbers word_numbers_, token_numbers_;
  LexiconEntries entries_;
};

}  // namespace tensorlab::detail
