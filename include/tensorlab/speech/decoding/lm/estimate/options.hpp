// What the estimator of language models is told, and what it reports.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/decoding/options.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab {
namespace speech {

/// How a file holds its sentences.
enum class SentenceFormat : std::uint8_t {
  automatic,  ///< A manifest, a list with ids or plain text, judged by the name and the first lines.
  text,       ///< Each line is a sentence.
  ids,        ///< Each line is an id and a sentence, as in Kaldi's `text`.
};

struct KneserNeyOptions {
  int order = 3;  ///< From 1 to 16.
  /// For each order from 1 on: an n-gram that occurs this often or less is left out. The numbers must not decrease,
  /// and the last one also holds for the higher orders.
  std::vector<std::int64_t> prune;
  std::optional<std::int64_t> max_words;  ///< Only so many of the most frequent words are kept; others become <unk>.
  /// A file with a word at the start of each line, such as a pronunciation dictionary. The model gets all of these
  /// words, and others become <unk>.
  std::filesystem::path word_list;

  /// `automatic` takes tokens if most of the text is in a script without spaces, or if the vocabulary cannot part
  /// words. Without a vocabulary, tokens are characters.
  LmUnit unit = LmUnit::automatic;
  std::optional<Vocabulary> vocabulary;          ///< The acoustic model's. Its normaliser replaces `normalizer`.
  TextNormalizer normalizer{.drop_tags = true};  ///< For the sentences, if there is no vocabulary.

  SentenceFormat format = SentenceFormat::automatic;
  std::string encoding;  ///< Of every file without a byte-order mark, such as "gbk". By default UTF-8.
  std::vector<std::filesystem::path> held_out;  ///< Files on which the finished model's perplexity is measured.

  /// The most that estimating takes, whatever the length of the text. The words must fit; n-grams go to the disk.
  std::int64_t memory_bytes = 1'000'000'000;
  std::filesystem::path temporary_folder;  ///< By default that of the output.
};

/// One order of an estimated model.
struct NgramOrderReport {
  std::int64_t ngrams = 0;  ///< In the file.
  std::int64_t pruned = 0;
  std::array<double, 3> discounts{};  ///< For counts of 1, of 2, and of 3 or more.
  /// The text was too small or too regular to give discounts, so they are 0.5, 1 and 1.5.
  bool used_fallback = false;
};

/// How well a model predicts held-out text. The end of each sentence counts as a word.
struct HeldOutScore {
  std::int64_t sentences = 0;
  std::int64_t words = 0;
  std::int64_t unknown_words = 0;
  double perplexity = 0;
  double perplexity_of_known = 0;  ///< Without the unknown words.
};

/// What `estimate_kneser_ney` did.
struct KneserNeyReport {
  LmUnit unit = LmUnit::word;  ///< Never `automatic`.
  std::int64_t sentences = 0;
  std::int64_t words = 0;          ///< Or tokens.
  std::int64_t unknown_words = 0;  ///< Those that were counted as <unk>.
  std::vector<NgramOrderReport> orders;
  std::optional<HeldOutScore> held_out;

  /// For people: the size of the text, a line for each order, and the perplexity.
  [[nodiscard]] std::string string() const;
  /// One line of JSON.
  [[nodiscard]] std::string json() const;
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::SentenceFormat> = std::to_array<std::string_view>({"auto", "text", "ids"});

}  // namespace detail
}  // namespace tensorlab
