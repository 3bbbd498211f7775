// The tag and the passes of max pooling.
#pragma once

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace op {
struct MaxPool {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// `winners` is shaped as the output and says which tap of its window, in row-major order, each element came from.
/// It is null if no gradient is wanted.
template <class T, class Tap>
struct MaxPoolForward {
  Sliding geometry;
  T* output;
  Tap* winners;
  const T* input;
};

template <class T, class Tap>
struct MaxPoolBackward {
  Sliding geometry;
  T* grad_input;
  const T* grad_output;
  const Tap* winners;
};

/// Of equal values the first wins, and NaN beats all, as in PyTorch.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE auto beats(V value, V best) {
  return value > best || math::is_nan(value);
}

template <class T>
struct KernelCalls<op::MaxPool, T>
    : Calls<void(MaxPoolForward<T, std::uint8_t>), void(MaxPoolBackward<T, std::uint8_t>),
            void(MaxPoolForward<T, std::int32_t>), void(MaxPoolBackward<T, std::int32_t>)> {};

}  // namespace detail
}  // namespace tensorlab
