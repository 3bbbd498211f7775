// The tag and geometry of copying an image's patches out (im2col), and of adding them back (col2im).
#pragma once

#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace op {

/// run(T* out, const T* in, PatchGeometry): writes zeros where the result is not real
struct Patches {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

/// The input is the image, and each pixel of the output is a patch [image channels / run, taps, run].
struct PatchGeometry : Sliding {
  std::int64_t run = 1;  ///< 1 gives PyTorch's order of features.
  bool folds = false;    ///< Whether the patches are read and the image is written.

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t taps() const { return down.kernel * across.kernel; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE const Frames& read() const { return folds ? output : input; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE const Frames& written() const { return folds ? input : output; }

  /// Calls `f(tap, position)` for each position below `count` that the written position `at` reads along one axis.
  template <class F>
  TENSORLAB_HOST_DEVICE void for_each_partner(const Window& window, std::int64_t at, std::int64_t count,
                                              const F& f) const {
    if (folds && window.dilation == 1) {  // only every stride-th tap can lie on `at`
      const std::int64_t end = at + window.padding;
      const std::int64_t last = static_cast<std::uint32_t>(end) / static_cast<std::uint32_t>(window.stride);
      for (std::int64_t place = math::smaller(last, count - 1);
           place >= 0 && end - place * window.stride < window.kernel; --place) {
        f(end - place * window.stride, place);
      }
      return;
    }
    for (std::int64_t tap = 0; tap < window.kernel; ++tap) {
      const std::int64_t position = folds ? window.place_of(at, tap, count) : window.position(at, tap);
      if (position >= 0 && position < count) f(tap, position);
    }
  }
};

template <class T>
struct KernelCalls<op::Patches, T> : Calls<void(T*, const T*, PatchGeometry)> {};

}  // namespace detail
}  // namespace tensorlab
