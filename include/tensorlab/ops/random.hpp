// Random tensors. An element depends only on the seed, on how many random ops its device ran before, and on its
// logical index. Uniform and integer draws are the same bits on every device; normal ones agree to rounding.
#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <utility>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/random/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/random/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/random/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

/// The generator's state as a tensor [2], which is all that a kernel needs to make, or remake, one op's numbers.
template <class Device>
Tensor<std::uint64_t, Device> take_random_key(std::uint64_t draws = 1) {
  auto key = allocate<std::uint64_t, Device>({2});
  launch<op::Generator, std::uint64_t, Device>(key.data(), draws);
  return key;
}

/// Fills `out`, which may have any strides, in the order of its logical index.
template <class Op, class T, class Device, class Distribution>
Tensor<T, Device> draw_into(const Tensor<T, Device>& out, const Distribution& distribution,
                            const Tensor<std::uint64_t, Device>& key = take_random_key<Device>()) {
  const auto ordered = out.is_contiguous() ? out : allocate<T, Device>(out.shape());
  launch<Op, T, Device>(key.input().data, out.numel(), distribution, ordered.data());
  if (!out.is_contiguous()) launch<op::Copy, T, Device>(out.output(), ordered.input());
  return out;
}

}  // namespace detail

/// Seeds every device, those not in use yet included; it opens none. A program starts with seed 0.
void manual_seed(std::uint64_t seed);

/// On Cuda it waits for the device.
template <class Device = Cpu>
RngState get_rng_state() {
  if constexpr (gate<op::Generator, std::uint64_t, Device>()) {
    const auto key = detail::take_random_key<Device>(0).to_vector();
    return {key[0], key[1]};
  }
  return {};
}

/// Makes the generator of `Device` go on from `state`, which may be another device's.
template <class Device = Cpu>
void set_rng_state(const RngState& state) {
  launch<op::Generator, std::uint64_t, Device>(state);
}

/// Uniform in [0, 1).
template <class T = float, class Device = Cpu>
Tensor<T, Device> rand(const Shape& shape) {
  if constexpr (gate<op::Uniform, T, Device>()) {
    return detail::draw_into<op::Uniform>(detail::allocate<T, Device>(shape), detail::UniformDistribution<T>{0, 1});
  }
  return {};
}

/// Normal, with mean 0 and variance 1.
template <class T = float, class Device = Cpu>
Tensor<T, Device> randn(const Shape& shape) {
  if constexpr (gate<op::Normal, T, Device>()) {
    return detail::draw_into<op::Normal>(detail::allocate<T, Device>(shape), detail::NormalDistribution<T>{0, 1});
  }
  return {};
}

/// `rand` in x's shape.
template <Operand X>
Like<X> rand_like(const X& x) {
  return detail::lift(x.detach(), [](const auto& values) { return rand<DtypeOf<X>, DeviceOf<X>>(values.shape()); });
}

/// `randn` in x's shape.
template <Operand X>
Like<X> randn_like(const X& x) {
  return detail::lift(x.detach(), [](const auto& values) { return randn<DtypeOf<X>, DeviceOf<X>>(values.shape()); });
}

/// Uniform in [low, high). Every dtype that holds the range gets the same numbers.
template <class T = std::int64_t, class Device = Cpu>
Tensor<T, Device> randint(Integer low, Integer high, const Shape& shape) {
  if constexpr (gate<op::RandomInteger, T, Device>()) {
    if (low >= high) detail::fail("randint: the range [", low, ", ", high, ") is empty");
    if (!std::in_range<T>(std::int64_t{low}) || !std::in_range<T>(high - 1)) {
      detail::fail("randint: the range [", low, ", ", high, ") does not fit ", dtype_name<T>());
    }
    const auto first = static_cast<std::uint64_t>(low);
    const detail::IntegerDistribution<T> distribution{first, static_cast<std::uint64_t>(high) - first};
    return detail::draw_into<op::RandomInteger>(detail::allocate<T, Device>(shape), distribution);
  }
  return {};
}

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void manual_seed(std::uint64_t seed) {
  auto& generators = detail::Generators::instance();
  const std::scoped_lock lock(generators.mutex);
  generators.seed = seed;
  generators.cpu = {.seed = seed};
  for (const auto& reseed : generators.reseed_others) reseed({.seed = seed});
}
#endif

}  // namespace tensorlab
