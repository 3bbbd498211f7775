// The language model that a model folder may bring, in the layout of pyctcdecode and Wav2Vec2ProcessorWithLM.
#pragma once

#include <filesystem>
#include <memory>
#include <numbers>
#include <optional>
#include <set>
#include <string>

#include "tensorlab/speech/decoding/options.hpp"
#include "tensorlab/speech/folder/description.hpp"

namespace tensorlab {
namespace speech {

/// The file in a model folder's language_model/, and the weights that its attrs.json gives it.
struct FolderLanguageModel {
  std::filesystem::path path;
  bool is_arpa = false;  ///< Otherwise it is in KenLM's binary format, which cannot be read.
  double lm_weight = BeamSearchOptions().lm_weight;
  double word_score = BeamSearchOptions().word_score;
  double unknown_token_score = BeamSearchOptions().unknown_token_score;

  /// Reads the ARPA file, and gives `options` with it. Its weights replace those that are at their defaults.
  [[nodiscard]] BeamSearchOptions added_to(BeamSearchOptions options = {}) const {
    const BeamSearchOptions usual;
    options.lm = std::make_shared<const NgramModel>(path);
    if (options.lm_weight == usual.lm_weight) options.lm_weight = lm_weight;
    if (options.word_score == usual.word_score) options.word_score = word_score;
    if (options.unknown_token_score == usual.unknown_token_score) options.unknown_token_score = unknown_token_score;
    return options;
  }
};

}  // namespace speech

namespace detail::model_folder {

inline constexpr const char* language_model_folder = "language_model";

inline void read_weights(const Json& attributes, speech::FolderLanguageModel& model) {
  // pyctcdecode charges a base-10 logarithm for an unknown word, which it takes to have six letters.
  constexpr double per_token = std::numbers::ln10 / 6;
  if (const Json* alpha = given(attributes, "alpha")) model.lm_weight = alpha->number();
  if (const Json* beta = given(attributes, "beta")) model.word_score = beta->number();
  if (const Json* offset = given(attributes, "unk_score_offset"))
    model.unknown_token_score = offset->number() * per_token;
  if (given(attributes, "score_boundary") != nullptr && !is_on(attributes, "score_boundary")) {
    fail(
        "score_boundary is false, but the start and end of a sentence are always scored; set it to true, or choose "
        "the language model yourself");
  }
}

inline std::optional<speech::FolderLanguageModel> find_language_model(const std::filesystem::path& model_folder) {
  const std::filesystem::path folder = model_folder / language_model_folder;
  std::error_code error;
  if (!is_directory(folder, error)) return std::nullopt;
  std::set<std::string> arpa, binary;
  for (std::filesystem::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    const std::string name = next->path().filename(), lower = lower_case(name);
    if (name.starts_with('.')) continue;
    if (lower.ends_with(".arpa") || lower.ends_with(".arpa.gz")) arpa.insert(name);
    if (lower.ends_with(".bin") || lower.ends_with(".binary") || lower.ends_with(".klm")) binary.insert(name);
  }
  if (error) fail_with_errno(folder, "list", error.value());
  if (arpa.size() > 1) {
    fail<FileError>(folder, ": has several ARPA files, ", quoted_list(arpa),
                    "; keep one, or choose the language model yourself");
  }
  if (arpa.empty() && binary.empty()) return std::nullopt;
  if (arpa.empty()) return speech::FolderLanguageModel{folder / *binary.begin()};

  speech::FolderLanguageModel model{folder / *arpa.begin(), true};
  Description settings{folder, {}};
  if (is_present(folder / "attrs.json")) settings.add("attrs.json", io::read_text(folder / "attrs.json"));
  settings.read_if_present("attrs.json", [&](const Json& root) { read_weights(root, model); });
  return model;
}

}  // namespace detail::model_folder
}  // namespace tensorlab
