// The approximations of float functions against double, over the whole range.
#include <bit>
#include <numbers>
#include <tensorlab/ops/math.hpp>
#include <tensorlab/ops/nonlinear.hpp>

#include "support/tensors.hpp"

namespace accuracy_test {

using test::Values;
using Limits = std::numeric_limits<float>;
constexpr bool on_cpu = std::is_same_v<test::Device, tl::Cpu>;
#if defined(__FMA__) || defined(__aarch64__)
constexpr bool has_own_functions = on_cpu;
#else
constexpr bool has_own_functions = false;
#endif
constexpr int samples = on_cpu ? 200'000 : 2'000;

test::Tolerance within(double epsilons, double subnormal_steps = 1) {
  return {subnormal_steps * Limits::denorm_min(), epsilons * Limits::epsilon()};
}

Values special_values() {
  Values values{test::not_a_number};
  for (const float size : {0.0F, Limits::denorm_min(), 1e-40F, Limits::min(), 0.5F, 1 - 0x1p-24F, 1.0F, 1 + 0x1p-23F,
                           2.0F, 2.5F, 3.0F, 0x1p24F - 1, 0x1p24F, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

/// The special values, floats of every size, and an even grid from -limit to limit.
Values whole_range(double limit) {
  Values values = special_values();
  std::mt19937 bits(1);
  for (int i = 0; i < samples; ++i) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits())));
    values.push_back(static_cast<float>(limit * (2.0 * i / samples - 1)));
  }
  return values;
}

test::Tensor<float> floats(const Values& values) { return test::make<float>(values, {std::ssize(values)}); }

/// Infinite where a float would be.
double in_range(double value) { return std::abs(value) > Limits::max() ? value * HUGE_VAL : value; }

Values mapped(Values values, double (*f)(double)) {
  for (double& value : values) value = in_range(f(value));
  return values;
}

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double normal_pdf(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }

TEST_CASE("exp is exact to its last bits, down to subnormal results and up to the largest") {
  const Values x = whole_range(110);
  CHECK(test::closeness(test::doubles(tl::exp(floats(x))), mapped(x, [](double v) { return std::exp(v); }),
                        has_own_functions ? within(1) : within(2, 2)));
}

TEST_CASE("gelu and its gradient keep their relative precision in the tail") {
  // Elsewhere the argument of erfc is rounded first, and the tail magnifies that.
  const auto allowed = has_own_functions ? within(5, 16) : within(256, 0x1p24);
  const Values x = whole_range(16);
  const auto input = floats(x).requires_grad_();
  const auto result = tl::gelu(input);
  CHECK(test::closeness(test::doubles(result), mapped(x, [](double v) { return v * normal_cdf(v); }), allowed));

  // The gradient's two terms cancel near -0.75, so its error is measured against their sizes.
  result.backward(tl::ones_like(result));
  Values errors = test::doubles(input.grad()), expected;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double slope = x[i] * normal_pdf(x[i]);
    expected.push_back(normal_cdf(x[i]) + std::abs(slope));
    errors[i] += std::abs(slope) - slope;
  }
  CHECK(test::closeness(errors, expected, allowed));
}

void check_powers(const Values& bases, const Values& exponents) {
  const Values actual = test::doubles(tl::pow(floats(bases), floats(exponents)));
  Values expected, signs, expected_signs;
  for (std::size_t i = 0; i < bases.size(); ++i) {
    expected.push_back(in_range(std::pow(bases[i], exponents[i])));
    signs.push_back(actual[i] == 0 && std::signbit(actual[i]) ? -1 : 1);
    expected_signs.push_back(actual[i] == 0 && std::signbit(expected[i]) ? -1 : 1);
  }
  CHECK(test::closeness(actual, expected, within(4, 4)));
  CHECK(test::closeness(signs, expected_signs, test::Tolerance{0, 0}));
}

TEST_CASE("pow has the special values of the C library") {
  Values bases, exponents;
  for (const double base : special_values()) {
    for (const double exponent : special_values()) bases.push_back(base), exponents.push_back(exponent);
  }
  check_powers(bases, exponents);
}

TEST_CASE("pow keeps its precision where a large exponent magnifies the logarithm's error") {
  std::mt19937 bits(2);
  const Values bases = whole_range(2);
  Values exponents, whole_exponents;
  for (const double base : bases) {
    const double logarithm = static_cast<double>(bits()) * 0x1p-32 * 200 - 108;  // of the result
    exponents.push_back(static_cast<float>(logarithm / std::log(std::abs(base))));
    whole_exponents.push_back(std::round(exponents.back()));
  }
  check_powers(mapped(bases, [](double v) { return std::abs(v); }), exponents);
  check_powers(bases, whole_exponents);
}

}  // namespace accuracy_test
