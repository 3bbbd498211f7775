// Vocabularies of subwords, through SentencePiece. Compile with -DTENSORLAB_WITH_SENTENCEPIECE, and link with
// -lsentencepiece_train -lsentencepiece. Without the macro, both functions throw, but a stored model still transcribes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/vocabulary.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include <algorithm>
#include <cmath>
#include <memory>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/speech/text/sentencepiece/tokenizer.hpp"
#include "tensorlab/speech/text/sentencepiece/word_counts.hpp"
#endif

namespace tensorlab {
namespace speech {

/// How subwords are chosen: by a unigram language model, or by byte-pair encoding.
enum class SubwordAlgorithm : std::uint8_t { unigram, bpe };

struct SubwordOptions {
  /// The most classes, the blank among them. By default there is one for each different character, and a quarter of the
  /// square root of the number of all characters for longer pieces, but at most 1,000 of those.
  std::optional<std::int64_t> size;
  SubwordAlgorithm algorithm = SubwordAlgorithm::unigram;
  TextNormalizer normalizer;
  BlankPlace blank = BlankPlace::first;
  /// Whether a tag such as [noise] is ordinary text. By default it is left out.
  bool tags_are_text = false;
};

/// Learns subwords from the normalised `texts`. Every character of them is a token, and the same texts always give the
/// same vocabulary. Texts with too few different words give fewer classes than `size`; a `size` that leaves no room for
/// their characters throws. Of more than 8 MiB of text, a sample of that size is used.
///
/// It turns SentencePiece's progress messages off for the whole process.
Vocabulary train_subwords(std::span<const std::string> texts, const SubwordOptions& options = {});

/// The vocabulary of a .model file from SentencePiece's trainer. Each class is the id of its piece. A first blank takes
/// the class of piece 0 if that is <unk> or a control piece, and otherwise comes before it. If the model applies NFKC
/// or folds case, so does the vocabulary's normaliser.
Vocabulary read_subwords(const std::filesystem::path& path, const VocabularyOptions& options = {});

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::SubwordAlgorithm> = std::to_array<std::string_view>({"unigram", "bpe"});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace subwords {

/// An acoustic model must hear each piece many times. This gives 50 for an hour of English, and 520 for 100 hours.
inline std::int64_t usual_longer_pieces(std::int64_t characters) {
  return std::min<std::int64_t>(std::llround(std::sqrt(static_cast<double>(characters)) / 4), 1000);
}

/// References are scored after our normaliser, so it must do what the model's own rules do to the training targets.
inline void follow_rules(const std::string& rules, speech::TextNormalizer& normalizer) {
  if (rules.empty()) return;
  const bool folds_case = rules == "nmt_nfkc_cf" || rules == "nfkc_cf";
  if (!folds_case && rules != "nmt_nfkc" && rules != "nfkc") {
    fail("has the normalisation rules ", in_quotes(printable(rules)),
         ", but only identity, nfkc, nmt_nfkc, nfkc_cf and nmt_nfkc_cf are supported");
  }
  if (folds_case && normalizer.letter_case == speech::LetterCase::upper)
    fail("turns all text into lower case (", rules, "), so it cannot be used for upper case");
  normalizer.nfkc = true;
  if (folds_case) normalizer.letter_case = speech::LetterCase::lower;
}

inline speech::Vocabulary vocabulary_of(std::string bytes, speech::VocabularyOptions options) {
  const auto tokenizer = std::make_shared<const SentencePieceTokenizer>(std::move(bytes));
  follow_rules(tokenizer->model().rules, options.normalizer);
  std::vector<std::string> tokens = tokenizer->model().tokens;
  if (options.blank == speech::BlankPlace::first && is_control_token(tokens.front())) tokens.erase(tokens.begin());
  return {tokenizer, std::move(tokens), options};
}

}  // namespace subwords
#endif

}  // namespace detail

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace speech {

TENSORLAB_COMPILED Vocabulary train_subwords(std::span<const std::string> texts, const SubwordOptions& options) {
  constexpr std::int64_t largest = 1'000'000;
  const VocabularyOptions general{options.blank, options.normalizer, options.tags_are_text};
  const detail::subwords::WordCounts words(texts, detail::normalizer_of(general));
  if (words.characters() == 0) detail::fail("train_subwords: there is no text to learn subwords from");
  // A first blank takes the class of <unk>.
  const std::int64_t added = options.blank == BlankPlace::first ? 0 : 1, least = words.alphabet() + 1 + added;
  const std::int64_t size = options.size.value_or(least + detail::subwords::usual_longer_pieces(words.characters()));
  if (size < least || size > largest) {
    detail::fail(detail::option_name("SubwordOptions::size"), " is ", size, ", but must be from ", least, " to ",
                 largest, ", since the texts have ", detail::count_of(words.alphabet(), "different character"));
  }
  return detail::subwords::vocabulary_of(
      detail::subwords::train_model({words.rows(), to_string(options.algorithm), size - added, words.marks_words()}),
      general);
}

TENSORLAB_COMPILED Vocabulary read_subwords(const std::filesystem::path& path, const VocabularyOptions& options) {
  constexpr std::int64_t largest = 64 << 20;
  if (detail::InputFile(path).size() > largest)
    detail::fail<FileError>(path, ": is larger than 64 MiB, so it is not a SentencePiece model");
  std::string bytes = io::read_file(path);
  if (!bytes.empty() && detail::is_text(bytes))
    detail::fail<FileError>(path, ": is a text file, but subwords need SentencePiece's binary .model file");
  try {
    return detail::subwords::vocabulary_of(std::move(bytes), options);
  } catch (const Error& error) {
    detail::fail<FileError>(path, ": ", error.what());
  }
}

}  // namespace speech
#endif

}  // namespace tensorlab
