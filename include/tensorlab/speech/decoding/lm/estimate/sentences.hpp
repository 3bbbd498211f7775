// From lines of text to the words or tokens that a language model counts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/backend/cpu/threads.hpp"
#include "tensorlab/speech/decoding/lm/estimate/options.hpp"
#include "tensorlab/speech/metrics.hpp"

namespace tensorlab::detail::kneser_ney {

/// Normalises lines in batches, on all threads. The first batch settles the unit.
class SentenceSplitter {
 public:
  /// Gets a sentence that is not empty, with a space between its words.
  using Use = std::function<void(std::string_view)>;

  explicit SentenceSplitter(const speech::KneserNeyOptions& options)
      : vocabulary_(options.vocabulary ? &*options.vocabulary : nullptr),
        normalizer_((vocabulary_ ? vocabulary_->normalizer() : speech::TextNormalizer{.drop_tags = true})
                        .with(options.normalizer)),
        unit_(options.unit) {}

  void add(std::string_view line, const Use& use) {
    constexpr std::size_t batch_bytes = 1 << 18;
    waiting_bytes_ += lines_.emplace_back(line).size() + sizeof(std::string);
    if (waiting_bytes_ >= batch_bytes) flush(use);
  }

  void flush(const Use& use) {
    if (lines_.empty()) return;
    if (!is_settled_) settle_unit();
    cpu::parallel_for(std::ssize(lines_), 10 * waiting_bytes_ / lines_.size(), [this](auto begin, auto end) {
      for (auto i = begin; i < end; ++i) lines_[i] = sentences_of(lines_[i]);
    });
    for (std::string_view rest : lines_) {
      for (std::size_t end = 0; !rest.empty(); rest.remove_prefix(std::min(end + 1, rest.size()))) {
        end = std::min(rest.find('\n'), rest.size());
        if (end > 0) use(rest.substr(0, end));
      }
    }
    lines_.clear();
    waiting_bytes_ = 0;
  }

  [[nodiscard]] speech::LmUnit unit() const { return unit_; }
  /// Whether the text starts mostly in a script without spaces.
  [[nodiscard]] bool is_unspaced() const { return is_unspaced_; }
  /// Whether the units are the vocabulary's tokens.
  [[nodiscard]] bool uses_tokens() const { return unit_ == speech::LmUnit::token && vocabulary_ != nullptr; }

  /// The word that stands for a token in an ARPA file, where spaces part the words.
  static std::string written(std::string token) {
    if (token == " ") return "<space>";
    for (std::size_t at = 0; (at = token.find(' ', at)) != std::string::npos;) token.replace(at, 1, "\u2581");
    return token;
  }

  /// The words or tokens of a text without marks, with a space between them.
  [[nodiscard]] std::string units_of(std::string_view text) const {
    std::string plain = normalizer_(text);
    if (unit_ == speech::LmUnit::word || plain.empty()) return plain;
    std::string units;
    for (std::string& token :
         uses_tokens() ? vocabulary_->tokenizer()->split(plain) : scored_tokens(plain, speech::TokenKind::chars)) {
      units.append(units.empty() ? "" : " ").append(written(std::move(token)));
    }
    return units;
  }

 private:
  void settle_unit() {
    std::int64_t unspaced = 0, words = 0;
    for (const std::string& line : lines_) {
      bool in_word = false;
      for_each_code_point(normalizer_(line), [&](const CodePoint& point) {
        const bool stands_alone = is_scored_by_character(point.value);
        unspaced += stands_alone ? 1 : 0;
        words += stands_alone || (point.value != ' ' && !in_word) ? 1 : 0;
        in_word = !stands_alone && point.value != ' ';
      });
    }
    is_unspaced_ = 2 * unspaced > words;
    const auto has_token = [this](const auto& holds) { return std::ranges::any_of(vocabulary_->tokens(), holds); };
    const auto writes_script = [](const std::string& token) {
      return !token.empty() && is_scored_by_character(last_code_point(token).value);
    };
    // A model of pinyin gives Chinese characters through a lexicon, so its tokens say nothing about this text.
    if (vocabulary_ != nullptr && is_unspaced_ && !has_token(writes_script)) vocabulary_ = nullptr;
    if (unit_ == speech::LmUnit::automatic) {
      const bool lacks_words =
          vocabulary_ != nullptr && (vocabulary_->kind() == speech::TokenKind::syllables ||
                                     (vocabulary_->kind() == speech::TokenKind::chars &&
                                      !has_token([](const std::string& token) { return token.starts_with(' '); })));
      unit_ = is_unspaced_ || lacks_words ? speech::LmUnit::token : speech::LmUnit::word;
    }
    // Words need their spaces even if the acoustic model cannot write them, as with a lexicon.
    if (unit_ == speech::LmUnit::word) normalizer_.drop_spaces = false;
    is_settled_ = true;
  }

  /// With a line break for each <s> and </s>. The marks are found first, since the normaliser would change them.
  [[nodiscard]] std::string sentences_of(std::string_view line) const {
    std::string result;
    const auto append = [&](std::string units) {
      if (result.empty()) return void(result = std::move(units));
      if (!units.empty()) result.append(result.ends_with('\n') ? "" : " ").append(units);
    };
    std::size_t done = 0;
    for (std::size_t at = line.find('<'); at != std::string_view::npos; at = line.find('<', at + 1)) {
      const std::string mark = lower_case(tag_at(line, at));
      if (mark != "<s>" && mark != "</s>" && mark != "<unk>") continue;
      append(units_of(line.substr(done, at - done)));
      mark == "<unk>" ? append(mark) : void(result += '\n');
      done = at + tag_at(line, at).size();
    }
    append(units_of(line.substr(done)));
    return result;
  }

  const speech::Vocabulary* vocabulary_;
  speech::TextNormalizer normalizer_;
  speech::LmUnit unit_;
  bool is_settled_ = false;
  bool is_unspaced_ = false;
  std::vector<std::string> lines_;
  std::size_t waiting_bytes_ = 0;
};

/// Calls `use` for each word of a sentence that a SentenceSplitter gave.
template <class Use>
void for_each_word(std::string_view sentence, const Use& use) {
  for (std::size_t end = 0; !sentence.empty(); sentence.remove_prefix(std::min(end + 1, sentence.size()))) {
    end = std::find(sentence.begin(), sentence.end(), ' ') - sentence.begin();
    use(sentence.substr(0, end));
  }
}

}  // namespace tensorlab::detail::kneser_ney
