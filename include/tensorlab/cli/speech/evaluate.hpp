// The command that scores a model on a corpus.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "tensorlab/cli/speech/flags/inference.hpp"
#include "tensorlab/cli/speech/job.hpp"
#include "tensorlab/speech/distributed.hpp"

namespace tensorlab::detail::cli {

class EvaluateCommand {
 public:
  static constexpr const char* name = "evaluate";
  static constexpr const char* description = "Print a model's word and character error rates on a corpus.";

  void add_flags(CLI::App& command, const Program& /*program*/) {
    add_folder_argument(command, inference_.folder);
    add_manifest_argument(command, manifest_);
    command.add_flag("--json", json_, "Print the result as JSON, with the rates as fractions.");
    command.add_option("--worst", worst_, "Show this many of the utterances with the most errors.")->check(at_least(0));
    search_.add_to(command);
    add_manifest_flags(command, inference_.manifests);
    add_recognizer_flags(command, inference_);
    add_job_flags(command, devices_);
  }

  [[nodiscard]] int run(const Program& program) const {
    if (needs_job(devices_)) return run_job(program, *devices_);
    join_job();
    const speech::AnyRecognizer recognizer = open_recognizer(program, inference_, &search_);
    const speech::Manifest corpus = open_manifest(manifest_, inference_.manifests);
    speech::Evaluation evaluation =
        speech::evaluate_together(recognizer, corpus.utterances, is_first_rank() ? say_once : nullptr, worst_);
    evaluation.skipped.utterances += std::ssize(corpus.unpaired);
    if (is_first_rank()) print(json_ ? evaluation.json() : evaluation.string());
    if (evaluation.skipped.utterances == 0) return EXIT_SUCCESS;
    say_once(message(manifest_, ": ", count_of(evaluation.skipped.utterances, "utterance"),
                     " could not be scored, so these figures are not for the whole corpus"));
    rendezvous("the end");  // a rank that fails ends the job, and the first may not have printed yet
    return EXIT_FAILURE;
  }

 private:
  InferenceFlags inference_;
  SearchFlags search_;
  std::filesystem::path manifest_;
  std::optional<int> devices_;
  std::size_t worst_ = 5;
  bool json_ = false;
};

}  // namespace tensorlab::detail::cli
