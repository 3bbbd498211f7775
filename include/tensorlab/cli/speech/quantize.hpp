// The command that stores a model with int8 weights.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include "tensorlab/cli/speech/flags/inference.hpp"
#include "tensorlab/cli/speech/flags/normalizer.hpp"

namespace tensorlab::detail::cli {

class QuantizeCommand {
 public:
  static constexpr const char* name = "quantize";
  static constexpr const char* description = "Store a model with int8 weights, which is smaller and faster on a CPU.";

  void add_flags(CLI::App& command, const Program& /*program*/) {
    add_folder_argument(command, inference_.folder);
    add_required(command, "--out", out_,
                 "Write the quantised model to this folder. Of a model with weights for several languages, it holds "
                 "only the language that --language names, or else the default one.")
        ->type_name("DIR");
    command.add_option("--manifest", manifest_, "Report the word errors on this corpus before and after quantising.")
        ->type_name("MANIFEST");
    command.add_flag("--json", json_, "Print the result as JSON, with the rates as fractions.");
    command.option_defaults()->group("Scoring (in addition to the model's own normaliser)");
    add_normalizer_flags(command, normalizer_);
    add_manifest_flags(command, inference_.manifests);
    add_batch_flags(command, inference_.options.batch);
    add_threads_flag(command);
  }

  [[nodiscard]] int run(const Program& program) const {
    const std::string language = normalizer_ ? normalizer_->language : "";
    const speech::ModelFolder original = open_model_folder(program, inference_.folder, language);
    original.check_quantized_output(out_);
    std::optional<speech::Manifest> corpus;
    if (manifest_) corpus = open_manifest(*manifest_, inference_.manifests);
    const speech::Engine engine = program.cpu.engine("float");
    // Whisper would store the language, and no longer detect one.
    const std::string stored = original.has_language_weights() ? language : "";
    engine.save_quantized(speech::ModelFolder(original.path(), program.catalog, stored), out_);
    const speech::ModelFolder quantized(out_, program.catalog, language);

    Json result = Json::object();
    result.add("bytes_before", original.weight_bytes()).add("bytes_after", quantized.weight_bytes());
    if (!json_) {
      print(message("Wrote ", out_, ". Its weights take ", bytes_text(quantized.weight_bytes()), ", against ",
                    bytes_text(original.weight_bytes()), " before."));
    }
    bool is_whole = true;
    if (corpus) {
      const speech::Evaluation before = evaluate(engine, original, *corpus),
                               after = evaluate(engine, quantized, *corpus);
      const speech::ErrorRates &first = before.scored, &second = after.scored;
      result.add("wer_before", first.wer()).add("wer_after", second.wer());
      result.add("cer_before", first.cer()).add("cer_after", second.cer());
      if (!json_)
        print(change_line("WER", first.wer(), second.wer()) + '\n' + change_line("CER", first.cer(), second.cer()));
      is_whole = before.skipped.utterances + after.skipped.utterances == 0 && corpus->unpaired.empty();
    }
    if (json_) print(result.string());
    if (is_whole) return EXIT_SUCCESS;
    say_once("some utterances could not be scored, so the word errors are not for the whole corpus");
    return EXIT_FAILURE;
  }

 private:
  /// Greedily and without a language model, which would hide some of the change.
  [[nodiscard]] speech::Evaluation evaluate(const speech::Engine& engine, const speech::ModelFolder& folder,
                                            const speech::Manifest& corpus) const {
    speech::RecognizerOptions options = inference_.options;
    options.language = folder.config().language;
    return speech::AnyRecognizer(engine.load(folder), options)
        .evaluate(corpus.utterances, say_once, 0, normalizer_.value_or(speech::TextNormalizer()));
  }

  static std::string change_line(const char* rate, double before, double after) {
    return message(rate, ' ', percent(before), " in float and ", percent(after), " in int8, a change of ",
                   after >= before ? "+" : "", fixed(100 * (after - before), 2), " points.");
  }

  InferenceFlags inference_;
  std::filesystem::path out_;
  std::optional<std::filesystem::path> manifest_;
  std::optional<speech::TextNormalizer> normalizer_;
  bool json_ = false;
};

}  // namespace tensorlab::detail::cli
