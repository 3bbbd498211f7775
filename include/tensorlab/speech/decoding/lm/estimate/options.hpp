// What the estimator of language models is told, and what it reports.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/option_name.hpp"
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
  /// words, and others become <unk>. For a Chinese text, ASRT's dict.txt gives its characters.
  std::filesystem::path word_list;

  /// `automatic` takes tokens if most of the text is in a script without spaces, or if the vocabulary cannot part
  /// words. Without a vocabulary, tokens are characters.
  LmUnit unit = LmUnit::automatic;
  std::optional<Vocabulary> vocabulary;  ///< The acoustic model's, for its normaliser and its tokens.
  /// Steps in addition to the vocabulary's own. Without a vocabulary, tags such as [noise] are left out too.
  TextNormalizer normalizer;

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

inline constexpr int max_estimated_order = 16;

inline void check_options(const speech::KneserNeyOptions& options) {
  constexpr std::int64_t least_bytes = 10'000'000;
  const auto refuse = [](const char* field, const auto&... parts) { fail(option_name(field), parts...); };
  if (options.order < 1 || options.order > max_estimated_order)
    refuse("KneserNeyOptions::order", " must be from 1 to ", max_estimated_order, ", not ", options.order);
  if (std::ssize(options.prune) > options.order) {
    refuse("KneserNeyOptions::prune", " has ", options.prune.size(), " numbers, but the model has only ",
           count_of(options.order, "order"));
  }
  if (!std::ranges::is_sorted(options.prune) || (!options.prune.empty() && options.prune[0] < 0))
    refuse("KneserNeyOptions::prune", " must be at least 0, and must not decrease from one order to the next");
  if (options.max_words && *options.max_words < 1) refuse("KneserNeyOptions::max_words", " must be at least 1");
  if (options.memory_bytes < least_bytes) refuse("KneserNeyOptions::memory_bytes", " must give at least 10 MB");
}

}  // namespace detail
}  // namespace tensorlab
