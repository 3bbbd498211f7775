// Cutting an image into patches, and adding patches up to an image.
#pragma once

#include <cstdint>
#include <utility>

#include "tensorlab/ops/layout_hint.hpp"
#include "tensorlab/ops/patches/op.hpp"
#include "tensorlab/ops/rearrange/remap.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/patches/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/patches/cuda.cuh"
#endif

namespace tensorlab {

/// The window of `unfold` and `fold`.
struct UnfoldOptions {
  KernelSize<Size2> kernel;
  Size2 dilation = 1;
  Size2 padding = 0;
  Size2 stride = 1;
};

namespace detail {

/// Each direction is the transpose of the other.
template <class T, class Device>
Tensor<T, Device> run_patches(const Tensor<T, Device>& x, PatchGeometry geometry, bool transposed) {
  if (transposed) geometry.folds = !geometry.folds;
  auto result = allocate<T, Device>(shape_of(geometry.written()));
  if (result.numel() > 0) launch<op::Patches, T, Device>(result.data(), packed(x).input().data, geometry);
  return result;
}

/// x has the shape of what `geometry` reads. That points into `lengths`, so they are kept.
template <class T, class Device>
Tensor<T, Device> move_patches(const char* op, const Tensor<T, Device>& x, const PatchGeometry& geometry,
                               const std::pair<Lengths<Device>, Lengths<Device>>& lengths) {
  auto result = run_patches(x, geometry, false);
  const auto map = [geometry, kept = lengths](const Tensor<T, Device>& values, Direction direction) {
    return run_patches(values, geometry, direction == Direction::backward);
  };
  attach_gradient(op, result, LinearMap{map}, x);
  return result;
}

template <class Device>
PatchGeometry patch_geometry(const char* op, const Shape& image, const Lengths<Device>& lengths,
                             const UnfoldOptions& options, Lengths<Device>& rows) {
  const WindowSettings settings{options.kernel, options.stride, options.padding, options.dilation};
  PatchGeometry geometry{slide(op, image, lengths, settings, 0, rows)};
  const Shape patches{image[0], geometry.output.time, geometry.output.width, geometry.taps(), image[3]};
  checked_bytes(op, patches, 1);
  geometry.output.channels = geometry.taps() * image[3];
  return geometry;
}

}  // namespace detail

/// The patches of x [batch, height, width, channels] as [batch, patches, channels * kernel height * kernel width]. The
/// patches go row by row, and their features are in PyTorch's order, with the channel slowest. For a Padded x the
/// height is time, and the result's lengths count patches.
template <Operand X>
Like<X> unfold(const X& x, const UnfoldOptions& options) {
  if constexpr (gate<op::Patches, DtypeOf<X>, DeviceOf<X>>()) {
    detail::check_is_image("unfold", x.shape());
    const auto lengths = detail::lengths_of(x);
    detail::Lengths<DeviceOf<X>> rows;
    const auto geometry = detail::patch_geometry("unfold", x.shape(), lengths, options, rows);
    const Frames& output = geometry.output;
    if (PaddedOperand<X>) detail::check_window_range("unfold", "the number of patches", output.time * output.width, 0);
    return detail::rewrap<X>(
        detail::move_patches("unfold", detail::values_of(x), geometry, {lengths, rows}).flatten(1, 2),
        detail::mapped_lengths(rows, detail::Remap{detail::Remap::Kind::repeat_each, output.width}));
  }
  return {};
}

/// Adds the patches x [batch, patches, channels * kernel height * kernel width] into an image [batch, height, width,
/// channels] of `output_size`. It undoes `unfold` where the patches cover each pixel once.
template <Operand X>
Like<X> fold(const X& x, Size2 output_size, const UnfoldOptions& options) {
  constexpr bool is_tensor = !PaddedOperand<X>;
  static_assert(is_tensor, "tensorlab: fold makes images of one size, so it takes no Padded; pass values()");
  if constexpr (is_tensor && gate<op::Patches, DtypeOf<X>, DeviceOf<X>>()) {
    detail::check_window_range("fold", "output_size", output_size, 1);
    detail::check_window_range("fold", "kernel", options.kernel, 1);
    const std::int64_t taps = options.kernel.height * options.kernel.width;
    if (x.dim() != 3) detail::fail<ShapeError>("fold: input ", x.shape(), " is not [batch, patches, features]");
    const Shape image{x.size(0), output_size.height, output_size.width, x.size(2) / taps};
    detail::Lengths<DeviceOf<X>> none;
    auto geometry = detail::patch_geometry("fold", image, none, options, none);
    const std::int64_t patches = geometry.output.time * geometry.output.width;
    if (x.size(1) != patches || x.size(2) % taps != 0) {
      detail::fail<ShapeError>("fold: input ", x.shape(), " is not [batch, ", patches, " patches, channels * ", taps,
                               "] for output_size ", output_size, " and kernel ", options.kernel,
                               x.size(2) == patches ? detail::layout_hint(x.shape(), x.size(1)) : "");
    }
    geometry.folds = true;
    return detail::move_patches("fold", x.reshape(detail::shape_of(geometry.output)), geometry, {});
  }
  return {};
}

}  // namespace tensorlab
