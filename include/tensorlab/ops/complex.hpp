// Complex tensors: their parts, their polar form, and their arithmetic with real tensors.
#pragma once

#include <complex>
#include <tuple>
#include <type_traits>

#include "tensorlab/ops/complex/arithmetic.hpp"
#include "tensorlab/ops/math.hpp"

namespace tensorlab {
namespace detail {

template <class X>
concept ComplexOperand = Operand<X> && is_complex<DtypeOf<X>>;

/// One is complex, and the other has the dtype of its parts.
template <class A, class B>
concept ComplexAndReal = Operand<A> && Operand<B> && is_complex<DtypeOf<A>> != is_complex<DtypeOf<B>> &&
                         std::is_same_v<RealOf<DtypeOf<A>>, RealOf<DtypeOf<B>>>;

template <Operand X>
using RealLike = Like<X, RealOf<DtypeOf<X>>>;

/// float for a dtype that has no complex one, so that the gate's error is the only one.
template <class T>
using ComplexOf = std::conditional_t<std::is_same_v<RealOf<T>, double>, std::complex<double>, std::complex<float>>;

template <Operand X>
using ComplexLike = Like<X, ComplexOf<DtypeOf<X>>>;

template <class T>
constexpr bool check_is_complex() {
  static_assert(is_complex<T>, "tensorlab: this op takes a complex tensor; see complex(real, imag) and cast<T>(x)");
  return is_complex<T>;
}

inline Handle reinterpreted(const TensorData& x, std::int64_t offset, const Shape& shape, const Shape& strides) {
  Handle result(x.storage, offset, shape, strides);
  result->is_reinterpreted = !x.is_reinterpreted;
  return result;
}

/// `view_as_real` outside the graph.
template <class R, class Device>
Tensor<R, Device> real_alias(const Tensor<std::complex<R>, Device>& z) {
  const View<R> parts = as_parts<R>(z.output());
  return Tensor<R, Device>(reinterpreted(*z.handle(), 2 * z.handle()->offset, parts.shape, parts.strides));
}

/// `view_as_complex` outside the graph.
template <class R, class Device>
Tensor<std::complex<R>, Device> complex_alias(const Tensor<R, Device>& x) {
  const int last = x.dim() - 1;
  bool is_in_pairs = x.stride(last) == 1 && x.handle()->offset % 2 == 0;
  for (int axis = 0; axis < last; ++axis) is_in_pairs = is_in_pairs && (x.stride(axis) % 2 == 0 || x.size(axis) == 1);
  const auto pairs = is_in_pairs ? x : copied(x, contiguous_strides(x.shape()));
  Shape shape, strides;
  for (int axis = 0; axis < last; ++axis) {
    shape.push_back(x.size(axis));
    strides.push_back(pairs.stride(axis) / 2);
  }
  return Tensor<std::complex<R>, Device>(reinterpreted(*pairs.handle(), pairs.handle()->offset / 2, shape, strides));
}

/// A real function of each complex element. `f(grad, z)` is its gradient.
template <Operand X, class F>
RealLike<X> real_function(const char* op, const F& f, const X& z) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::ComplexMap, RealOf<T>, DeviceOf<X>>()) {
    auto result = map_complex<RealOf<T>>(op, lengths_of(z), f, values_of(z));
    const auto backward = [op, f, saved = Saved(op, values_of(z))](const TensorOf<X, RealOf<T>>& grad) {
      return map_operands<op::ComplexMap, RealOf<T>, T>(op, f, grad, *saved);
    };
    attach_gradient(op, result, backward, values_of(z));
    return rewrap<X>(std::move(result), lengths_of(z));
  }
  return {};
}

}  // namespace detail

/// A view of the complex z [...] as real numbers [..., 2]: each real part, and then its imaginary part.
template <Operand X>
detail::RealLike<X> view_as_real(const X& z) {
  if constexpr (detail::check_is_complex<DtypeOf<X>>()) {
    auto result = detail::real_alias(detail::values_of(z));
    const auto backward = [](const auto& grad) { return view_as_complex(grad); };
    attach_gradient("view_as_real", result, backward, detail::values_of(z));
    detail::set_second_order(result.handle(), detail::SecondOrder::composed);
    return detail::rewrap<X>(std::move(result), detail::lengths_of(z));
  }
  return {};
}

/// The reverse of `view_as_real`. It copies only if the pairs do not lie in memory as complex numbers do.
template <Operand X>
detail::ComplexLike<X> view_as_complex(const X& x) {
  if constexpr (gate<op::ComplexMap, DtypeOf<X>, DeviceOf<X>>()) {
    if (x.dim() < (PaddedOperand<X> ? 3 : 1) || x.size(-1) != 2) {
      detail::fail<ShapeError>("view_as_complex: ", x.shape(), " needs a last axis of size 2",
                               PaddedOperand<X> ? " after its batch and time" : "");
    }
    auto result = detail::complex_alias(detail::values_of(x));
    const auto backward = [](const auto& grad) { return view_as_real(grad); };
    attach_gradient("view_as_complex", result, backward, detail::values_of(x));
    detail::set_second_order(result.handle(), detail::SecondOrder::composed);
    return detail::rewrap<X>(std::move(result), detail::lengths_of(x));
  }
  return {};
}

/// A view of the real parts; z itself if it is real.
template <Operand X>
detail::RealLike<X> real(const X& z) {
  if constexpr (is_complex<DtypeOf<X>>) {
    return view_as_real(z).select(-1, 0);
  } else {
    return z;
  }
}

/// A view of the imaginary parts.
template <Operand X>
detail::RealLike<X> imag(const X& z) {
  return view_as_real(z).select(-1, 1);
}

/// The complex conjugate, as a new tensor; z itself if it is real.
template <Operand X>
Like<X> conj(const X& z) {
  using T = DtypeOf<X>;
  if constexpr (is_complex<T>) {
    const auto conjugated = [lengths = detail::lengths_of(z)](const TensorOf<X>& values) {
      return detail::map_complex<T>("conj", lengths, detail::Conjugate{}, values);
    };
    auto result = conjugated(detail::values_of(z));
    attach_gradient("conj", result, conjugated, detail::values_of(z));
    return detail::rewrap<X>(std::move(result), detail::lengths_of(z));
  } else {
    return z;
  }
}

/// The magnitude of complex numbers, which is real. The gradient at 0 is 0.
template <detail::ComplexOperand X>
detail::RealLike<X> abs(const X& z) {
  return detail::real_function("abs", detail::Magnitude{}, z);
}

/// The angle of complex numbers in radians, from -pi to pi. The gradient at 0 is 0.
template <Operand X>
detail::RealLike<X> angle(const X& z) {
  if constexpr (detail::check_is_complex<DtypeOf<X>>()) return detail::real_function("angle", detail::Angle{}, z);
  return {};
}

/// re + i * im, for float or double tensors that broadcast.
template <Operand A, Operand B>
detail::BroadcastResult<detail::ComplexOf<DtypeOf<A>>, A, B> complex(const A& re, const B& im) {
  using R = DtypeOf<A>;
  if constexpr (gate<op::ComplexMap, R, DeviceOf<A>, B>()) {
    auto result = detail::map_operands<op::ComplexMap, R, std::complex<R>>("complex", detail::FromParts{}, re, im);
    const auto backward = [re_shape = re.shape(), im_shape = im.shape()](const TensorOf<A, std::complex<R>>& grad) {
      const auto parts = detail::real_alias(grad);
      return std::tuple(detail::sum_to(parts.select(-1, 0), re_shape), detail::sum_to(parts.select(-1, 1), im_shape));
    };
    attach_gradient("complex", detail::values_of(result), backward, detail::values_of(re), detail::values_of(im));
    return result;
  }
  return {};
}

/// magnitude * (cos(phase) + i * sin(phase)), for float or double tensors that broadcast.
template <Operand A, Operand B>
detail::BroadcastResult<detail::ComplexOf<DtypeOf<A>>, A, B> polar(const A& magnitude, const B& phase) {
  if constexpr (gate<op::ComplexMap, DtypeOf<A>, DeviceOf<A>, B>()) {
    (void)detail::broadcast_operands("polar", magnitude, phase);
    return complex(magnitude * cos(phase), magnitude * sin(phase));
  }
  return {};
}

/// The mean of complex numbers, in the three forms of a reduction.
template <detail::ComplexOperand X>
TensorOf<X> mean(const X& z) {
  return complex(mean(real(z)), mean(imag(z)));
}

template <detail::ComplexOperand X>
Like<X> mean(const X& z, const Axes& axes, ReduceOptions options = {}) {
  return complex(mean(real(z), axes, options), mean(imag(z), axes, options));
}

template <PaddedOperand X>
  requires detail::ComplexOperand<X>
TensorOf<X> mean(const X& z, OverTime time, ReduceOptions options = {}) {
  return complex(mean(real(z), time, options), mean(imag(z), time, options));
}

// A real operand beside a complex one of its precision is taken as complex, so that `spectrum * mask` works.
#define TENSORLAB_MIXED_ARITHMETIC(function, Op)                                         \
  template <class A, class B>                                                            \
    requires detail::ArithmeticOperands<A, B> && detail::ComplexAndReal<A, B>            \
  detail::ComplexLike<detail::ArithmeticResult<A, B>> function(const A& a, const B& b) { \
    using T = detail::ComplexOf<DtypeOf<A>>;                                             \
    return detail::binary<Op>(cast<T>(a), cast<T>(b));                                   \
  }
/// a + b, where one is complex and the other is real, of the same precision.
TENSORLAB_MIXED_ARITHMETIC(add, op::Add)
TENSORLAB_MIXED_ARITHMETIC(operator+, op::Add)
/// a - b, where one is complex and the other is real, of the same precision.
TENSORLAB_MIXED_ARITHMETIC(sub, op::Sub)
TENSORLAB_MIXED_ARITHMETIC(operator-, op::Sub)
/// a * b, where one is complex and the other is real, of the same precision.
TENSORLAB_MIXED_ARITHMETIC(mul, op::Mul)
TENSORLAB_MIXED_ARITHMETIC(operator*, op::Mul)
/// a / b, where one is complex and the other is real, of the same precision.
TENSORLAB_MIXED_ARITHMETIC(div, op::Div)
TENSORLAB_MIXED_ARITHMETIC(operator/, op::Div)
#undef TENSORLAB_MIXED_ARITHMETIC

}  // namespace tensorlab
