// The defaults that a run began with, as its checkpoints store them. A resumed run keeps them, in any later release.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tensorlab/speech/folder/model_json.hpp"
#include "tensorlab/speech/training/blank.hpp"
#include "tensorlab/speech/training/resuming.hpp"

namespace tensorlab::detail {

/// The name of that text in a checkpoint.
inline constexpr const char* choices_text = "choices";

/// The model's options are stored with its config.
struct StoredRecipe final : speech::Configurable, speech::Recipe {
  TENSORLAB_OPTIONS(epochs, lr, warmup, weight_decay, beta2, head_lr_scale, average, keep_best, blank_prior,
                    speed_steps, spec_augment, band_masks, band_mask_share, time_masks, time_mask_rate,
                    time_mask_frames, time_mask_share, dropout)

  explicit StoredRecipe(const speech::Recipe& recipe = {}) : speech::Recipe(recipe) {}
  [[nodiscard]] std::string name() const override { return "the checkpoint's recipe"; }
};

inline std::string stored_choices(const ModelSetup& setup) {
  speech::ModelConfig config = setup.config;
  if (!setup.has_trained_tokenizer) config.vocabulary = {};
  const auto file = config.vocabulary.tokenizer()->file();
  Json root = model_folder::to_json(config);
  root.add("recipe", StoredRecipe(setup.recipe).options_json());
  return root.add("tokenizer", percent_encoded(file ? file->bytes : "")).string();
}

/// What a run may not change when it resumes, beside the trainer's settings.
inline std::map<std::string, std::string> fixed_choices(const speech::ModelConfig& config,
                                                        const speech::Recipe& recipe) {
  std::map<std::string, std::string> values{{option_name("TrainOptions::warmup"), message(recipe.warmup)},
                                            {option_name("TrainOptions::weight_decay"), message(recipe.weight_decay)},
                                            {option_name("TrainOptions::average"), message(recipe.average)},
                                            {option_name("ModelOptions::objective"), config.objective}};
  const auto add = [&](const char* option, const speech::OptionValues& given) {
    for (const auto& [key, value] : given) values[option_name(option, key)] = value;
  };
  add("ModelOptions::options", config.make_family()->options());
  add("ModelOptions::objective_options", config.make_objective()->options());
  add("ModelOptions::feature_options", option_values(model_folder::to_json(config.features)));
  return values;
}

/// Throws if the options differ from what the run began with. Another model is left to the trainer.
inline void check_same_choices(const ModelSetup& setup, const speech::TrainOptions& options) {
  const ResumedChoices& resumed = setup.resumed;
  const speech::ModelOptions& model = options.model;
  std::string changes;
  const auto compare = [&](const speech::ModelConfig& config, const speech::Recipe& recipe) {
    const auto before = fixed_choices(config, recipe);
    for (const auto& [name, value] : fixed_choices(setup.config, setup.recipe)) {
      if (const auto found = before.find(name); found != before.end() && found->second != value)
        changes += message("; ", name, " was '", found->second, "', but is '", value, "'");
    }
  };
  if (resumed.lacks_recipe) {
    speech::ModelConfig config = setup.config;
    config.choose_objective(speech::ModelConfig().objective, {});
    compare(config, {});
    if (!model.options.empty() || model.feature_preset || !model.feature_options.empty())
      changes += "; it began with a release that had no options for the model or its features";
  } else if (resumed.config && resumed.recipe && resumed.model == setup.config.name) {
    compare(*resumed.config, *resumed.recipe);
  }
  if (!changes.empty()) fail(checkpoint_folder(options), ": is from a run with other settings", changes);
}

/// From the `state` of the checkpoint that a run resumes from, if there is one.
inline ResumedChoices resumed_choices(const std::optional<Json>& state, const speech::Catalog& catalog) {
  if (!state) return {};
  ResumedChoices choices{.model = resumed_setting(state, "ModelOptions::name")};
  const std::string blank = resumed_setting(state, blank_setting);
  choices.reads_literally = blank.empty();
  if (!blank.empty()) choices.blank = Json::parse(blank).integer();
  const Json* text = (*state)["texts"].find(choices_text);
  if (text == nullptr) {
    choices.lacks_recipe = true;
    return choices;
  }
  const Json root = Json::parse(percent_decoded(text->text()));
  StoredRecipe recipe;
  recipe.set_options(option_values(root["recipe"]));
  choices.recipe = static_cast<const speech::Recipe&>(recipe);
  const auto tokenizer_file = [&](const std::string& /*name*/) { return percent_decoded(root["tokenizer"].text()); };
  choices.config = model_folder::config_from(root, tokenizer_file, catalog);
  return choices;
}

}  // namespace tensorlab::detail
