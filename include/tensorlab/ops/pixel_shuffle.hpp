// Moving elements between the channels of a pixel and a square of pixels: patches that do not overlap.
#pragma once

#include <cstdint>
#include <limits>

#include "tensorlab/ops/layout_hint.hpp"
#include "tensorlab/ops/patches.hpp"

namespace tensorlab {
namespace detail {

inline void check_shuffle(const char* op, const Shape& input, bool is_padded, std::int64_t factor) {
  if (input.rank() < (is_padded ? 4 : 3)) {
    fail<ShapeError>(op, ": input ", input, " is not [", is_padded ? "batch, " : "", "..., height, width, channels]");
  }
  if (factor < 1 || factor > std::numeric_limits<std::int32_t>::max()) {
    fail<ShapeError>(op, ": the factor must be from 1 to below 2^31, not ", factor);
  }
}

/// Goes from x to `shape`. One is the image, and the other has a pixel for each square of it. The lengths are those of
/// the height, if that is time.
template <class T, class Device>
Tensor<T, Device> move_squares(const char* op, const Tensor<T, Device>& x, const Shape& shape, std::int64_t factor,
                               bool folds, const Lengths<Device>& image_lengths,
                               const Lengths<Device>& square_lengths) {
  const auto frames = [](const Shape& sizes, const Lengths<Device>& lengths) {
    return Frames{sizes.product(0, sizes.rank() - 3), sizes[-3], sizes[-2], sizes[-1], lengths.data()};
  };
  const Window window{factor, factor};
  const PatchGeometry geometry{{frames(folds ? shape : x.shape(), image_lengths),
                                frames(folds ? x.shape() : shape, square_lengths), window, window},
                               1,
                               folds};
  check_window_range(op, "the size of the image", {geometry.input.time, geometry.input.width}, 0);
  return move_patches(op, x.reshape(shape_of(geometry.read())), geometry, {image_lengths, square_lengths})
      .reshape(shape);
}

/// `shape` with other sizes on its last three axes.
inline Shape with_image(Shape shape, std::int64_t height, std::int64_t width, std::int64_t channels) {
  shape[-3] = height;
  shape[-2] = width;
  shape[-1] = channels;
  return shape;
}

}  // namespace detail

/// x [..., height, width, channels * factor^2] -> [..., height * factor, width * factor, channels], with the channels
/// in PyTorch's order. If the height is the time of a Padded, the lengths grow with it.
template <Operand X>
Like<X> pixel_shuffle(const X& x, Integer factor) {
  if constexpr (gate<op::Patches, DtypeOf<X>, DeviceOf<X>>()) {
    const Shape& shape = x.shape();
    detail::check_shuffle("pixel_shuffle", shape, PaddedOperand<X>, factor);
    const std::int64_t square = factor * factor;
    if (shape[-1] % square != 0) {
      detail::fail<ShapeError>("pixel_shuffle: the channels of input ", shape, " are not a multiple of ", square,
                               shape[1] % square == 0 ? detail::layout_hint(shape, shape[1]) : "");
    }
    const auto lengths = x.dim() == 4 ? detail::lengths_of(x) : detail::Lengths<DeviceOf<X>>();
    const auto grown = detail::mapped_lengths(lengths, detail::Remap{detail::Remap::Kind::repeat_each, factor});
    const Shape image = detail::with_image(shape, shape[-3] * factor, shape[-2] * factor, shape[-1] / square);
    return detail::rewrap<X>(
        detail::move_squares("pixel_shuffle", detail::values_of(x), image, factor, true, grown, lengths),
        x.dim() == 4 ? grown : detail::lengths_of(x));
  }
  return {};
}

/// The inverse of `pixel_shuffle`. Height and width must be multiples of `factor`, but the time of a Padded need not
/// be: the frames that are left over at the end of an utterance are dropped.
template <Operand X>
Like<X> pixel_unshuffle(const X& x, Integer factor) {
  if constexpr (gate<op::Patches, DtypeOf<X>, DeviceOf<X>>()) {
    const Shape& shape = x.shape();
    detail::check_shuffle("pixel_unshuffle", shape, PaddedOperand<X>, factor);
    const bool height_is_time = PaddedOperand<X> && x.dim() == 4;
    if (shape[-2] % factor != 0 || (shape[-3] % factor != 0 && !height_is_time)) {
      detail::fail<ShapeError>("pixel_unshuffle: the height and width of input ", shape,
                               ", which is [..., height, width, channels], are not multiples of ", factor);
    }
    const auto lengths = height_is_time ? detail::lengths_of(x) : detail::Lengths<DeviceOf<X>>();
    const auto shrunk = detail::windowed_lengths(lengths, {factor, factor});
    const Shape squares =
        detail::with_image(shape, shape[-3] / factor, shape[-2] / factor, shape[-1] * factor * factor);
    return detail::rewrap<X>(
        detail::move_squares("pixel_unshuffle", detail::values_of(x), squares, factor, false, lengths, shrunk),
        height_is_time ? shrunk : detail::lengths_of(x));
  }
  return {};
}

}  // namespace tensorlab
