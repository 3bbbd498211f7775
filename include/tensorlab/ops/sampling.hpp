// Permutations, and draws whose distributions are given by tensors. They have no gradients, never wait for the device,
// and draw anew at each replay of a CUDA graph.
#pragma once

#include <cstdint>
#include <limits>

#include "tensorlab/ops/check_range.hpp"
#include "tensorlab/ops/random.hpp"
#include "tensorlab/ops/sort.hpp"

namespace tensorlab {
namespace detail {

inline void check_deviation(double deviation) {
  if (!(deviation >= 0)) fail("normal: the standard deviation must be at least 0, not ", deviation);
}

}  // namespace detail

/// The integers from 0 to n - 1 in a random order, which is the same on every device and for every dtype.
template <class T = std::int64_t, class Device = Cpu>
Tensor<T, Device> randperm(Integer n) {
  if constexpr (gate<op::RandomInteger, T, Device>()) {
    if (n < 0) detail::fail<ShapeError>("randperm: n must be at least 0, not ", n);
    if (n > 0) detail::check_holds<T>("randperm", n - 1);
    // Keys of 63 bits are all but never equal, so every order is as likely as any other.
    return cast<T>(argsort(randint<std::int64_t, Device>(0, std::numeric_limits<std::int64_t>::max(), {n})));
  }
  return {};
}

/// 1 with each element's probability, and otherwise 0. It gives the same bits on every device. A probability that is
/// not from 0 to 1 is an error, which Cuda reports at the next wait.
template <Operand X>
Like<X> bernoulli(const X& probabilities) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Bernoulli, T, Device>()) {
    const auto source = detail::packed(detail::values_of(probabilities));
    detail::check_range("bernoulli: the probability of element {} is not from 0 to 1", source, 0, 1);
    auto result = detail::allocate<T, Device>(source.shape());
    launch<op::Bernoulli, T, Device>(detail::take_random_key<Device>().input().data, source.numel(),
                                     detail::BernoulliDistribution<T>{}, result.data(), source.input().data);
    return detail::rewrap<X>(std::move(result), detail::lengths_of(probabilities));
  }
  return {};
}

/// 1 with probability `p`, in x's shape and dtype.
template <Operand X>
Like<X> bernoulli(const X& x, Real p) {
  if (!(p >= 0 && p <= 1)) detail::fail("bernoulli: the probability must be from 0 to 1, not ", p);
  return detail::lift(x.detach(), [&](const auto& values) {
    return cast<DtypeOf<X>>(rand<float, DeviceOf<X>>(values.shape()) < double{p});
  });
}

/// `randint` in x's shape and dtype, which may be floating.
template <Operand X>
Like<X> randint_like(const X& x, Integer low, Integer high) {
  using T = DtypeOf<X>;
  if (low >= high) detail::fail("randint_like: the range [", low, ", ", high, ") is empty");
  for (const std::int64_t bound : {std::int64_t{low}, high - 1}) {
    if (detail::convert_on_host<std::int64_t>(detail::convert_on_host<T>(bound)) != bound) {
      detail::fail("randint_like: the range [", low, ", ", high, ") does not fit ", dtype_name<T>());
    }
  }
  return detail::lift(x.detach(), [&](const auto& values) {
    return cast<T>(randint<std::int64_t, DeviceOf<X>>(low, high, values.shape()));
  });
}

template <Operand X>
Like<X> randint_like(const X& x, Integer high) {
  return randint_like(x, 0, high);
}

/// Normal draws with the given means and standard deviations, which broadcast. Either may be a number. For a draw with
/// a gradient, write `mean + deviation * randn_like(mean)`.
template <class Mean, class Deviation>
  requires detail::ArithmeticOperands<Mean, Deviation>
detail::ArithmeticResult<Mean, Deviation> normal(const Mean& mean, const Deviation& deviation) {
  using Result = detail::ArithmeticResult<Mean, Deviation>;
  using T = DtypeOf<Result>;
  if constexpr (gate<op::Normal, T, DeviceOf<Result>>()) {
    const NoGrad no_grad;
    if constexpr (Operand<Deviation>) {
      detail::check_range("normal: the standard deviation of element {} is negative or NaN",
                          detail::values_of(deviation), 0, detail::math::infinity<detail::Compute<T>>);
    } else {
      detail::check_deviation(deviation);
    }
    Shape shape;
    if constexpr (Operand<Mean>) shape = mean.shape();
    if constexpr (Operand<Deviation>) shape = detail::broadcast_shapes("normal", shape, deviation.shape());
    return mean + deviation * randn<T, DeviceOf<Result>>(shape);
  }
  return {};
}

/// The same for two numbers.
template <class T = float, class Device = Cpu>
Tensor<T, Device> normal(Real mean, Real deviation, const Shape& shape) {
  if constexpr (gate<op::Normal, T, Device>()) {
    using R = detail::Compute<T>;
    detail::check_deviation(deviation);
    const detail::NormalDistribution<T> distribution{static_cast<R>(mean), static_cast<R>(deviation)};
    return detail::draw_into<op::Normal>(detail::allocate<T, Device>(shape), distribution);
  }
  return {};
}

}  // namespace tensorlab
