// Makes the network of conformer.hpp a model family, which gives it the whole command line of tensorlab-speech.
// Usage: 08_conformer train --train TRAIN.tsv --out MODEL
//        08_conformer transcribe MODEL AUDIO...
// [family]
#include <tensorlab/cli/speech.hpp>

#include "conformer.hpp"

namespace speech = tensorlab::speech;

struct MyConformer : speech::ModelFamily {
  std::int64_t hidden = 96, layers = 3;
  TENSORLAB_OPTIONS(hidden, layers)

  [[nodiscard]] std::string name() const override { return "my-conformer"; }
  [[nodiscard]] std::int64_t stride() const override { return 4; }  // each of two convolutions halves the frames

  template <class T, class Device>
  [[nodiscard]] auto network(const speech::NetworkOptions& given) const {
    return Conformer<T, Device>({given.bins, given.classes, hidden, layers, given.dropout});
  }
};

int main(int argc, char** argv) { return speech::run_command_line<MyConformer, float>(argc, argv); }
// [/family]
