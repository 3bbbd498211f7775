// Reads a line of typed tokens as a lattice: "xian" is one syllable or two, in any of their tones.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/letters.hpp"

namespace tensorlab::detail {

/// Its places lie between the letters of pinyin, and between other tokens.
struct TypedLattice {
  /// A token of the lexicon that reaches to a later place.
  struct Edge {
    std::int32_t to;
    std::int32_t token;
    float score;
  };
  /// A part of the line, which may stay as it was typed.
  struct Piece {
    std::string_view text;
    std::int32_t from, to;
    bool follows_space;
    bool is_tokens;  ///< It should have been converted, unlike a number or punctuation.
  };

  std::vector<std::vector<Edge>> edges{{}};  ///< From each place.
  std::vector<Piece> pieces;                 ///< They cover all places, in order.

  /// Returns the place where it starts.
  std::int32_t add(std::string_view text, std::size_t length, bool follows_space, bool is_tokens) {
    const auto from = static_cast<std::int32_t>(edges.size()) - 1;
    edges.resize(edges.size() + length);
    pieces.push_back({text, from, from + static_cast<std::int32_t>(length), follows_space, is_tokens});
    return from;
  }
};

class TypedReader {
 public:
  explicit TypedReader(const LexiconEntries& lexicon) : is_pinyin_(is_pinyin(lexicon)), texts_(lexicon.tokens) {
    const std::vector<Syllable> syllables = syllables_of(texts_);
    for (std::int32_t token = 0; token < std::ssize(texts_); ++token) {
      const auto& [letters, tone] = syllables[token];
      similar_[is_pinyin_ ? letters : lower_case(without_stress(texts_[token]))].push_back({token, tone});
      highest_tone_ = std::max(highest_tone_, tone);
      longest_ = std::max(longest_, letters.size());
    }
  }

  /// The result refers to `line`.
  [[nodiscard]] TypedLattice operator()(std::string_view line) const {
    return is_pinyin_ ? read_pinyin(line) : read_fields(line);
  }

 private:
  struct Token {
    std::int32_t number;
    int tone;
  };

  // What a reading costs that is not quite what was typed, as a natural logarithm.
  static constexpr float other_tone = -6;     // for a neutral tone, or one that the lexicon lacks
  static constexpr float tone_left_out = -2;  // where other syllables have theirs, it is likely neutral
  static constexpr float no_apostrophe = -4;  // "xian" for "xi'an"

  /// Removes white space from the start, and says whether there was any.
  static bool take_space(std::string_view& text) {
    const std::size_t before = text.size();
    while (!text.empty() && is_white_space(first_code_point(text).value))
      text.remove_prefix(first_code_point(text).bytes.size());
    return text.size() < before;
  }

  template <class Belongs>
  static std::string_view take_while(std::string_view& text, const Belongs& belongs) {
    const std::string_view all = text;
    do {
      text.remove_prefix(first_code_point(text).bytes.size());
    } while (!text.empty() && belongs(first_code_point(text).value));
    return all.substr(0, all.size() - text.size());
  }

  [[nodiscard]] std::span<const Token> similar(const std::string& key) const {
    const auto found = similar_.find(key);
    return found == similar_.end() ? std::span<const Token>() : found->second;
  }

  [[nodiscard]] TypedLattice read_fields(std::string_view line) const {
    TypedLattice lattice;
    while (take_space(line), !line.empty()) {
      const std::string_view field = take_while(line, [](std::int32_t value) { return !is_white_space(value); });
      const std::string typed = composed(field), lower = lower_case(typed);
      const std::span<const Token> tokens = similar(lower_case(without_stress(typed)));
      const bool is_tokens = !tokens.empty() || !is_punctuation(first_code_point(field).value);
      // "|" parts two words, and writes nothing.
      const std::int32_t from = lattice.add(field == "|" ? "" : field, 1, true, field != "|" && is_tokens);
      const auto likeness = [&, this](const Token& token) {
        const std::string& text = texts_[token.number];
        const bool both_stressed = without_stress(text) != text && without_stress(typed) != typed;
        return text == typed ? 3 : lower_case(text) == lower ? 2 : both_stressed ? 0 : 1;
      };
      int best = 1;
      for (const Token& token : tokens) best = std::max(best, likeness(token));
      for (const Token& token : tokens) {
        if (likeness(token) == best) lattice.edges[from].push_back({from + 1, token.number, 0});
      }
    }
    return lattice;
  }

  [[nodiscard]] TypedLattice read_pinyin(std::string_view line) const {
    TypedLattice lattice;
    std::vector<std::pair<std::int32_t, std::vector<PinyinLetter>>> runs;
    bool has_tones = false;
    for (bool spaced = false; spaced = take_space(line), !line.empty();) {
      const std::string_view all = line;
      std::vector<PinyinLetter> run = take_pinyin(line, highest_tone_);
      if (run.empty()) {
        const auto is_digit = [](std::int32_t value) { return value >= '0' && value <= '9'; };
        const bool is_number = is_digit(line[0]);
        const auto belongs = [&](std::int32_t value) {
          return is_number && (is_digit(value) || (value == '.' && line.size() > 1 && is_digit(line[1])));
        };
        lattice.add(take_while(line, belongs), 1, spaced, false);
        continue;
      }
      has_tones = has_tones || std::ranges::any_of(run, &PinyinLetter::tone);
      const std::int32_t from = lattice.add(all.substr(0, all.size() - line.size()), run.size(), spaced, true);
      runs.emplace_back(from, std::move(run));
    }
    for (const auto& [from, run] : runs) {
      for (std::size_t begin = 0; begin < run.size(); ++begin)
        add_syllables(run, begin, from, has_tones, lattice.edges[from + begin]);
    }
    return lattice;
  }

  void add_syllables(std::span<const PinyinLetter> run, std::size_t begin, std::int32_t first_place, bool has_tones,
                     std::vector<TypedLattice::Edge>& edges) const {
    const bool is_joined = begin > 0 && !run[begin - 1].ends_syllable;
    for (std::size_t end = begin + 1; end <= std::min(run.size(), begin + longest_); ++end) {
      auto syllable = syllable_of(run.subspan(begin, end - begin));
      if (!syllable) break;
      const bool is_unusual =
          syllable->letters.find_first_of("aoe") == 0 || syllable->letters.find_first_of("aoeiuv") == std::string::npos;
      // The r of "nǎr" and "na3r".
      if (syllable->letters == "r" && begin > 0 && has_tones && similar("r").empty()) syllable->letters = "er";
      const std::span<const Token> tokens = similar(syllable->letters);
      const int typed = syllable->tone;
      const bool has_exact = std::ranges::count(tokens, typed, &Token::tone) > 0;
      for (const auto& [number, tone] : tokens) {
        float score = is_joined && is_unusual ? no_apostrophe : 0;
        if (typed == 0) {
          score += has_tones && tone != 0 && tone != neutral_tone ? tone_left_out : 0;
        } else if (tone != 0 && tone != typed) {
          if (has_exact && typed != neutral_tone) continue;
          score += other_tone;
        }
        edges.push_back({first_place + static_cast<std::int32_t>(end), number, score});
      }
    }
  }

  bool is_pinyin_;
  std::vector<std::string> texts_;
  std::map<std::string, std::vector<Token>> similar_;  // by their letters, without case, stress or tone
  int highest_tone_ = neutral_tone;
  std::size_t longest_ = 0;
};

}  // namespace tensorlab::detail
