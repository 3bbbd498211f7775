#include "commands.hpp"

#include <cstdlib>
#include <iostream>
#include <tensorlab/core/with_device.hpp>
#include <tensorlab/speech/training.hpp>

namespace tl = tensorlab;

namespace {

/// Results go to stdout, and all else to stderr.
void print(const std::string& line) { std::cout << line << '\n' << std::flush; }
void say(const std::string& line) { std::cerr << line + '\n'; }

template <class F>
auto on_device(const std::string& name, const F& f) {
  return tl::with_device(name, [&]<class Device>(Device device) {
    say("device: " + tl::describe_device<Device>());
    return f(device);
  });
}

}  // namespace

int run_train(const std::string& device, const tl::speech::TrainOptions& options) {
  const auto on_epoch = [](const tl::speech::EpochReport& report) { print(report.string()); };
  on_device(device, [&]<class Device>(Device) {
    tl::speech::train_recognizer<float, Device>(options, {.on_message = say, .on_epoch = on_epoch});
  });
  say("saved " + options.out.string());
  return EXIT_SUCCESS;
}

int run_evaluate(const std::string& device, const InferenceArguments& arguments, const std::filesystem::path& manifest,
                 bool json) {
  const tl::speech::Evaluation evaluation = on_device(device, [&]<class Device>(Device) {
    const tl::speech::Recognizer<float, Device> recognizer(arguments.folder, arguments.batch);
    return recognizer.evaluate(tl::speech::read_manifest(manifest), say);
  });
  if (json && evaluation.skipped.utterances > 0) say(evaluation.string());
  print(json ? evaluation.json() : evaluation.string());
  return EXIT_SUCCESS;
}

int run_transcribe(const std::string& device, const InferenceArguments& arguments,
                   const std::vector<std::filesystem::path>& files) {
  const std::vector<tl::speech::Transcript> transcripts = on_device(device, [&]<class Device>(Device) {
    return tl::speech::Recognizer<float, Device>(arguments.folder, arguments.batch).transcribe(files);
  });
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
