// Cumsum's tag and geometry.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab {

struct CumsumOptions {
  bool exclusive = false;  ///< An element's sum leaves the element itself out.
  bool reverse = false;    ///< Sum from the end; over time, from each utterance's last real frame.
};

namespace op {

/// run(T* out, const T* in, RaggedAxis, CumsumOptions): writes zeros where the axis is not real
struct Cumsum {};

}  // namespace op

namespace detail {

/// What T is summed in: `Float`, or for an integer its unsigned twin, which wraps.
template <class T, class Float>
using RunningSum = typename std::conditional_t<is_integer<T>, std::make_unsigned<T>, std::type_identity<Float>>::type;

/// The position that a scan over `length` elements visits at `step`.
TENSORLAB_HOST_DEVICE inline std::int64_t scan_position(std::int64_t step, std::int64_t length, bool reverse) {
  return reverse ? length - 1 - step : step;
}

/// Adds x to the running `total`, and gives the result at x's position.
template <class Sum, class T>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE T scan_step(Sum& total, T x, bool exclusive) {
  const Sum before = total;
  total += convert<Sum>(x);
  return convert<T>(exclusive ? before : total);
}

}  // namespace detail
}  // namespace tensorlab
