// What SentencePiece's trainer is shown of a corpus.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/speech/text/sentencepiece/pieces.hpp"

namespace tensorlab::detail::subwords {

/// No piece spans two words, so the trainer needs only how often each word occurs. Of a large corpus, a sample of the
/// words is counted, but every character is kept.
class WordCounts {
 public:
  /// This bounds the trainer's memory. It also computes its coverage in `float`, and so would lose the rarest
  /// characters among more than 2^24.
  static constexpr std::size_t sample_bytes = 8 << 20;

  WordCounts(std::span<const std::string> texts, const speech::TextNormalizer& normalizer,
             std::size_t most_bytes = sample_bytes)
      : room_(most_bytes + most_bytes / 4) {
    double bytes = 1;
    for (const std::string& text : texts) bytes += static_cast<double>(text.size() + 1);
    share_ = static_cast<double>(most_bytes) / bytes;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (!is_text(texts[i])) fail("train_subwords: text ", i, " is not UTF-8 text");
      add_text(token_of(normalizer(texts[i])));
    }
    for (std::int32_t value = 0; value < std::ssize(in_corpus_); ++value) {
      alphabet_ += in_corpus_[value] ? 1 : 0;
      if (!in_corpus_[value] || in_sample_[value]) continue;
      std::string character;
      append_code_point(character, value);
      ++counts_[character];
    }
    marks_words_ = has_space_ || !(normalizer.drop_spaces || 2 * unspaced_ > characters_);
    // The unigram trainer ends the process if it expects no piece at all, as it can in a run of one character. A word's
    // mark prevents that, and so does a text of one character.
    if (!marks_words_ && !counts_.empty()) ++counts_[std::string(first_code_point(counts_.begin()->first).bytes)];
  }

  /// How many the whole corpus has, without its spaces.
  [[nodiscard]] std::int64_t characters() const { return characters_; }
  /// The pieces of one character that the corpus needs, the space among them.
  [[nodiscard]] std::int64_t alphabet() const { return alphabet_ + (marks_words_ ? 1 : 0); }
  /// False for Chinese or Japanese without any space, where a mark would only repeat the pieces that start a text.
  [[nodiscard]] bool marks_words() const { return marks_words_; }

  /// "text TAB count", in an order that does not depend on that of the corpus.
  [[nodiscard]] std::vector<std::string> rows() const {
    std::vector<std::string> rows;
    for (const auto& [word, count] : counts_) {
      // The unigram trainer considers a string only if it has seen two different things after it.
      const std::int64_t paired = marks_words_ && count >= 2 ? 2 : 0;
      if (paired > 0) rows.push_back(message(word, ' ', word, "\t1"));
      if (count > paired) rows.push_back(word + '\t' + std::to_string(count - paired));
    }
    return rows;
  }

 private:
  void add_text(std::string_view text) {
    constexpr std::size_t longest = 1024;      // The trainer skips a row of more than 4192 bytes,
    constexpr std::int32_t reserved = 0x2585;  // or with this character, and it drops the letters of "<unk>".
    std::size_t begin = 0, at = 0;
    for_each_code_point(text, [&, this](const CodePoint& point) {
      const std::size_t here = std::exchange(at, at + point.bytes.size());
      if (point.value == ' ' || point.value == reserved) {
        has_space_ = has_space_ || point.value == ' ';
        add_word(text.substr(begin, here - begin));
        begin = at;
        return;
      }
      if (point.value >= std::ssize(in_corpus_)) {
        in_corpus_.resize(point.value + 1);
        in_sample_.resize(point.value + 1);
      }
      in_corpus_[point.value] = true;
      ++characters_;
      unspaced_ += is_unspaced_script(point.value) ? 1 : 0;
      if (at - begin < longest && !text.substr(here).starts_with("<unk>")) return;
      add_word(text.substr(begin, at - begin));
      begin = at;
    });
    add_word(text.substr(begin));
  }

  void add_word(std::string_view word) {
    if (word.empty() || word.size() >= room_) return;
    if (share_ < 1 && static_cast<double>(random_()) > share_ * std::mt19937::max()) return;
    room_ -= word.size() + 1;
    if (++counts_[std::string(word)] > 1) return;
    for_each_code_point(word, [this](const CodePoint& point) { in_sample_[point.value] = true; });
  }

  std::map<std::string, std::int64_t> counts_;
  std::vector<bool> in_corpus_, in_sample_;  // for each code point
  std::mt19937 random_;                      // with its default seed, so the sample is always the same
  std::size_t room_;  // a sample may come out larger than expected, and NFKC can make a text longer
  double share_ = 1;
  std::int64_t characters_ = 0, unspaced_ = 0, alphabet_ = 0;
  bool has_space_ = false, marks_words_ = true;
};

}  // namespace tensorlab::detail::subwords
