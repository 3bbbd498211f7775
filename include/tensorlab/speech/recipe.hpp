// The training defaults that a model family chooses from the size of the corpus.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensorlab/speech/configurable.hpp"

namespace tensorlab::speech {

/// What is known of a run before its audio is decoded.
struct RunSize {
  double hours = 0;                  ///< Of audio in an epoch, estimated from a sample of the recordings.
  std::int64_t steps_per_epoch = 1;  ///< As one rank would take them.
  std::optional<int> epochs;         ///< If the user has chosen them.
  bool is_fine_tuning = false;
  bool has_new_head = true;  ///< Whether the last layer starts afresh.
  int bins = 0;  ///< The features in a frame. It is 0 in the call that only chooses `Recipe::model_options`.

  /// The user's epochs; or else those that give about `steps` steps, kept from `fewest` to `most`.
  [[nodiscard]] int epochs_for(double steps, int fewest, int most) const {
    const double wanted = std::ceil(steps / static_cast<double>(steps_per_epoch));
    return epochs.value_or(static_cast<int>(std::clamp<double>(wanted, fewest, most)));
  }
};

/// How a run goes where its options do not say. Checkpoints store it, so a resumed run keeps its recipe.
struct Recipe {
  int epochs = 8;
  double lr = 2e-3;          ///< The peak of the schedule.
  double warmup = 0.3;       ///< The share of the steps in which the rate rises.
  double weight_decay = 0;   ///< It is decoupled, as in AdamW.
  double beta2 = 0.999;      ///< Adam's decay of the squared gradients.
  double head_lr_scale = 4;  ///< The factor on the rate of a new last layer over pretrained ones.
  double average = 0;        ///< The saved weights are a moving average over about this share of the steps.
  bool keep_best = true;     ///< Whether the epoch with the best validation score is saved, and not the last.
  /// Whether a model that starts from scratch gets a bias that gives the blank its share of the frames.
  bool blank_prior = false;
  std::int64_t speed_steps = 0;  ///< Speeds on each side of 1, 5% apart. With 2 they go from 0.9 to 1.1.
  bool spec_augment = false;     ///< Whether bands and times of the features are masked.
  std::int64_t band_masks = 2;
  double band_mask_share = 0.15;  ///< The most that one covers of the bins.
  std::int64_t time_masks = 2;    ///< The fewest in an utterance.
  double time_mask_rate = 0.005;  ///< Masks for each frame.
  std::int64_t time_mask_frames = 40;
  double time_mask_share = 0.05;  ///< The most that one covers of its utterance.

  /// These two are for a model that starts from scratch.
  double dropout = 0;
  OptionValues model_options;
};

/// The general rules, from which a family's own recipe can start. A small corpus gets more epochs, and a run with
/// enough epochs to learn its corpus by heart gets augmentation, dropout and weight averaging. The last three
/// arguments are those of `epochs_for`, for a model that starts from scratch.
inline Recipe usual_recipe(const RunSize& run, double steps = 10'000, int fewest_epochs = 8, int most_epochs = 100) {
  constexpr int epochs_to_overfit = 20;
  if (run.is_fine_tuning) return {.epochs = run.epochs_for(1000, 2, 8), .lr = 5e-4};
  Recipe recipe{.epochs = run.epochs_for(steps, fewest_epochs, most_epochs)};
  if (recipe.epochs < epochs_to_overfit) return recipe;
  recipe.warmup = 0.15;
  recipe.weight_decay = run.hours < 20 ? 0.1 : 0.01;
  recipe.beta2 = 0.98;
  recipe.average = 0.1;
  recipe.speed_steps = 3;
  recipe.spec_augment = true;
  // Many short masks, so that none hides a whole word.
  recipe.time_masks = 0;
  recipe.time_mask_rate = 0.03;
  recipe.time_mask_frames = 10;
  recipe.time_mask_share = 0.1;
  recipe.dropout = 0.1;
  return recipe;
}

}  // namespace tensorlab::speech
