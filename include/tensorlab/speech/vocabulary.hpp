// The mapping between a model's classes and text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/tokenizer.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/text/plain_tokenizers.hpp"
#endif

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
  constexpr auto nouns = std::to_array<const char*>({"word", "character", "syllable", "subword", "phone"});
  return nouns.at(static_cast<std::size_t>(kind));
}

}  // namespace detail

namespace speech {

/// A token for each class, the tokenizer that cuts text into them, and the normaliser that text goes through before it
/// is encoded or scored. Copies share the tokenizer.
class Vocabulary {
 public:
  Vocabulary() = default;

  /// The classes are `tokens` in their order, and the blank. A token that is listed twice keeps both its classes, and
  /// is encoded as the later one.
  Vocabulary(TokenKind kind, std::vector<std::string> tokens, const VocabularyOptions& options = {});
  /// The same for any tokenizer.
  Vocabulary(std::shared_ptr<const Tokenizer> tokenizer, std::vector<std::string> tokens,
             const VocabularyOptions& options = {});

  /// A text for each class. It is empty for the blank, and for control tokens such as <s> and <unk>, which every
  /// decoder takes for a blank. Among characters, a text may have several, and may start with a space: " the".
  static Vocabulary from_classes(TokenKind kind, std::vector<std::string> classes, std::int64_t blank,
                                 const TextNormalizer& normalizer = {});
  /// The same for any tokenizer. The tokens that it calls control tokens become empty.
  static Vocabulary from_classes(std::shared_ptr<const Tokenizer> tokenizer, std::vector<std::string> classes,
                                 std::int64_t blank, const TextNormalizer& normalizer = {});

  /// Every token in `texts`, sorted by code point, so that their order does not matter.
  static Vocabulary from_texts(TokenKind kind, std::span<const std::string> texts,
                               const VocabularyOptions& options = {});
  /// The same for any tokenizer.
  static Vocabulary from_texts(std::shared_ptr<const Tokenizer> tokenizer, std::span<const std::string> texts,
                               const VocabularyOptions& options = {});

  /// Internal: the same classes, with a normaliser that also takes the steps of `added`.
  [[nodiscard]] Vocabulary with_steps_of(const TextNormalizer& added) const {
    return from_classes(tokenizer(), classes_, blank_, normalizer_.with(added));
  }

  [[nodiscard]] TokenKind kind() const { return kind_; }
  /// Never null.
  [[nodiscard]] const std::shared_ptr<const Tokenizer>& tokenizer() const;
  [[nodiscard]] const TextNormalizer& normalizer() const { return normalizer_; }
  [[nodiscard]] std::int64_t classes() const { return std::ssize(classes_); }
  [[nodiscard]] std::int64_t blank() const { return blank_; }
  /// The token of each class, as `split` gives it and `find` takes it. It is empty for the blank and control tokens.
  [[nodiscard]] const std::vector<std::string>& tokens() const { return classes_; }

  /// Whether tokens are written side by side to make a word, as characters and subwords are. If not, as with words,
  /// syllables and phones, each token stands alone between spaces.
  [[nodiscard]] bool spells_words() const { return detail::spells_words(kind_); }
  /// Whether `decode` gives back the text that `encode` took. Phones need a lexicon for that.
  [[nodiscard]] bool spells_text() const { return kind_ != TokenKind::phones; }
  /// Whether tokens spell words and show where those start: by a space, or by tokens such as " the". A vocabulary of
  /// Chinese characters may not.
  [[nodiscard]] bool has_spaces() const { return has_spaces_; }
  /// What a class adds to the text, without the tokenizer's marks. It starts with a space if the class starts a word:
  /// " the", "at", " ". It is empty for the blank and control tokens, and for a byte token it is not valid UTF-8.
  [[nodiscard]] const std::string& spelling(std::int64_t label) const { return spellings_.at(label); }
  /// Whether a class ends the word before it. The space does, as do " the" and every word, syllable or phone.
  [[nodiscard]] bool starts_word(std::int64_t label) const { return spelling(label).starts_with(' '); }
  /// Whether a class stands for no text, as the blank, <s> and <unk> do.
  [[nodiscard]] bool is_control(std::int64_t label) const { return classes_.at(label).empty(); }

  [[nodiscard]] std::optional<std::int64_t> find(std::string_view token) const {
    const auto found = labels_.find(std::string(token));
    return found == labels_.end() ? std::nullopt : std::optional(found->second);
  }
  /// Internal: the class that writes only a space, or -1. Subwords have one too, but most of their words lack it.
  [[nodiscard]] std::int64_t space() const { return space_; }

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

  /// The tokenizers are compared by their names and files.
  friend bool operator==(const Vocabulary& a, const Vocabulary& b) { return a.equals(b); }

 private:
  [[nodiscard]] bool equals(const Vocabulary& other) const;

  std::shared_ptr<const Tokenizer> tokenizer_;  // null in a default Vocabulary
  TokenKind kind_ = TokenKind::chars;
  std::vector<std::string> classes_{""};
  std::int64_t blank_ = 0;
  TextNormalizer normalizer_;
  std::unordered_map<std::string, std::int64_t> labels_;
  std::vector<std::string> spellings_{""};
  std::int64_t space_ = -1;
  bool has_spaces_ = false;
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
  *this = {detail::plain_tokenizer(kind, {}), std::move(tokens), options};
}

TENSORLAB_COMPILED Vocabulary::Vocabulary(std::shared_ptr<const Tokenizer> tokenizer, std::vector<std::string> tokens,
                                          const VocabularyOptions& options) {
  const std::int64_t blank = options.blank == BlankPlace::first ? 0 : std::ssize(tokens);
  tokens.emplace(tokens.begin() + blank);
  *this = from_classes(std::move(tokenizer), std::move(tokens), blank, detail::normalizer_of(options));
}

TENSORLAB_COMPILED Vocabulary Vocabulary::from_classes(TokenKind kind, std::vector<std::string> classes,
                                                       std::int64_t blank, const TextNormalizer& normalizer) {
  for (std::string& token : classes) {
    if (detail::is_text(token)) token = detail::composed(token);
  }
  return from_classes(detail::plain_tokenizer(kind, {}), std::move(classes), blank, normalizer);
}

TENSORLAB_COMPILED Vocabulary Vocabulary::from_classes(std::shared_ptr<const Tokenizer> tokenizer,
                                                       std::vector<std::string> classes, std::int64_t blank,
                                                       const TextNormalizer& normalizer) {
  if (!tokenizer) detail::fail("Vocabulary: the tokenizer is null");
  for (std::size_t label = 0; label < classes.size(); ++label) {
    if (!detail::is_text(classes[label])) detail::fail("Vocabulary: class ", label, " is not UTF-8 text");
    if (!classes[label].empty() && tokenizer->is_control(classes[label])) classes[label].clear();
  }
  if (blank < 0 || blank >= std::ssize(classes) || !classes[blank].empty()) {
    detail::fail("Vocabulary: the blank (", blank, ") must be one of the ", classes.size(), " classes, with no text");
  }
  Vocabulary result;
  result.kind_ = tokenizer->kind();
  result.blank_ = blank;
  result.normalizer_ = normalizer;
  result.normalizer_.kept_tags.clear();
  result.classes_ = std::move(classes);
  result.spellings_.resize(result.classes_.size());
  result.labels_.reserve(result.classes_.size());
  for (std::int64_t label = 0; label < result.classes(); ++label) {
    const std::string& token = result.classes_[label];
    if (token.empty()) continue;
    result.labels_[token] = label;
    const bool starts_word = tokenizer->starts_word(token);
    const std::string& spelling = result.spellings_[label] = (starts_word ? " " : "") + tokenizer->text_of(token);
    result.has_spaces_ = result.has_spaces_ || (starts_word && result.spells_words());
    if (spelling == " ") result.space_ = label;
    if (!normalizer.drop_tags || !detail::is_text(spelling)) continue;
    if (const std::string_view bare = detail::trimmed(spelling); detail::is_tag(bare))
      result.normalizer_.kept_tags.emplace_back(bare);
  }
  // The tokenizer of characters has no file: its longer pieces are those of the classes.
  const bool cuts_characters = dynamic_cast<const detail::CharacterTokenizer*>(tokenizer.get()) != nullptr;
  result.tokenizer_ =
      cuts_characters ? detail::plain_tokenizer(TokenKind::chars, result.classes_) : std::move(tokenizer);
  return result;
}

TENSORLAB_COMPILED Vocabulary Vocabulary::from_texts(TokenKind kind, std::span<const std::string> texts,
                                                     const VocabularyOptions& options) {
  return from_texts(detail::plain_tokenizer(kind, {}), texts, options);
}

TENSORLAB_COMPILED Vocabulary Vocabulary::from_texts(std::shared_ptr<const Tokenizer> tokenizer,
                                                     std::span<const std::string> texts,
                                                     const VocabularyOptions& options) {
  if (!tokenizer) detail::fail("Vocabulary: the tokenizer is null");
  const TextNormalizer normalizer = detail::normalizer_of(options);
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    for (std::string& token : tokenizer->split(normalizer(text))) seen.insert(std::move(token));
  }
  return {std::move(tokenizer), {seen.begin(), seen.end()}, options};
}

TENSORLAB_COMPILED const std::shared_ptr<const Tokenizer>& Vocabulary::tokenizer() const {
  static const std::shared_ptr<const Tokenizer> characters = detail::plain_tokenizer(TokenKind::chars, {});
  return tokenizer_ ? tokenizer_ : characters;
}

TENSORLAB_COMPILED bool Vocabulary::equals(const Vocabulary& other) const {
  if (kind_ != other.kind_ || blank_ != other.blank_ || classes_ != other.classes_ || normalizer_ != other.normalizer_)
    return false;
  const Tokenizer &ours = *tokenizer(), &theirs = *other.tokenizer();
  return &ours == &theirs || (ours.name() == theirs.name() && ours.file() == theirs.file());
}

TENSORLAB_COMPILED std::vector<std::string> Vocabulary::split(std::string_view text) const {
  return tokenizer()->split(normalizer_(text));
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
    text += spellings_[label];
  }
  return TextNormalizer{.clean_up_spaces = normalizer_.clean_up_spaces}(detail::as_text(text));
}

TENSORLAB_COMPILED Vocabulary read_vocabulary(const std::filesystem::path& path, TokenKind kind,
                                              const VocabularyOptions& options, const io::TextOptions& text) {
  detail::check_plain(kind);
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
