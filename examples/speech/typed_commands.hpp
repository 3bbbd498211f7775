// The commands of tensorlab-speech, for any dtype and device.
#pragma once

#include <cstdlib>
#include <iostream>
#include <tensorlab/speech/training.hpp>

#include "commands.hpp"

namespace tl = tensorlab;

// Results go to stdout, and all else to stderr.
inline void print(const std::string& line) { std::cout << line << '\n' << std::flush; }
inline void say(const std::string& line) { std::cerr << line + '\n'; }

template <class T, class Device>
int train(const tl::speech::TrainOptions& options) {
  const auto on_epoch = [](const tl::speech::EpochReport& report) { print(report.string()); };
  tl::speech::train_recognizer<T, Device>(options, {.on_message = say, .on_epoch = on_epoch});
  say("saved " + options.out.string());
  return EXIT_SUCCESS;
}

template <class T, class Device>
int evaluate(const InferenceArguments& arguments, const std::filesystem::path& manifest, bool json) {
  const tl::speech::Recognizer<T, Device> recognizer(arguments.folder, arguments.batch);
  const tl::speech::Evaluation evaluation = recognizer.evaluate(tl::speech::read_manifest(manifest), say);
  if (json && evaluation.skipped.utterances > 0) say(evaluation.string());
  print(json ? evaluation.json() : evaluation.string());
  return EXIT_SUCCESS;
}

template <class T, class Device>
int transcribe(const InferenceArguments& arguments, const std::vector<std::filesystem::path>& files) {
  const auto transcripts = tl::speech::Recognizer<T, Device>(arguments.folder, arguments.batch).transcribe(files);
  int status = EXIT_SUCCESS;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (transcripts[i].error.empty()) {
      if (transcripts[i].truncated) say(files[i].string() + ": is cut short; the text is for the part that is there");
      print(files[i].string() + '\t' + transcripts[i].text);
    } else {
      say(transcripts[i].error);
      status = EXIT_FAILURE;
    }
  }
  return status;
}

template <class T, class Device>
Commands commands_for() {
  if constexpr (tl::computes<T, Device>) {
    return {train<T, Device>, evaluate<T, Device>, transcribe<T, Device>};
  } else {
    throw tl::Error("--dtype bf16 needs a build for sm_80 or newer; use half or float");
  }
}
