// How transcribe, align and logits go through their recordings, and print what comes of each.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/cli/speech/flags/inference.hpp"
#include "tensorlab/cli/speech/terminal.hpp"
#include "tensorlab/speech/any_recognizer.hpp"
#include "tensorlab/speech/subtitles.hpp"

namespace tensorlab::detail::cli {

class Results {
 public:
  using Utterance = speech::Utterance;
  using Transcript = speech::Transcript;
  using Compute = std::function<std::vector<Transcript>(std::span<const Utterance>)>;
  using PrintText = std::function<void(const Utterance&, const Transcript&)>;

  explicit Results(const InferenceFlags& inference) : inference_(inference) {}

  /// An utterance for each file, or for each of its channels. "-" is the standard input.
  std::vector<Utterance> utterances_of(const std::vector<std::filesystem::path>& files) {
    if (std::ranges::count(files, "-") > 1) throw Error("the standard input (-) can be read only once");
    std::vector<Utterance> utterances;
    for (const std::filesystem::path& file : files) {
      Utterance whole{.audio = file, .channel = inference_.manifests.channel};
      int channels = 1;
      try {
        if (file == "-" || inference_.each_channel) {
          const io::AudioReader reader = file == "-" ? io::AudioReader::from_standard_input() : io::AudioReader(file);
          if (inference_.each_channel) channels = reader.info().channels;
          if (std::error_code ignored; file == "-" || !is_regular_file(file, ignored)) whole.piped = reader.source();
        }
      } catch (const FileError& error) {
        report(error.what());
        continue;
      }
      for (int channel = 0; channel < channels; ++channel) {
        if (inference_.each_channel) whole.channel = channel;
        utterances.push_back(whole);
      }
    }
    return utterances;
  }

  /// Prints some at a time, and returns the exit status. An utterance that fails does not stop the others.
  int print_each(std::span<const Utterance> rest, const Compute& compute, const PrintText& as_text) {
    if (inference_.format == "srt" && !rest.empty() &&
        std::ranges::count(rest, rest[0].audio, &Utterance::audio) != std::ssize(rest)) {
      throw Error("--format srt takes one recording at a time");
    }
    const MissingFiles missing(rest);
    if (!missing.summary().empty()) report(missing.summary());
    while (!rest.empty()) {
      for (const Transcript& transcript : compute(rest.first(std::min<std::size_t>(rest.size(), 128)))) {
        if (!missing.covers(rest.front())) print_one(rest.front(), transcript, as_text);
        rest = rest.subspan(1);
      }
    }
    print_subtitles();
    return status_;
  }

  /// The first fields of a row: the path, and the channel where each has rows of its own.
  [[nodiscard]] std::vector<std::string> place_of(const Utterance& utterance) const {
    if (!inference_.each_channel) return {utterance.audio};
    return {utterance.audio, std::to_string(utterance.channel.value_or(0))};
  }

 private:
  void report(const std::string& failure) {
    say(failure);
    status_ = EXIT_FAILURE;
  }

  void print_one(const Utterance& utterance, const Transcript& transcript, const PrintText& as_text) {
    if (transcript.truncated)
      say(printable(utterance.audio) + ": is cut short; the result is for the part that is there");
    if (!transcript.error.empty()) {
      report((utterance.source.file ? utterance.source.string() + ": " : "") + transcript.error);
    } else if (inference_.format == "json") {
      print(to_json(transcript, utterance.audio, utterance.id, utterance.channel));
    } else if (inference_.format == "srt") {
      std::ranges::copy(transcript.words, std::back_inserter(subtitled_[utterance.channel]));
    } else {
      as_text(utterance, transcript);
    }
  }

  void print_subtitles() {
    std::vector<speech::Speaker> speakers;
    for (auto& [channel, words] : subtitled_) {
      std::ranges::stable_sort(words, {}, &speech::Word::begin);
      speakers.push_back({channel && subtitled_.size() > 1 ? "Channel " + std::to_string(*channel) : "", words});
    }
    std::cout << dialogue_to_srt(speakers);
  }

  const InferenceFlags& inference_;
  std::map<std::optional<int>, std::vector<speech::Word>> subtitled_;
  int status_ = EXIT_SUCCESS;
};

}  // namespace tensorlab::detail::cli
