// The flags of the text normaliser.
#pragma once

#include <optional>

#include "tensorlab/cli/speech/flags/values.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail::cli {

/// Adds them to the current group. `target` stays empty unless one of them is given.
inline void add_normalizer_flags(CLI::App& command, std::optional<speech::TextNormalizer>& target) {
  const auto normalizer = [&]() -> auto& { return target ? *target : target.emplace(); };
  add_choice<speech::LetterCase>(command, "--case", [=](auto letters) { normalizer().letter_case = letters; },
                                 "Convert the transcripts to lower or upper case. By default their case is kept.",
                                 {"keep", "lower", "upper"});
  command.add_flag_callback(
      "--strip-punctuation", [=] { normalizer().strip_punctuation = true; },
      "Remove punctuation from the transcripts, except for apostrophes inside words.");
  command.add_flag_callback(
      "--nfkc", [=] { normalizer().nfkc = true; },
      "Apply Unicode NFKC, which folds full-width letters, ligatures and the like.");
}

}  // namespace tensorlab::detail::cli
