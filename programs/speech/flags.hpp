// The flags of tensorlab-speech, in the groups that its commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <cmath>
#include <functional>
#include <string>

#include "commands.hpp"

namespace flags {

namespace speech = tensorlab::speech;

inline CLI::Validator number_that(const std::string& wanted, const std::function<bool(double)>& holds) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && std::isfinite(value) && holds(value);
            return fits ? "" : "'" + text + "' is not a number" + wanted;
          },
          ""};
}

inline CLI::Validator any_number() {
  return number_that("", [](double /*value*/) { return true; });
}

inline CLI::Validator at_least(int lowest) {
  return number_that(" of at least " + std::to_string(lowest), [=](double value) { return value >= lowest; });
}

inline CLI::Validator share() {
  return number_that(" from 0 to below 1", [](double value) { return value >= 0 && value < 1; });
}

inline CLI::Validator device_name() {
  return {[](const std::string& text) {
            const bool fits = text == "auto" || text == "cpu" || text == "cuda" || text.starts_with("cuda:");
            return fits ? "" : "'" + text + "' is not a device; use auto, cpu, cuda or cuda:N";
          },
          ""};
}

template <class Enum>
CLI::Option* add_choice(CLI::App& command, const std::string& name, const std::function<void(Enum)>& set,
                        const std::string& description, const std::vector<std::string>& names) {
  const auto parse = [set](const std::string& text) { set(speech::from_string<Enum>(text)); };
  return command.add_option_function<std::string>(name, parse, description)->check(CLI::IsMember(names));
}

template <class Target>
CLI::Option* add_required(CLI::App& command, const std::string& name, Target& target, const std::string& description) {
  return command.add_option(name, target, description)->required()->type_name("")->default_str("");
}

inline void add_device(CLI::App& command, Placement& placement) {
  command.option_defaults()->group("Device and batches");
  command
      .add_option("--device", placement.device,
                  "auto, cpu, cuda or cuda:N; auto is cpu only where there is no NVIDIA card")
      ->check(device_name());
  command.add_option("--dtype", placement.dtype, "Of the activations, on a GPU; the weights are always float")
      ->check(CLI::IsMember({"float", "bf16", "half"}));
  command
      .add_option("--tf32", placement.tf32,
                  "Where a GPU may round float to TF32: nowhere, in convolutions, or in matrix multiplications too")
      ->check(CLI::IsMember({"off", "conv", "all"}));
  command
      .add_option_function<int>(
          "--memory-mb", [&](int megabytes) { placement.memory_bytes = megabytes * std::int64_t{1'000'000}; },
          "The most that tensors may take on the device; by default all that is free")
      ->check(at_least(1));
}

inline void add_placement(CLI::App& command, Placement& placement, speech::BatchOptions& batch) {
  add_device(command, placement);
  command.add_option("--batch", batch.size, "The most utterances in a batch")->check(at_least(1));
  command.add_option("--max-frames", batch.max_frames, "The most frames of 10 ms in a batch, padding included")
      ->check(at_least(1));
}

inline void add_job(CLI::App& command, std::optional<int>& devices) {
  command.option_defaults()->group("Several devices");
  command.add_option("--devices", devices, "Processes to start through mpirun, one for each card; --batch is for each")
      ->check(CLI::Range(1, 1024));
}

inline void add_files(CLI::App& command, speech::ManifestOptions& options, bool has_manifest = true) {
  command.option_defaults()->group("Reading files");
  command.add_option("--encoding", options.encoding,
                     "The encoding of the text files given, such as gbk or cp1252; a byte-order mark overrides it");
  if (!has_manifest) return;
  command
      .add_option("--audio-root", options.audio_root,
                  "What a manifest's relative paths start from; by default it is looked for")
      ->type_name("DIR")
      ->default_str("");
  command
      .add_option("--channel", options.channel,
                  "The channel to take, counted from 0, where a manifest names none; by default all are mixed")
      ->check(at_least(0));
}

/// For the commands that can give a result for each channel.
inline void add_channels(CLI::App& command, Inference& inference) {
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
          "--channel", choose, "The channel to take, counted from 0, or each one in turn; by default all are mixed")
      ->type_name("N|each");
}

inline void add_model(CLI::App& command, speech::ModelOptions& model) {
  command.option_defaults()->group("Model");
  command.add_option("--model", model.name,
                     "asrt251, asrt251bn, asrt261 or deepspeech2; by default asrt251bn if the labels fit it");
  CLI::Option* init =
      command.add_option("--init", model.init, "A model folder to fine-tune: ours, or wav2vec2 from Hugging Face");
  init->type_name("DIR");
  command.add_flag("--new-vocab", model.new_vocabulary, "Give it the corpus's tokens, and a last layer for them")
      ->needs(init);
  add_choice<speech::FeatureKind>(command, "--features", [&](auto kind) { model.features = kind; },
                                  "log-mel by default; spectrogram is ASRT's", {"log-mel", "mfcc", "spectrogram"});
  command.add_option("--bins", model.bins, "Features in a frame; 40 by default, and all for spectrogram")
      ->check(CLI::Range(8, 1024));
  command
      .add_option("--sample-rate", model.sample_rate,
                  "Resample to this; by default the corpus's commonest rate, up to 16000")
      ->check(CLI::Range(1000, 192000));

  command.option_defaults()->group("Vocabulary");
  const auto normalizer = [&]() -> auto& { return model.normalizer ? *model.normalizer : model.normalizer.emplace(); };
  add_choice<speech::TokenKind>(command, "--tokens", [&](auto kind) { model.tokens = kind; },
                                "What a class stands for; chars by default, syllables for ASRT's lists",
                                {"chars", "words", "syllables"});
  command.add_option("--vocab", model.vocabulary, "A token on each line; by default dict.txt or those of the corpus")
      ->type_name("FILE");
  add_choice<speech::BlankPlace>(command, "--blank", [&](auto place) { model.blank = place; },
                                 "Its class; first by default, last with dict.txt", {"first", "last"});
  add_choice<speech::LetterCase>(command, "--case", [=](auto letters) { normalizer().letter_case = letters; },
                                 "Of the transcripts; keep by default", {"keep", "lower", "upper"});
  command.add_flag_callback(
      "--strip-punctuation", [=] { normalizer().strip_punctuation = true; },
      "Drop it, but for apostrophes inside words");
  command.add_flag_callback(
      "--nfkc", [=] { normalizer().nfkc = true; }, "Fold full-width letters, ligatures and the like");
}

/// "PATH" or "PATH:WEIGHT". A file that has the whole text as its name has no weight.
inline speech::WeightedManifest weighted(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  double weight = 1;
  std::error_code ignored;
  if (colon == std::string::npos || colon + 1 == text.size() || std::filesystem::exists(text, ignored) ||
      !CLI::detail::lexical_cast(text.substr(colon + 1), weight)) {
    return {text, 1};
  }
  return {text.substr(0, colon), weight};
}

inline void add_training(CLI::App& command, speech::TrainOptions& options) {
  const auto add_manifests = [&](const std::vector<std::string>& given) {
    for (const std::string& text : given) options.train.push_back(weighted(text));
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--train", add_manifests,
          "A corpus to learn from; repeat it to mix several. With weight 0.5, an epoch takes half of it")
      ->required()
      ->type_name("MANIFEST[:WEIGHT]");
  command.add_option("--valid", options.valid, "A corpus to score after each epoch")->type_name("MANIFEST");
  add_required(command, "--out", options.out, "The model folder to write")->type_name("DIR");
  command.add_option("--epochs", options.epochs, "Passes over the corpus")->check(at_least(1));
  command
      .add_option(
          "--lr", options.lr,
          "The peak learning rate; 0.002 by default, 0.0005 for deepspeech2 or with --init, 0.0001 for wav2vec2")
      ->check(number_that(" above 0", [](double lr) { return lr > 0; }));
  command
      .add_option("--dropout", options.model.dropout,
                  "The share of activations to drop; 0 by default, or that of --init")
      ->check(share());
  command.add_option("--seed", options.seed, "Decides the first weights, the batches, dropout and augmentation")
      ->check(at_least(0));
  command
      .add_option_function<int>(
          "--cache-mb", [&](int megabytes) { options.cache_bytes = std::int64_t{megabytes} << 20; },
          "The most decoded audio to keep in memory; the rest is read again in each epoch")
      ->check(at_least(0))
      ->default_str(std::to_string(options.cache_bytes >> 20));
  command
      .add_option("--loader-threads", options.loader_threads,
                  "That read and prepare batches; by default one a core, up to 8")
      ->check(CLI::Range(0, 1024));
  command
      .add_option("--progress-seconds", options.progress_seconds,
                  "Time between progress updates; by default 0.5 on a terminal and 30 elsewhere")
      ->check(at_least(0));
}

inline void add_checkpoints(CLI::App& command, speech::TrainOptions& options) {
  tensorlab::train::CheckpointOptions& checkpoints = options.checkpoints;
  command.option_defaults()->group("Checkpoints and profiles");
  CLI::Option* resume =
      command.add_flag("--resume", checkpoints.resume, "Go on from the newest checkpoint in --out, if there is one");
  command.add_flag("--overwrite", checkpoints.overwrite, "Replace the model or the run that is in --out")
      ->excludes(resume);
  command
      .add_option("--max-steps", options.max_steps,
                  "Stop after so many steps of the run, and score and save those weights")
      ->check(at_least(1))
      ->default_str("");
  command.add_option("--checkpoint-seconds", checkpoints.every_seconds, "The most time between two")
      ->check(at_least(0));
  command.add_option("--checkpoint-steps", checkpoints.every_steps, "Also save every so many steps; 0 for never")
      ->check(at_least(0));
  command.add_option("--checkpoint-epochs", checkpoints.every_epochs, "And every so many epochs; 0 for never")
      ->check(at_least(0));
  command.add_option("--keep-checkpoints", checkpoints.keep, "The newest ones that stay; 0 to save none")
      ->check(at_least(0));
  command.add_flag("--profile", options.profile,
                   "Print the time of each op in the first steps, and write profile.json");
}

inline void add_summary(CLI::App& command, speech::SummaryOptions& options) {
  command.add_option("--model", options.model, "asrt251, asrt251bn, asrt261, deepspeech2, or a model folder");
  command.add_option("--frames", options.frames, "Of 10 ms, in each utterance")->check(CLI::Range(1, 1'000'000));
  command.add_option("--bins", options.bins, "Features in a frame; 200 by default, 161 for deepspeech2")
      ->check(CLI::Range(8, 1024));
  command.add_option("--classes", options.classes, "With the blank; by default those of the published model")
      ->check(CLI::Range(2, 10'000'000));
  command.add_option("--batch", options.batch, "The utterances in a batch")->check(CLI::Range(1, 1'000'000));
  command.add_flag("--measure", options.measure, "Also take two real steps, and print their peak");
}

inline void add_augmentation(CLI::App& command, speech::TrainOptions& options) {
  speech::AugmentOptions& augment = options.augment;
  command.option_defaults()->group("Augmentation");
  command.add_option("--speeds", augment.speeds, "Play each utterance at one of these, as in 0.9,1,1.1")
      ->delimiter(',')
      ->default_str("");
  command.add_option("--gain", augment.gain_db, "Make it louder or softer by up to so many dB")->check(at_least(0));
  CLI::Option* noise =
      command.add_option("--noise", augment.noise, "Add noise: white, a recording, or a folder of them");
  command.add_option("--noise-share", augment.noise_share, "Of the utterances that get it")->needs(noise);
  command.add_option("--min-snr", augment.min_snr_db, "The lowest signal-to-noise ratio, in dB")->needs(noise);
  command.add_option("--max-snr", augment.max_snr_db, "The highest")->needs(noise);
  command.add_flag("--spec-augment", augment.spec_augment, "Mask bands and times of the features");
  command.add_option("--mask-time-prob", options.model.mask_time_prob, "For wav2vec2: the share of frames to mask")
      ->check(share());
}

inline void add_chunks(CLI::App& command, speech::RecognizerOptions& options) {
  command.option_defaults()->group("Long recordings");
  command.add_option("--chunk-seconds", options.chunk_seconds, "The most audio that the model hears at once")
      ->check(at_least(1));
  command.add_option("--overlap-seconds", options.overlap_seconds, "That two chunks share")->check(at_least(0));
}

inline constexpr const char* search_group = "Beam search (any of these turns it on)";

inline void add_search(CLI::App& command, Inference& inference, speech::BeamSearchOptions& beam) {
  command.option_defaults()->group(search_group);
  command.add_option("--beam", beam.width, "The prefixes to keep")->check(CLI::Range(1, 100000));
  CLI::Option* lm = command.add_option("--lm", inference.lm,
                                       "An ARPA language model, plain or gzipped; by default the model folder's own");
  lm->type_name("FILE");
  command.add_option("--lm-encoding", inference.lm_encoding, "The encoding of that file; by default --encoding")
      ->needs(lm);
  add_choice<speech::LmUnit>(command, "--lm-unit", [&](auto unit) { beam.lm_unit = unit; },
                             "Whether its words are words, or tokens as for Chinese", {"auto", "word", "token"})
      ->default_str("auto");
  command.add_option("--lm-weight", inference.lm_weight, "The factor on the language model's log probabilities")
      ->check(at_least(0))
      ->default_str(tensorlab::detail::message(beam.lm_weight));
  command.add_option("--word-score", inference.word_score, "The score that each of its words adds")
      ->check(any_number())
      ->default_str(tensorlab::detail::message(beam.word_score));
  command.add_option("--hot-word", beam.hot_words, "A word or phrase to favour; repeat it for more")
      ->allow_extra_args(false)
      ->default_str("");
  command.add_option("--hot-words", inference.hot_words_file, "A file with one on each line")->type_name("FILE");
  command.add_option("--hot-word-score", beam.hot_word_score, "The score that each of their letters adds")
      ->check(any_number());
  command.add_flag("--no-lm", inference.no_lm, "Decode without the language model that the model folder brings")
      ->group("Options")
      ->excludes(lm);
}

}  // namespace flags
