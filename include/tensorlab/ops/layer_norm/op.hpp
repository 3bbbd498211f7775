// The tag and the passes of layer norm and RMS norm, which differ only in whether the mean is taken out.
#pragma once

#include <cstdint>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab {
namespace op {
/// run(LayerNormForward<T>) and run(LayerNormBackward<T>); both write zeros in rows that are not real
struct LayerNorm {};
}  // namespace op

namespace detail {

template <class T>
struct LayerNormRows {
  RaggedAxis axis;  ///< `inner` is 1.
  bool centred;
  const T* input;
  const Precise<T>* weight;  ///< May be null.
  Precise<T>* statistics;    ///< [rows, 2]: the mean, and 1 over the deviation.
};

template <class T>
struct LayerNormForward : LayerNormRows<T> {
  T* out;
  const Precise<T>* bias;  ///< May be null.
  Precise<T> eps;
};

/// Rows whose shares of the weight's and the bias's gradient are summed together.
inline constexpr std::int64_t layer_norm_group = 32;

template <class T>
struct LayerNormBackward : LayerNormRows<T> {
  T* out;
  const T* grad;
  Precise<T>* partials;  ///< [groups of rows, 2, size], for the weight and the bias; may be null.
};

/// `scaled` is the output's gradient times the weight; the two means are those of it, and of it times `normalised`.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V layer_norm_gradient(V scaled, V normalised, V mean, V mean_product,
                                                             V inverse_deviation) {
  return (scaled - mean - normalised * mean_product) * inverse_deviation;
}

}  // namespace detail
}  // namespace tensorlab
