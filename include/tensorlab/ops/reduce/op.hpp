// The reductions' tags and arithmetic.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab {
namespace detail {

/// The middle axis of `axis` is reduced. A result that stands for no element is 0.
struct ReduceGeometry {
  RaggedAxis axis;
  /// A result stands for counted.length(o) elements, times `*frames` if that is given. A mean divides by this.
  RaggedAxis counted;
  const std::int64_t* frames = nullptr;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t count(std::int64_t o) const {
    return counted.length(o) * (frames != nullptr ? *frames : 1);
  }
};

// A reducer turns each element into a State, combines States in any order, and finishes the last one.

template <class T>
using SumDtype = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;

/// Floats are summed in `Float`. Integers wrap.
template <class T, class Float, bool Averages>
struct SumReducer {
  using State = std::conditional_t<std::is_integral_v<T>, std::uint64_t, Float>;
  using Out = Plain<SumDtype<T>>;
  static constexpr bool sums = true;

  TENSORLAB_HOST_DEVICE static State identity() { return State{}; }
  TENSORLAB_HOST_DEVICE static State take(Plain<T> value, std::int64_t /*index*/) { return convert<State>(value); }
  TENSORLAB_HOST_DEVICE State operator()(State a, State b) const { return a + b; }
  TENSORLAB_HOST_DEVICE static Out finish(State total, [[maybe_unused]] std::int64_t count) {
    if constexpr (Averages) total /= static_cast<State>(count);
    return convert<Out>(total);
  }
};

/// What no element of T loses to.
template <class T, bool Largest>
TENSORLAB_HOST_DEVICE constexpr T worst_value() {
  if constexpr (std::is_floating_point_v<T>) {
    return Largest ? -math::infinity<T> : math::infinity<T>;
  } else {
    return Largest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  }
}

/// NaN beats every number.
template <class T, bool Largest>
struct ExtremeReducer {
  using State = Compute<T>;
  using Out = T;

  TENSORLAB_HOST_DEVICE static State identity() { return worst_value<State, Largest>(); }
  TENSORLAB_HOST_DEVICE static State take(T value, std::int64_t /*index*/) { return convert<State>(value); }
  TENSORLAB_HOST_DEVICE State operator()(State a, State b) const {
    const State best = (Largest ? b > a : b < a) ? b : a;
    return math::is_nan(b) ? b : best;
  }
  TENSORLAB_HOST_DEVICE static Out finish(State best, std::int64_t /*count*/) { return convert<T>(best); }
};

/// NaN beats every number, and the first of equals wins.
template <class T, bool Largest>
struct PositionReducer {
  using Extreme = ExtremeReducer<T, Largest>;
  struct State {
    Compute<T> value;
    std::int64_t index;
  };
  using Out = std::int64_t;

  TENSORLAB_HOST_DEVICE static State identity() {
    return {Extreme::identity(), std::numeric_limits<std::int64_t>::max()};
  }
  TENSORLAB_HOST_DEVICE static State take(T value, std::int64_t index) { return {Extreme::take(value, 0), index}; }
  TENSORLAB_HOST_DEVICE State operator()(State a, State b) const {
    const bool b_is_nan = math::is_nan(b.value);
    if (a.value == b.value || (b_is_nan && math::is_nan(a.value))) return a.index < b.index ? a : b;
    return b_is_nan || (Largest ? b.value > a.value : b.value < a.value) ? b : a;
  }
  TENSORLAB_HOST_DEVICE static Out finish(State best, std::int64_t /*count*/) { return best.index; }
};

template <class Reducer>
TENSORLAB_HOST_DEVICE typename Reducer::Out reduced_value(typename Reducer::State state, std::int64_t count) {
  return count > 0 ? Reducer::finish(state, count) : typename Reducer::Out{};
}

/// 1 where x is the extreme, else 0.
struct IsExtreme {
  static constexpr const char* name = "amax";
  static constexpr auto numbers = Numbers::precise;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x, V extreme) const {
    return math::where(x == extreme, V(1), V(0));
  }
};

template <class T>
struct KernelCalls<IsExtreme, T> : Calls<MapCall<IsExtreme, T, T, T>> {};

/// Ties share the gradient evenly. NaN equals nothing, so it gives NaN to its whole line, as in PyTorch.
struct ExtremeGradient {
  static constexpr const char* name = "amax";
  static constexpr auto numbers = Numbers::precise;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V is_extreme, V grad, V ties) const {
    return is_extreme * (grad / ties);
  }
};

template <class T>
struct KernelCalls<ExtremeGradient, T> : Calls<MapCall<ExtremeGradient, T, T, T, T>> {};

}  // namespace detail

namespace op {

// Their kernels are all run(Result<T>* out, const T* in, ReduceGeometry), with out [outer, inner].

struct Sum {
  static constexpr const char* name = "sum";
  static constexpr auto numbers = detail::Numbers::summable;
  template <class T>
  using Result = detail::SumDtype<T>;
  template <class T, class Float>
  using Reducer = detail::SumReducer<T, Float, false>;
};

struct Mean {
  static constexpr const char* name = "mean";
  static constexpr auto numbers = detail::Numbers::floating;
  template <class T>
  using Result = T;
  template <class T, class Float>
  using Reducer = detail::SumReducer<T, Float, true>;
};

struct Amax {
  static constexpr const char* name = "amax";
  static constexpr auto numbers = detail::Numbers::ordered;
  template <class T>
  using Result = T;
  template <class T, class Float>
  using Reducer = detail::ExtremeReducer<T, true>;
};

struct Amin {
  static constexpr const char* name = "amin";
  static constexpr auto numbers = detail::Numbers::ordered;
  template <class T>
  using Result = T;
  template <class T, class Float>
  using Reducer = detail::ExtremeReducer<T, false>;
};

struct Argmax {
  static constexpr const char* name = "argmax";
  static constexpr auto numbers = detail::Numbers::ordered;
  template <class T>
  using Result = std::int64_t;
  template <class T, class Float>
  using Reducer = detail::PositionReducer<T, true>;
};

struct Argmin {
  static constexpr const char* name = "argmin";
  static constexpr auto numbers = detail::Numbers::ordered;
  template <class T>
  using Result = std::int64_t;
  template <class T, class Float>
  using Reducer = detail::PositionReducer<T, false>;
};

}  // namespace op

namespace detail {

template <class Op>
concept ReductionOp = requires { typename Op::template Result<float>; };

template <ReductionOp Op, class T>
struct KernelCalls<Op, T> : Calls<void(typename Op::template Result<T>*, const T*, ReduceGeometry)> {};

}  // namespace detail
}  // namespace tensorlab
