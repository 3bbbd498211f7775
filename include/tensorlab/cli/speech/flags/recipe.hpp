// The flags that take the place of a recipe's choices.
#pragma once

#include <string>

#include "tensorlab/cli/speech/flags/values.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail::cli {

inline void add_recipe_flags(CLI::App& command, speech::TrainOptions& options) {
  name_fields({{"TrainOptions::epochs", "--epochs"},
               {"TrainOptions::lr", "--lr"},
               {"TrainOptions::warmup", "--warmup"},
               {"TrainOptions::weight_decay", "--weight-decay"},
               {"ModelOptions::dropout", "--dropout"},
               {"TrainOptions::average", "--average"},
               {"TrainOptions::keep_best", "--keep"}});
  command.option_defaults()->group("Recipe (by default these follow the model and the size of the corpus)");
  command.add_option("--epochs", options.epochs, "Train for this many passes over the corpus.")
      ->check(at_least(1))
      ->default_str("");
  command.add_option("--lr", options.lr, "Set the peak learning rate.")->check(number_that(" above 0", [](double lr) {
    return lr > 0;
  }));
  command.add_option("--warmup", options.warmup, "Raise the learning rate during this fraction of the steps.")
      ->check(share());
  command.add_option("--weight-decay", options.weight_decay, "Shrink the weights by this times the rate in each step.")
      ->check(at_least(0));
  command.add_option("--dropout", options.model.dropout, "Drop this fraction of the activations.")->check(share());
  command
      .add_option("--average", options.average,
                  "Save a moving average of the weights over about this fraction of the steps. 0 turns that off.")
      ->check(share());
  command
      .add_option_function<std::string>(
          "--keep", [&](const std::string& which) { options.keep_best = which == "best"; },
          "Save the epoch that scores best on --valid, or the last one.")
      ->check(CLI::IsMember({"best", "last"}));
}

}  // namespace tensorlab::detail::cli
