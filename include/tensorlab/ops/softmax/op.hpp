// The tags and arithmetic of softmax and log_softmax.
#pragma once

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab::op {

// Both have two kernels, which write zeros where the axis is not real:
//   run(T* out, const T* in, RaggedAxis)
//   run(T* grad_in, const T* grad_out, const T* out, RaggedAxis), where grad_in may be grad_out
// Forward, out = result(in - max, normaliser(sum(exp(in - max)))).
// Backward, grad_in = gradient(grad_out, out, sum(gradient_term(grad_out, out))).

struct Softmax {
  static constexpr const char* name = "softmax";
  static constexpr auto numbers = detail::Numbers::floating;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V normaliser(V total) {
    return V(1) / total;
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V result(V shifted, V scale) {
    return detail::math::exp(shifted) * scale;
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient_term(V grad, V out) {
    return grad * out;
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V out, V total) {
    return out * (grad - total);
  }
};

struct LogSoftmax {
  static constexpr const char* name = "log_softmax";
  static constexpr auto numbers = detail::Numbers::floating;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V normaliser(V total) {
    return detail::math::log(total);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V result(V shifted, V log_total) {
    return shifted - log_total;
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient_term(V grad, V /*out*/) {
    return grad;
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE static V gradient(V grad, V out, V total) {
    // A line that nothing depends on, such as an ignored sample, gets no gradient even if it holds NaN.
    using detail::math::where;
    return where(detail::math::fabs(grad) + detail::math::fabs(total) == V(0), grad,
                 grad - detail::math::exp(out) * total);
  }
};

}  // namespace tensorlab::op

namespace tensorlab::detail {

template <class T>
using SoftmaxCalls = Calls<void(T*, const T*, RaggedAxis), void(T*, const T*, const T*, RaggedAxis)>;

template <class T>
struct KernelCalls<op::Softmax, T> : Calls<SoftmaxCalls<T>> {};
template <class T>
struct KernelCalls<op::LogSoftmax, T> : Calls<SoftmaxCalls<T>> {};

}  // namespace tensorlab::detail
