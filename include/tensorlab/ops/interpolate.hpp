// Resizing of the axes between batch and channels.
#pragma once

#include <cstdint>
#include <vector>

#include "tensorlab/ops/resample/along.hpp"

namespace tensorlab {

/// `linear` is PyTorch's linear, bilinear or trilinear, by the number of axes. `bicubic` takes any number of axes too.
enum class InterpolateMode : std::uint8_t { nearest, linear, bicubic, area, nearest_exact };

/// One number for all axes, or a list with one for each.
template <class Number>
struct PerAxis : std::vector<Number> {
  PerAxis() = default;
  template <detail::Number N>
  PerAxis(N all) : std::vector<Number>(1, std::conditional_t<is_integer<Number>, Integer, Real>(all)) {}
  PerAxis(std::initializer_list<Number> each) : std::vector<Number>(each) {}
  PerAxis(const std::vector<Number>& each) : std::vector<Number>(each) {}
};

/// Give `size` or `scale_factor`.
struct InterpolateOptions {
  PerAxis<std::int64_t> size = {};
  PerAxis<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::nearest;
  bool align_corners = false;  ///< For `linear` and `bicubic`.
};

namespace detail {

inline Resampling::Kind kind_of(InterpolateMode mode) {
  using Kind = Resampling::Kind;
  switch (mode) {
    case InterpolateMode::linear:
      return Kind::linear;
    case InterpolateMode::bicubic:
      return Kind::cubic;
    case InterpolateMode::area:
      return Kind::adaptive;
    case InterpolateMode::nearest_exact:
      return Kind::nearest_exact;
    default:
      return Kind::nearest;
  }
}

inline Resampling interpolation(const Shape& input, int axis, const InterpolateOptions& options) {
  const int which = options.size.size() + options.scale_factor.size() == 1 ? 0 : axis - 1;
  const Resampling rule{.kind = kind_of(options.mode),
                        .size = options.size.empty() ? 0 : options.size[which],
                        .scale = options.size.empty() ? options.scale_factor[which] : 0,
                        .align_corners = options.align_corners};
  if (rule.size < 1 && !(rule.scale > 0 && rule.scale * static_cast<double>(input[axis]) < 0x1p62)) {
    fail<ShapeError>("interpolate: axis ", axis, " of ", input, " cannot take the ",
                     options.size.empty() ? message("scale_factor ", rule.scale) : message("size ", rule.size));
  }
  return rule;
}

}  // namespace detail

/// x [batch, sizes..., channels] at other sizes. Each utterance of a Padded is stretched by itself: to `size` frames,
/// or to its length times `scale_factor`, rounded down.
template <Operand X>
Like<X> interpolate(const X& x, const InterpolateOptions& options) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    const std::int64_t given = std::ssize(options.size) + std::ssize(options.scale_factor);
    if (x.dim() < 3 || options.size.empty() == options.scale_factor.empty() || (given != 1 && given != x.dim() - 2)) {
      detail::fail<ShapeError>("interpolate: input ", x.shape(),
                               " needs a size or a scale_factor for the axes between ", "batch and channels, not ",
                               options.size.size(), " and ", options.scale_factor.size());
    }
    Like<X> result = x;
    int axis = x.dim() - 2;
    for (; axis >= 2; axis -= 2) {
      const auto across = detail::interpolation(x.shape(), axis, options);
      const auto down = detail::interpolation(x.shape(), axis - 1, options);
      result = detail::resample("interpolate", result, axis - 1, down, &across);
    }
    if (axis == 1) result = detail::resample("interpolate", result, 1, detail::interpolation(x.shape(), 1, options));
    return result;
  }
  return {};
}

}  // namespace tensorlab
