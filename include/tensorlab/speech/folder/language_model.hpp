// The language model that a model folder may bring, in the layout of pyctcdecode and Wav2Vec2ProcessorWithLM.
#pragma once

#include <filesystem>
#include <limits>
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
  double unknown_word_score = BeamSearchOptions().unknown_word_score;
  LmUnit lm_unit = LmUnit::automatic;
  std::optional<std::filesystem::path> lexicon;  ///< The one that the weights were tuned with, if any.

  /// Reads the files, and gives `options` with them. Its settings replace those that are at their defaults.
  [[nodiscard]] BeamSearchOptions added_to(BeamSearchOptions options = {}) const {
    const BeamSearchOptions usual;
    options.lm = std::make_shared<const NgramModel>(path);
    if (options.lm_weight == usual.lm_weight) options.lm_weight = lm_weight;
    if (options.word_score == usual.word_score) options.word_score = word_score;
    if (options.unknown_token_score == usual.unknown_token_score) options.unknown_token_score = unknown_token_score;
    if (options.unknown_word_score == usual.unknown_word_score) options.unknown_word_score = unknown_word_score;
    if (options.lm_unit == usual.lm_unit) options.lm_unit = lm_unit;
    if (!options.lexicon && lexicon) options.lexicon = std::make_shared<const Lexicon>(*lexicon);
    return options;
  }
};

}  // namespace speech

namespace detail::model_folder {

inline constexpr const char* language_model_folder = "language_model";
inline constexpr const char* attributes_file = "attrs.json";
inline constexpr const char* unigrams_file = "unigrams.txt";
// pyctcdecode refuses further keys in attrs.json, and further files unless their names start like these.
inline constexpr const char* search_file = "__tensorlab.json";
inline constexpr const char* lexicon_file = "__lexicon.txt";
inline constexpr int search_file_version = 1;

/// pyctcdecode charges a base-10 logarithm for an unknown word, which it takes to have six letters.
inline constexpr double token_score_per_offset = std::numbers::ln10 / 6;

inline bool is_arpa_name(const std::string& name) {
  const std::string lower = lower_case(name);
  return !name.starts_with('.') && (lower.ends_with(".arpa") || lower.ends_with(".arpa.gz"));
}

inline bool is_kenlm_binary_name(const std::string& name) {
  const std::string lower = lower_case(name);
  return !name.starts_with('.') && (lower.ends_with(".bin") || lower.ends_with(".binary") || lower.ends_with(".klm"));
}

/// Sorted. There are none if `folder` is not a folder.
inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  if (!is_directory(folder, error)) return names;
  for (std::filesystem::directory_iterator next(folder, error), end; next != end; next.increment(error))
    names.insert(next->path().filename());
  if (error) fail_with_errno(folder, "list", error.value());
  return names;
}

/// A stored offset of 0 makes letters free. It does not leave them to the search, as an option of 0 does.
inline double token_score_of(double offset) {
  return offset == 0 ? -std::numeric_limits<double>::min() : offset * token_score_per_offset;
}

inline void read_weights(const Json& attributes, speech::FolderLanguageModel& model) {
  if (const Json* alpha = given(attributes, "alpha")) model.lm_weight = alpha->number();
  if (const Json* beta = given(attributes, "beta")) model.word_score = beta->number();
  if (const Json* offset = given(attributes, "unk_score_offset"))
    model.unknown_token_score = token_score_of(offset->number());
  if (given(attributes, "score_boundary") != nullptr && !is_on(attributes, "score_boundary")) {
    fail(
        "score_boundary is false, but the start and end of a sentence are always scored; set it to true, or choose "
        "the language model yourself");
  }
}

/// What attrs.json cannot say. If its offset has been edited since both were written, the offset counts.
inline void read_search_settings(const Json& root, speech::FolderLanguageModel& model) {
  if (const std::int64_t version = root["version"].integer(); version != search_file_version)
    fail("has format version ", version, ", but this tensorlab reads version ", search_file_version);
  if (model.unknown_token_score == token_score_of(root["unk_score_offset"].number()))
    model.unknown_token_score = root["unknown_token_score"].number();
  model.unknown_word_score = root["unknown_word_score"].number();
  model.lm_unit = speech::from_string<speech::LmUnit>(root["lm_unit"].text());
}

inline std::optional<speech::FolderLanguageModel> find_language_model(const std::filesystem::path& model_folder) {
  const std::filesystem::path folder = model_folder / language_model_folder;
  std::set<std::string> arpa, binary;
  for (const std::string& name : names_in(folder)) {
    if (is_arpa_name(name)) arpa.insert(name);
    if (is_kenlm_binary_name(name)) binary.insert(name);
  }
  if (arpa.size() > 1) {
    fail<FileError>(folder, ": has several ARPA files, ", quoted_list(arpa),
                    "; keep one, or choose the language model yourself");
  }
  if (arpa.empty() && binary.empty()) return std::nullopt;
  if (arpa.empty()) return speech::FolderLanguageModel{folder / *binary.begin()};

  speech::FolderLanguageModel model{folder / *arpa.begin(), true};
  Description settings{folder, {}};
  for (const char* name : {attributes_file, search_file}) {
    if (is_present(folder / name)) settings.add(name, io::read_text(folder / name));
  }
  settings.read_if_present(attributes_file, [&](const Json& root) { read_weights(root, model); });
  settings.read_if_present(search_file, [&](const Json& root) { read_search_settings(root, model); });
  if (is_present(folder / lexicon_file)) model.lexicon = folder / lexicon_file;
  return model;
}

}  // namespace detail::model_folder
}  // namespace tensorlab
