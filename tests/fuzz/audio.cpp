// Our part of decoding: tags, the parts of joined files, the sizes in headers, seeking and mixing.
#include <tensorlab/io/audio.hpp>

#include "harness.hpp"

void fuzz::run(std::string_view bytes) {
  const std::filesystem::path path = write("audio", bytes);
  const double begin = static_cast<double>(bytes.size() % 3) / 8;
  attempt([&] { (void)tensorlab::io::read_audio(tensorlab::io::AudioReader(path, {.begin = begin}), 20); });
}
