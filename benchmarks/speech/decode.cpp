// tensorlab-bench-decode FOLDER ARPA WIDTH LOGITS.npy...: times loading a language model, and the beam search with it
// on one thread. It prints a line of JSON; benchmarks/speech/decode.py runs it.

#include <chrono>
#include <iostream>
#include <tensorlab/io/npy.hpp>
#include <tensorlab/speech/beam_search.hpp>
#include <tensorlab/speech/model_folder.hpp>

#include "../peak_memory.hpp"

namespace tl = tensorlab;
namespace speech = tensorlab::speech;

namespace {

/// The seconds since the last call.
double lap() {
  static auto last = std::chrono::steady_clock::now();
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(now - std::exchange(last, now)).count();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 5) throw tl::Error("usage: tensorlab-bench-decode FOLDER ARPA WIDTH LOGITS.npy...");
  const speech::Vocabulary vocabulary = speech::ModelFolder(argv[1]).config().vocabulary;
  tl::detail::Json result = tl::detail::Json::object();
  lap();
  // The weights are those that decode.py gives pyctcdecode.
  const speech::BeamSearch search(vocabulary, {.width = std::stoi(argv[3]),
                                               .lm = std::make_shared<speech::NgramModel>(argv[2]),
                                               .lm_weight = 0.5,
                                               .word_score = 1,
                                               .unknown_token_score = -4});
  result.add("load_seconds", lap()).add("peak_mb", peak_megabytes());

  std::vector<tl::Tensor<float>> clips;
  for (int i = 4; i < argc; ++i) clips.push_back(tl::io::load_npy<float>(argv[i]));
  std::vector<std::string> texts(clips.size());
  lap();
  for (std::size_t i = 0; i < clips.size(); ++i) texts[i] = search(clips[i])[0].text;
  std::cout << result.add("decode_seconds", lap()).add("texts", tl::detail::Json::array(texts)).string() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
