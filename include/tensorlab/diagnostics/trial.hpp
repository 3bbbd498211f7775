// A small convolution and a product on one device, checked against plain loops.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/ops/conv.hpp"
#include "tensorlab/ops/matmul.hpp"

namespace tensorlab::detail {
inline namespace TENSORLAB_COMPILER {

/// What went wrong, if anything did. It calls the kernels themselves, since the slot is known only at run time.
template <class Backend>
std::optional<std::string> failure_of_trial([[maybe_unused]] int slot) try {
  constexpr std::int64_t side = 8, channels = 16, pixels = side * side, taps = 9;
  // Small whole numbers, which TF32 holds exactly.
  std::vector<float> image(pixels * channels), filters(channels * taps * channels), expected(2 * image.size()),
      got(expected.size());
  for (std::size_t i = 0; i < image.size(); ++i) image[i] = static_cast<float>(i * 7 % 5) - 2;
  for (std::size_t i = 0; i < filters.size(); ++i) filters[i] = static_cast<float>(i * 5 % 7) - 3;
  for (std::int64_t i = 0; i < pixels * channels; ++i) {
    const std::int64_t pixel = i / channels, output = i % channels;
    for (std::int64_t k = 0; k < taps * channels; ++k) {
      const std::int64_t y = pixel / side + k / channels / 3 - 1, x = pixel % side + k / channels % 3 - 1;
      if (y >= 0 && y < side && x >= 0 && x < side)
        expected[i] += image[(y * side + x) * channels + k % channels] * filters[output * taps * channels + k];
      if (k < channels) expected[pixels * channels + i] += image[pixel * channels + k] * filters[k * channels + output];
    }
  }

  if constexpr (built_in_this_pass<Backend>) {
    using Device = Runtime<Backend>;
    const auto uploaded = [=](const std::vector<float>& values) {
      Scratch<float> copy(Device::allocate(slot, values.size() * sizeof(float)));
      Device::upload(slot, copy.data(), values.data(), values.size() * sizeof(float));
      return copy;
    };
    const Scratch<float> input = uploaded(image), weight = uploaded(filters), results = uploaded(got);
    ConvGeometry geometry;
    geometry.input = geometry.output = {1, side, side, channels};
    geometry.down.kernel = geometry.across.kernel = 3;
    geometry.down.padding = geometry.across.padding = 1;
    auto context = Device::context(slot);
    run_kernel<op::Conv, float, Backend>(
        context, ConvForward<float>{geometry, results.data(), input.data(), weight.data(), nullptr, Activation::none});
    run_kernel<op::Matmul, float, Backend>(context, Product<float>{results.data() + image.size(),
                                                                   {input.data(), channels},
                                                                   {weight.data(), channels},
                                                                   pixels,
                                                                   channels,
                                                                   channels});
    context.finish();
    Device::download(slot, got.data(), results.data(), got.size() * sizeof(float));
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - expected[i]) < 0.5F)) return message("it gives ", got[i], " for ", expected[i]);
  }
  return std::nullopt;
} catch (const Error& error) {
  const std::string text = error.what();
  return text.substr(0, text.find('\n'));
}

}  // namespace TENSORLAB_COMPILER
}  // namespace tensorlab::detail
