// tensorlab-speech: trains a CTC speech recogniser, scores it, and transcribes with it.
#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>

#include "commands.hpp"

namespace speech = tensorlab::speech;

namespace {

constexpr int usage_status = 2;

CLI::Validator number_that(const std::string& wanted, const std::function<bool(double)>& holds) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && std::isfinite(value) && holds(value);
            return fits ? "" : "'" + text + "' is not a number " + wanted;
          },
          ""};
}

CLI::Validator at_least(int lowest) {
  return number_that("of at least " + std::to_string(lowest), [=](double value) { return value >= lowest; });
}

CLI::Validator device_name() {
  return {[](const std::string& text) {
            const bool fits = text == "auto" || text == "cpu" || text == "cuda" || text.starts_with("cuda:");
            return fits ? "" : "'" + text + "' is not a device; use auto, cpu, cuda or cuda:N";
          },
          ""};
}

struct Placement {
  std::string device = "auto";
  std::string dtype = "float";
};

void add_shared_options(CLI::App& command, Placement& placement, speech::BatchOptions& batch) {
  command
      .add_option("--device", placement.device,
                  "auto, cpu, cuda or cuda:N; auto is cpu only where there is no NVIDIA card")
      ->check(device_name());
  command.add_option("--dtype", placement.dtype, "Of the activations, on a GPU; the weights are always float")
      ->check(CLI::IsMember({"float", "bf16", "half"}));
  command.add_option("--batch", batch.size, "The most utterances in a batch")->check(at_least(1));
  command.add_option("--max-frames", batch.max_frames, "The most frames of 10 ms in a batch, padding included")
      ->check(at_least(1));
}

void add_train_options(CLI::App& command, speech::TrainOptions& options) {
  const auto set_tokens = [&options](const std::string& name) { options.tokens = speech::parse_token_kind(name); };
  const std::vector<std::string> models(speech::model_names.begin(), speech::model_names.end());
  command.add_option("--train", options.train, "The manifest to learn from: a TSV file with the columns path and text")
      ->required()
      ->type_name("FILE")
      ->default_str("");
  command.add_option("--valid", options.valid, "A manifest to score after each epoch")->type_name("FILE");
  command.add_option("--out", options.out, "The model folder to write")->required()->type_name("DIR")->default_str("");
  command.add_option("--model", options.model, "The network; bn has batch norm")->check(CLI::IsMember(models));
  command.add_option_function<std::string>("--tokens", set_tokens, "What one class stands for")
      ->check(CLI::IsMember({"words", "chars"}))
      ->default_str(to_string(options.tokens));
  command.add_option("--bins", options.bins, "Mel bins in a frame")->check(CLI::Range(8, 1024));
  command.add_option("--sample-rate", options.sample_rate, "Resample to this; by default the corpus's commonest rate")
      ->check(CLI::Range(1000, 192000));
  command.add_option("--epochs", options.epochs, "Passes over the corpus")->check(at_least(1));
  command.add_option("--lr", options.lr, "The peak learning rate")->check(number_that("above 0", [](double lr) {
    return lr > 0;
  }));
  command.add_option("--dropout", options.dropout, "The share of activations to drop")
      ->check(number_that("from 0 to below 1", [](double p) { return p >= 0 && p < 1; }));
  command.add_option("--seed", options.seed, "Decides the first weights, the order of batches and dropout")
      ->check(at_least(0));
  command
      .add_option("--progress-seconds", options.progress_seconds,
                  "Time between progress updates; by default 0.5 on a terminal and 30 elsewhere")
      ->check(at_least(0));
}

int run(int argc, char** argv) {
  CLI::App app("Trains a CTC speech recogniser, scores it, and transcribes with it.", "tensorlab-speech");
  app.require_subcommand(0, 1)->option_defaults()->always_capture_default();
  app.footer("For the options of a command: tensorlab-speech COMMAND --help");
  Placement placement;

  CLI::App& train = *app.add_subcommand("train", "Train a model on a manifest, and save it as a folder")->footer("");
  speech::TrainOptions training;
  training.progress = true;
  add_train_options(train, training);
  add_shared_options(train, placement, training.batch);

  InferenceArguments inference;
  const auto add_inference_command = [&](const char* name, const char* description) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, description)->footer("");
    command.add_option("DIR", inference.folder, "The model folder")->required()->type_name("")->default_str("");
    add_shared_options(command, placement, inference.batch);
    return command;
  };

  CLI::App& evaluate =
      add_inference_command("evaluate", "Print a model's word and character error rates on a manifest");
  std::filesystem::path manifest;
  bool json = false;
  evaluate.add_option("MANIFEST", manifest, "A TSV file with the columns path and text")
      ->required()
      ->type_name("")
      ->default_str("");
  evaluate.add_flag("--json", json, "Print JSON, with the rates as fractions");

  CLI::App& transcribe = add_inference_command("transcribe", "Print a line for each audio file: path, tab, text");
  std::vector<std::filesystem::path> files;
  transcribe.add_option("AUDIO", files, "WAV, FLAC, Ogg or MP3 files, at any sample rate")
      ->required()
      ->type_name("")
      ->default_str("");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : usage_status;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return usage_status;
  }
  const Commands commands = choose_commands(placement.device, placement.dtype);
  if (train) return commands.train(training);
  return evaluate ? commands.evaluate(inference, manifest, json) : commands.transcribe(inference, files);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to the standard output");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "tensorlab-speech: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
