// The flags for a new model's tokens.
#pragma once

#include "tensorlab/cli/speech/flags/normalizer.hpp"
#include "tensorlab/cli/speech/flags/values.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail::cli {

inline void add_vocabulary_flags(CLI::App& command, speech::ModelOptions& model) {
  name_fields({{"ModelOptions::tokens", "--tokens"}});
  command.option_defaults()->group("Vocabulary");
  add_choice<speech::TokenKind>(
      command, "--tokens", [&](auto kind) { model.tokens = kind; },
      "Split the transcripts into these tokens. The default is chars, or syllables for ASRT's lists.",
      {"chars", "words", "syllables"});
  command
      .add_option("--vocab", model.vocabulary,
                  "Read the tokens from this file, one on each line. By default they come from dict.txt or the corpus.")
      ->type_name("FILE");
  add_choice<speech::BlankPlace>(
      command, "--blank", [&](auto place) { model.blank = place; },
      "Make the blank the first or the last class. The default is first, or last with dict.txt.", {"first", "last"});
  add_normalizer_flags(command, model.normalizer);
}

}  // namespace tensorlab::detail::cli
