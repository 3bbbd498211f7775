// Each instruction's tile against exact sums, on the values that come nearest to an overflow.
#include <random>
#include <tensorlab/nn/pack.hpp>
#include <tensorlab/ops/packed_weight/int8.hpp>

#include "support/tensors.hpp"

namespace int8_tiles_test {

namespace cpu = tl::detail::cpu;
using namespace test;

/// Rows of `size`: constant, alternating, lone spikes, pairs of them, and normal draws over many magnitudes.
std::vector<float> hard_rows(std::int64_t rows, std::int64_t size) {
  std::mt19937 bits(size);
  std::normal_distribution<float> normal;
  std::vector<float> values;
  for (std::int64_t row = 0; row < rows; ++row) {
    const float sign = row / 6 % 2 == 0 ? 1 : -1, magnitude = std::pow(10.0F, static_cast<float>(row % 5 * 6 - 12));
    for (std::int64_t k = 0; k < size; ++k) {
      const std::array kinds{1.0F,
                             k % 2 == 0 ? 1.0F : -1.0F,
                             k % 64 == 0 ? 1.0F : 0.0F,
                             k % 16 == 0 ? 1.0F : 0.0F,
                             k % 8 == 0 ? 1.0F : 0.1F,
                             normal(bits)};
      values.push_back(sign * magnitude * kinds[row % 6]);
    }
  }
  return values;
}

/// The values that a quantised input stands for.
template <class Dot>
Values rounded_input(const float* row, std::int64_t size) {
  std::vector<cpu::Int8Block> blocks((size + 63) / 64);
  cpu::quantize_input<Dot>(blocks.data(), row, size);
  Values values;
  for (std::int64_t k = 0; k < size; ++k) {
    const std::int64_t words = cpu::words_for(size - k / 64 * 64), c = k % 64;
    const cpu::Int8Block& block = blocks[k / 64];
    values.push_back(double{block.scale} * static_cast<std::int8_t>(block.words[c % words] >> (8 * (c / words))));
    CHECK(std::abs(values.back() - row[k]) <= 0.5001 * block.scale);
  }
  return values;
}

template <class Dot>
void check_tile(std::int64_t rows, std::int64_t outputs, std::int64_t inputs) {
  INFO(rows, " x ", inputs, " x ", outputs);
  const std::vector<float> input = hard_rows(rows, inputs);
  cpu::Int8Weight<Dot> weight({.outputs = outputs, .inputs = inputs});
  tl::detail::pack_rows(weight, hard_rows(outputs, inputs).data());
  std::vector<float> rounded(outputs * inputs), actual(rows * outputs);
  tl::detail::unpack_rows(weight, rounded.data());
  weight.multiply(
      {.geometry = {{1, rows, 1, inputs}, {1, rows, 1, outputs}}, .output = actual.data(), .input = input.data()});
  int wrong = 0;
  for (std::int64_t i = 0; i < rows; ++i) {
    const Values x = rounded_input<Dot>(&input[i * inputs], inputs);
    for (std::int64_t j = 0; j < outputs; ++j) {
      double sum = 0, sizes = 1e-300;
      for (std::int64_t k = 0; k < inputs; ++k) {
        sum += x[k] * rounded[j * inputs + k];
        sizes += std::abs(x[k] * rounded[j * inputs + k]);
      }
      const double error = std::abs(actual[i * outputs + j] - sum) / sizes;
      wrong += error < 1e-6 ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("every int8 tile that this processor has is exact, and none saturates") {
  cpu::Int8Dots::for_each([]<class Dot>(std::type_identity<Dot> /*dot*/) {
    const std::string name = tl::detail::short_name(typeid(Dot));
    INFO(name);
    MESSAGE(name, std::string(Dot::is_present() ? " runs" : " is skipped, since this processor lacks its instruction"));
    if (!Dot::is_present()) return;
    for (const std::int64_t inputs : {16, 17, 48, 63, 64, 65, 130}) check_tile<Dot>(12 + inputs % 12, 37, inputs);
    check_tile<Dot>(1, 12, 2100);
    check_tile<Dot>(13, 12, 2100);
  });
}

}  // namespace int8_tiles_test
