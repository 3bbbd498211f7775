// How text is cut into a model's tokens, and how tokens are written as text.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/tokens.hpp"

namespace tensorlab::speech {

/// What a tokenizer keeps in a model folder, such as tokenizer.model.
struct TokenizerFile {
  std::string name;  ///< Of letters, digits, dots, hyphens and underscores.
  std::string bytes;

  friend bool operator==(const TokenizerFile&, const TokenizerFile&) = default;
};

/// Cuts normalised text into tokens, and says what each token writes. A Vocabulary adds the normaliser, and gives the
/// tokens their classes. Many threads may call a tokenizer at once.
///
/// By default, a token is its own text, and starts a word if it starts with a space: " the", " c", "at". A tokenizer
/// with other marks, such as WordPiece's "##at", overrides `starts_word` and `text_of`.
class Tokenizer {
 public:
  Tokenizer() = default;
  Tokenizer(const Tokenizer&) = default;
  Tokenizer& operator=(const Tokenizer&) = default;
  virtual ~Tokenizer() = default;

  /// Model folders store it. Two tokenizers with the same name, kind and file must behave alike.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The tokens of `text`, which is normalised. What no token covers is returned too, and is reported as unknown.
  [[nodiscard]] virtual std::vector<std::string> split(std::string_view text) const = 0;

  /// Whether the tokens are parts of words, whole words or sounds.
  [[nodiscard]] virtual TokenKind kind() const { return TokenKind::subwords; }
  /// Whether a space comes before the token. Words, syllables and phones always have one.
  [[nodiscard]] virtual bool starts_word(std::string_view token) const {
    return !detail::spells_words(kind()) || token.starts_with(' ');
  }
  /// What the token writes after that space. It may be a part of a UTF-8 character, which the next tokens complete.
  [[nodiscard]] virtual std::string text_of(std::string_view token) const {
    return std::string(token.substr(token.starts_with(' ') ? 1 : 0));
  }
  /// Whether the token stands for no text, as <s> and <unk> do. Decoders take its class for a blank.
  [[nodiscard]] virtual bool is_control(std::string_view /*token*/) const { return false; }
  /// All that is needed to make this tokenizer again, if its name is not enough.
  [[nodiscard]] virtual std::optional<TokenizerFile> file() const { return std::nullopt; }

  /// The reverse of `split`. It follows from the answers above, so that texts, word times and searches agree.
  [[nodiscard]] std::string join(std::span<const std::string> tokens) const {
    std::string text;
    for (const std::string& token : tokens) {
      if (!is_control(token)) text.append(starts_word(token) && !text.empty() ? " " : "").append(text_of(token));
    }
    return detail::as_text(text);
  }
};

/// Makes a stored tokenizer again from its name and the bytes of its file, which are empty if it has none. It returns
/// null for a name that it does not know.
using TokenizerLoader =
    std::function<std::shared_ptr<const Tokenizer>(const std::string& name, const std::string& bytes)>;

}  // namespace tensorlab::speech
