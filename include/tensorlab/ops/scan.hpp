// Running products, log-sums and results of a user's own operator. Over the time of a Padded, each utterance is
// scanned by itself.
#pragma once

#include <utility>

#include "tensorlab/ops/map.hpp"
#include "tensorlab/ops/math/op.hpp"
#include "tensorlab/ops/scan/cpu.hpp"
#if defined(__CUDACC__)
#include "tensorlab/ops/scan/cuda.cuh"
#endif

namespace tensorlab {

struct ScanOptions {
  bool reverse = false;  ///< Start from the end; over time, from each utterance's last real frame.
};

namespace detail {

struct NoGradient {};

/// A user's operator is compiled where it is called, as the functor of `map` is.
template <Operand X>
constexpr bool gate_with_functor() {
  if constexpr (gate<op::Scan, DtypeOf<X>, DeviceOf<X>>()) return gate<op::Map, DtypeOf<X>, DeviceOf<X>>();
  return false;
}

template <Operand X, class F, class G>
Like<X> scan_with(const char* op, const X& x, int axis, const F& f, [[maybe_unused]] const G& gradients,
                  ScanOptions options) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Scan, T, Device>()) {
    constexpr bool differentiable = !std::is_same_v<G, NoGradient>;
    if (!differentiable && needs_gradient(x)) {
      fail(op, ": the input needs a gradient; pass a second functor for it, or detach() the input");
    }
    axis = line_axis(op, axis, x.shape(), PaddedOperand<X>);
    const auto lengths = lengths_of(x);
    const RaggedAxis geometry = ragged_axis(x.shape(), axis, axis + 1, lengths.data());
    const auto source = packed(values_of(x));
    auto result = allocate<T, Device>(x.shape());
    launch<op::Scan, T, Device>(RunningValue<T, F>{result.data(), source.data(), f}, geometry, options.reverse);
    if constexpr (is_floating<T> && differentiable) {
      // `geometry` points into the lengths, so they are kept.
      const auto backward = [geometry, gradients, options, kept = lengths, input = Saved(op, source),
                             output = Saved(op, result)](const TensorOf<X>& grad) {
        auto passed = allocate<T, Device>(grad.shape());
        launch<op::Scan, T, Device>(
            RunningGradient<T, G>{passed.data(), packed(grad).data(), input->data(), output->data(), gradients},
            geometry, !options.reverse);
        return passed;
      };
      attach_gradient(op, result, backward, values_of(x));
    }
    return rewrap<X>(std::move(result), lengths);
  }
  return {};
}

}  // namespace detail

/// y[0] = x[0] and y[t] = f(y[t - 1], x[t]) along `axis`. f must be associative, since Cuda regroups the steps, but
/// need not commute. It is a functor as for `map`. This form throws if x needs a gradient.
template <Operand X, detail::Functor F>
Like<X> scan(const X& x, Axis axis, const F& f, ScanOptions options = {}) {
  if constexpr (detail::gate_with_functor<X>())
    return detail::scan_with("scan", x, axis, f, detail::NoGradient{}, options);
  return {};
}

/// The same with gradients: `gradient(grad, a, b)` gives the pair for f(a, b), as for `map`.
template <Operand X, detail::Functor F, detail::Functor G>
  requires(!std::is_same_v<G, ScanOptions>)
Like<X> scan(const X& x, Axis axis, const F& f, const G& gradient, ScanOptions options = {}) {
  if constexpr (detail::gate_with_functor<X>())
    return detail::scan_with("scan", x, axis, f, detail::UserGradient<G>{gradient}, options);
  return {};
}

/// Integers keep their dtype, and wrap. The gradient is exact at zeros too.
template <Operand X>
Like<X> cumprod(const X& x, Axis axis, ScanOptions options = {}) {
  return detail::scan_with("cumprod", x, axis, detail::RunningProduct{}, detail::RunningProduct{}, options);
}

/// log(cumsum(exp(x))), without overflow. Infinities do not turn its gradient into NaN, as they do in PyTorch.
template <Operand X>
Like<X> logcumsumexp(const X& x, Axis axis, ScanOptions options = {}) {
  if constexpr (gate<op::Logaddexp, DtypeOf<X>, DeviceOf<X>>()) {
    return detail::scan_with("logcumsumexp", x, axis, op::Logaddexp{}, op::Logaddexp{}, options);
  }
  return {};
}

}  // namespace tensorlab
