// The command that saves a model's output.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <vector>

#include "tensorlab/cli/speech/flags/inference.hpp"
#include "tensorlab/cli/speech/results.hpp"
#include "tensorlab/io/npy.hpp"

namespace tensorlab::detail::cli {

class LogitsCommand {
 public:
  static constexpr const char* name = "logits";
  static constexpr const char* description = "Save the model's output for each recording, as NAME.npy.";

  void add_flags(CLI::App& command, const Program& /*program*/) {
    add_folder_argument(command, inference_.folder);
    add_audio_argument(command, files_);
    add_required(command, "--out", out_, "Write the files to this folder.")->type_name("DIR");
    add_channel_flag(command, inference_);
    add_recognizer_flags(command, inference_);
  }

  [[nodiscard]] int run(const Program& program) const {
    const speech::AnyRecognizer recognizer = open_recognizer(program, inference_);
    Results results(inference_);
    const std::vector<speech::Utterance> utterances = results.utterances_of(files_);
    std::set<std::filesystem::path> targets;
    for (const speech::Utterance& utterance : utterances) {
      if (!targets.insert(target(utterance)).second)
        throw Error("two recordings would be saved as " + target(utterance).string());
    }
    std::filesystem::create_directories(out_);
    const auto save = [this, &recognizer](std::span<const speech::Utterance> some) {
      return recognizer.for_each_logits(
          some, [this, some](std::size_t i, const Tensor<float>& logits) { io::save_npy(logits, target(some[i])); });
    };
    return results.print_each(utterances, save, [this](const speech::Utterance& utterance, const speech::Transcript&) {
      print_row({target(utterance)});
    });
  }

 private:
  [[nodiscard]] std::filesystem::path target(const speech::Utterance& utterance) const {
    std::filesystem::path file = utterance.audio == "-" ? "stdin" : std::filesystem::path(utterance.audio).stem();
    if (inference_.each_channel) file += message('-', utterance.channel.value_or(0));
    return out_ / (file += ".npy");
  }

  InferenceFlags inference_;
  std::vector<std::filesystem::path> files_;
  std::filesystem::path out_;
};

}  // namespace tensorlab::detail::cli
