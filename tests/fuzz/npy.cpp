#include <tensorlab/io/npy.hpp>

#include "harness.hpp"

void fuzz::run(std::string_view bytes) {
  const auto path = write("array.npy", bytes);
  attempt([&] { (void)tensorlab::io::load_npy<float>(path); });
  attempt([&] { (void)tensorlab::io::load_npy<std::int16_t>(path); });
}
