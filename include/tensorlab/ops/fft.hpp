// Discrete Fourier transforms along one axis or two, and the frequencies of their coefficients.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/complex.hpp"
#include "tensorlab/ops/fft/op.hpp"
#include "tensorlab/ops/ranges.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/fft/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/fft/cuda.cuh"
#endif

namespace tensorlab {

/// Which direction of a transform of n points divides by n. With `ortho`, both divide by its square root.
enum class FftNorm : std::uint8_t { backward, forward, ortho };

struct FftOptions {
  OptionalInteger n{};  ///< The length of the signal. The input is cut to fit, or filled up with zeros.
  Axis axis = -1;       ///< That of a Padded must come after its time.
  FftNorm norm = FftNorm::backward;
};

struct Fft2Options {
  Shape s{};           ///< The lengths of the signal along `axes`, as `FftOptions::n`. -1 stands for the default.
  Shape axes{-2, -1};  ///< Images with their channels last need {1, 2}.
  FftNorm norm = FftNorm::backward;
};

namespace detail {

/// x cut or filled up with zeros to `size` along `axis`, outside the graph.
template <class T, class Device>
Tensor<T, Device> resized(const Tensor<T, Device>& x, int axis, std::int64_t size) {
  Shape shape = x.shape();
  shape[axis] = size;
  if (size <= x.size(axis)) return alias(x, shape, x.strides());
  auto result = filled<T, Device>(shape, T(0));
  launch<op::Copy, T, Device>(View<T>{result.data(), x.shape(), result.strides()}, x.input());
  return result;
}

/// One pass along `axis`, outside the graph. That axis is the fastest in the result's memory.
template <class Out, class T, class Device>
Tensor<Out, Device> transformed(const Tensor<T, Device>& x, int axis, const FftPass& pass) {
  const int last = x.dim() - 1;
  const auto rows =
      packed(resized(x.detach().transpose(axis, last), last, is_complex<Out> ? pass.size : pass.frequencies()));
  Shape shape = rows.shape();
  shape[last] = is_complex<T> ? pass.size : pass.frequencies();
  const auto result = allocate<Out, Device>(shape);
  if (result.numel() > 0) {
    launch<op::Fft, RealOf<T>, Device>(plain(result.data()), plain(rows.input().data), shape.product(0, last), pass);
  }
  return result.transpose(axis, last);
}

/// From X's dtype to Out, of which at most one is real.
template <class Out, Operand X>
Like<X, Out> fourier(const char* op, const X& x, const FftOptions& options, bool inverse) {
  const int axis = free_axis(op, x, options.axis);
  const std::int64_t extent = x.size(axis);
  const std::int64_t size = options.n.value_or(is_complex<Out> ? extent : 2 * (extent - 1));
  if (size < 1 || size > std::numeric_limits<std::int32_t>::max()) {
    fail<ShapeError>(op, ": a signal along axis ", axis, " of ", x.shape(), " would have ", size,
                     " points, but needs at least 1, and fewer than 2^31");
  }
  const auto points = static_cast<double>(size);
  const bool divides = options.norm == (inverse ? FftNorm::backward : FftNorm::forward);
  const FftPass pass{size, inverse, options.norm == FftNorm::ortho ? 1 / std::sqrt(points) : divides ? 1 / points : 1};
  auto result = with_padding(transformed<Out>(values_of(x), axis, pass), lengths_of(x));
  const auto backward = [axis, extent, pass](const TensorOf<X, Out>& grad) {
    return resized(transformed<DtypeOf<X>>(grad, axis, pass.adjoint()), axis, extent);
  };
  attach_gradient(op, result, backward, values_of(x));
  return rewrap<X>(std::move(result), lengths_of(x));
}

template <Operand X>
ComplexLike<X> complex_fourier(const char* op, const X& x, const FftOptions& options, bool inverse) {
  using Z = ComplexOf<DtypeOf<X>>;
  if constexpr (gate<op::Fft, RealOf<DtypeOf<X>>, DeviceOf<X>>()) return fourier<Z>(op, cast<Z>(x), options, inverse);
  return {};
}

template <Operand X>
ComplexLike<X> fourier_from_real(const char* op, const X& x, const FftOptions& options) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::Fft, T, DeviceOf<X>>()) return fourier<std::complex<T>>(op, x, options, false);
  return {};
}

template <Operand X>
RealLike<X> fourier_to_real(const char* op, const X& x, const FftOptions& options) {
  using T = RealOf<DtypeOf<X>>;
  if constexpr (gate<op::Fft, T, DeviceOf<X>>()) return fourier<T>(op, cast<std::complex<T>>(x), options, true);
  return {};
}

/// The options for the first of the two axes, or for the second.
inline FftOptions along_one_axis(const char* op, const Shape& shape, const Fft2Options& options, int which) {
  const Shape& axes = options.axes;
  if (axes.rank() != 2 || wrap_axis(op, axes[0], shape) == wrap_axis(op, axes[1], shape)) {
    fail<ShapeError>(op, ": ", axes, " are not two different axes of ", shape);
  }
  if (options.s.rank() != 0 && options.s.rank() != 2) fail<ShapeError>(op, ": s must be two lengths, not ", options.s);
  const bool has_length = !options.s.empty() && options.s[which] != -1;
  return {has_length ? OptionalInteger(options.s[which]) : OptionalInteger(), axes[which], options.norm};
}

template <Operand X>
ComplexLike<X> complex_fourier(const char* op, const X& x, const Fft2Options& options, bool inverse) {
  const auto rows = complex_fourier(op, x, along_one_axis(op, x.shape(), options, 1), inverse);
  return complex_fourier(op, rows, along_one_axis(op, x.shape(), options, 0), inverse);
}

template <Operand X>
Like<X> swap_halves(const char* op, const X& x, const Axes& axes, bool inverse) {
  const AxisSet set = checked_axes(op, axes, x.shape(), false);
  Like<X> result = x;
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (!has_axis(set, axis)) continue;
    const std::int64_t middle = (x.size(free_axis(op, x, axis)) + (inverse ? 0 : 1)) / 2;
    result = cat({result.slice(axis, middle), result.slice(axis, 0, middle)}, axis);
  }
  return result;
}

/// `count` frequencies of a signal of n points, from that of coefficient `first` on.
template <class T, class Device>
Tensor<T, Device> frequencies(const char* op, std::int64_t n, double spacing, std::int64_t first, std::int64_t count) {
  static_assert(is_floating<T>, "tensorlab: frequencies need a floating dtype");
  if constexpr (is_floating<T>) {
    if (n < 0) fail<ShapeError>(op, ": the length is ", n);
    const double step = 1 / (static_cast<double>(n) * spacing), start = static_cast<double>(first) * step;
    return ramp<T, Device, double>(count, start, step, static_cast<double>(first + count - 1) * step);
  }
  return {};
}

}  // namespace detail

/// The discrete Fourier transform of real or complex numbers, in float or double. Any length takes n log n time.
template <Operand X>
detail::ComplexLike<X> fft(const X& x, const FftOptions& options = {}) {
  return detail::complex_fourier("fft", x, options, false);
}

/// The inverse of `fft`.
template <Operand X>
detail::ComplexLike<X> ifft(const X& x, const FftOptions& options = {}) {
  return detail::complex_fourier("ifft", x, options, true);
}

/// The first n / 2 + 1 coefficients of `fft` of a real signal. The others are their conjugates.
template <Operand X>
detail::ComplexLike<X> rfft(const X& x, const FftOptions& options = {}) {
  return detail::fourier_from_real("rfft", x, options);
}

/// The inverse of `rfft`. m coefficients give 2 * (m - 1) samples, so a signal of odd length needs `.n`.
template <Operand X>
detail::RealLike<X> irfft(const X& x, const FftOptions& options = {}) {
  return detail::fourier_to_real("irfft", x, options);
}

/// `fft` along two axes.
template <Operand X>
detail::ComplexLike<X> fft2(const X& x, const Fft2Options& options = {}) {
  return detail::complex_fourier("fft2", x, options, false);
}

/// The inverse of `fft2`.
template <Operand X>
detail::ComplexLike<X> ifft2(const X& x, const Fft2Options& options = {}) {
  return detail::complex_fourier("ifft2", x, options, true);
}

/// `rfft` along the second of the axes, and `fft` along the first.
template <Operand X>
detail::ComplexLike<X> rfft2(const X& x, const Fft2Options& options = {}) {
  const auto rows = detail::fourier_from_real("rfft2", x, detail::along_one_axis("rfft2", x.shape(), options, 1));
  return detail::complex_fourier("rfft2", rows, detail::along_one_axis("rfft2", x.shape(), options, 0), false);
}

/// The inverse of `rfft2`.
template <Operand X>
detail::RealLike<X> irfft2(const X& x, const Fft2Options& options = {}) {
  const auto rows = detail::complex_fourier("irfft2", x, detail::along_one_axis("irfft2", x.shape(), options, 0), true);
  return detail::fourier_to_real("irfft2", rows, detail::along_one_axis("irfft2", x.shape(), options, 1));
}

/// Rolls frequency 0 to the middle of each of `axes`, by default of all. Those of a Padded must come after its time.
template <Operand X>
Like<X> fftshift(const X& x, const Axes& axes = {}) {
  return detail::swap_halves("fftshift", x, axes, false);
}

/// The inverse of `fftshift`.
template <Operand X>
Like<X> ifftshift(const X& x, const Axes& axes = {}) {
  return detail::swap_halves("ifftshift", x, axes, true);
}

/// [n]: the frequency of each coefficient of `fft`, for samples that lie `spacing` apart. The second half is negative.
template <class T = float, class Device = Cpu>
Tensor<T, Device> fftfreq(Integer n, Real spacing = 1) {
  return cat({detail::frequencies<T, Device>("fftfreq", n, spacing, 0, n - n / 2),
              detail::frequencies<T, Device>("fftfreq", n, spacing, -(n / 2), n / 2)});
}

/// [n / 2 + 1]: the same for `rfft`.
template <class T = float, class Device = Cpu>
Tensor<T, Device> rfftfreq(Integer n, Real spacing = 1) {
  return detail::frequencies<T, Device>("rfftfreq", n, spacing, 0, n / 2 + 1);
}

}  // namespace tensorlab
