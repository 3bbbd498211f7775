// tensorlab-speech: checks a corpus, trains a CTC speech recogniser on it, scores that, and transcribes with it.
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <tensorlab/base/version.hpp>

#include "flags.hpp"
#include "job.hpp"
#include "option_flags.hpp"
#include "terminal.hpp"

namespace speech = tensorlab::speech;

namespace {

constexpr int usage_status = 2;
constexpr const char* manifest_help =
    "A CSV, TSV or JSON Lines file, a Kaldi, LibriSpeech or plain folder, or ASRT's list";
constexpr const char* audio_help = "Audio or video files of any sample rate, or - for the standard input";

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1)->option_defaults()->always_capture_default();
    app_.set_version_flag("--version", tensorlab::version());
    app_.footer("For the options of a command: tensorlab-speech COMMAND --help");
    app_.failure_message([](const CLI::App*, const CLI::Error& error) {
      return tensorlab::detail::printable(error.what()) + "\nRun with --help for more information.\n";
    });
    add_check();
    add_summary();
    add_train();
    add_evaluate();
    add_transcribe();
    add_align();
    add_logits();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? EXIT_SUCCESS : usage_status;
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return usage_status;
    }
    const CLI::App& command = *app_.get_subcommands()[0];
    for (const CLI::Option* option : command.get_options()) {
      if (option->get_group() == flags::search_group && option->count() > 0) inference_.options.beam = beam_;
    }
    if (needs_job(devices_)) return run_job(*devices_, argv);
    return actions_.at(&command)();
  }

 private:
  CLI::App& add_command(const char* name, const char* description, std::function<int()> action) {
    CLI::App* command = app_.add_subcommand(name, description)->footer("");
    actions_[command] = std::move(action);
    return *command;
  }

  CLI::App& add_inference(const char* name, const char* description, std::function<int()> action) {
    CLI::App& command = add_command(name, description, std::move(action));
    flags::add_required(command, "DIR", inference_.folder, "A model folder: ours, or wav2vec2 from Hugging Face");
    return command;
  }

  void add_inference_groups(CLI::App& command) {
    flags::add_chunks(command, inference_.options);
    flags::add_placement(command, inference_.placement, inference_.options.batch);
  }

  void add_format(CLI::App& command, const char* description) {
    command.add_option("--format", inference_.format, description)->check(CLI::IsMember({"text", "json", "srt"}));
  }

  void add_check() {
    CLI::App& command = add_command("check", "Describe a corpus, and list what a model could not learn from", [this] {
      speech::ModelOptions& model = training_.model;
      if (model.name && std::ranges::count(speech::model_names, *model.name) == 0 &&
          std::filesystem::is_directory(*model.name)) {
        model.init = *std::exchange(model.name, std::nullopt);
      }
      return check(input_, model, training_.manifests, json_);
    });
    flags::add_required(command, "MANIFEST", input_, manifest_help);
    command.add_flag("--json", json_, "Print JSON");
    flags::add_model(command, training_.model);
    flags::add_files(command, training_.manifests);
  }

  void add_summary() {
    CLI::App& command = add_command("summary", "Print a model's layers, and the memory that training it takes",
                                    [this] { return summarize(inference_.placement, summary_, json_); });
    flags::add_summary(command, summary_);
    command.add_flag("--json", json_, "Print JSON, with memory in bytes");
    flags::add_device(command, inference_.placement);
  }

  void add_train() {
    training_.progress = true;
    CLI::App& command = add_command("train", "Train or fine-tune a model, and save it as a folder",
                                    [this] { return train(inference_.placement, training_); });
    flags::add_training(command, training_);
    flags::add_model(command, training_.model);
    const std::vector<std::string> names(speech::model_names.begin(), speech::model_names.end());
    command.get_option("--model")->check(CLI::IsMember(names).description(""));
    flags::add_augmentation(command, training_);
    flags::add_checkpoints(command, training_);
    flags::add_files(command, training_.manifests);
    flags::add_placement(command, inference_.placement, training_.batch);
    command.add_option("--max-graphs", training_.max_graphs, "CUDA graphs to keep, one for each shape; 0 for none")
        ->check(flags::at_least(0));
    flags::add_job(command, devices_);
    command.add_flag("--sync-batch-norm", training_.sync_batch_norm, "Take its statistics over the batches of all");
    command.add_flag("--shard-optimizer", training_.shard_optimizer, "Divide the optimizer's state among them");
  }

  void add_evaluate() {
    CLI::App& command = add_inference("evaluate", "Print a model's word and character error rates on a corpus",
                                      [this] { return evaluate(inference_, input_, worst_, json_); });
    flags::add_required(command, "MANIFEST", input_, manifest_help);
    command.add_flag("--json", json_, "Print JSON, with the rates as fractions");
    command.add_option("--worst", worst_, "The utterances with the most errors to show")->check(flags::at_least(0));
    flags::add_search(command, inference_, beam_);
    flags::add_files(command, inference_.manifests);
    add_inference_groups(command);
    flags::add_job(command, devices_);
  }

  void add_transcribe() {
    CLI::App& command = add_inference("transcribe", "Print the text of recordings of any length",
                                      [this] { return transcribe(inference_, files_); });
    flags::add_required(command, "AUDIO", files_, audio_help);
    add_format(command, "Path, tab and text; a JSON line with word times; or subtitles");
    flags::add_search(command, inference_, beam_);
    command.add_option("--n-best", beam_.n_best, "The texts to print for each file, with their scores")
        ->check(flags::at_least(1));
    flags::add_files(command, inference_.manifests, false);
    flags::add_channels(command, inference_);
    add_inference_groups(command);
  }

  void add_align() {
    CLI::App& command = add_inference("align", "Print when each word of a known text is spoken",
                                      [this] { return align(inference_, input_, text_, text_file_); });
    flags::add_required(command, "INPUT", input_, "A recording; or, without a text, a manifest");
    CLI::Option* text = command.add_option("TEXT,--text", text_, "What is said in the recording")->type_name("");
    command.add_option("--text-file", text_file_, "The same from a text file, or from SRT or WebVTT subtitles")
        ->type_name("FILE")
        ->excludes(text);
    add_format(command, "Path, start, end, word and confidence, with tabs; JSON; or subtitles");
    flags::add_files(command, inference_.manifests);
    add_inference_groups(command);
  }

  void add_logits() {
    CLI::App& command = add_inference("logits", "Save the model's output for each recording, as NAME.npy",
                                      [this] { return save_logits(inference_, files_, input_); });
    flags::add_required(command, "AUDIO", files_, audio_help);
    flags::add_required(command, "--out", input_, "The folder to write to")->type_name("DIR");
    flags::add_channels(command, inference_);
    add_inference_groups(command);
  }

  CLI::App app_{"Trains CTC speech recognisers, scores them, and transcribes with them.", "tensorlab-speech"};
  std::map<const CLI::App*, std::function<int()>> actions_;
  speech::TrainOptions training_;
  speech::SummaryOptions summary_;
  Inference inference_;
  speech::BeamSearchOptions beam_;
  std::filesystem::path input_;
  std::vector<std::filesystem::path> files_;
  std::optional<std::string> text_;
  std::optional<std::filesystem::path> text_file_;
  std::optional<int> devices_;
  std::size_t worst_ = 5;
  bool json_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  (void)std::signal(SIGXFSZ, [](int /*signal*/) {});  // a write past a file size limit then fails with a message
  tensorlab::detail::format_option = format_as_flag;
  try {
    const int status = CommandLine().run(argc, argv);
    if (!std::cout.flush() || std::ferror(stdout) != 0) throw std::runtime_error("cannot write to the standard output");
    return status;
  } catch (const tensorlab::train::Interrupted& stop) {
    if (is_first_rank()) say(std::string("tensorlab-speech: ") + stop.what() + "; add --resume to go on");
    return 128 + stop.signal;
  } catch (const std::exception& error) {
    say("tensorlab-speech: " + rank_prefix() + error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? usage_status : EXIT_FAILURE;
  }
}
