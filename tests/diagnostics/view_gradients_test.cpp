#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/elementwise.hpp>

#include "support/tensors.hpp"

namespace view_gradients_test {

using Tensor = test::Tensor<double>;

TEST_CASE("backward through a loop over frames allocates a few times the input, not once for each frame") {
  constexpr std::int64_t frames = 24;
  const auto x = test::sample<double>({2, frames, 64}, 1).requires_grad_();
  const test::Padded<double> padded{x, test::longs({frames, frames})};
  const auto parts = tl::unbind(x, 1);
  const std::function<Tensor(std::int64_t)> ways[] = {
      [&](std::int64_t t) { return parts[t]; }, [&](std::int64_t t) { return x.select(1, t); },
      [&](std::int64_t t) { return x.transpose(0, 1).slice(0, t, t + 1); },
      [&](std::int64_t t) { return x.reshape({2, frames, 8, 8}).slice(0, 0, 2).select(1, t); },
      [&](std::int64_t t) { return padded.values().select(1, t); }};
  for (const auto& frame : ways) {
    std::vector<Tensor> steps;
    steps.reserve(frames);
    for (std::int64_t t = 0; t < frames; ++t) steps.push_back(frame(t));
    const Tensor joined = tl::stack(steps);
    const Tensor seed = tl::ones_like(joined);
    x.zero_grad();
    tl::Profiler profiler;
    joined.backward(seed);
    std::int64_t bytes = 0;
    for (const auto& event : profiler.stop().events) bytes += event.bytes;
    CHECK(bytes > 0);
    CHECK(bytes <= 4 * x.numel() * std::int64_t{sizeof(double)});
    CHECK_CLOSE(x.grad(), test::Values(x.numel(), 1));
  }
}

TEST_CASE("any chain of views sends each gradient to the element that it shows") {
  std::mt19937 bits(3);
  const auto below = [&](std::int64_t count) { return static_cast<std::int64_t>(bits() % count); };
  const auto random_view = [&](const Tensor& x) {
    const std::int64_t axis = below(x.dim());
    switch (below(4)) {
      case 0:
        return x.transpose(axis, below(x.dim()));
      case 1:
        return x.slice(axis, below(x.size(axis) / 2 + 1), tl::to_end, 1 + below(2));
      case 2:
        return x.flatten(axis, std::min<std::int64_t>(axis + 1, x.dim() - 1));
      default:
        return x.numel() % 2 == 0 && x.numel() > 0 ? x.reshape({2, -1}) : x.unsqueeze(axis);
    }
  };
  test::Values places(48);
  std::iota(places.begin(), places.end(), 0.0);
  for (int trial = 0; trial < 60; ++trial) {
    const auto x = test::make<double>(places, {4, 2, 6}).permute({trial % 3, (trial + 1) % 3, (trial + 2) % 3});
    x.requires_grad_();
    std::vector<Tensor> views{x}, flat;
    for (int i = 0; i < 5; ++i) views.push_back(random_view(views[views.size() - 1 - below(std::min(i + 1, 2))]));
    flat.reserve(views.size());
    for (const Tensor& view : views) flat.push_back(view.flatten());
    const Tensor joined = tl::cat(std::vector(flat.begin() + 1 + trial % 4, flat.end()));
    const test::Values weights = test::sample_values(joined.numel(), trial), shown = test::doubles(joined);
    joined.backward(test::make<double>(weights, joined.shape()));

    test::Values by_place(48), expected;
    for (std::size_t i = 0; i < shown.size(); ++i) by_place[static_cast<std::size_t>(shown[i])] += weights[i];
    for (const double place : test::doubles(x)) expected.push_back(by_place[static_cast<std::size_t>(place)]);
    CHECK(test::doubles(x.grad()) == expected);
  }
}

TEST_CASE("an activation that nn::checkpoint's function captures gets its gradient") {
  test::check_gradient(
      [](const test::Inputs& in) {
        const Tensor shared = tl::tanh(in[0] * in[1]);
        const auto block = [shared](const Tensor& x) { return tl::tanh(x * shared); };
        return tl::nn::checkpoint(block, tl::nn::checkpoint(block, shared + in[1])) * shared;
      },
      {test::smooth_sample({3}, 1), test::smooth_sample({3}, 2)});
}

TEST_CASE("a chain of checkpoints that capture each other's results recomputes each once") {
  const auto leaf = test::make<double>({1, 2}, {2}).requires_grad_();
  const auto unused = test::make<double>({0}, {1});
  int calls = 0;
  Tensor x = leaf * 1;
  for (int i = 0; i < 8; ++i) {
    const auto doubles_x = [&calls, x](const Tensor& zero) {
      ++calls;
      const auto inner = [x](const Tensor& more) { return more + x.slice(0, 0, 1); };
      return tl::nn::checkpoint(inner, zero) + x;
    };
    x = tl::nn::checkpoint(doubles_x, unused);
  }
  x.select(0, 1).backward();
  CHECK(calls == 16);
  CHECK_CLOSE(leaf.grad(), {255, 1});
}

}  // namespace view_gradients_test
