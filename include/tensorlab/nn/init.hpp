// Initial values for weights. These write in place, also to a parameter that needs a gradient, and give an element
// the same value whatever the tensor's strides.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensorlab/ops/random.hpp"

namespace tensorlab {
namespace nn::init {

enum class FanMode : std::uint8_t { fan_in, fan_out };

struct KaimingOptions {
  double a = 0;  ///< The negative slope of the activation that follows: 0 for ReLU, 1 for none.
  FanMode mode = FanMode::fan_in;
};

}  // namespace nn::init

namespace detail {

template <class Op, class T, class Device, class Distribution>
void initialise(const char* op, const Tensor<T, Device>& x, const Distribution& distribution) {
  const NoGrad no_grad;
  begin_write(op, x);
  draw_into<Op>(x, distribution);
}

/// Of a weight [out, in, kernel...]. At least 1, so that an empty weight needs no special case.
inline double fan_of(const char* op, const Shape& shape, nn::init::FanMode mode) {
  if (shape.rank() < 2) fail<ShapeError>(op, ": a weight must be [out, in, ...], not ", shape);
  const std::int64_t fan = shape[mode == nn::init::FanMode::fan_in ? 1 : 0] * shape.product(2, shape.rank());
  return static_cast<double>(fan > 0 ? fan : 1);
}

inline double kaiming_deviation(const char* op, const Shape& shape, const nn::init::KaimingOptions& options) {
  return std::sqrt(2 / (1 + options.a * options.a) / fan_of(op, shape, options.mode));
}

}  // namespace detail

namespace nn::init {

/// Uniform in [low, high).
template <class T, class Device>
void uniform_(const Tensor<T, Device>& x, double low = 0, double high = 1) {
  if constexpr (gate<op::Uniform, T, Device>()) {
    const detail::UniformDistribution<T> uniform{static_cast<Precise<T>>(low), static_cast<Precise<T>>(high)};
    if (low > high || !std::isfinite(uniform.high - uniform.low)) {
      detail::fail("uniform_: [", low, ", ", high, ") is not a finite range");
    }
    detail::initialise<op::Uniform>("uniform_", x, uniform);
  }
}

template <class T, class Device>
void normal_(const Tensor<T, Device>& x, double mean = 0, double deviation = 1) {
  if constexpr (gate<op::Normal, T, Device>()) {
    const detail::NormalDistribution<T> normal{static_cast<Precise<T>>(mean), static_cast<Precise<T>>(deviation)};
    if (deviation < 0 || !std::isfinite(normal.mean + normal.deviation)) {
      detail::fail("normal_: no normal distribution has mean ", mean, " and standard deviation ", deviation);
    }
    detail::initialise<op::Normal>("normal_", x, normal);
  }
}

/// He initialisation of a weight [out, in, kernel...]: variance 2 / ((1 + a^2) fan).
template <class T, class Device>
void kaiming_normal_(const Tensor<T, Device>& weight, KaimingOptions options = {}) {
  normal_(weight, 0, detail::kaiming_deviation("kaiming_normal_", weight.shape(), options));
}

template <class T, class Device>
void kaiming_uniform_(const Tensor<T, Device>& weight, KaimingOptions options = {}) {
  const double bound = std::sqrt(3.0) * detail::kaiming_deviation("kaiming_uniform_", weight.shape(), options);
  uniform_(weight, -bound, bound);
}

/// Glorot initialisation of a weight [out, in, kernel...]: variance 2 gain^2 / (fan_in + fan_out).
template <class T, class Device>
void xavier_uniform_(const Tensor<T, Device>& weight, double gain = 1) {
  const double fans = detail::fan_of("xavier_uniform_", weight.shape(), FanMode::fan_in) +
                      detail::fan_of("xavier_uniform_", weight.shape(), FanMode::fan_out);
  const double bound = std::abs(gain) * std::sqrt(6 / fans);
  uniform_(weight, -bound, bound);
}

}  // namespace nn::init
}  // namespace tensorlab
