// Exponentials of several vectors at a time, for the passes that follow a matrix multiplication.
//
// One vector's exponential is a chain of dependent steps that is longer than a processor looks ahead, so most of its
// units stay idle. Here each step is taken for all vectors before the next. The errors are a few roundings of the
// argument's size, which is what the multiplication before has left anyway.
#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "tensorlab/backend/cpu/simd.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

template <std::size_t N>
using Floats = std::array<Vec<float>, N>;

/// `f(i)` for each i below N.
template <std::size_t N, class F>
TENSORLAB_INLINE Floats<N> each_vector(const F& f) {
  Floats<N> results;
  unroll<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { results[i] = f(i); });
  unroll<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { keep_in_order(results[i]); });
  return results;
}

/// Calls `f(constant N, index, extent)` for groups of N vectors that cover `count` elements.
template <class F>
TENSORLAB_INLINE void for_each_vector_group(std::int64_t count, const F& f) {
  constexpr std::size_t group = 4;
  std::int64_t done = 0;
  for (; done + std::int64_t{group} * lanes<float> <= count; done += group * lanes<float>)
    f(std::integral_constant<std::size_t, group>{}, done, Whole{});
  for_each_vector<float>(count - done, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    f(std::integral_constant<std::size_t, 1>{}, done + i, extent);
  });
}

/// The coefficients go from the constant upwards.
template <std::size_t N, class... Higher>
TENSORLAB_INLINE Floats<N> polynomials([[maybe_unused]] const Floats<N>& x, float constant, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    Floats<N> constants;
    constants.fill(Vec<float>(constant));
    return constants;
  } else {
    const Floats<N> rest = polynomials(x, higher...);
    return each_vector<N>([&](auto i)
                              TENSORLAB_INLINE_LAMBDA { return math::fma(rest[i], x[i], Vec<float>(constant)); });
  }
}

/// 2^x for x up to 0, within 3 ulps. It is 0 from -127 down, and keeps NaN.
template <std::size_t N>
TENSORLAB_INLINE Floats<N> powers_of_two(const Floats<N>& exponents) {
  using Integers = xsimd::batch<std::int32_t, Vec<float>::arch_type>;
  // Adding this rounds to a whole number, and leaves its exponent field in the low bits.
  const Vec<float> window(0x1.8p23F + 127);
  const auto x =
      each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { return math::larger(Vec<float>(-127), exponents[i]); });
  const auto whole = each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { return x[i] + window; });
  const auto rest = each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { return x[i] - (whole[i] - window); });
  const auto powers =
      polynomials(rest, 1.0F, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151672F, 0.00132647366F);
  return each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA {
    return powers[i] * math::reinterpret<Vec<float>>(math::reinterpret<Integers>(whole[i]) << 23);
  });
}

/// x * sigmoid(gate)
template <std::size_t N>
TENSORLAB_INLINE Floats<N> gated(const Floats<N>& x, const Floats<N>& gates) {
  const auto powers = powers_of_two(each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA {
    return math::fabs(gates[i]) * Vec<float>(-std::numbers::log2e_v<float>);
  }));
  return each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA {
    const Vec<float> one(1);
    return x[i] * (math::where(gates[i] < Vec<float>(0), powers[i], one) / (one + powers[i]));
  });
}

/// GELU, as relu(x) - |x| times the normal distribution's tail beyond |x|. The polynomial is a minimax fit of that
/// tail's logarithm, and its error in the result is below 2e-7.
template <std::size_t N>
TENSORLAB_INLINE Floats<N> gelus(const Floats<N>& x) {
  const auto sizes =
      each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { return math::smaller(Vec<float>(14), math::fabs(x[i])); });
  const auto tails = powers_of_two(polynomials(sizes, -1.0F, -1.15112185F, -0.459041506F, -0.0530276746F,
                                               0.00782351475F, -0.000689346401F, 2.38624525e-05F));
  return each_vector<N>([&](auto i) TENSORLAB_INLINE_LAMBDA { return math::relu(x[i]) - sizes[i] * tails[i]; });
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
