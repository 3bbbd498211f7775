// The flags that choose a model and its features.
#pragma once

#include <string>

#include "tensorlab/cli/speech/flags/values.hpp"
#include "tensorlab/cli/speech/models.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail::cli {

inline void add_model_flags(CLI::App& command, const Program& program, speech::ModelOptions& model) {
  name_fields({{"ModelOptions::name", "--model"},
               {"ModelOptions::init", "--init"},
               {"ModelOptions::new_vocabulary", "--new-vocab"}});
  command.option_defaults()->group("Model");
  command.add_option("--model", model.name,
                     "Use this model: " + listed_models(program) + ". By default it is chosen for the corpus.");
  CLI::Option* init = command.add_option("--init", model.init, "Fine-tune the model in this folder.");
  init->type_name("DIR");
  command
      .add_flag("--new-vocab", model.new_vocabulary,
                "Give the model of --init the corpus's tokens, and a new last layer for them.")
      ->needs(init);
  add_choice<speech::FeatureKind>(command, "--features", [&](auto kind) { model.features = kind; },
                                  "Compute these features. The default is log-mel, and spectrogram is what ASRT uses.",
                                  {"log-mel", "mfcc", "spectrogram"});
  command
      .add_option("--bins", model.bins,
                  "Compute this many features for each frame. The default is 40, or all bins of a spectrogram.")
      ->check(CLI::Range(8, 1024));
  command
      .add_option("--sample-rate", model.sample_rate,
                  "Resample to this rate, in Hz. The default is the corpus's commonest rate, up to 16000.")
      ->check(CLI::Range(1000, 192000));
}

}  // namespace tensorlab::detail::cli
