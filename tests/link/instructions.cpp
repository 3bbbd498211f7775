#include <doctest/doctest.h>

#include <cmath>

#include "link/layers.hpp"

namespace {

using mixed::cases, mixed::sample, mixed::side;

/// These sums of 64ths are exact.
mixed::Results sums_of_terms() {
  mixed::Results results;
  for (const auto& [inputs, outputs, kernel, groups] : cases) {
    const std::int64_t depth = inputs / groups, taps = kernel * kernel;
    const auto x = sample(side * side * inputs), weight = sample(outputs * depth * taps);
    const auto grad = sample(side * side * outputs);
    std::vector<float> y(grad.size()), grad_x(x.size()), grad_weight(weight.size());
    for (std::int64_t pixel = 0; pixel < side * side; ++pixel) {
      for (std::int64_t w = 0; w < std::ssize(weight); ++w) {
        const std::int64_t output = w / taps / depth, input = output / (outputs / groups) * depth + w / taps % depth;
        const std::int64_t row = pixel / side + w % taps / kernel - kernel / 2;
        const std::int64_t column = pixel % side + w % kernel - kernel / 2;
        if (row < 0 || row >= side || column < 0 || column >= side) continue;
        const std::int64_t from = (row * side + column) * inputs + input, to = pixel * outputs + output;
        y[to] += x[from] * weight[w];
        grad_x[from] += grad[to] * weight[w];
        grad_weight[w] += grad[to] * x[from];
      }
    }
    results.insert(results.end(), {y, grad_x, grad_weight});
  }
  return results;
}

}  // namespace

TEST_CASE("files for different vector instructions share convolutions and matrix multiplications") {
  const mixed::Results expected = sums_of_terms();
  for (const auto compute :
       {mixed::narrow.on_cpu, mixed::wide.on_cpu, mixed::narrow.on_own_device, mixed::wide.on_own_device}) {
    const mixed::Results actual = compute();
    REQUIRE(actual.size() == expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      REQUIRE(actual[i].size() == expected[i].size());
      int wrong = 0;
      // Only Winograd rounds, and by much less than the smallest term.
      for (std::size_t k = 0; k < expected[i].size(); ++k) wrong += !(std::abs(actual[i][k] - expected[i][k]) < 1e-3);
      CHECK_MESSAGE(wrong == 0, "result ", i);
    }
  }
}

TEST_CASE("they agree on the size of the CTC loss's workspace") {
  CHECK(mixed::narrow.ctc_workspace_bytes() == mixed::wide.ctc_workspace_bytes());
}
