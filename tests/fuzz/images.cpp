// Our part of decoding: the JPEG segments, EXIF, and the handling of the libraries' errors.
#include <tensorlab/io/image.hpp>

#include "harness.hpp"

void fuzz::run(std::string_view bytes) {
  const int channels = static_cast<int>(bytes.size() % 5);
  attempt([&] {
    (void)tensorlab::io::decode_image(bytes, {.channels = channels, .max_pixels = 20'000, .name = folder()});
  });
}
