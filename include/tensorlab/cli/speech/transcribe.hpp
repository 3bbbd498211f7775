// The command that prints the text of recordings.
#pragma once

#include <filesystem>
#include <vector>

#include "tensorlab/cli/speech/flags/inference.hpp"
#include "tensorlab/cli/speech/results.hpp"

namespace tensorlab::detail::cli {

class TranscribeCommand {
 public:
  static constexpr const char* name = "transcribe";
  static constexpr const char* description = "Print the text of recordings of any length.";

  void add_flags(CLI::App& command, const Program& /*program*/) {
    add_folder_argument(command, inference_.folder);
    add_audio_argument(command, files_);
    add_format_flag(command, inference_,
                    "Print the path and the text with a tab between them, a JSON line with word times, or subtitles.");
    search_.add_to(command);
    command.add_option("--n-best", search_.beam.n_best, "Print this many texts for each file, with their scores.")
        ->check(at_least(1));
    add_encoding_flag(command, inference_.manifests.encoding);
    add_channel_flag(command, inference_);
    add_recognizer_flags(command, inference_);
  }

  [[nodiscard]] int run(const Program& program) const {
    const speech::AnyRecognizer recognizer = open_recognizer(program, inference_, &search_);
    const bool lists = search_.beam.n_best > 1;
    Results results(inference_);
    const auto as_text = [&](const speech::Utterance& utterance, const speech::Transcript& transcript) {
      if (!lists) return print_row(results.place_of(utterance), {transcript.text});
      for (const auto& [text, score] : transcript.alternatives)
        print_row(results.place_of(utterance), {text, message(score)});
    };
    return results.print_each(
        results.utterances_of(files_), [&](auto some) { return recognizer.transcribe(some); }, as_text);
  }

 private:
  InferenceFlags inference_;
  SearchFlags search_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace tensorlab::detail::cli
