// The elementwise ops. Each tag is also the op's arithmetic, on scalars and on vectors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/view.hpp"

/// The members of a tag for a function of x. `value` is an expression in x. `slope` is one in grad and `saved`, which
/// is the result if `of_result`, and otherwise x.
#define TENSORLAB_UNARY_MEMBERS_OF(function, kind, zero_stays, value, of_result, saved, slope) \
  static constexpr const char* name = #function;                                               \
  static constexpr auto numbers = detail::Numbers::kind;                                       \
  static constexpr bool keeps_zero = zero_stays;                                               \
  static constexpr bool saves_result = of_result;                                              \
  TENSORLAB_ALSO_SIMD                                                                          \
  template <class V>                                                                           \
  TENSORLAB_HOST_DEVICE V operator()(V x) const {                                              \
    return value;                                                                              \
  }                                                                                            \
  TENSORLAB_ALSO_SIMD                                                                          \
  template <class V>                                                                           \
  TENSORLAB_HOST_DEVICE V gradient([[maybe_unused]] V grad, [[maybe_unused]] V saved) const {  \
    return slope;                                                                              \
  }
#define TENSORLAB_UNARY_MEMBERS(function, kind, zero_stays, value, slope) \
  TENSORLAB_UNARY_MEMBERS_OF(function, kind, zero_stays, value, false, x, slope)
#define TENSORLAB_MEMBERS_BY_RESULT(function, kind, zero_stays, value, slope) \
  TENSORLAB_UNARY_MEMBERS_OF(function, kind, zero_stays, value, true, result, slope)

/// The same for a function of a and b, with a slope for each.
#define TENSORLAB_BINARY_MEMBERS(value, slope_a, slope_b)                                      \
  static constexpr bool is_pairwise = true;                                                    \
  TENSORLAB_ALSO_SIMD                                                                          \
  template <class V>                                                                           \
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {                                         \
    return value;                                                                              \
  }                                                                                            \
  TENSORLAB_ALSO_SIMD                                                                          \
  template <int K, class V>                                                                    \
  TENSORLAB_HOST_DEVICE V gradient(V grad, [[maybe_unused]] V a, [[maybe_unused]] V b) const { \
    if constexpr (K == 0) {                                                                    \
      return slope_a;                                                                          \
    } else {                                                                                   \
      return slope_b;                                                                          \
    }                                                                                          \
  }

namespace tensorlab {
namespace detail {

/// A type in which V's arithmetic wraps: signed overflow is undefined, and small unsigned types promote to int.
template <class V>
using Wrapping =
    std::conditional_t<std::is_integral_v<V>, std::conditional_t<sizeof(V) <= 4, std::uint32_t, std::uint64_t>, V>;

}  // namespace detail

namespace op {

namespace math = detail::math;

// Their kernels are those of backend/portable.hpp, run with the tag or one of its gradients.
// `keeps_zero` says that zeros give zero, so that Padded operands need no mask afterwards.

struct Add {
  static constexpr const char* name = "add";
  static constexpr auto numbers = detail::Numbers::numeric;
  static constexpr bool keeps_zero = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return V(detail::Wrapping<V>(a) + detail::Wrapping<V>(b));
  }
};

struct Sub {
  static constexpr const char* name = "sub";
  static constexpr auto numbers = detail::Numbers::numeric;
  static constexpr bool keeps_zero = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return V(detail::Wrapping<V>(a) - detail::Wrapping<V>(b));
  }
};

struct Mul {
  static constexpr const char* name = "mul";
  static constexpr auto numbers = detail::Numbers::numeric;
  static constexpr bool keeps_zero = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return V(detail::Wrapping<V>(a) * detail::Wrapping<V>(b));
  }
};

struct Div {
  static constexpr const char* name = "div";
  static constexpr auto numbers = detail::Numbers::divisible;
  static constexpr bool keeps_zero = false;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return a / b;
  }
};

struct Neg {
  static constexpr const char* name = "neg";
  static constexpr auto numbers = detail::Numbers::numeric;
  static constexpr bool keeps_zero = false;  // it gives -0

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return V(-detail::Wrapping<V>(x));
  }
};

struct Relu {
  TENSORLAB_MEMBERS_BY_RESULT(relu, real, true, math::relu(x), math::relu_gradient(grad, result))
};
struct Exp {
  TENSORLAB_MEMBERS_BY_RESULT(exp, floating, false, math::exp(x), grad* result)
};
struct Log {
  TENSORLAB_UNARY_MEMBERS(log, floating, false, math::log(x), grad / x)
};
struct Sqrt {
  TENSORLAB_MEMBERS_BY_RESULT(sqrt, floating, true, math::sqrt(x), grad / (result + result))
};
struct Tanh {
  TENSORLAB_MEMBERS_BY_RESULT(tanh, floating, true, math::tanh(x), grad*(V(1) - result * result))
};
struct Sigmoid {
  TENSORLAB_MEMBERS_BY_RESULT(sigmoid, floating, false, math::sigmoid(x), grad*(result - result * result))
};

struct Clamp {
  static constexpr const char* name = "clamp";
  static constexpr auto numbers = detail::Numbers::real;
};

}  // namespace op

namespace detail {

template <class Op>
struct GradientOf {
  Op op;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V grad, V saved) const {
    return op.gradient(grad, saved);
  }
};

/// The gradient for operand K of an op with several.
template <int K, class Op>
struct PartialOf {
  Op op;

  TENSORLAB_ALSO_SIMD
  template <class V, class... In>
  TENSORLAB_HOST_DEVICE V operator()(V grad, In... in) const {
    return op.template gradient<K>(grad, in...);
  }
};

/// With one operand, the clamp; with two, its gradient.
template <class T>
struct ClampBetween {
  Compute<T> low;
  Compute<T> high;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    x = math::larger(V(low), x);
    return math::where(x > V(high), V(high), x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V grad, V x) const {
    return math::where(x >= V(low) && x <= V(high), grad, V(0));
  }
};

struct DivisorGradient {
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V grad, V quotient, V divisor) const {
    return -grad * (quotient / divisor);
  }
};

/// A binary op with one operand fixed. The scalar is not rounded to half or bf16.
template <class Op, class T, bool ScalarFirst>
struct WithScalar {
  Compute<T> scalar;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    if constexpr (ScalarFirst) {
      return Op{}(V(scalar), x);
    } else {
      return Op{}(x, V(scalar));
    }
  }
};

/// The calls of `pointwise` with the function F and the gradients G, for two operands.
template <class T, class F, class G = F>
using PairwiseCalls =
    Calls<MapCall<F, T, T, T>,
          CallsIf<is_floating<T>, MapCall<PartialOf<0, G>, T, T, T, T>, MapCall<PartialOf<1, G>, T, T, T, T>>>;

template <class Op, class T>
using ArithmeticCalls =
    Calls<MapCall<Op, T, T, T>, MapCall<WithScalar<Op, T, false>, T, T>, MapCall<WithScalar<Op, T, true>, T, T>>;

template <class Op>
concept UnaryOp = requires { Op::saves_result; };
template <class Op>
concept PairwiseOp = Op::is_pairwise;

template <UnaryOp Op, class T>
struct KernelCalls<Op, T> : Calls<MapCall<Op, T, T>, CallsIf<is_floating<T>, MapCall<GradientOf<Op>, T, T, T>>> {};
template <PairwiseOp Op, class T>
struct KernelCalls<Op, T> : Calls<PairwiseCalls<T, Op>> {};
template <class T>
struct KernelCalls<op::Add, T> : Calls<ArithmeticCalls<op::Add, T>> {};
template <class T>
struct KernelCalls<op::Sub, T> : Calls<ArithmeticCalls<op::Sub, T>, CallsIf<is_floating<T>, MapCall<op::Neg, T, T>>> {};
template <class T>
struct KernelCalls<op::Mul, T> : Calls<ArithmeticCalls<op::Mul, T>> {};
template <class T>
struct KernelCalls<op::Div, T>
    : Calls<ArithmeticCalls<op::Div, T>, CallsIf<is_floating<T>, MapCall<DivisorGradient, T, T, T, T>>> {};
template <class T>
struct KernelCalls<op::Neg, T> : Calls<MapCall<op::Neg, T, T>> {};
template <class T>
struct KernelCalls<op::Clamp, T>
    : Calls<MapCall<ClampBetween<T>, T, T>, CallsIf<is_floating<T>, MapCall<ClampBetween<T>, T, T, T>>> {};

}  // namespace detail
}  // namespace tensorlab
