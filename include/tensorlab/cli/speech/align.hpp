// The command that finds when the words of a known text are spoken.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/cli/speech/flags/inference.hpp"
#include "tensorlab/cli/speech/results.hpp"
#include "tensorlab/speech/subtitles.hpp"

namespace tensorlab::detail::cli {

class AlignCommand {
 public:
  static constexpr const char* name = "align";
  static constexpr const char* description = "Print when each word of a known text is spoken.";

  void add_flags(CLI::App& command, const Program& /*program*/) {
    add_folder_argument(command, inference_.folder);
    add_required(command, "INPUT", input_, "Align this recording. Without a text, this is a manifest.");
    CLI::Option* text =
        command.add_option("TEXT,--text", text_, "This is what is said in the recording.")->type_name("");
    command
        .add_option("--text-file", text_file_,
                    "Read what is said from this text file, or from SRT or WebVTT subtitles.")
        ->type_name("FILE")
        ->excludes(text);
    add_format_flag(command, inference_,
                    "Print rows of path, start and end in seconds, word and confidence, or JSON lines, or subtitles.");
    add_manifest_flags(command, inference_.manifests);
    add_recognizer_flags(command, inference_);
  }

  [[nodiscard]] int run(const Program& program) const {
    const speech::AnyRecognizer recognizer = open_recognizer(program, inference_);
    Results results(inference_);
    const std::optional<std::string> spoken =
        text_file_ ? speech::read_spoken_text(*text_file_, {inference_.manifests.encoding}) : text_;
    std::vector<speech::Utterance> utterances =
        spoken ? results.utterances_of({input_}) : open_manifest(input_, inference_.manifests).utterances;
    if (spoken && !utterances.empty()) utterances[0].text = *spoken;
    const auto as_text = [](const speech::Utterance& utterance, const speech::Transcript& transcript) {
      for (const speech::Word& word : transcript.words)
        print_row({utterance.audio, fixed(word.begin, 3), fixed(word.end, 3), word.text, fixed(word.confidence, 3)});
    };
    return results.print_each(utterances, [&](auto some) { return recognizer.align(some); }, as_text);
  }

 private:
  InferenceFlags inference_;
  std::filesystem::path input_;  ///< A recording if there is a text or a file with one, and otherwise a manifest.
  std::optional<std::string> text_;
  std::optional<std::filesystem::path> text_file_;
};

}  // namespace tensorlab::detail::cli
