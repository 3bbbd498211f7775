// recognizer FOLDER [AUDIO...]: eight threads on one Recognizer must give the serial results. Without recordings it
// makes some. It is built with ThreadSanitizer.
#include <cmath>
#include <iostream>
#include <tensorlab/speech/recognizer.hpp>
#include <thread>

namespace tl = tensorlab;

namespace {

std::vector<std::string> made_up_recordings(const std::filesystem::path& scratch) {
  std::vector<std::string> files;
  for (const auto& [count, rate] : {std::pair(5000, 16000), std::pair(9000, 22050), std::pair(20000, 8000)}) {
    std::vector<float> chirps(count);
    for (int i = 0; i < count; ++i) chirps[i] = 0.5 * std::sin(2e-4 * i * i) * (i / 1500 % 2);
    tl::io::write_wav(scratch, chirps, rate);
    files.push_back(tl::io::read_file(scratch));
  }
  std::filesystem::remove(scratch);
  return files;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> files;
  for (int i = 2; i < argc; ++i) files.push_back(tl::io::read_file(argv[i]));
  if (argc == 2) files = made_up_recordings(std::string(argv[0]) + ".wav");
  const tl::speech::Recognizer recognizer(argv[1],
                                          {.beam = tl::speech::BeamSearchOptions{.width = 4, .hot_words = {"hi"}},
                                           .chunk_seconds = argc == 2 ? 1.0 : 30.0});
  const auto hear = [&](std::size_t i) { return to_json(recognizer.transcribe_bytes(files[i % files.size()]), ""); };

  // They go first, so that they meet in whatever is set up on first use.
  std::vector<std::string> together(8);
  std::vector<std::jthread> threads;
  threads.reserve(together.size());
  for (std::size_t i = 0; i < together.size(); ++i) {
    threads.emplace_back([&, i] { together[i] = hear(i); });
  }
  threads.clear();
  int wrong = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string alone = hear(i);
    std::cout << alone.substr(0, 100) << '\n';
    wrong += alone.find("\"word\"") == std::string::npos ? 1 : 0;
    for (std::size_t j = i; j < together.size(); j += files.size()) wrong += together[j] != alone ? 1 : 0;
  }
  return wrong;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
