// Compares a function on Cuda, in any dtype, with the same function on Cpu in double.
#pragma once

#include <tensorlab/base/cuda_tuning.hpp>
#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/ops/random.hpp>

#include "support/tensors.hpp"

namespace test {

/// Sizes that are drawn at random, but are the same in every run.
class Draws {
 public:
  explicit Draws(unsigned seed) : bits_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits_() % (high - low + 1));
  }
  bool coin() { return between(0, 1) == 1; }

  /// The first is the longest.
  std::vector<std::int64_t> lengths(std::int64_t batch, std::int64_t time) {
    std::vector<std::int64_t> all{time};
    while (std::ssize(all) < batch) all.push_back(between(0, time));
    return all;
  }

 private:
  std::mt19937 bits_;
};

template <class T, class On>
tl::Padded<T, On> with_lengths(const tl::Tensor<T, On>& x, const std::vector<std::int64_t>& lengths) {
  return {x, tl::tensor<std::int64_t, On>(lengths)};
}

/// `f` takes a vector of tensors of these shapes, and gives a tensor. Both devices draw from one seed. The result and
/// all gradients must agree to so many `roundings` of T, at the size of their largest element.
template <class T, class F>
void check_against_cpu(const std::vector<tl::Shape>& shapes, const F& f, double roundings = 1) {
  const auto results_on = [&]<class U, class On>(const tl::Tensor<U, On>& /*kind*/) {
    const auto drawn = [](const tl::Shape& shape, std::size_t seed) {
      return tl::to<On>(tl::cast<U>(tl::tensor<double>(sample_values(shape.numel(), seed)).reshape(shape)));
    };
    std::vector<tl::Tensor<U, On>> x;
    x.reserve(shapes.size());
    for (const tl::Shape& shape : shapes) x.push_back(drawn(shape, x.size()).requires_grad_());
    tl::manual_seed(5);
    const tl::Tensor<U, On> y = f(x);
    y.backward(drawn(y.shape(), 99));
    std::vector<Values> all{doubles(y)};
    for (const auto& each : x) all.push_back(each.grad().defined() ? doubles(each.grad()) : Values(each.numel()));
    return all;
  };
  const std::vector<Values> expected = results_on(tl::Tensor<double>()), found = results_on(Tensor<T>());
  for (std::size_t i = 0; i < found.size(); ++i) {
    INFO("0 is the result, and the others are gradients: ", i);
    const double allowed = roundings * tolerance<T>;
    CHECK(closeness(found[i], expected[i], {allowed / 2 * std::max(largest_finite(expected[i]), 1.0), allowed / 2}));
  }
}

/// How often `body` launches the kernel of an op, such as "Cast".
inline std::int64_t launches_of(std::string_view op, const std::function<void()>& body) {
  tl::Profiler profiler;
  body();
  return std::ranges::count_if(profiler.stop().events, [&](const auto& event) { return event.name == op; });
}

}  // namespace test
