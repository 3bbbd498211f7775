// From a user's choices and corpora to the model that is to be trained, and its recipe.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/model_folder.hpp"
#include "tensorlab/speech/objective.hpp"
#include "tensorlab/speech/options.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/frontend/presets.hpp"
#include "tensorlab/speech/frontend/set_options.hpp"
#include "tensorlab/speech/models/trained_parts.hpp"
#include "tensorlab/speech/training/corpus_sample.hpp"
#include "tensorlab/speech/training/vocabulary_choice.hpp"
#endif

namespace tensorlab::detail {

struct CorpusSample;
struct LabelFit;

/// What the checkpoint that a run resumes from has already decided. It takes the place of the defaults.
struct ResumedChoices {
  /// The checkpoint is from a release that took tags for text and the pad token for the blank.
  bool reads_literally = false;
  /// It is from a release with one recipe for all corpora. It has no `config`, and can hold no further state.
  bool lacks_recipe = false;
  std::optional<std::int64_t> blank;
  std::string model;
  std::optional<speech::Recipe> recipe;
  /// Its vocabulary is there only if the run trained it.
  std::optional<speech::ModelConfig> config;
};

class ModelSetup {
 public:
  speech::ModelConfig config;
  speech::Recipe recipe;  ///< With the options that the user gave.
  std::optional<speech::ModelFolder> init;
  speech::FineTuning fine_tuning;
  bool has_new_vocabulary = true;
  bool has_fresh_head = true;  ///< For a new vocabulary, or for another objective.
  /// Until `take_tokens`, the vocabulary has only its tokenizer and its normaliser.
  bool takes_tokens_from_corpus = false;
  bool has_trained_tokenizer = false;
  double label_share = 0.5;  ///< The labels for each output frame, once the corpora are scanned.
  ResumedChoices resumed;

  ModelSetup(const speech::TrainOptions& options, std::span<const speech::Manifest> manifests,
             const speech::Catalog& catalog, ResumedChoices choices = {});

  [[nodiscard]] const speech::ModelFamily& family() const { return *family_; }
  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const {
    return family_->output_frames(config.features.output_frames(samples));
  }
  [[nodiscard]] std::int64_t frames_needed(std::span<const std::string> tokens) const {
    return std::max<std::int64_t>(objective_->frames_needed(tokens), 1);
  }

  [[nodiscard]] std::int64_t max_labels() const { return objective_->max_labels(); }
  /// Whether the model takes so many samples at once.
  [[nodiscard]] bool fits_window(std::int64_t samples) const {
    return config.features.fixed_samples == 0 || samples <= config.features.fixed_samples;
  }

  /// At a rate that spares the pretrained layers, fresh ones would take thousands of steps to be of use.
  [[nodiscard]] optim::ParameterGroups parameter_groups(bool has_objective_weights) const;

  /// What gives the blank its share of the frames, if all other logits are equal.
  [[nodiscard]] double blank_bias() const {
    const double others = static_cast<double>(std::max<std::int64_t>(config.vocabulary.classes() - 1, 1));
    const double share = std::clamp(label_share, 0.01, 0.9);
    return std::log(others * (1 - share) / share);
  }

  void take_tokens(const std::set<std::string>& tokens);
  /// Makes another of the classes of `init` that have no text its blank.
  void set_blank_of_init(std::int64_t blank);

 private:
  void start_from_folder(const speech::TrainOptions& options, const CorpusSample& sample);
  void start_from_scratch(const std::string& name, const speech::TrainOptions& options, const CorpusSample& sample);
  void choose_recipe(const speech::TrainOptions& options, const CorpusSample& sample);
  void choose_features(const speech::ModelOptions& options, const CorpusSample& sample);
  void set_family_options(const speech::OptionValues& given, speech::OptionValues defaults);
  void complete_config(const speech::ModelOptions& options);
  void set_vocabulary(const speech::Vocabulary& vocabulary);
  void take_vocabulary(const speech::ModelOptions& options, std::span<const speech::Manifest> manifests,
                       const std::string& encoding);
  [[nodiscard]] LabelFit label_fit(const CorpusSample& sample) const;
  void find_fitting_family(const speech::TrainOptions& options, const CorpusSample& sample);

  std::unique_ptr<speech::ModelFamily> family_;
  std::unique_ptr<speech::Objective> objective_;
  speech::VocabularyOptions vocabulary_options_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED ModelSetup::ModelSetup(const speech::TrainOptions& options,
                                          std::span<const speech::Manifest> manifests, const speech::Catalog& catalog,
                                          ResumedChoices choices)
    : config{.catalog = catalog}, resumed(std::move(choices)) {
  const speech::ModelOptions& model = options.model;
  const CorpusSample sample(manifests, options.train);
  std::vector<std::string> names = catalog.names();
  std::ranges::stable_partition(names, [&](const std::string& name) {
    return catalog.family(name)->is_default_for(usual_tokens(model, manifests.front()));
  });
  const bool is_resumed = std::ranges::count(names, resumed.model) > 0;
  if (model.init) {
    start_from_folder(options, sample);
  } else if (model.name || !names.empty()) {
    start_from_scratch(model.name ? *model.name : is_resumed ? resumed.model : names[0], options, sample);
  } else {
    fail("no model of this program trains from scratch; name a pretrained folder with ",
         option_name("ModelOptions::init"));
  }
  if (has_new_vocabulary) take_vocabulary(model, manifests, options.manifests.encoding);
  if (model.init || is_resumed) return;

  // Fast speech may have more letters in a second than a model has frames. What the user has left open gives way.
  if (!model.name && model.options.empty()) find_fitting_family(options, sample);
  const bool may_take_subwords = !model.tokens && !model.vocabulary &&
                                 config.vocabulary.kind() == speech::TokenKind::chars && !family_->tokenizer("");
  if (subwords::has_library && may_take_subwords && !label_fit(sample).is_enough()) {
    speech::ModelOptions longer = model;
    longer.tokens = speech::TokenKind::subwords;
    take_vocabulary(longer, manifests, options.manifests.encoding);
  }
}

inline void ModelSetup::take_vocabulary(const speech::ModelOptions& options,
                                        std::span<const speech::Manifest> manifests, const std::string& encoding) {
  const bool was_trained = resumed.config && resumed.config->vocabulary.classes() > 1;
  if (was_trained && (trains_subwords(options) || (!options.tokens && !options.vocabulary && !options.lexicon))) {
    config.vocabulary = resumed.config->vocabulary;  // another release of SentencePiece might choose other pieces
    has_trained_tokenizer = true;
    return;
  }
  const VocabularyChoice choice =
      choose_vocabulary(options, manifests, encoding, family_->tokenizer(""), resumed.reads_literally);
  vocabulary_options_ = choice.options;
  takes_tokens_from_corpus = choice.waits_for_tokens;
  has_trained_tokenizer = trains_subwords(options);
  set_vocabulary(choice.vocabulary);
}

TENSORLAB_COMPILED optim::ParameterGroups ModelSetup::parameter_groups(bool has_objective_weights) const {
  if (!init || !has_fresh_head) return {};
  const auto sources = model_folder::inherited_classes(init->config().vocabulary, config.vocabulary);
  bool has_new_rows = has_objective_weights;
  for (std::int64_t label = 0; label < config.vocabulary.classes(); ++label)
    has_new_rows = has_new_rows || (sources[label] < 0 && !config.vocabulary.is_control(label));
  if (!has_new_rows) return {};
  optim::ParameterGroup fresh{{family_->head_keys()}, recipe.head_lr_scale};
  if (has_objective_weights) fresh.keys.emplace_back(model_folder::objective_keys);
  return {fresh};
}

TENSORLAB_COMPILED void ModelSetup::take_tokens(const std::set<std::string>& tokens) {
  const speech::Vocabulary& waiting = config.vocabulary;
  std::vector<std::string> sorted(tokens.begin(), tokens.end());
  set_vocabulary(waiting.tokenizer()->name() == to_string(waiting.kind())
                     ? speech::Vocabulary(waiting.kind(), std::move(sorted), vocabulary_options_)
                     : speech::Vocabulary(waiting.tokenizer(), std::move(sorted), vocabulary_options_));
}

TENSORLAB_COMPILED void ModelSetup::set_blank_of_init(std::int64_t blank) {
  if (!init) return;
  const speech::Vocabulary& before = init->config().vocabulary;
  init->set_vocabulary(
      speech::Vocabulary::from_classes(before.tokenizer(), before.tokens(), blank, before.normalizer()));
  if (!has_new_vocabulary) config.vocabulary = init->config().vocabulary;
}

/// For a family that takes no other tokens. The transcripts may still be normalised for it.
inline void keep_tokens(speech::ModelOptions model, speech::ModelFolder& folder) {
  const auto normalizer = std::exchange(model.normalizer, std::nullopt);
  if (model.new_vocabulary || chooses_vocabulary(model)) {
    fail(folder.config().name, " keeps its own tokens; leave out ", option_name("ModelOptions::new_vocabulary"),
         " and the options that choose tokens");
  }
  if (normalizer) folder.set_vocabulary(folder.config().vocabulary.with_steps_of(*normalizer));
}

inline void ModelSetup::start_from_folder(const speech::TrainOptions& options, const CorpusSample& sample) {
  const speech::ModelOptions& model = options.model;
  if (model.name || model.features || model.feature_preset || !model.feature_options.empty() || model.bins ||
      model.sample_rate) {
    fail("with ", option_name("ModelOptions::init"),
         ", the model, its features and its sample rate are that folder's, and cannot be chosen");
  }
  has_new_vocabulary = model.new_vocabulary;
  speech::ModelFolder& folder = init.emplace(*model.init, config.catalog, model.language);
  const bool sets_case_rules = model.normalizer && model.normalizer->language == model.language;
  if (!model.language.empty() && folder.config().language.empty() && !sets_case_rules)
    fail(folder.path(), ": offers no choice of language; leave out ", option_name("ModelOptions::language"));
  if (!folder.config().make_family()->takes_new_vocabulary()) {
    keep_tokens(model, folder);
  } else if (!has_new_vocabulary && chooses_vocabulary(model)) {
    fail("with ", option_name("ModelOptions::init"), ", the tokens and their normalisation are that folder's; add ",
         option_name("ModelOptions::new_vocabulary"), " to choose others");
  }
  if (!has_new_vocabulary) folder.require_vocabulary();
  if (resumed.reads_literally)
    folder.set_vocabulary(model_folder::format_of(folder.config()).literal_vocabulary(folder.config()));
  config = folder.config();
  family_ = config.make_family();
  // An option such as a size may reset the others, so one that changes nothing is left out.
  speech::OptionValues changed = model.options;
  std::erase_if(changed, [stored = family_->options()](const auto& given) {
    return stored.contains(given.first) && stored.at(given.first) == given.second;
  });
  set_family_options(changed, {});
  choose_recipe(options, sample);
  complete_config(model);
  has_fresh_head = has_new_vocabulary || config.objective != folder.config().objective;
  fine_tuning = model.fine_tuning;
  (void)TrainedParts(config, fine_tuning, has_fresh_head);
  objective_->check_can_train();
}

inline void ModelSetup::start_from_scratch(const std::string& name, const speech::TrainOptions& options,
                                           const CorpusSample& sample) {
  if (options.model.new_vocabulary)
    fail(option_name("ModelOptions::new_vocabulary"), " needs ", option_name("ModelOptions::init"));
  if (const speech::FineTuning& tuning = options.model.fine_tuning; tuning.is_partial() || tuning.lora_alpha)
    fail("only a pretrained model can be trained in part; name its folder with ", option_name("ModelOptions::init"));
  if (!options.model.language.empty())
    fail(option_name("ModelOptions::language"), " needs ", option_name("ModelOptions::init"));
  family_ = config.catalog.family(config.name = name);
  if (!family_->trains_from_scratch())
    fail(name, " is not trained from scratch; name a pretrained folder with ", option_name("ModelOptions::init"));
  // The recipe may choose the model's size, and its rate may then follow from that size.
  set_family_options(options.model.options, family_->recipe(sample.run_size(options)).model_options);
  choose_features(options.model, sample);
  choose_recipe(options, sample);
  config.dropout = recipe.dropout;
  config.objective = config.catalog.objectives().front()->name();
  complete_config(options.model);
}

inline void ModelSetup::choose_recipe(const speech::TrainOptions& options, const CorpusSample& sample) {
  speech::RunSize size = sample.run_size(options);
  size.bins = config.features.bins;
  recipe = resumed.recipe ? *resumed.recipe : family_->recipe(size);
  if (!resumed.recipe && options.model.fine_tuning.lora_rank > 0) {
    constexpr double factor = 10;  // adapters start at zero, and few weights must make the whole change
    recipe.lr *= factor, recipe.head_lr_scale = std::max(recipe.head_lr_scale / factor, 1.0);
  }
  if (resumed.lacks_recipe) recipe = {.lr = recipe.lr, .head_lr_scale = recipe.head_lr_scale, .keep_best = false};
  if (options.epochs > 0) recipe.epochs = options.epochs;
  recipe.lr = options.lr.value_or(recipe.lr);
  recipe.warmup = options.warmup.value_or(recipe.warmup);
  recipe.weight_decay = options.weight_decay.value_or(recipe.weight_decay);
  recipe.average = options.average.value_or(recipe.average);
  recipe.keep_best = options.keep_best.value_or(recipe.keep_best);
  if (recipe.keep_best && resumed.lacks_recipe)
    fail("train: this run began without ", option_name("TrainOptions::keep_best"), ", and cannot take it now");
  recipe.spec_augment = options.augment.spec_augment.value_or(recipe.spec_augment && !family_->masks_frames());
  if (recipe.spec_augment && family_->masks_frames()) {
    fail(config.name, " masks its own frames; use ", option_name("ModelOptions::mask_time_prob"), ", not ",
         option_name("AugmentOptions::spec_augment"));
  }
}

inline void ModelSetup::choose_features(const speech::ModelOptions& options, const CorpusSample& sample) {
  using speech::FeatureKind;
  if (options.features && options.feature_preset)
    fail("give either ", option_name("ModelOptions::features"), " or ", option_name("ModelOptions::feature_preset"));
  const int usual_rate = options.features == FeatureKind::spectrogram ? 16000 : sample.usual_sample_rate();
  const int rate = options.sample_rate.value_or(usual_rate);
  const bool is_as_resumed =
      resumed.config && resumed.model == config.name &&
      options.features.value_or(resumed.config->features.kind) == resumed.config->features.kind &&
      (!options.sample_rate || rate == resumed.config->features.sample_rate);
  speech::FeatureOptions& features = config.features;
  features = options.feature_preset ? speech::feature_preset(*options.feature_preset, rate)
             : is_as_resumed        ? resumed.config->features
             : resumed.lacks_recipe ? speech::FeatureOptions{options.features.value_or(FeatureKind::log_mel), rate}
                                    : family_->features(rate, options.features);
  if (options.features.value_or(features.kind) != features.kind)
    fail(config.name, " takes ", to_string(features.kind), " features, not ", to_string(*options.features));
  if (options.bins) {
    features.bins = *options.bins;
    features.n_mels = speech::FeatureOptions{.bins = features.bins}.n_mels;
  }
  features = with_feature_options(features, options.feature_options);
}

inline void ModelSetup::set_family_options(const speech::OptionValues& given, speech::OptionValues defaults) {
  if (resumed.config && resumed.model == config.name) defaults = resumed.config->options;
  for (const auto& [key, value] : given) defaults[key] = value;
  family_->set_options(defaults);
}

inline void ModelSetup::complete_config(const speech::ModelOptions& options) {
  if (resumed.config) {
    config.objective = resumed.config->objective;
    config.objective_options = resumed.config->objective_options;
  }
  if (options.dropout) family_->set_dropout(config.dropout = *options.dropout);
  if (options.mask_time_prob) {
    if (!family_->masks_frames()) {
      fail(option_name("ModelOptions::mask_time_prob"), " is for models that mask their own frames; use ",
           option_name("AugmentOptions::spec_augment"), " for ", config.name);
    }
    family_->set_time_masking(*options.mask_time_prob);
  }
  family_->write_options(config);
  config.choose_objective(options.objective, options.objective_options);
  check_options(config);
  objective_ = config.make_objective();
}

inline void ModelSetup::set_vocabulary(const speech::Vocabulary& vocabulary) {
  config.vocabulary = vocabulary;
  const int spare = model_folder::format_of(config).spare_classes();
  if (spare == 0) return;
  std::vector<std::string> classes = vocabulary.tokens();
  const std::int64_t blank = vocabulary.blank();
  classes.insert(blank == 0 ? classes.end() : classes.end() - 1, spare, "");
  config.vocabulary = speech::Vocabulary::from_classes(vocabulary.tokenizer(), classes, blank == 0 ? 0 : blank + spare,
                                                       vocabulary.normalizer());
}

inline LabelFit ModelSetup::label_fit(const CorpusSample& sample) const {
  LabelFit fit;
  for (const AudioHeader& header : sample.headers) {
    if (header.seconds <= 0) continue;
    const std::vector<std::string> tokens = config.vocabulary.split(header.utterance->text);
    const std::int64_t frames = output_frames(std::llround(header.seconds * config.features.sample_rate));
    ++fit.utterances;
    fit.misfits += frames < objective_->frames_needed(tokens) ? 1 : 0;
  }
  return fit;
}

inline void ModelSetup::find_fitting_family(const speech::TrainOptions& options, const CorpusSample& sample) {
  std::pair<LabelFit, std::string> best{label_fit(sample), config.name};
  if (best.first.is_enough() || family_->tokenizer("")) return;
  for (const std::string& name : config.catalog.names()) {
    if (best.first.is_enough()) break;
    try {
      start_from_scratch(name, options, sample);
    } catch (const Error&) {
      continue;  // the options do not suit this one
    }
    if (const LabelFit fit = label_fit(sample); fit.misfits < best.first.misfits && !family_->tokenizer(""))
      best = {fit, name};
  }
  start_from_scratch(best.second, options, sample);
}
#endif

}  // namespace tensorlab::detail
