// The elementwise ops. Each tag is also the op's arithmetic, on scalars and on vectors.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace detail {

/// A type in which V's arithmetic wraps: signed overflow is undefined, and small unsigned types promote to int.
template <class V>
using Wrapping =
    std::conditional_t<std::is_integral_v<V>, std::conditional_t<sizeof(V) <= 4, std::uint32_t, std::uint64_t>, V>;

}  // namespace detail

namespace op {

// Their kernels are all run(f, View<T> out, View<const T> in...), where f is the tag or one of its gradients.
// `keeps_zero` says that zeros give zero, so that Padded operands need no mask afterwards.

struct Add {
  static constexpr const char* name = "add";
  static constexpr bool keeps_zero = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return V(detail::Wrapping<V>(a) + detail::Wrapping<V>(b));
  }
};

struct Sub {
  static constexpr const char* name = "sub";
  static constexpr bool keeps_zero = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return V(detail::Wrapping<V>(a) - detail::Wrapping<V>(b));
  }
};

struct Mul {
  static constexpr const char* name = "mul";
  static constexpr bool keeps_zero = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return V(detail::Wrapping<V>(a) * detail::Wrapping<V>(b));
  }
};

struct Div {
  static constexpr const char* name = "div";
  static constexpr bool keeps_zero = false;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return a / b;
  }
};

struct Neg {
  static constexpr const char* name = "neg";
  static constexpr bool keeps_zero = false;  // it gives -0

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return V(-detail::Wrapping<V>(x));
  }
};

// `gradient` takes the result's gradient, and the result if `saves_result`, else the input.

struct Relu {
  static constexpr const char* name = "relu";
  static constexpr bool keeps_zero = true;
  static constexpr bool saves_result = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return detail::math::relu(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V result) {
    return detail::math::relu_gradient(grad, result);
  }
};

struct Exp {
  static constexpr const char* name = "exp";
  static constexpr bool keeps_zero = false;
  static constexpr bool saves_result = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return detail::math::exp(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V result) {
    return grad * result;
  }
};

struct Log {
  static constexpr const char* name = "log";
  static constexpr bool keeps_zero = false;
  static constexpr bool saves_result = false;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return detail::math::log(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V x) {
    return grad / x;
  }
};

struct Sqrt {
  static constexpr const char* name = "sqrt";
  static constexpr bool keeps_zero = true;
  static constexpr bool saves_result = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return detail::math::sqrt(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V result) {
    return grad / (result + result);
  }
};

struct Tanh {
  static constexpr const char* name = "tanh";
  static constexpr bool keeps_zero = true;
  static constexpr bool saves_result = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return detail::math::tanh(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V result) {
    return grad * (V(1) - result * result);
  }
};

struct Sigmoid {
  static constexpr const char* name = "sigmoid";
  static constexpr bool keeps_zero = false;
  static constexpr bool saves_result = true;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x) const {
    return detail::math::sigmoid(x);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V result) {
    return grad * (result - result * result);
  }
};

struct Clamp {
  static constexpr const char* name = "clamp";
};

}  // namespace op

namespace detail {

template <class Op>
struct GradientOf {
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V grad, V saved) const {
    return Op::gradient(grad, saved);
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

/// The kernel of an elementwise op on any back end that has `map_elements`.
template <class Dtypes>
struct ElementwiseKernel {
  using dtypes = Dtypes;

  template <class T, class Context, class F, class... In>
  static void run(Context& context, const F& f, const View<T>& out, const In&... in) {
    map_elements(context, f, out, in...);
  }
};

/// The kernels of a back end that computes in `Floats`, by the kind of numbers that an op takes.
template <class... Floats>
struct ElementwiseKernels {
  using Floating = ElementwiseKernel<Types<Floats...>>;
  using Real = ElementwiseKernel<IntegerTypes::with<Floats...>>;
  using Divisible = ElementwiseKernel<Types<Floats..., std::complex<float>, std::complex<double>>>;
  using Numeric = ElementwiseKernel<IntegerTypes::with<Floats..., std::complex<float>, std::complex<double>>>;
};

}  // namespace detail
}  // namespace tensorlab
