// The commands, in the order of the help.
#pragma once

#include "tensorlab/cli/speech/align.hpp"
#include "tensorlab/cli/speech/check.hpp"
#include "tensorlab/cli/speech/command.hpp"
#include "tensorlab/cli/speech/convert.hpp"
#include "tensorlab/cli/speech/evaluate.hpp"
#include "tensorlab/cli/speech/lm.hpp"
#include "tensorlab/cli/speech/logits.hpp"
#include "tensorlab/cli/speech/quantize.hpp"
#include "tensorlab/cli/speech/summary.hpp"
#include "tensorlab/cli/speech/train.hpp"
#include "tensorlab/cli/speech/transcribe.hpp"
#include "tensorlab/cli/speech/tune.hpp"

namespace tensorlab::detail::cli {

inline void add_commands(CommandTable& commands) {
  commands.add<CheckCommand>();
  commands.add<SummaryCommand>();
  commands.add<TrainCommand>();
  commands.add<LmCommand>();
  commands.add<TuneCommand>();
  commands.add<EvaluateCommand>();
  commands.add<QuantizeCommand>();
  commands.add<TranscribeCommand>();
  commands.add<AlignCommand>();
  commands.add<LogitsCommand>();
  commands.add<ConvertCommand>();
}

}  // namespace tensorlab::detail::cli
