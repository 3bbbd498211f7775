// The tokenizers that need no file: characters, words and syllables.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/tokenizer.hpp"

namespace tensorlab::detail {

/// Words, or syllables.
class WordTokenizer final : public speech::Tokenizer {
 public:
  explicit WordTokenizer(speech::TokenKind kind) : kind_(kind) {}

  [[nodiscard]] std::string name() const override { return to_string(kind_); }
  [[nodiscard]] speech::TokenKind kind() const override { return kind_; }
  [[nodiscard]] std::vector<std::string> split(std::string_view text) const override {
    return split_plain(text, kind_);
  }

 private:
  speech::TokenKind kind_;
};

/// Code points, unless a longer token fits: a digraph, a tag, or a piece of a Hugging Face vocabulary such as " the".
class CharacterTokenizer final : public speech::Tokenizer {
 public:
  explicit CharacterTokenizer(std::span<const std::string> tokens) : tokens_(tokens.begin(), tokens.end()) {
    for (const std::string& token : tokens) {
      if (token.empty() || first_code_point(token).bytes.size() == token.size()) continue;
      has_pieces_ = true;
      marks_word_starts_ = marks_word_starts_ || token[0] == ' ';
    }
  }

  [[nodiscard]] std::string name() const override { return to_string(kind()); }
  [[nodiscard]] speech::TokenKind kind() const override { return speech::TokenKind::chars; }

  [[nodiscard]] std::vector<std::string> split(std::string_view text) const override {
    if (!has_pieces_) return split_plain(text, kind());
    if (!marks_word_starts_ || text.empty()) return pieces_of(text);
    // The first word has its mark too, as in SentencePiece.
    std::vector<std::string> pieces = pieces_of(' ' + std::string(text));
    if (pieces[0] == " " && !tokens_.contains(" ")) pieces.erase(pieces.begin());
    return pieces;
  }

 private:
  /// A shorter piece is taken only if the longer one would strand characters: with "ab", "a" and "bc", "abc" is a, bc.
  [[nodiscard]] std::vector<std::string> pieces_of(std::string_view text) const {
    struct Cut {
      std::size_t length = 0, unknown = 0;  // of the piece that starts here, and the unknown ones from here on
    };
    std::vector<Cut> cuts(text.size() + 1);
    for (std::size_t at = text.size(); at > 0;) {
      const std::size_t first = last_code_point(text.substr(0, at)).bytes.size();
      at -= first;
      cuts[at] = {first, cuts[at + first].unknown + 1};
      for (std::size_t length = first; at + length <= text.size(); ++length) {
        const auto next = tokens_.lower_bound(text.substr(at, length));
        if (next == tokens_.end() || !next->starts_with(text.substr(at, length))) break;
        if (next->size() == length && cuts[at + length].unknown <= cuts[at].unknown)
          cuts[at] = {length, cuts[at + length].unknown};
      }
    }
    std::vector<std::string> pieces;
    for (std::size_t at = 0; at < text.size(); at += cuts[at].length)
      pieces.emplace_back(text.substr(at, cuts[at].length));
    return pieces;
  }

  std::set<std::string, std::less<>> tokens_;
  bool has_pieces_ = false;         // of several characters
  bool marks_word_starts_ = false;  // one of them starts with a space
};

inline std::shared_ptr<const speech::Tokenizer> plain_tokenizer(speech::TokenKind kind,
                                                                std::span<const std::string> tokens) {
  check_plain(kind);
  if (kind == speech::TokenKind::chars) return std::make_shared<CharacterTokenizer>(tokens);
  return std::make_shared<WordTokenizer>(kind);
}

}  // namespace tensorlab::detail
