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
#include "tensorlab/speech/decoding/lexicon/lines.hpp"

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
    std::int64_t first_line = 0;
    for_each_line([&, this] {
      if (first_line == 0) first_line = line_;
      is_asrt ? read_characters() : read_word();
    });
    line_ = first_line;
    if (!is_asrt && starts_with_title())
      refuse("this line seems to be a title, since no later word has such tokens; remove it, or start it with \"# \"");
    return std::move(entries_);
  }

 private:
  using Numbers = std::unordered_map<std::string_view, std::int32_t>;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<FileError>(path_, ':', line_, ": ", parts...);
  }

  static std::string shown(std::string_view field) { return in_quotes(printable(field)); }

  /// Calls `f` with `fields_` set, for each line that is not empty, a comment or the names of the columns.
  template <class F>
  void for_each_line(const F& f) {
    line_ = 0;
    bool is_first = true;
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = trimmed(rest.substr(0, rest.find('\n')));
      rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
      ++line_;
      if (lexicon_lines::is_empty_or_comment(line)) continue;
      fields_.clear();
      bool is_open = false;
      for_each_code_point(line, [&, this](const CodePoint& point) {
        const bool was_open = std::exchange(is_open, !is_white_space(point.value));
        if (is_open && !was_open) fields_.push_back(point.bytes);
        if (is_open && was_open) fields_.back() = {fields_.back().begin(), point.bytes.end()};
      });
      if (std::exchange(is_first, false) && fields_.size() > 1 && lexicon_lines::is_header(fields_[0], fields_[1]))
        continue;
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

  [[nodiscard]] bool lists_characters() const {
    return fields_.size() > 1 && lexicon_lines::lists_characters(fields_[0], fields_[1]);
  }

  /// "你拟 ni3": no word of several characters has one syllable.
  [[nodiscard]] bool is_swapped() const {
    if (fields_.size() != 2 || first_code_point(fields_[0]).bytes == fields_[0] ||
        !lexicon_lines::is_chinese(fields_[0]))
      return false;
    const std::optional<Syllable> syllable = read_syllable(fields_[1]);
    return syllable && syllable->tone != 0;
  }

  void read_characters() {
    if (!read_syllable(fields_[0]) || !std::ranges::all_of(std::span(fields_).subspan(1), lexicon_lines::is_chinese)) {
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
    while (tokens.size() > 1 && (tokens.back() == "|" || lexicon_lines::is_numbered(tokens.back(), "#", "")))
      tokens = tokens.first(tokens.size() - 1);
    check_columns(word, tokens);
    add(lexicon_lines::without_variant(word), tokens, probability);
  }

  /// Tabs may part all the tokens. Where spaces part some, or a count follows, a tab starts another column.
  void check_columns(std::string_view word, std::span<const std::string_view> tokens) const {
    std::size_t tabs = 0, after_tab = 0;
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      if (std::find(tokens[i - 1].end(), tokens[i].begin(), '\t') == tokens[i].begin()) continue;
      ++tabs;
      after_tab = i;
    }
    const bool ends_with_count = tokens.back().size() > 1 && number_in(tokens.back()) && !number_in(tokens[0]);
    if (tabs == 0 || (tabs + 1 == tokens.size() && !ends_with_count)) return;
    refuse(shown(word), " has a further column, at ", shown(tokens[after_tab]),
           "; a lexicon has only the word, perhaps its probability, and its tokens");
  }

  /// "My first lexicon" would be a word and two phones, and a model would get a class for each. What gives it away is
  /// that they are words: longer than any token below, and mostly not used there.
  [[nodiscard]] bool starts_with_title() const {
    constexpr std::size_t title_lines = 3, least_below = 3, longest_phone = 3;
    const std::string& word = entries_.words[0];
    if (entries_.all.size() < title_lines + least_below || is_filler(word) || lexicon_lines::is_chinese(word))
      return false;
    std::vector<bool> is_used(entries_.tokens.size());
    std::size_t longest = longest_phone;
    for (const std::int32_t token : std::span(entries_.sequences).subspan(entries_.all[title_lines].begin)) {
      is_used[token] = true;
      longest = std::max(longest, entries_.tokens[token].size());
    }
    // Noise, a subword and a word that is its own token may be long too.
    const auto is_prose = [&, this](std::int32_t token) {
      const std::string& text = entries_.tokens[token];
      return text.size() > longest && text.find_first_of("+[<_") != 0 && !text.starts_with("\u2581") &&
             lower_case(text) != lower_case(word);
    };
    const std::span<const std::int32_t> tokens = entries_.tokens_of(entries_.all[0]);
    const auto used = std::ranges::count_if(tokens, [&](std::int32_t token) { return is_used[token]; });
    return 2 * used < std::ssize(tokens) && std::ranges::any_of(tokens, is_prose);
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
