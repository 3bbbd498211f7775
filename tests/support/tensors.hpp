// What op tests share. Each test file is built twice: for Cpu and for Cuda.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <ostream>
#include <random>
#include <string>
#include <tensorlab/base/tf32.hpp>
#include <tensorlab/core/placement.hpp>
#include <tensorlab/ops/elementwise/op.hpp>
#include <vector>

#include "support/skip.hpp"
#if defined(TENSORLAB_USES_INSTANCES)
#include <tensorlab/prebuilt/instances.hpp>
#endif

namespace tl = tensorlab;

namespace test {

#if defined(TENSORLAB_HAS_CUDA)
using Device = tl::Cuda<0>;
#else
using Device = tl::Cpu;
#endif

template <class T>
using Tensor = tl::Tensor<T, Device>;
template <class T>
using Padded = tl::Padded<T, Device>;
using Values = std::vector<double>;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Calls `body.template operator()<T>()` for each dtype that `Op` is registered for on the device under test.
template <class Op, class Body>
void for_each_dtype(const Body& body) {
  tl::set_allow_tf32(false);
  static_assert(!std::is_same_v<tl::detail::Registered<Op, Device>, tl::Types<>>);
  tl::detail::Registered<Op, Device>::for_each([&]<class T>(std::type_identity<T>) {
    INFO("dtype ", std::string(tl::dtype_name<T>()));
    if constexpr (tl::supports<Op, T, Device>) body.template operator()<T>();  // an old card has no bf16
  });
}

/// The same for each dtype that models run in.
template <class Body>
void for_each_float(const Body& body) {
  for_each_dtype<tl::op::Exp>(body);
}

/// Multiples of 1/64 in [-2, 2], which every floating dtype holds exactly.
inline Values sample_values(std::int64_t count, unsigned seed) {
  std::mt19937 bits(seed);
  Values values(count);
  for (double& value : values) value = (static_cast<double>(bits() % 257) - 128) / 64;
  return values;
}

template <class T>
Tensor<T> make(const Values& values, const tl::Shape& shape) {
  std::vector<T> converted;
  converted.reserve(values.size());
  for (const double value : values) converted.push_back(tl::detail::convert_on_host<T>(value));
  return tl::tensor<T, Device>(converted).reshape(shape);
}

template <class T>
Tensor<T> sample(const tl::Shape& shape, unsigned seed) {
  return make<T>(sample_values(shape.numel(), seed), shape);
}

/// Values in [-2, 2] off any grid, so that gradient checks meet no tie and no kink.
inline Tensor<double> smooth_sample(const tl::Shape& shape, unsigned seed) {
  std::mt19937 bits(seed);
  Values values(shape.numel());
  for (double& value : values) value = static_cast<double>(bits()) / 0x1p30 - 2;
  return make<double>(values, shape);
}

inline Tensor<std::int64_t> longs(const std::vector<std::int64_t>& values) {
  return tl::tensor<std::int64_t, Device>(values);
}

template <class T, class OnDevice>
Values doubles(const tl::Tensor<T, OnDevice>& x) {
  Values values;
  for (const T value : x.to_vector()) values.push_back(tl::detail::convert_on_host<double>(value));
  return values;
}

inline std::string text_of(const Values& values) {
  std::string text;
  for (const double value : values) text += tl::detail::message(value, ' ');
  return text;
}

/// The error allowed in an element of size 1: a few roundings of T.
template <class T>
inline constexpr double tolerance = !tl::is_floating<T> && !tl::is_complex<T> ? 0
                                    : std::is_same_v<T, tl::bf16>             ? 1e-2
                                    : std::is_same_v<T, tl::half>             ? 2e-3
                                    : std::is_same_v<T, float>                ? 2e-5
                                    : std::is_same_v<T, std::complex<float>>  ? 2e-5
                                                                              : 1e-12;

/// The element that misses its bound by most, or else comes nearest to it.
struct Closeness {
  std::size_t index = 0;
  double actual = 0;
  double expected = 0;
  double share = 0;  ///< Of the bound that its error takes; infinite for a wrong size or a stray NaN.

  operator bool() const { return share <= 1; }
  friend std::ostream& operator<<(std::ostream& out, const Closeness& self) {
    return out << "element " << self.index << " is " << self.actual << " for " << self.expected << ", which is off by "
               << self.share << " times its bound";
  }
};

struct Tolerance {
  double absolute;
  double relative;
};

/// Whether |actual - expected| <= absolute + relative * |expected| for each element. NaN matches only NaN.
inline Closeness closeness(const Values& actual, const Values& expected, Tolerance allowed) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) {
    return {0, static_cast<double>(actual.size()), static_cast<double>(expected.size()), infinite};
  }
  Closeness worst;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    const double error = std::abs(actual[i] - expected[i]);
    const double bound = allowed.absolute + allowed.relative * std::abs(expected[i]);
    const double share = std::isfinite(error) && bound > 0 ? error / bound : infinite;
    if (share > worst.share) worst = {i, actual[i], expected[i], share};
  }
  return worst;
}

inline double largest_finite(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// Half of `allowed` is relative. The other half is absolute, in units of `scale`: the size of the terms that a result
/// sums. The unit shrinks to the largest expected value, so that tiny results are not all close to each other.
inline Closeness closeness(const Values& actual, const Values& expected, double allowed, double scale = 1) {
  const double largest = largest_finite(expected);
  return closeness(actual, expected, {allowed / 2 * (largest > 0 ? std::min(largest, scale) : 1), allowed / 2});
}

template <class T, class OnDevice>
Closeness closeness(const tl::Tensor<T, OnDevice>& actual, const Values& expected, double scale = 1) {
  return closeness(doubles(actual), expected, tolerance<T>, scale);
}

/// The message of what `body` throws, which must be a `Kind`.
template <class Kind = tl::Error>
std::string error_of(const std::function<void()>& body) {
  try {
    body();
    tl::synchronize<Device>();
  } catch (const Kind& error) {
    return error.what();
  }
  return "nothing was thrown";
}

using Inputs = std::vector<Tensor<double>>;

/// Compares the gradient of `f` for each input with central differences, along random directions.
inline void check_gradient(const std::function<Tensor<double>(const Inputs&)>& f, const Inputs& inputs) {
  const auto dot = [](const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  Inputs leaves;
  for (const auto& input : inputs) leaves.push_back(input.detach().requires_grad_());
  const Tensor<double> result = f(leaves);
  const Tensor<double> weights = smooth_sample(result.shape(), 1000);
  result.backward(weights);

  const tl::NoGrad no_grad;
  constexpr double step = 1e-7;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    INFO("input ", i);
    REQUIRE(leaves[i].grad().defined());
    for (unsigned trial = 0; trial < 2; ++trial) {
      const Values direction = doubles(smooth_sample(inputs[i].shape(), 2000 + trial));
      const auto value_at = [&](double distance) {
        Values moved = doubles(inputs[i]);
        for (std::size_t k = 0; k < moved.size(); ++k) moved[k] += distance * direction[k];
        Inputs shifted = inputs;
        shifted[i] = make<double>(moved, inputs[i].shape());
        return dot(doubles(f(shifted)), doubles(weights));
      };
      const double numerical = (value_at(step) - value_at(-step)) / (2 * step);
      CHECK(dot(doubles(leaves[i].grad()), direction) == doctest::Approx(numerical).epsilon(1e-5));
    }
  }
}

}  // namespace test

/// Each element of a tensor equals that of `expected` (test::Values) within the tolerance of its dtype.
#define CHECK_CLOSE(tensor, ...) CHECK(test::closeness(tensor, __VA_ARGS__))

/// The expression throws a tl::Error with exactly this message, at once or at the next wait for the device.
#define CHECK_ERROR(expression, ...) CHECK(test::error_of([&] { (void)(expression); }) == __VA_ARGS__)
