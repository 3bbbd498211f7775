#include <tensorlab/speech/recognizer.hpp>
#include <thread>

#include "support/files.hpp"

namespace tl = tensorlab;

TEST_CASE("Recognizer: a clip gives the same text from samples, in a batch of files, and on several threads") {
  const test::TemporaryFolder folder;
  const auto letters = tl::speech::tokenize("abcdefghijklmnopqrstuvwxyz", tl::speech::TokenKind::chars);
  const tl::speech::ModelConfig config{
      "asrt251", 0.5, {.sample_rate = 8000, .bins = 8}, {tl::speech::TokenKind::chars, letters}};
  tl::manual_seed(1);
  tl::speech::save_model(tl::detail::ConfiguredModel<float, tl::Cpu>(config), config, folder / "model");
  const tl::speech::Recognizer recognizer(folder / "model");

  std::vector<std::filesystem::path> files;
  for (const int count : {20000, 0, 5000, 9000}) {
    std::vector<float> chirps(count);
    for (int i = 0; i < count; ++i) chirps[i] = 0.5 * std::sin(2e-4 * i * i) * (i / 1500 % 2);
    tl::io::write_wav(files.emplace_back(folder / std::to_string(count)), chirps, 16000);
  }
  const auto together = recognizer.transcribe(files);
  std::vector<std::string> alone(files.size());
  std::vector<std::jthread> threads;
  threads.reserve(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    threads.emplace_back([&, i] { alone[i] = recognizer.transcribe(tl::io::read_audio(files[i]).samples, 16000); });
  }
  threads.clear();
  for (std::size_t i = 0; i < files.size(); ++i) CHECK(together.at(i).text == alone[i]);
  CHECK(alone[0].size() > alone[2].size());
  CHECK(alone[1].empty());
}
