// Initial values for weights. These write in place, also to a parameter that needs a gradient, and give an element
// the same value whatever the tensor's strides.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>

#include "tensorlab/core/placement.hpp"
#include "tensorlab/nn/deferred_init.hpp"
#include "tensorlab/ops/random.hpp"

namespace tensorlab {
namespace nn::init {

/// Whether a layer's inputs or its outputs set the variance.
enum class FanMode : std::uint8_t { fan_in, fan_out };

struct KaimingOptions {
  double a = 0;  ///< The negative slope of the activation that follows: 0 for ReLU, 1 for none.
  FanMode mode = FanMode::fan_in;
};

}  // namespace nn::init

namespace detail {

template <class Op, class T, class Device, class Distribution>
void draw_with_key(const Handle& x, const Handle& key, const void* distribution) {
  (void)draw_into<Op>(Tensor<T, Device>(x), *static_cast<const Distribution*>(distribution),
                      Tensor<std::uint64_t, Device>(key));
}

/// The key is taken at once, so a draw that is put off or cancelled changes no other.
template <class Op, class T, class Device, class Distribution>
void initialise(const char* op, const Tensor<T, Device>& x, const Distribution& distribution) {
  const NoGrad no_grad;
  begin_write(op, x);
  fill_or_defer(x, &draw_with_key<Op, T, Device, Distribution>, take_random_key<Device>().handle(), distribution);
  end_write(*x.handle()->storage);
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

inline double xavier_deviation(const char* op, const Shape& shape, double gain) {
  using nn::init::FanMode;
  return std::abs(gain) * std::sqrt(2 / (fan_of(op, shape, FanMode::fan_in) + fan_of(op, shape, FanMode::fan_out)));
}

/// Gram-Schmidt on the rows, twice over, which leaves them orthogonal to rounding.
TENSORLAB_ON_DEMAND
void orthonormalise(const Tensor<double, Cpu>& rows, double length) {
  const std::int64_t size = rows.size(1);
  const auto dot = [size](const double* a, const double* b) { return std::transform_reduce(a, a + size, b, 0.0); };
  for (std::int64_t i = 0; i < rows.size(0); ++i) {
    double* const row = rows.data() + i * size;
    for (std::int64_t j = 0; j < 2 * i; ++j) {
      const double* const earlier = rows.data() + j % i * size;
      const double overlap = dot(row, earlier);
      for (std::int64_t k = 0; k < size; ++k) row[k] -= overlap * earlier[k];
    }
    const double norm = std::sqrt(dot(row, row));
    for (std::int64_t k = 0; k < size; ++k) row[k] /= norm;
  }
  for (double& value : std::span(rows.data(), rows.numel())) value *= length;
}

}  // namespace detail

namespace nn::init {

/// Uniform in [low, high).
template <class T, class Device>
void uniform_(const Tensor<T, Device>& x, Real low = 0, Real high = 1) {
  if constexpr (gate<op::Uniform, T, Device>()) {
    const detail::UniformDistribution<T> uniform{static_cast<Precise<T>>(low), static_cast<Precise<T>>(high)};
    if (low > high || !std::isfinite(uniform.high - uniform.low)) {
      detail::fail("uniform_: [", low, ", ", high, ") is not a finite range");
    }
    detail::initialise<op::Uniform>("uniform_", x, uniform);
  }
}

/// A normal distribution.
template <class T, class Device>
void normal_(const Tensor<T, Device>& x, Real mean = 0, Real deviation = 1) {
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

/// Uniform, with the variance of `kaiming_normal_`.
template <class T, class Device>
void kaiming_uniform_(const Tensor<T, Device>& weight, KaimingOptions options = {}) {
  const double bound = std::sqrt(3.0) * detail::kaiming_deviation("kaiming_uniform_", weight.shape(), options);
  uniform_(weight, -bound, bound);
}

/// Glorot initialisation of a weight [out, in, kernel...]: variance 2 gain^2 / (fan_in + fan_out).
template <class T, class Device>
void xavier_normal_(const Tensor<T, Device>& weight, Real gain = 1) {
  normal_(weight, 0, detail::xavier_deviation("xavier_normal_", weight.shape(), gain));
}

/// Uniform, with the variance of `xavier_normal_`.
template <class T, class Device>
void xavier_uniform_(const Tensor<T, Device>& weight, Real gain = 1) {
  const double bound = std::sqrt(3.0) * detail::xavier_deviation("xavier_uniform_", weight.shape(), gain);
  uniform_(weight, -bound, bound);
}

/// Every element becomes `value`.
template <class T, class Device>
void constant_(const Tensor<T, Device>& x, std::type_identity_t<Element<T>> value) {
  const NoGrad no_grad;
  x.fill_(value.checked("constant_"));
}

/// Every element becomes 0.
template <class T, class Device>
void zeros_(const Tensor<T, Device>& x) {
  constant_(x, T(0));
}

/// Every element becomes 1.
template <class T, class Device>
void ones_(const Tensor<T, Device>& x) {
  constant_(x, T(1));
}

/// A normal distribution, cut to [low, high]. As in PyTorch, those are values, not numbers of deviations.
template <class T, class Device>
void trunc_normal_(const Tensor<T, Device>& x, Real mean = 0, Real deviation = 1, Real low = -2, Real high = 2) {
  if constexpr (gate<op::Uniform, T, Device>()) {
    if (!(deviation > 0 && low < high && std::isfinite(mean + deviation))) {
      detail::fail("trunc_normal_: mean ", mean, " and standard deviation ", deviation, " cannot be cut to [", low,
                   ", ", high, "]");
    }
    detail::initialise<op::Uniform>("trunc_normal_", x, detail::TruncatedNormal<T>(mean, deviation, low, high));
  }
}

/// A random matrix [rows, all other axes] whose rows or columns, whichever are fewer, are orthonormal; times `gain`.
/// It is worked out on the host, so on Cuda it waits for the device.
template <class T, class Device>
void orthogonal_(const Tensor<T, Device>& weight, Real gain = 1) {
  if (weight.dim() < 2) detail::fail<ShapeError>("orthogonal_: a weight must be [out, in, ...], not ", weight.shape());
  if constexpr (gate<op::Normal, T, Device>() && !is_meta<Device>) {
    const NoGrad no_grad;
    const std::int64_t rows = weight.size(0);
    const std::int64_t columns = weight.shape().product(1, weight.dim());
    auto basis = to<Cpu>(randn<double, Device>({std::min(rows, columns), std::max(rows, columns)}));
    detail::orthonormalise(basis, gain);
    if (rows > columns) basis = basis.transpose(0, 1);
    weight.copy_(to<Device>(cast<T>(basis.reshape(weight.shape()))));
  }
}

}  // namespace nn::init
}  // namespace tensorlab
