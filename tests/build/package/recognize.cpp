// recognize MODEL_FOLDER: loads a speech model, and runs it on a second of a tone.
#include <cmath>
#include <iostream>
#include <tensorlab/speech/recognizer.hpp>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const tensorlab::speech::Recognizer<> recognizer(argv[1]);
  std::vector<float> tone(16000);
  for (std::size_t i = 0; i < tone.size(); ++i) tone[i] = std::sin(0.1F * static_cast<float>(i));
  const std::vector<tensorlab::speech::Samples> clips{tone};
  std::cout << recognizer.model().logits(clips).at(0).shape().string() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
