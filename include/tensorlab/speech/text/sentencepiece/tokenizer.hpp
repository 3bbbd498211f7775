// The tokenizer of a SentencePiece model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/text/sentencepiece/library.hpp"

namespace tensorlab::detail::subwords {
inline namespace TENSORLAB_SUBWORDS_BUILD {

/// Its tokens are the pieces with a space in place of U+2581: " the", "at", "<0xE4>".
class SentencePieceTokenizer final : public speech::Tokenizer {
 public:
  static constexpr const char* stored_name = "sentencepiece";

  /// What it throws follows the name of the file.
  explicit SentencePieceTokenizer(std::string bytes) : bytes_(std::move(bytes)), encoder_(bytes_) {}

  [[nodiscard]] const ModelFile& model() const { return encoder_.model(); }

  [[nodiscard]] std::string name() const override { return stored_name; }
  [[nodiscard]] std::vector<std::string> split(std::string_view text) const override { return encoder_.split(text); }
  [[nodiscard]] std::string text_of(std::string_view token) const override {
    const auto byte = byte_of(token);
    return byte ? std::string(1, static_cast<char>(*byte)) : Tokenizer::text_of(token);
  }
  [[nodiscard]] bool is_control(std::string_view token) const override { return is_control_token(token); }
  [[nodiscard]] std::optional<speech::TokenizerFile> file() const override { return {{"tokenizer.model", bytes_}}; }

 private:
  std::string bytes_;
  Encoder encoder_;
};

}  // namespace TENSORLAB_SUBWORDS_BUILD
}  // namespace tensorlab::detail::subwords
