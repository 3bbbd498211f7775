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

  /// The position below `count` that is read through `tap` for the written position `at`; negative if there is none.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t partner(const Window& window, std::int64_t at, std::int64_t tap,
                                                           std::int64_t count) const {
    const std::int64_t position = folds ? window.place_of(at, tap, count) : window.position(at, tap);
    return position < count ? position : -1;
  }
};

template <class T>
struct KernelCalls<op::Patches, T> : Calls<void(T*, const T*, PatchGeometry)> {};

}  // namespace detail
}  // namespace tensorlab
