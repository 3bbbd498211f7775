// The tag of scans with any associative operator, and the passes of those and of running sums.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/ops/cumsum/op.hpp"
#include "tensorlab/ops/math/op.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab {
namespace op {

/// run(pass, RaggedAxis, bool reverse): along each line, `pass.put` gets the combination, by `pass(earlier, later)`,
/// of all that `pass.take` has given so far. Where the axis is not real, `pass.out` gets zeros.
struct Scan {
  static constexpr auto numbers = detail::Numbers::wide;
  static constexpr bool takes_functors = true;
};

}  // namespace op

namespace detail {

struct ScanPlace {
  std::int64_t at;
  std::int64_t stride;  ///< To the place that is visited next.
  bool first, last;
};

/// One line of a block, in the order of its visit.
struct ScanLine {
  std::int64_t start, stride, length;
  bool reverse;

  [[nodiscard]] TENSORLAB_HOST_DEVICE ScanPlace place(std::int64_t step) const {
    return {start + (reverse ? length - 1 - step : step) * stride, reverse ? -stride : stride, step == 0,
            step + 1 == length};
  }
};

template <class T, class F>
struct RunningValue {
  using State = Compute<T>;
  T* out;
  const T* in;
  F f;

  [[nodiscard]] TENSORLAB_HOST_DEVICE State take(const ScanPlace& place) const { return convert<State>(in[place.at]); }
  TENSORLAB_HOST_DEVICE State operator()(State earlier, State later) const {
    return static_cast<State>(f(earlier, later));
  }
  TENSORLAB_HOST_DEVICE void put(const ScanPlace& place, State state) const { out[place.at] = convert<T>(state); }
};

/// Floats are summed in `Float`, and an integer in its unsigned twin, which wraps.
template <class T, class Float>
struct RunningSum {
  using State = typename std::conditional_t<is_integer<T>, std::make_unsigned<T>, std::type_identity<Float>>::type;
  T* out;
  const T* in;
  bool exclusive;

  [[nodiscard]] TENSORLAB_HOST_DEVICE State take(const ScanPlace& place) const {
    if (!place.first) return convert<State>(in[place.at - (exclusive ? place.stride : 0)]);
    const State own = State(0) + convert<State>(in[place.at]);  // every sum starts from +0, so -0 becomes that
    return exclusive ? State(0) : own;
  }
  TENSORLAB_HOST_DEVICE State operator()(State earlier, State later) const { return earlier + later; }
  TENSORLAB_HOST_DEVICE void put(const ScanPlace& place, State state) const { out[place.at] = convert<T>(state); }
};

/// With y[t] = f(y[t - 1], x[t]), the whole gradient of y[t] is its own plus a multiple of that of y[t + 1]. Such
/// affine steps are associative, so backward is a scan too, the other way, and needs no division.
template <class T, class G>
struct RunningGradient {
  using R = Compute<T>;
  struct State {
    R scale, shift;
  };
  T* out;
  const T* grad;
  const T* x;
  const T* y;
  G gradients;

  [[nodiscard]] TENSORLAB_HOST_DEVICE State take(const ScanPlace& place) const {
    const R own = convert<R>(grad[place.at]);
    if (place.first) return {0, own};
    return {gradients.template gradient<0>(R(1), convert<R>(y[place.at]), convert<R>(x[place.at - place.stride])), own};
  }
  TENSORLAB_HOST_DEVICE State operator()(State earlier, State later) const {
    return {later.scale * earlier.scale, later.scale * earlier.shift + later.shift};
  }
  TENSORLAB_HOST_DEVICE void put(const ScanPlace& place, State state) const {
    out[place.at] =
        convert<T>(place.last ? state.shift
                              : gradients.template gradient<1>(state.shift, convert<R>(y[place.at + place.stride]),
                                                               convert<R>(x[place.at])));
  }
};

struct RunningProduct {
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return op::Mul{}(a, b);
  }
  template <int K, class V>
  [[nodiscard]] TENSORLAB_HOST_DEVICE V gradient(V grad, V a, V b) const {
    return grad * (K == 0 ? b : a);
  }
};

template <class T, class F>
using ScanCalls = Calls<void(RunningValue<T, F>, RaggedAxis, bool),
                        CallsIf<is_floating<T>, void(RunningGradient<T, F>, RaggedAxis, bool)>>;

template <class T>
struct KernelCalls<op::Scan, T>
    : Calls<ScanCalls<T, RunningProduct>, CallsIf<is_floating<T>, ScanCalls<T, op::Logaddexp>>> {};
template <class T>
struct KernelCalls<op::Cumsum, T> : Calls<void(T*, const T*, RaggedAxis, CumsumOptions)> {};

}  // namespace detail
}  // namespace tensorlab
