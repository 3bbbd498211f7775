// The flags that vary the training audio and its features.
#pragma once

#include "tensorlab/cli/speech/flags/values.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail::cli {

inline void add_augmentation_flags(CLI::App& command, speech::TrainOptions& options) {
  name_fields({{"AugmentOptions::speeds", "--speeds"},
               {"AugmentOptions::gain_db", "--gain"},
               {"AugmentOptions::noise", "--noise"},
               {"AugmentOptions::spec_augment", "--spec-augment"},
               {"ModelOptions::mask_time_prob", "--mask-time-prob"}});
  speech::AugmentOptions& augment = options.augment;
  command.option_defaults()->group("Augmentation");
  command
      .add_option("--speeds", augment.speeds,
                  "Play each utterance at one of these speeds, such as 0.9,1,1.1. The recipe chooses by default, and 1 "
                  "turns it off.")
      ->delimiter(',')
      ->default_str("");
  command.add_option("--gain", augment.gain_db, "Make each utterance louder or softer by up to this many dB.")
      ->check(at_least(0));
  CLI::Option* noise = command.add_option("--noise", augment.noise,
                                          "Add noise, which is white, a recording, or a folder of recordings.");
  command.add_option("--noise-share", augment.noise_share, "Add the noise to this fraction of the utterances.")
      ->needs(noise);
  command.add_option("--min-snr", augment.min_snr_db, "Keep the signal-to-noise ratio at or above this many dB.")
      ->needs(noise);
  command.add_option("--max-snr", augment.max_snr_db, "Keep the signal-to-noise ratio at or below this many dB.")
      ->needs(noise);
  command.add_flag_function(
      "--spec-augment,!--no-spec-augment", [&](std::int64_t count) { augment.spec_augment = count > 0; },
      "Mask frequency bands and time spans of the features, or do not. The recipe chooses by default.");
  command
      .add_option("--mask-time-prob", options.model.mask_time_prob,
                  "Mask this fraction of the frames, in a model that masks its own frames.")
      ->check(share());
}

}  // namespace tensorlab::detail::cli
