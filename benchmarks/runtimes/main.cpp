// tensorlab-bench-transcribe: times a model folder from samples to text, and prints a line of JSON for each clip.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/io/audio.hpp>
#include <tensorlab/io/json.hpp>
#include <tensorlab/speech/recognizer.hpp>
#include <vector>

namespace tl = tensorlab;

int main(int argc, char** argv) try {
  std::string folder, dtype = "float";
  std::vector<std::string> clips;
  tl::speech::RecognizerOptions options;
  int runs = 5;
  bool profiles = false;
  CLI::App app("Times a model from samples to text: the median of the runs, after one to warm up.",
               "tensorlab-bench-transcribe");
  app.add_option("folder", folder, "Use the model in this folder.")->required();
  app.add_option("clips", clips, "Transcribe these recordings.")->required();
  app.add_option("--dtype", dtype, "Compute in this dtype.")->check(CLI::IsMember({"float", "int8"}));
  app.add_option("--language", options.language, "Expect this language, for Whisper.");
  app.add_option("--runs", runs, "Time this many runs.")->check(CLI::PositiveNumber);
  app.add_flag("--profile", profiles, "Print the time of each op on stderr.");
  CLI11_PARSE(app, argc, argv);

  const tl::speech::AnyRecognizer recognizer =
      dtype == "int8" ? tl::speech::AnyRecognizer(tl::speech::Recognizer<std::int8_t>(folder, options))
                      : tl::speech::Recognizer<float>(folder, options);
  for (const std::string& clip : clips) {
    const tl::io::Audio audio = tl::io::read_audio(clip);
    const auto transcribe = [&] { return recognizer.transcribe(audio.samples, audio.sample_rate).text; };
    const std::string text = transcribe();
    std::vector<double> seconds;
    for (int run = 0; run < runs; ++run) {
      const auto start = std::chrono::steady_clock::now();
      (void)transcribe();
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(seconds);
    tl::Profiler profiler;
    (void)transcribe();
    const tl::Profile profile = profiler.stop();
    if (profiles) std::cerr << profile.string() << '\n';
    double flops = 0;
    for (const auto& event : profile.events) flops += event.flops;
    tl::detail::Json line = tl::detail::Json::object();
    line.add("seconds", (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2).add("flops", flops).add("text", text);
    std::cout << line.string() << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "tensorlab-bench-transcribe: " << error.what() << '\n';
  return 1;
}
