// The discrete Fourier transform of contiguous rows: its tag, and what describes one pass.
#pragma once

#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"

namespace tensorlab {
namespace op {

/// run(Out* out, const In* in, rows, FftPass). Both are Complex<T>, or one is T and the other has the size / 2 + 1
/// coefficients that determine a real row's spectrum. The rest are their conjugates.
struct Fft {
  static constexpr auto numbers = detail::Numbers::precise;
};

}  // namespace op

namespace detail {

struct FftPass {
  std::int64_t size = 1;
  bool inverse = false;  ///< Real rows are only transformed forward, and only made by the inverse.
  double scale = 1;
  /// A further factor for those coefficients of a real row that stand for their conjugates too.
  double paired = 1;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t frequencies() const { return size / 2 + 1; }
  /// Whether coefficient k of a real row is its own conjugate. The inverse ignores its imaginary part.
  [[nodiscard]] TENSORLAB_HOST_DEVICE bool is_real(std::int64_t k) const { return k == 0 || 2 * k == size; }

  /// The pass that takes a gradient back through this one. An inverse to real rows counts each pair twice.
  [[nodiscard]] FftPass adjoint() const { return {size, !inverse, scale, inverse ? paired * 2 : paired / 2}; }
};

template <class T>
struct KernelCalls<op::Fft, T>
    : Calls<void(Complex<T>*, const Complex<T>*, std::int64_t, FftPass),
            void(Complex<T>*, const T*, std::int64_t, FftPass), void(T*, const Complex<T>*, std::int64_t, FftPass)> {};

}  // namespace detail
}  // namespace tensorlab
