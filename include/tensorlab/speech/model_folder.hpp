// A model folder: weights and their description, saved and loaded together. wav2vec2 has the files of the transformers
// library, and the other models model.json and weights.safetensors.
#pragma once

#include <cmath>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/folder/inheritance.hpp"
#include "tensorlab/speech/folder/language_model.hpp"
#include "tensorlab/speech/folder/storage.hpp"
#include "tensorlab/speech/models/weight_shapes.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/models/wav2vec2/hugging_face.hpp"
#endif

namespace tensorlab {
namespace detail::model_folder {

template <class T>
bool are_finite(const T* values, std::int64_t count) {
  int has_other = 0;
#if defined(_OPENMP) && !defined(__clang__)
#pragma omp simd reduction(| : has_other)
#endif
  for (std::int64_t i = 0; i < count; ++i) has_other |= std::isfinite(convert<Precise<T>>(values[i])) ? 0 : 1;
  return has_other == 0;
}

/// The key of a tensor that holds NaN or infinity, if there is one.
template <class Module>
std::optional<std::string> non_finite_tensor(const Module& model) {
  std::optional<std::string> found;
  nn::for_each_tensor(model, [&]<class X>(const std::string& key, const X& x) {
    if constexpr (is_floating<DtypeOf<X>>) {
      safetensors::for_each_chunk(x, [&](const TensorOf<X>& chunk) {
        if (found) return;
        if constexpr (std::is_same_v<DeviceOf<X>, Cpu>) {
          if (!are_finite(packed_dense(chunk).data(), chunk.numel())) found = key;
        } else {
          if (!are_finite(chunk.to_vector().data(), chunk.numel())) found = key;
        }
      });
    }
  });
  return found;
}

/// The pattern of the keys whose shapes depend on the vocabulary.
inline std::string head_keys(const speech::ModelConfig& config) {
  return config.is_wav2vec2() ? "lm_head.*" : "output.*";
}

inline io::LoadOptions wav2vec2_key_rules(const io::SafetensorsReader& weights,
                                          const speech::Wav2Vec2Options& options) {
  io::LoadOptions rules;
  rules.ignore = {"quantizer.*", "project_hid.*", "project_q.*"};  // of pretraining
  // Only training reads it, and some checkpoints lack it.
  const bool masks = options.mask_time_prob > 0 || options.mask_feature_prob > 0;
  (masks ? rules.optional : rules.ignore).emplace_back("wav2vec2.masked_spec_embed");
  if (weights.contains("feature_projection.projection.weight")) rules.rename.emplace_back("*", "wav2vec2.*");
  return rules;
}

}  // namespace detail::model_folder

namespace speech {

/// Throws unless `save_model` may write such a model to `folder`. It changes nothing, so call it before a long run.
void check_output_folder(const std::filesystem::path& folder, const ModelConfig& config);

/// Writes a model folder, creating it if need be. A model that is there is replaced, and other files are left alone.
/// Wherever this fails or the process dies, the folder holds either the previous model or the new one.
template <class Module>
void save_model(const Module& model, const ModelConfig& config, const std::filesystem::path& folder) {
  namespace format = detail::model_folder;
  detail::check_options(config);
  if (const auto key = format::non_finite_tensor(model)) {
    detail::fail(folder, ": not saved, because '", *key, "' holds NaN or infinity");
  }
  check_output_folder(folder, config);
  std::error_code error;
  if (create_directories(folder, error); error) detail::fail_with_errno(folder, "create", error.value());
  format::replace_files(folder, config, [&](const std::filesystem::path& path, const io::SaveOptions& options) {
    io::save(model, path, options);
  });
}

/// A model folder, opened and checked.
class ModelFolder {
 public:
  explicit ModelFolder(const std::filesystem::path& folder);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const ModelConfig& config() const { return config_; }

  /// What its language_model/ holds, if anything. The model itself is not read.
  [[nodiscard]] std::optional<FolderLanguageModel> language_model() const;

  /// Internal: whether it has a last layer, and a text for that layer's classes.
  [[nodiscard]] bool can_spell() const { return has_head() && config_.vocabulary.classes() > 1; }

  /// Throws for a wav2vec2 model that lacks its vocab.json, or was pretrained but never taught to spell.
  void require_vocabulary() const;

  /// Internal: throws if the model that `config` names would be much larger than the weights. Call it before building.
  void check_sizes() const;

  /// Internal: another reading of the same classes.
  void set_vocabulary(Vocabulary vocabulary) { config_.vocabulary = std::move(vocabulary); }

  /// Loads the weights into `model`, and throws if one of them is not finite. Build and load it within
  /// `nn::with_deferred_init` to spare the random weights that this overwrites.
  template <class Module>
  void load(Module& model) const {
    load(model, config_, false);
  }

  /// Internal: the same for a model that was built from a changed config. With `fresh_head`, its last layer may have
  /// another size, and takes only the rows of the tokens that both vocabularies have.
  template <class Module>
  void load(Module& model, const ModelConfig& built_from, bool fresh_head) const {
    namespace format = detail::model_folder;
    io::LoadOptions rules;
    if (config_.is_wav2vec2()) rules = format::wav2vec2_key_rules(weights_, built_from.wav2vec2);
    if (fresh_head) rules.fresh = {format::head_keys(config_)};
    io::load(model, weights_, rules);
    if (fresh_head) inherit_rows(model, format::inherited_classes(config_.vocabulary, built_from.vocabulary));
    if (const auto key = format::non_finite_tensor(model)) {
      detail::fail<FileError>(weights_.path(), ": '", *key, "' holds NaN or infinity");
    }
  }

 private:
  using Layout = detail::model_folder::Layout;

  [[nodiscard]] bool has_head() const { return !config_.is_wav2vec2() || weights_.contains("lm_head.weight"); }

  template <class Module>
  void inherit_rows(Module& model, const std::vector<std::int64_t>& sources) const {
    if (std::ranges::max(sources) < 0) return;
    const NoGrad no_grad;
    nn::for_each_tensor(model, [&, this]<class X>(const std::string& key, const X& x) {
      if (!detail::safetensors::matches(key, detail::model_folder::head_keys(config_)) || !weights_.contains(key))
        return;
      const auto stored = weights_.get<DtypeOf<X>, DeviceOf<X>>(key);
      if (stored.dim() != x.dim() || stored.size(0) != config_.vocabulary.classes()) {
        detail::fail<FileError>(weights_.path(), ": '", key, "' is ", stored.shape(), ", but the folder has ",
                                config_.vocabulary.classes(), " classes");
      }
      for (std::int64_t label = 0; label < std::ssize(sources); ++label) {
        if (sources[label] >= 0) x.select(0, label).copy_(stored.select(0, sources[label]));
      }
    });
  }

  ModelFolder(const std::filesystem::path& folder, const Layout& layout);

  // The description is parsed first, so that a model of another type is refused as that, whatever files it has.
  ModelFolder(const std::filesystem::path& folder, const Layout& layout, detail::model_folder::Description description);

  static Layout find_layout(const std::filesystem::path& folder) {
    namespace format = detail::model_folder;
    if (std::error_code ignored; !is_directory(folder, ignored)) {
      detail::fail<FileError>(folder,
                              format::is_present(folder) ? ": is a file, not a model folder" : ": no such folder");
    }
    for (const bool is_hugging_face : {false, true}) {
      Layout layout = format::layout_for(is_hugging_face);
      const std::string& first = layout.files[0];
      if (format::is_present(folder / first) || format::was_left_waiting(folder, layout, first)) return layout;
    }
    detail::fail<FileError>(folder, ": is not a model folder: it has neither model.json nor config.json");
  }

  static std::filesystem::path weights_path(const std::filesystem::path& folder, const Layout& layout) {
    using detail::model_folder::is_present;
    for (const char* other : {"pytorch_model.bin", "model.safetensors.index.json"}) {
      if (is_present(folder / layout.weights_file) || !is_present(folder / other)) continue;
      detail::fail<FileError>(folder, ": has ", other,
                              ", but no model.safetensors; load it in transformers, and call "
                              "save_pretrained(FOLDER, max_shard_size=\"1000GB\")");
    }
    return folder / layout.weights_file;
  }

  std::filesystem::path path_;
  ModelConfig config_;
  io::SafetensorsReader weights_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED void check_output_folder(const std::filesystem::path& folder, const ModelConfig& config) {
  namespace format = detail::model_folder;
  if (folder.empty()) detail::fail<FileError>("the name of the model folder is empty");
  std::filesystem::path nearest = folder;
  while (!format::is_present(nearest) && nearest != ".")
    nearest = nearest.has_parent_path() ? nearest.parent_path() : ".";
  if (std::error_code ignored; !is_directory(nearest, ignored)) detail::fail<FileError>(nearest, ": is not a folder");
  const format::Layout layout = format::layout_for(config.is_wav2vec2());
  if (format::is_present(folder / format::layout_for(!config.is_wav2vec2()).weights_file)) {
    detail::fail<FileError>(folder, ": holds a model of another kind; choose another folder");
  }
  const bool is_ours = format::holds_our_model(folder, layout);
  std::vector<std::string> names = layout.files;
  names.push_back(layout.weights_file);
  for (const std::string& name : names) {
    if (format::is_present(folder / name) && !is_ours) {
      detail::fail<FileError>(folder / name,
                              ": exists and is not part of a model that tensorlab saved; move it, or "
                              "choose another folder");
    }
    const detail::AtomicFile probe(nearest == folder ? folder / name : nearest / ".tensorlab-probe",
                                   detail::Link::replace);
  }
}

TENSORLAB_COMPILED ModelFolder::ModelFolder(const std::filesystem::path& folder)
    : ModelFolder(folder, find_layout(folder)) {}

TENSORLAB_COMPILED ModelFolder::ModelFolder(const std::filesystem::path& folder, const Layout& layout)
    : ModelFolder(folder, layout, detail::model_folder::read_description(folder, layout)) {}

TENSORLAB_COMPILED ModelFolder::ModelFolder(const std::filesystem::path& folder, const Layout& layout,
                                            detail::model_folder::Description description)
    : path_(folder), config_(layout.parse(description)), weights_(weights_path(folder, layout)) {
  namespace format = detail::model_folder;
  const auto copy = format::copy_in(weights_);
  if (config_.is_wav2vec2()) {
    if (format::is_present(folder / "adapter_config.json")) {
      detail::fail<FileError>(folder / "adapter_config.json",
                              ": adapters are not supported; merge them into the weights with merge_and_unload()");
    }
    if (!copy && format::hugging_face::forget_unproven_key(description)) config_ = layout.parse(description);
    // The other folders may hold a module of the user's own.
    check_sizes();
  }
  // For weights without a copy of their description, their keys and shapes are the only check.
  if (!copy) return;
  const ModelConfig saved = layout.parse(*copy);
  const char* other = saved.vocabulary != config_.vocabulary ? "another vocabulary"
                      : saved.features != config_.features   ? "other feature settings"
                      : saved.name != config_.name           ? "another model"
                                                             : nullptr;
  if (other == nullptr) return;
  detail::fail<FileError>(weights_.path(), ": was saved with ", other,
                          " than its folder describes; the files do not belong together");
}

TENSORLAB_COMPILED std::optional<FolderLanguageModel> ModelFolder::language_model() const {
  return detail::model_folder::find_language_model(path_);
}

TENSORLAB_COMPILED void ModelFolder::require_vocabulary() const {
  if (can_spell()) return;
  if (config_.is_wav2vec2() && has_head() && !config_.hugging_face_files.contains("vocab.json")) {
    detail::fail<FileError>(path_ / "vocab.json",
                            ": is missing; copy it and tokenizer_config.json from the folder in which the model's "
                            "tokenizer was saved, which for a Trainer's checkpoint is often the one above");
  }
  detail::fail<FileError>(path_, has_head() ? ": has no vocabulary" : ": has no last layer",
                          "; a model that was only pretrained must first be fine-tuned: train with ",
                          detail::option_name("ModelOptions::init", "DIR"), " and ",
                          detail::option_name("ModelOptions::new_vocabulary"));
}

TENSORLAB_COMPILED void ModelFolder::check_sizes() const { detail::model_folder::check_sizes(config_, weights_); }
#endif

}  // namespace speech
}  // namespace tensorlab
