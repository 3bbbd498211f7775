// The tag, passes and arithmetic of layer norm and RMS norm, which differ only in whether the mean is taken out.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/ops/dropout/op.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab {
namespace op {
/// run(LayerNormForward<T>) and run(LayerNormBackward<T>); both write zeros in rows that are not real
struct LayerNorm {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// The mean of a row and 1 over its deviation, as scalars or repeated in vectors.
template <class V>
struct RowStatistics {
  V mean;
  V inverse;

  TENSORLAB_ALSO_SIMD
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V normalised(V x) const { return (x - mean) * inverse; }

  TENSORLAB_ALSO_SIMD
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V output(V x, V weight, V bias) const {
    return normalised(x) * weight + bias;
  }

  /// `scaled` is the output's gradient times the weight. The two means are those of it, and of it times `normalised`.
  TENSORLAB_ALSO_SIMD
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V gradient(V x, V scaled, V mean_scaled, V mean_product) const {
    return (scaled - mean_scaled - normalised(x) * mean_product) * inverse;
  }
};

template <class T>
struct LayerNormRows {
  RaggedAxis axis;  ///< `inner` is 1.
  bool centred;
  const T* input;
  const Precise<T>* weight;  ///< May be null.
  Precise<T>* statistics;    ///< [rows, 2]: the mean, and 1 over the deviation.

  [[nodiscard]] TENSORLAB_HOST_DEVICE Precise<T> mean_of(Precise<T> total) const {
    return total / static_cast<Precise<T>>(axis.size);
  }
};

/// The sizes of rows that can take a Residual.
inline constexpr std::int64_t residual_step = 8;
template <class T>
inline constexpr std::int64_t widest_residual = sizeof(T) == 8 ? 2048 : 4096;

/// Only for Cuda: the input is first written as skipped + scale * dropout(branch). See `can_add_residual`.
template <class T>
struct Residual {
  const T* skipped = nullptr;
  const T* branch = nullptr;                  ///< Null if the input is given.
  const std::uint64_t* random_key = nullptr;  ///< Null without dropout.
  DropoutRule<Precise<T>> dropout = DropoutRule<Precise<T>>();
  Precise<T> scale = 1;
};

template <class T>
struct LayerNormForward : LayerNormRows<T> {
  T* out;
  const Precise<T>* bias;  ///< May be null.
  Precise<T> eps;
  Residual<T> residual;

  /// `first` is the row's first element. `sums.of_differences(c)` is the row's sum of x - c, and `sums.of_squares(c)`
  /// that of its square.
  TENSORLAB_ALSO_SIMD
  template <class Sums>
  [[nodiscard]] TENSORLAB_HOST_DEVICE RowStatistics<Precise<T>> measure(Precise<T> first, const Sums& sums) const {
    Precise<T> mean = 0;
    if (this->centred) {
      // Summing differences from the first element keeps a constant row exact.
      if (math::is_finite(first)) mean = first;
      mean += this->mean_of(sums.of_differences(mean));
    }
    return {mean, 1 / math::sqrt(this->mean_of(sums.of_squares(mean)) + eps)};
  }

  TENSORLAB_HOST_DEVICE void save(std::int64_t row, const RowStatistics<Precise<T>>& measured) const {
    this->statistics[2 * row] = measured.mean;
    this->statistics[2 * row + 1] = measured.inverse;
  }
};

/// Rows whose shares of the weight's and the bias's gradient are summed together.
inline constexpr std::int64_t layer_norm_group = 32;

/// Takes the gradients of one column's weight and bias. Either may be null.
template <class P>
struct AffineTotals {
  P* grad_weight;
  P* grad_bias;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t column, const std::array<double, 2>& totals) const {
    if (grad_weight != nullptr) grad_weight[column] = static_cast<P>(totals[0]);
    if (grad_bias != nullptr) grad_bias[column] = static_cast<P>(totals[1]);
  }
};

template <class T>
struct LayerNormBackward : LayerNormRows<T> {
  T* out;
  const T* grad;
  AffineTotals<Precise<T>> totals;

  [[nodiscard]] bool has_totals() const { return totals.grad_weight != nullptr || totals.grad_bias != nullptr; }

  [[nodiscard]] TENSORLAB_HOST_DEVICE RowStatistics<Precise<T>> saved(std::int64_t row) const {
    return {this->statistics[2 * row], this->statistics[2 * row + 1]};
  }
};

template <class T>
struct KernelCalls<op::LayerNorm, T> : Calls<void(LayerNormForward<T>), void(LayerNormBackward<T>)> {};

}  // namespace detail
}  // namespace tensorlab
