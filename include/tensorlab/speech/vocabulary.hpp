// The mapping between a CTC model's classes and text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/tokens.hpp"

namespace tensorlab {
namespace speech {

/// Whether the blank is class 0 or the last.
enum class BlankPlace : std::uint8_t { first, last };

struct VocabularyOptions {
  BlankPlace blank = BlankPlace::first;
  TextNormalizer normalizer;
  /// Whether a tag such as [noise] is ordinary text. By default it is left out, unless it is one of the tokens.
  bool tags_are_text = false;
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::BlankPlace> = std::to_array<std::string_view>({"first", "last"});

/// The usual names of the classes that stand for no text.
inline bool is_control_name(std::string_view token) {
  constexpr auto names = std::to_array<std::string_view>({"s", "/s", "pad", "unk", "blank", "blk", "ctc_blank"});
  return is_tag(token) && std::ranges::count(names, lower_case(token.substr(1, token.size() - 2))) > 0;
}

inline bool is_one_token(const std::string& token, speech::TokenKind kind) {
  const bool is_one_word = tokenize(token, speech::TokenKind::words) == std::vector{token};
  if (kind == speech::TokenKind::chars && (token == " " || (is_one_word && is_tag(token) && !is_control_name(token))))
    return true;
  return tokenize(token, kind) == std::vector{token};
}

inline speech::TextNormalizer normalizer_of(const speech::VocabularyOptions& options) {
  speech::TextNormalizer normalizer = options.normalizer;
  normalizer.drop_tags = !options.tags_are_text;
  return normalizer;
}

inline std::string token_noun(speech::TokenKind kind) {
  return kind == speech::TokenKind::chars ? "character" : kind == speech::TokenKind::words ? "word" : "syllable";
}

}  // namespace detail

namespace speech {

/// A token for each class, and the normaliser that text goes through before it is encoded or scored.
class Vocabulary {
 public:
  Vocabulary() = default;

  /// The classes are `tokens` in their order, and the blank. A token that is listed twice keeps both its classes, and
  /// is encoded as the later one.
  Vocabulary(TokenKind kind, std::vector<std::string> tokens, const VocabularyOptions& options = {});

  /// A text for each class. It is empty for the blank, and for control tokens such as <s> and <unk>, which every
  /// decoder takes for a blank. Among characters, a text may have several, and may start with a space: " the".
  static Vocabulary from_classes(TokenKind kind, std::vector<std::string> classes, std::int64_t blank,
                                 const TextNormalizer& normalizer = {});

  /// Every token in `texts`, sorted by code point, so that their order does not matter.
  static Vocabulary from_texts(TokenKind kind, std::span<const std::string> texts,
                               const VocabularyOptions& options = {});

  [[nodiscard]] TokenKind kind() const { return kind_; }
  [[nodiscard]] const TextNormalizer& normalizer() const { return normalizer_; }
  [[nodiscard]] std::int64_t classes() const { return std::ssize(classes_); }
  [[nodiscard]] std::int64_t blank() const { return blank_; }
  /// The text of each class.
  [[nodiscard]] const std::vector<std::string>& tokens() const { return classes_; }

  [[nodiscard]] std::optional<std::int64_t> find(std::string_view token) const {
    const auto found = labels_.find(token);
    return found == labels_.end() ? std::nullopt : std::optional(found->second);
  }
  /// Internal: the class of the space between words, or -1.
  [[nodiscard]] std::int64_t space() const { return find(" ").value_or(-1); }

  /// The normalised text, cut into this vocabulary's tokens. Among characters the longest that fits comes first, and a
  /// character that no token covers is a token of its own.
  [[nodiscard]] std::vector<std::string> split(std::string_view text) const;

  /// The tokens of `text` that have no class.
  [[nodiscard]] std::set<std::string> unknown_tokens(std::string_view text) const;

  /// Nothing if there are unknown tokens.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> try_encode(std::string_view text) const;

  /// Throws, naming them, if there are unknown tokens.
  [[nodiscard]] std::vector<std::int64_t> encode(std::string_view text) const;

  /// Blanks and control tokens give nothing; repeats are the decoder's to merge.
  [[nodiscard]] std::string decode(std::span<const std::int64_t> labels) const;

  friend bool operator==(const Vocabulary&, const Vocabulary&) = default;

 private:
  /// A shorter piece is taken only if the longer one would strand characters: with "ab", "a" and "bc", "abc" is a, bc.
  [[nodiscard]] std::vector<std::string> pieces_of(std::string_view text) const {
    struct Cut {
      std::size_t length = 0, unknown = 0;  // of the piece that starts here, and the unknown ones from here on
    };
    std::vector<Cut> cuts(text.size() + 1);
    for (std::size_t at = text.size(); at > 0;) {
      const std::size_t first = detail::last_code_point(text.substr(0, at)).bytes.size();
      at -= first;
      cuts[at] = {first, cuts[at + first].unknown + 1};
      for (std::size_t length = first; at + length <= text.size(); ++length) {
        const auto next = labels_.lower_bound(text.substr(at, length));
        if (next == labels_.end() || !next->first.starts_with(text.substr(at, length))) break;
        if (next->first.size() == length && cuts[at + length].unknown <= cuts[at].unknown)
          cuts[at] = {length, cuts[at + length].unknown};
      }
    }
    std::vector<std::string> pieces;
    for (std::size_t at = 0; at < text.size(); at += cuts[at].length)
      pieces.emplace_back(text.substr(at, cuts[at].length));
    return pieces;
  }

  TokenKind kind_ = TokenKind::chars;
  std::vector<std::string> classes_{""};
  std::int64_t blank_ = 0;
  TextNormalizer normalizer_;
  std::map<std::string, std::int64_t, std::less<>> labels_;
  bool has_pieces_ = false;         // of several characters
  bool marks_word_starts_ = false;  // one of them starts with a space
};

/// A file with a token at the start of each line, such as ASRT's dict.txt. Blank lines and those that start with "# "
/// do not count. Among characters, the space is a line of one space, or <space>, and a tag such as [noise] is one
/// token.
Vocabulary read_vocabulary(const std::filesystem::path& path, TokenKind kind, const VocabularyOptions& options = {},
                           const io::TextOptions& text = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Vocabulary::Vocabulary(TokenKind kind, std::vector<std::string> tokens,
                                          const VocabularyOptions& options) {
  for (const std::string& token : tokens) {
    if (detail::is_one_token(token, kind)) continue;
    detail::fail("Vocabulary: '", token, "' is not one normalised ", detail::token_noun(kind));
  }
  const std::int64_t blank = options.blank == BlankPlace::first ? 0 : std::ssize(tokens);
  tokens.emplace(tokens.begin() + blank);
  *this = from_classes(kind, std::move(tokens), blank, detail::normalizer_of(options));
}

TENSORLAB_COMPILED Vocabulary Vocabulary::from_classes(TokenKind kind, std::vector<std::string> classes,
                                                       std::int64_t blank, const TextNormalizer& normalizer) {
  if (blank < 0 || blank >= std::ssize(classes) || !classes[blank].empty()) {
    detail::fail("Vocabulary: the blank (", blank, ") must be one of the ", classes.size(), " classes, with no text");
  }
  Vocabulary result;
  result.kind_ = kind;
  result.blank_ = blank;
  result.normalizer_ = normalizer;
  result.normalizer_.kept_tags.clear();
  result.classes_ = std::move(classes);
  for (std::int64_t label = 0; label < result.classes(); ++label) {
    if (!detail::is_text(result.classes_[label])) detail::fail("Vocabulary: class ", label, " is not UTF-8 text");
    const std::string& token = result.classes_[label] = detail::composed(result.classes_[label]);
    if (token.empty()) continue;
    result.labels_[token] = label;
    if (const std::string_view bare = detail::trimmed(token); normalizer.drop_tags && detail::is_tag(bare))
      result.normalizer_.kept_tags.emplace_back(bare);
    if (kind != TokenKind::chars || detail::first_code_point(token).bytes.size() == token.size()) continue;
    result.has_pieces_ = true;
    result.marks_word_starts_ = result.marks_word_starts_ || token[0] == ' ';
  }
  return result;
}

TENSORLAB_COMPILED Vocabulary Vocabulary::from_texts(TokenKind kind, std::span<const std::string> texts,
                                                     const VocabularyOptions& options) {
  const TextNormalizer normalizer = detail::normalizer_of(options);
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    for (std::string& token : tokenize(text, kind, normalizer)) seen.insert(std::move(token));
  }
  return {kind, {seen.begin(), seen.end()}, options};
}

TENSORLAB_COMPILED std::vector<std::string> Vocabulary::split(std::string_view text) const {
  if (!has_pieces_) return tokenize(text, kind_, normalizer_);
  const std::string plain = normalizer_(text);
  if (!marks_word_starts_ || plain.empty()) return pieces_of(plain);
  // The first word has its mark too, as in SentencePiece.
  std::vector<std::string> pieces = pieces_of(' ' + plain);
  if (pieces[0] == " " && space() < 0) pieces.erase(pieces.begin());
  return pieces;
}

TENSORLAB_COMPILED std::set<std::string> Vocabulary::unknown_tokens(std::string_view text) const {
  std::set<std::string> unknown;
  for (std::string& token : split(text)) {
    if (!labels_.contains(token)) unknown.insert(std::move(token));
  }
  return unknown;
}

TENSORLAB_COMPILED std::optional<std::vector<std::int64_t>> Vocabulary::try_encode(std::string_view text) const {
  std::vector<std::int64_t> labels;
  for (const std::string& token : split(text)) {
    const auto label = find(token);
    if (!label) return std::nullopt;
    labels.push_back(*label);
  }
  return labels;
}

TENSORLAB_COMPILED std::vector<std::int64_t> Vocabulary::encode(std::string_view text) const {
  if (auto labels = try_encode(text)) return std::move(*labels);
  detail::fail("Vocabulary: unknown tokens ", detail::quoted_list(unknown_tokens(text)));
}

TENSORLAB_COMPILED std::string Vocabulary::decode(std::span<const std::int64_t> labels) const {
  std::string text;
  for (const std::int64_t label : labels) {
    if (label < 0 || label >= classes()) detail::fail("Vocabulary: class ", label, " is not below ", classes());
    text.append(classes_[label]).append(kind_ == TokenKind::chars ? "" : " ");
  }
  return TextNormalizer{.clean_up_spaces = normalizer_.clean_up_spaces}(text);
}

TENSORLAB_COMPILED Vocabulary read_vocabulary(const std::filesystem::path& path, TokenKind kind,
                                              const VocabularyOptions& options, const io::TextOptions& text) {
  std::vector<std::string> tokens;
  for (detail::LineReader lines(path, text); const auto line = lines.next();) {
    std::string_view rest = detail::trimmed(*line);
    std::string token = detail::composed(detail::take_field(rest));
    if (kind == TokenKind::chars && (*line == " " || token == "<space>")) token = " ";
    if (token.empty() || line->starts_with("# ")) continue;
    if (!detail::is_one_token(token, kind)) {
      lines.refuse(detail::in_quotes(token), " is not one ", detail::token_noun(kind));
    }
    tokens.push_back(std::move(token));
  }
  if (tokens.empty()) detail::fail<FileError>(path, ": lists no token");
  return {kind, std::move(tokens), options};
}
#endif

}  // namespace speech
}  // namespace tensorlab
