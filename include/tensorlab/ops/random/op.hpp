// The random ops' tags, the generators' shared state, and how random words become numbers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <numbers>
#include <vector>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/random/philox.hpp"

namespace tensorlab {

/// All that a device's generator holds. It means the same on every device.
struct RngState {
  std::uint64_t seed = 0;
  std::uint64_t draws = 0;  ///< Random ops since the seed was set, whatever their sizes.

  friend bool operator==(const RngState&, const RngState&) = default;
};

namespace op {

/// run(std::uint64_t* key, draws): writes the state to key[0] and key[1], then counts `draws` more
/// run(RngState), run(const std::uint64_t* key): set the state
struct Generator {
  static constexpr auto numbers = detail::Numbers::key;
};

// These are run(key, count, distribution, T* out). A distribution that takes n words makes element i from the words
// n * i and on, of the sequence that Philox gives for the key.

struct Uniform {
  static constexpr auto numbers = detail::Numbers::floating;
};
struct Normal {
  static constexpr auto numbers = detail::Numbers::floating;
};
struct RandomInteger {
  static constexpr auto numbers = detail::Numbers::integer;
};
/// Also takes const T* probabilities.
struct Bernoulli {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

struct Generators {
  std::mutex mutex;
  std::uint64_t seed = 0;  ///< For devices that have not drawn yet.
  RngState cpu;
  std::vector<std::function<void(RngState)>> reseed_others;

  TENSORLAB_SHARED static Generators& instance() {
    static auto* const generators = new Generators;
    return *generators;
  }
};

/// In [0, 1), from one word for float and two for double.
template <class R>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE R unit_interval(const std::uint32_t* words) {
  if constexpr (std::is_same_v<R, float>) {
    return static_cast<float>(static_cast<std::int32_t>(words[0] >> 8)) * 0x1p-24F;
  } else {
    return static_cast<std::int32_t>(words[0] >> 5) * 0x1p-27 + static_cast<std::int32_t>(words[1] >> 6) * 0x1p-53;
  }
}

template <class T>
struct UniformDistribution {
  using R = Compute<T>;
  static constexpr int words = sizeof(R) / 4;
  R low, high;

  TENSORLAB_HOST_DEVICE T operator()(const std::uint32_t* bits) const {
    // An explicit fma, or the compiler's choice would decide the last bit.
    const T value = convert<T>(std::fma(unit_interval<R>(bits), high - low, low));
    return convert<R>(value) < high ? value : convert<T>(low);
  }
};

template <class T>
struct BernoulliDistribution {
  using R = Compute<T>;
  static constexpr int words = sizeof(R) / 4;

  TENSORLAB_HOST_DEVICE T operator()(const std::uint32_t* bits, T probability) const {
    return convert<T>(unit_interval<R>(bits) < convert<R>(probability) ? R(1) : R(0));
  }
};

/// By the Box-Muller transform.
template <class T>
struct NormalDistribution {
  using R = Compute<T>;
  static constexpr int words = sizeof(R) / 2;
  R mean, deviation;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V from_uniforms(V radial, V angular) const {
    using std::cos;
    return V(mean) +
           V(deviation) * math::sqrt(V(-2) * math::log(V(1) - radial)) * cos(V(std::numbers::pi_v<R>) * angular);
  }
  TENSORLAB_HOST_DEVICE T operator()(const std::uint32_t* bits) const {
    return convert<T>(from_uniforms(unit_interval<R>(bits), unit_interval<R>(bits + words / 2)));
  }
};

/// Inverts the distribution function by bisection. An interval above the mean is mirrored below it, where erfc keeps
/// its precision far into the tail.
template <class T>
struct TruncatedNormal {
  static constexpr int words = 2;
  double mean, deviation, from, to;

  TruncatedNormal(double centre, double spread, double low, double high)
      : mean(centre), deviation(low > centre ? -spread : spread) {
    constexpr double farthest = 37;  // deviations, beyond which a double holds no probability
    from = std::min((low - mean) / deviation, (high - mean) / deviation);
    to = std::min(std::max((low - mean) / deviation, (high - mean) / deviation), farthest);
    from = std::max(from, std::min(to, -farthest));
  }

  TENSORLAB_HOST_DEVICE T operator()(const std::uint32_t* bits) const {
    const auto below = [](double z) { return std::erfc(-z / std::numbers::sqrt2); };
    const double wanted = below(from) + unit_interval<double>(bits) * (below(to) - below(from));
    double low = from;
    double high = to;
    for (int round = 0; round < 8 * static_cast<int>(sizeof(Precise<T>)); ++round) {
      const double middle = (low + high) / 2;
      (below(middle) < wanted ? low : high) = middle;
    }
    return convert<T>(mean + deviation * (low + high) / 2);
  }
};

/// Scales a 128-bit fraction, so that even the widest range has no bias that could be measured.
template <class T>
struct IntegerDistribution {
  static constexpr int words = 4;
  std::uint64_t low, range;

  TENSORLAB_HOST_DEVICE T operator()(const std::uint32_t* bits) const {
    const __uint128_t upper = std::uint64_t{bits[0]} << 32 | bits[1];
    const __uint128_t lower = std::uint64_t{bits[2]} << 32 | bits[3];
    return static_cast<T>(low + static_cast<std::uint64_t>((upper * range + (lower * range >> 64)) >> 64));
  }
};

template <class Distribution, class T, class... In>
using DrawCall = void(const std::uint64_t*, std::int64_t, Distribution, T*, const In*...);

template <class T>
struct KernelCalls<op::Generator, T> : Calls<void(T*, std::uint64_t), void(RngState), void(const T*)> {};
template <class T>
struct KernelCalls<op::Uniform, T> : Calls<DrawCall<UniformDistribution<T>, T>, DrawCall<TruncatedNormal<T>, T>> {};
template <class T>
struct KernelCalls<op::Normal, T> : Calls<DrawCall<NormalDistribution<T>, T>> {};
template <class T>
struct KernelCalls<op::RandomInteger, T> : Calls<DrawCall<IntegerDistribution<T>, T>> {};
template <class T>
struct KernelCalls<op::Bernoulli, T> : Calls<DrawCall<BernoulliDistribution<T>, T, T>> {};

}  // namespace detail
}  // namespace tensorlab
