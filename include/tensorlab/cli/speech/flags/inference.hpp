// The flags that the commands which run a model folder share, and the recogniser that they open.
#pragma once

#include <filesystem>
#include <string>

#include "tensorlab/cli/speech/flags/device.hpp"
#include "tensorlab/cli/speech/flags/files.hpp"
#include "tensorlab/cli/speech/flags/search.hpp"
#include "tensorlab/cli/speech/models.hpp"
#include "tensorlab/speech/any_recognizer.hpp"

namespace tensorlab::detail::cli {

struct InferenceFlags {
  std::filesystem::path folder;
  Placement placement;
  speech::RecognizerOptions options;
  speech::ManifestOptions manifests;
  bool each_channel = false;
  /// The language is for other things too, so a model that offers no choice does without it.
  bool language_is_optional = false;
};

inline void add_folder_argument(CLI::App& command, std::filesystem::path& folder) {
  add_required(command, "DIR", folder, "Use the model in this folder, or OWNER/NAME from the Hugging Face Hub.");
}

/// For the commands that can give a result for each channel.
inline void add_channel_flag(CLI::App& command, InferenceFlags& inference) {
  const auto choose = [&](const std::string& text) {
    int channel = 0;
    inference.each_channel = text == "each";
    if (inference.each_channel) return;
    if (!CLI::detail::lexical_cast(text, channel) || channel < 0)
      throw CLI::ValidationError("--channel", "'" + text + "' is neither a number of at least 0 nor 'each'");
    inference.manifests.channel = channel;
  };
  command.option_defaults()->group("Reading files");
  command
      .add_option_function<std::string>(
          "--channel", choose,
          "Take this channel, counted from 0, or each channel in turn. By default all channels are mixed.")
      ->type_name("N|each");
}

/// For the commands that have no normaliser, whose flag of that name serves otherwise.
inline void add_language_flag(CLI::App& command, InferenceFlags& inference) {
  name_fields({{"RecognizerOptions::language", "--language"}});
  command
      .add_option("--language", inference.options.language,
                  "Expect this language, such as de for Whisper or deu for MMS. By default Whisper detects it.")
      ->type_name("CODE")
      ->group("Options");
}

inline void add_whisper_flags(CLI::App& command, InferenceFlags& inference) {
  name_fields({{"RecognizerOptions::translate", "--translate"}, {"RecognizerOptions::prompt", "--prompt"}});
  command.option_defaults()->group("Whisper");
  command.add_flag("--translate", inference.options.translate, "Give English text, whatever language is spoken.");
  command.add_option("--prompt", inference.options.prompt,
                     "Decode as if the speech followed this text, which sets the spelling of names and the style.");
}

/// Those for long recordings, the device and the batches.
inline void add_recognizer_flags(CLI::App& command, InferenceFlags& inference) {
  command.option_defaults()->group("Long recordings");
  command
      .add_option("--chunk-seconds", inference.options.chunk_seconds,
                  "Give the model at most this many seconds of audio at once.")
      ->check(at_least(1));
  command
      .add_option("--overlap-seconds", inference.options.overlap_seconds,
                  "Let neighbouring chunks share this many seconds of audio.")
      ->check(at_least(0));
  add_device_flags(command, inference.placement, true);
  add_batch_flags(command, inference.options.batch);
}

/// Without `search`, it decodes greedily and reads no language model.
inline speech::AnyRecognizer open_recognizer(const Program& program, const InferenceFlags& inference,
                                             const SearchFlags* search = nullptr) {
  const speech::Engine engine = choose_engine(program, inference.placement);
  const speech::ModelFolder folder = open_model_folder(program, inference.folder, inference.options.language);
  speech::RecognizerOptions options = inference.options;
  if (inference.language_is_optional) options.language = folder.config().language;
  if (search != nullptr) options.beam = search->options_for(folder, inference.manifests.encoding);
  speech::AnyRecognizer recognizer(engine.load(folder), options);
  for (const std::string& cause : recognizer.skipped_hot_words()) say_once(cause + "; skipped");
  for (const std::string& warning : recognizer.warnings()) say_once(warning);
  return recognizer;
}

}  // namespace tensorlab::detail::cli
