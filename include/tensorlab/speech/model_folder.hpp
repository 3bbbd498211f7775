// A model folder: weights and their description, saved and loaded together. It has model.json and weights.safetensors,
// unless its family has the files of another library.
#pragma once

#include <cmath>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/pack.hpp"
#include "tensorlab/speech/folder/inheritance.hpp"
#include "tensorlab/speech/folder/language_model.hpp"
#include "tensorlab/speech/folder/language_model_copy.hpp"
#include "tensorlab/speech/folder/storage.hpp"
#include "tensorlab/speech/folder/weight_shapes.hpp"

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
    if (const auto packed = packed_weight_of(x.handle()->storage)) {
      if (!found && !packed->is_finite) found = key;
    } else if constexpr (is_floating<DtypeOf<X>>) {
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

/// The pattern of the keys of an objective's own weights.
inline constexpr const char* objective_keys = "objective.*";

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
  bool is_quantized = false;
  nn::for_each_tensor(model, [&](const std::string& /*key*/, const auto& x) { is_quantized |= nn::is_quantized(x); });
  format::replace_files(
      folder, config, is_quantized, [&](const std::filesystem::path& path, const io::SaveOptions& options) {
        const format::Format& files = format::format_of(config);
        io::SafetensorsWriter writer;
        for (const auto& [key, value] : options.metadata) writer.set_metadata(key, value);
        nn::for_each_tensor(model,
                            [&](const std::string& key, const auto& x) { writer.add(files.stored_key(key), x); });
        writer.write(path);
      });
}

/// A model folder, opened and checked.
class ModelFolder {
 public:
  /// Its family and its objective must be in `catalog`. A model that has several languages takes `language`, and
  /// then has it in its config. Any other ignores it.
  explicit ModelFolder(const std::filesystem::path& folder, const Catalog& catalog = {},
                       const std::string& language = {});

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const ModelConfig& config() const { return config_; }

  /// What its language_model/ holds, if anything. The model itself is not read.
  [[nodiscard]] std::optional<FolderLanguageModel> language_model() const;

  /// Internal: whether it has a last layer, and a text for that layer's classes.
  [[nodiscard]] bool can_spell() const { return has_head() && config_.vocabulary.classes() > 1; }

  /// Throws for a Hugging Face model that lacks its vocab.json, or was pretrained but never taught to spell.
  void require_vocabulary() const;

  /// Internal: throws if a model with these shapes is much larger than the weights. Call it before building one.
  void check_sizes(const detail::model_folder::WeightShapes& shapes) const;

  /// Whether any of its weights are stored in int8.
  [[nodiscard]] bool is_quantized() const;

  /// The size of its tensors in their files.
  [[nodiscard]] std::int64_t weight_bytes() const;

  /// Internal: whether its language has chosen some of its weights.
  [[nodiscard]] bool has_language_weights() const { return extra_weights_.has_value(); }

  /// Internal: throws unless this model may be saved to `out` in int8, without the loss of one in float.
  void check_quantized_output(const std::filesystem::path& out) const;

  /// Internal: the tensors of `model` that are stored in int8.
  template <class Module>
  [[nodiscard]] std::set<const detail::Storage*> quantized_in(Module& model) const {
    std::set<const detail::Storage*> found;
    if (!is_quantized()) return found;
    for (const auto& target : detail::safetensors::match(model, weights_, key_rules(config_, false))) {
      if (target.source && weights_.is_quantized(*target.source)) found.insert(target.tensor->storage.get());
    }
    return found;
  }

  /// Internal: another reading of the same classes.
  void set_vocabulary(Vocabulary vocabulary) { config_.vocabulary = std::move(vocabulary); }

  /// Loads the weights into `model`, and throws if one of them is not finite. Build and load it within
  /// `nn::with_deferred_init` to spare the random weights that this overwrites.
  template <class Module>
  void load(Module& model) const {
    load(model, config_, false);
  }

  /// Internal: the same for a model that was built from a changed config. With `fresh_head`, its last layer may have
  /// another size, and takes only the rows of the tokens that both vocabularies have. The objective's
  /// own weights then start afresh too.
  template <class Module>
  void load(Module& model, const ModelConfig& built_from, bool fresh_head) const {
    namespace format = detail::model_folder;
    io::LoadOptions rules = key_rules(built_from, fresh_head);
    if (extra_weights_) {
      io::LoadOptions others = rules;
      others.optional = {"*"};
      io::load(model, *extra_weights_, others);
      for (const std::string& key : extra_weights_->keys()) rules.ignore.push_back(key), rules.optional.push_back(key);
    }
    io::load(model, weights_, rules);
    if (fresh_head) inherit_rows(model, format::inherited_classes(config_.vocabulary, built_from.vocabulary));
    if (const auto key = format::non_finite_tensor(model)) {
      detail::fail<FileError>(weights_.path(), ": '", *key, "' holds NaN or infinity");
    }
  }

 private:
  using Format = detail::model_folder::Format;

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] std::string head_pattern() const;
  [[nodiscard]] std::int64_t head_rows() const;
  [[nodiscard]] io::LoadOptions key_rules(const ModelConfig& built_from, bool fresh_head) const;

  template <class Module>
  void inherit_rows(Module& model, const std::vector<std::int64_t>& sources) const {
    if (std::ranges::max(sources) < 0) return;
    const NoGrad no_grad;
    const std::string head = head_pattern();
    nn::for_each_tensor(model, [&, this]<class X>(const std::string& key, const X& x) {
      const io::SafetensorsReader& file = extra_weights_ && extra_weights_->contains(key) ? *extra_weights_ : weights_;
      if (!file.contains(key) || !detail::safetensors::matches(key, head)) return;
      const auto stored = file.get<DtypeOf<X>, DeviceOf<X>>(key);
      if (stored.dim() != x.dim() || stored.size(0) != head_rows()) {
        detail::fail<FileError>(file.path(), ": '", key, "' is ", stored.shape(), ", but the folder has ",
                                config_.vocabulary.classes(), " classes");
      }
      for (std::int64_t label = 0; label < std::ssize(sources); ++label) {
        if (sources[label] >= 0) x.select(0, label).copy_(stored.select(0, sources[label]));
      }
    });
  }

  ModelFolder(const std::filesystem::path& folder, const Catalog& catalog, const std::string& language,
              const Format& format);

  // The description is parsed first, so that a model of another type is refused as that, whatever files it has.
  ModelFolder(const std::filesystem::path& folder, const Catalog& catalog, const Format& format,
              detail::model_folder::Description description);

  std::filesystem::path path_;
  ModelConfig config_;
  io::SafetensorsReader weights_;
  std::optional<io::SafetensorsReader> extra_weights_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED void check_output_folder(const std::filesystem::path& folder, const ModelConfig& config) {
  namespace format = detail::model_folder;
  if (folder.empty()) detail::fail<FileError>("the name of the model folder is empty");
  std::filesystem::path nearest = folder;
  while (!format::is_present(nearest) && nearest != ".")
    nearest = nearest.has_parent_path() ? nearest.parent_path() : ".";
  if (std::error_code ignored; !is_directory(nearest, ignored)) detail::fail<FileError>(nearest, ": is not a folder");
  const format::Format& own = format::format_of(config);
  // A program that has only its own family must not put a second model beside a built-in one either.
  for (const Catalog& catalog : {config.catalog, Catalog()}) {
    for (const format::Format* other : format::formats_of(catalog)) {
      if (other->weights_file() != own.weights_file() && format::is_present(other->weights_path(folder)))
        detail::fail<FileError>(folder, ": holds a model of another kind; choose another folder");
    }
  }
  // Shards would be hidden by the new weights, and a language's file would hide those.
  if (const auto index = own.weights_path(folder); index != folder / own.weights_file())
    detail::fail<FileError>(index, ": belongs to sharded weights that tensorlab did not save; choose another folder");
  if (const auto extra = own.extra_weights(config, folder))
    detail::fail<FileError>(*extra, ": would take the place of the saved weights; move it, or choose another folder");
  const std::vector<std::string> ours = format::our_files(folder, own);
  std::vector<std::string> names = own.files();
  names.push_back(own.weights_file());
  if (const auto file = config.vocabulary.tokenizer()->file()) names.push_back(file->name);
  for (const std::string& name : names) {
    if (format::is_present(folder / name) && std::ranges::count(ours, name) == 0) {
      detail::fail<FileError>(folder / name,
                              ": exists and is not part of a model that tensorlab saved; move it, or "
                              "choose another folder");
    }
    const detail::AtomicFile probe(nearest == folder ? folder / name : nearest / ".tensorlab-probe",
                                   detail::Link::replace);
  }
}

TENSORLAB_COMPILED ModelFolder::ModelFolder(const std::filesystem::path& folder, const Catalog& catalog,
                                            const std::string& language)
    : ModelFolder(folder, catalog, language, detail::model_folder::find_format(folder, catalog)) {}

TENSORLAB_COMPILED ModelFolder::ModelFolder(const std::filesystem::path& folder, const Catalog& catalog,
                                            const std::string& language, const Format& format)
    : ModelFolder(folder, catalog, format, detail::model_folder::read_description(folder, format, language)) {}

TENSORLAB_COMPILED ModelFolder::ModelFolder(const std::filesystem::path& folder, const Catalog& catalog,
                                            const Format& format, detail::model_folder::Description description)
    : path_(folder),
      config_(format.parse(description, catalog)),
      weights_((format.check_files(folder), format.weights_path(folder))) {
  if (const auto extra = format.extra_weights(config_, folder)) extra_weights_.emplace(*extra);
  auto copy = detail::model_folder::copy_in(weights_);
  if (!copy && format.forget_unproven(description)) config_ = format.parse(description, catalog);
  format.check_weights(config_, weights_);
  // For weights without a copy of their description, their keys and shapes are the only check. A second
  // file brings its own last layer.
  if (!copy || extra_weights_) return;
  copy->read_file = description.read_file;
  copy->language = description.language;
  const ModelConfig saved = format.parse(*copy, catalog);
  const char* other = saved.vocabulary != config_.vocabulary ? "another vocabulary"
                      : saved.features != config_.features   ? "other feature settings"
                      : saved.name != config_.name           ? "another model"
                      : saved.objective != config_.objective ? "another objective"
                                                             : nullptr;
  if (other == nullptr) return;
  detail::fail<FileError>(weights_.path(), ": was saved with ", other,
                          " than its folder describes; the files do not belong together");
}

TENSORLAB_COMPILED std::optional<FolderLanguageModel> ModelFolder::language_model() const {
  return detail::model_folder::find_language_model(path_);
}

TENSORLAB_COMPILED bool ModelFolder::is_quantized() const {
  return std::ranges::any_of(weights_.keys(), [this](const std::string& key) { return weights_.is_quantized(key); });
}

TENSORLAB_COMPILED std::int64_t ModelFolder::weight_bytes() const {
  return weights_.bytes() + (extra_weights_ ? extra_weights_->bytes() : 0);
}

TENSORLAB_COMPILED void ModelFolder::check_quantized_output(const std::filesystem::path& out) const {
  if (is_quantized()) detail::fail<FileError>(path_, ": is already quantised");
  check_output_folder(out, config_);
  detail::model_folder::check_language_model_copy(path_, out);
  const std::filesystem::path weights = detail::model_folder::format_of(config_).weights_path(out);
  if (!detail::model_folder::is_present(weights)) return;
  const io::SafetensorsReader file(weights);
  if (std::ranges::none_of(file.keys(), [&](const std::string& key) { return file.is_quantized(key); }))
    detail::fail<FileError>(out, ": holds a model in float, which would be lost; choose another folder");
}

TENSORLAB_COMPILED void ModelFolder::require_vocabulary() const {
  if (can_spell()) return;
  if (has_head()) detail::model_folder::format_of(config_).explain_missing_vocabulary(config_, path_);
  detail::fail<FileError>(path_, has_head() ? ": has no vocabulary" : ": has no last layer",
                          "; a model that was only pretrained must first be fine-tuned: train with ",
                          detail::option_name("ModelOptions::init", "DIR"), " and ",
                          detail::option_name("ModelOptions::new_vocabulary"));
}

TENSORLAB_COMPILED void ModelFolder::check_sizes(const detail::model_folder::WeightShapes& shapes) const {
  // Other formats have keys of their own, and have checked them.
  if (config_.make_family()->format() == nullptr) detail::model_folder::check_shapes(shapes, weights_, "model.json");
}

TENSORLAB_COMPILED bool ModelFolder::has_head() const {
  const auto is_in = [pattern = head_pattern()](const io::SafetensorsReader& file) {
    return std::ranges::any_of(file.keys(),
                               [&](const auto& key) { return detail::safetensors::matches(key, pattern); });
  };
  return config_.make_family()->format() == nullptr || is_in(weights_) || (extra_weights_ && is_in(*extra_weights_));
}

TENSORLAB_COMPILED std::string ModelFolder::head_pattern() const {
  return detail::model_folder::format_of(config_).stored_key(config_.make_family()->head_keys());
}

TENSORLAB_COMPILED std::int64_t ModelFolder::head_rows() const {
  return config_.make_objective()->output_width(config_.vocabulary.classes());
}

TENSORLAB_COMPILED io::LoadOptions ModelFolder::key_rules(const ModelConfig& built_from, bool fresh_head) const {
  io::LoadOptions rules = detail::model_folder::format_of(config_).key_rules(built_from, weights_);
  if (!fresh_head) return rules;
  rules.fresh = {built_from.make_family()->head_keys()};
  rules.ignore.emplace_back(detail::model_folder::objective_keys);
  rules.optional.emplace_back(detail::model_folder::objective_keys);
  return rules;
}
#endif

}  // namespace speech
}  // namespace tensorlab
