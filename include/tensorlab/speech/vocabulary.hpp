// The mapping between a CTC model's classes and text.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/tokens.hpp"

namespace tensorlab {
namespace detail {

/// "'a', 'b' and 3 more".
inline std::string quoted_list(const std::set<std::string>& tokens) {
  constexpr std::size_t most = 10;
  std::string text;
  std::size_t shown = 0;
  for (const std::string& token : tokens) {
    if (shown == most) return message(text, " and ", tokens.size() - most, " more");
    text += message(shown++ == 0 ? "'" : ", '", token, "'");
  }
  return text;
}

}  // namespace detail

namespace speech {

/// The blank is class 0, and token i is class i + 1.
class Vocabulary {
 public:
  Vocabulary() = default;

  Vocabulary(TokenKind kind, std::vector<std::string> tokens) : kind_(kind), tokens_(std::move(tokens)) {
    for (const std::string& token : tokens_) {
      if (tokenize(token, kind) != std::vector{token} && (kind != TokenKind::chars || token != " ")) {
        detail::fail("Vocabulary: '", token, "' is not one normalised ",
                     kind == TokenKind::words ? "word" : "character");
      }
      if (!labels_.emplace(token, labels_.size() + 1).second) detail::fail("Vocabulary: '", token, "' is listed twice");
    }
  }

  /// Every token in `texts`, sorted by code point, so that their order does not matter.
  static Vocabulary from_texts(TokenKind kind, std::span<const std::string> texts) {
    std::set<std::string> seen;
    for (const std::string& text : texts) {
      for (std::string& token : tokenize(text, kind)) seen.insert(std::move(token));
    }
    return {kind, {seen.begin(), seen.end()}};
  }

  [[nodiscard]] TokenKind kind() const { return kind_; }
  /// Without the blank.
  [[nodiscard]] const std::vector<std::string>& tokens() const { return tokens_; }
  [[nodiscard]] std::int64_t classes() const { return std::ssize(tokens_) + 1; }
  [[nodiscard]] int blank() const { return 0; }

  /// The tokens of `text` that have no class.
  [[nodiscard]] std::set<std::string> unknown_tokens(std::string_view text) const {
    std::set<std::string> unknown;
    for (std::string& token : tokenize(text, kind_)) {
      if (!labels_.contains(token)) unknown.insert(std::move(token));
    }
    return unknown;
  }

  /// Throws, naming them, if there are unknown tokens.
  [[nodiscard]] std::vector<std::int64_t> encode(std::string_view text) const {
    std::vector<std::int64_t> labels;
    for (const std::string& token : tokenize(text, kind_)) {
      const auto found = labels_.find(token);
      if (found == labels_.end())
        detail::fail("Vocabulary: unknown tokens ", detail::quoted_list(unknown_tokens(text)));
      labels.push_back(found->second);
    }
    return labels;
  }

  /// Normalised text. Blanks give nothing; repeats are the decoder's to merge.
  [[nodiscard]] std::string decode(std::span<const std::int64_t> labels) const {
    std::string text;
    for (const std::int64_t label : labels) {
      if (label < 0 || label >= classes()) detail::fail("Vocabulary: class ", label, " is not below ", classes());
      if (label != blank()) text.append(tokens_[label - 1]).append(kind_ == TokenKind::words ? " " : "");
    }
    return normalize_text(text);
  }

  friend bool operator==(const Vocabulary&, const Vocabulary&) = default;

 private:
  TokenKind kind_ = TokenKind::chars;
  std::vector<std::string> tokens_;
  std::map<std::string, std::int64_t> labels_;
};

}  // namespace speech
}  // namespace tensorlab
