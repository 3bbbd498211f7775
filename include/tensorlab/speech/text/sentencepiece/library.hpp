// Every call of the SentencePiece library, or the refusal of a build without it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/text/sentencepiece/pieces.hpp"

#ifdef TENSORLAB_WITH_SENTENCEPIECE
#if !__has_include(<sentencepiece_trainer.h>)
#error \
    "TENSORLAB_WITH_SENTENCEPIECE needs SentencePiece: apt install libsentencepiece-dev, or conda install libsentencepiece"
#endif
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <unordered_map>

#include "tensorlab/speech/text/sentencepiece/model_file.hpp"
#endif

// What differs between the two builds has different symbols, so the linker cannot mix two classes into one.
#ifdef TENSORLAB_WITH_SENTENCEPIECE
#define TENSORLAB_SUBWORDS_BUILD with_sentencepiece
#else
#define TENSORLAB_SUBWORDS_BUILD without_sentencepiece
#endif

namespace tensorlab::detail::subwords {

struct TrainingJob {
  std::vector<std::string> rows;  ///< "text TAB count"
  std::string algorithm;
  std::int64_t pieces = 0;  ///< The most, with <unk>.
  bool marks_first_word = true;
};

inline namespace TENSORLAB_SUBWORDS_BUILD {
#ifdef TENSORLAB_WITH_SENTENCEPIECE
inline constexpr bool has_library = true;

class Encoder {
 public:
  /// What it throws follows the name of the file.
  explicit Encoder(std::string_view bytes) : model_(read_model(bytes)) {
    const auto status = processor_.LoadFromSerializedProto({bytes.data(), bytes.size()});
    if (!status.ok()) fail("is damaged: SentencePiece says ", in_quotes(printable(status.error_message())));
  }

  [[nodiscard]] const ModelFile& model() const { return model_; }

  [[nodiscard]] std::vector<std::string> split(std::string_view text) const {
    std::vector<std::string> pieces;
    const auto status = processor_.Encode({text.data(), text.size()}, &pieces);
    if (!status.ok()) fail("SentencePiece cannot encode ", in_quotes(text), ": ", status.error_message());
    for (std::string& piece : pieces) piece = token_of(std::move(piece));
    return pieces;
  }

 private:
  ModelFile model_;
  sentencepiece::SentencePieceProcessor processor_;
};

class RowIterator final : public sentencepiece::SentenceIterator {
 public:
  explicit RowIterator(const std::vector<std::string>& rows) : rows_(rows) {}

  [[nodiscard]] bool done() const override { return at_ == rows_.size(); }
  void Next() override { ++at_; }
  [[nodiscard]] const std::string& value() const override { return rows_[at_]; }
  [[nodiscard]] sentencepiece::util::Status status() const override { return {}; }

 private:
  const std::vector<std::string>& rows_;
  std::size_t at_ = 0;
};

/// The bytes of a model file.
inline std::string train_model(const TrainingJob& job) {
  // A small text has few candidates to prune, and so few rounds. With the usual two steps of EM in each, many of its
  // words would stay a lone space and a piece.
  constexpr std::size_t small_text = 100'000;
  std::size_t size = 0;
  for (const std::string& row : job.rows) size += row.size();
  const std::unordered_map<std::string, std::string> settings{
      {"model_type", job.algorithm},
      {"vocab_size", std::to_string(job.pieces)},
      {"hard_vocab_limit", "false"},
      {"input_format", "tsv"},
      {"normalization_rule_name", "identity"},
      {"add_dummy_prefix", job.marks_first_word ? "true" : "false"},
      {"character_coverage", "1"},
      {"num_sub_iterations", size < small_text ? "10" : "2"},
      {"bos_id", "-1"},
      {"eos_id", "-1"},
      {"num_threads", "1"},  // The order of its sums, and so the pieces, depend on this.
      {"minloglevel", "2"}};
  RowIterator rows(job.rows);
  std::string bytes;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, &rows, &bytes);
  if (!status.ok()) fail("train_subwords: SentencePiece failed: ", status.error_message());
  return bytes;
}
#else
inline constexpr bool has_library = false;

[[noreturn]] inline void refuse_encoding() {
  fail(
      "text cannot be cut into subwords, since this program was built without SentencePiece "
      "(TENSORLAB_WITH_SENTENCEPIECE)");
}

class Encoder {
 public:
  explicit Encoder(std::string_view /*bytes*/) {}

  [[nodiscard]] static const ModelFile& model() { refuse_encoding(); }
  [[nodiscard]] static std::vector<std::string> split(std::string_view /*text*/) { refuse_encoding(); }
};

inline std::string train_model(const TrainingJob& /*job*/) { refuse_encoding(); }
#endif
}  // namespace TENSORLAB_SUBWORDS_BUILD

}  // namespace tensorlab::detail::subwords
