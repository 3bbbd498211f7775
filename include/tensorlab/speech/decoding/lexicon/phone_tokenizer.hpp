// The tokenizer that looks words up in a lexicon.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lexicon/word_list.hpp"
#include "tensorlab/speech/lexicon.hpp"
#include "tensorlab/speech/tokenizer.hpp"

namespace tensorlab::detail {

class PhoneTokenizer final : public speech::Tokenizer {
 public:
  static constexpr const char* file_name = "lexicon.txt";

  PhoneTokenizer(std::shared_ptr<const speech::Lexicon> lexicon, const speech::TextNormalizer& normalizer)
      : lexicon_(std::move(lexicon)), words_({}, normalizer) {
    if (!lexicon_) fail("phone_tokenizer: the lexicon is null");
    phones_.insert(lexicon_->tokens().begin(), lexicon_->tokens().end());
    words_.reserve(lexicon_->words().size());
    for (const LexiconEntry& entry : lexicon_->entries().all) {
      const std::int32_t word = words_.add(lexicon_->words()[entry.word]);
      if (word == std::ssize(chosen_)) chosen_.push_back(entry);
      if (word != WordList::none && entry.probability > chosen_[word].probability) chosen_[word] = entry;
    }
  }

  /// The reverse of `file`.
  static std::shared_ptr<const PhoneTokenizer> load(std::string_view bytes, const speech::TextNormalizer& normalizer) {
    return std::make_shared<const PhoneTokenizer>(
        std::make_shared<const speech::Lexicon>(speech::Lexicon::from_text(bytes, file_name)), normalizer);
  }

  [[nodiscard]] const std::shared_ptr<const speech::Lexicon>& lexicon() const { return lexicon_; }

  [[nodiscard]] std::string name() const override { return to_string(kind()); }
  [[nodiscard]] speech::TokenKind kind() const override { return speech::TokenKind::phones; }
  [[nodiscard]] std::optional<speech::TokenizerFile> file() const override {
    return speech::TokenizerFile{file_name, lexicon_->string()};
  }

  [[nodiscard]] std::vector<std::string> split(std::string_view text) const override {
    std::vector<std::string> tokens;
    for (const WordList::Piece& piece : words_.split(text)) {
      if (piece.word == WordList::none) {
        // The word "B" must not pass for the phone. No token has a space.
        tokens.push_back(phones_.contains(piece.text) ? piece.text + " (the word)" : piece.text);
        continue;
      }
      for (const std::int32_t token : lexicon_->entries().tokens_of(chosen_[piece.word]))
        tokens.push_back(lexicon_->tokens()[token]);
    }
    return tokens;
  }

 private:
  std::shared_ptr<const speech::Lexicon> lexicon_;
  std::set<std::string_view> phones_;
  WordList words_;
  std::vector<LexiconEntry> chosen_;  // for each word
};

}  // namespace tensorlab::detail
