// Padding, reversing, rolling, repeating and triangles. Over the time of a Padded, each utterance is treated by itself.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/rearrange/remap.hpp"

namespace tensorlab {

/// What `pad` fills in.
enum class PadMode : std::uint8_t { constant, reflect, replicate, circular };

struct PadOptions {
  PadMode mode = PadMode::constant;
  double value = 0;  ///< For PadMode::constant. The dtype must hold it.
};

/// `amounts` has a pair (before, after) for each of the last axes, starting with the very last: {0, 0, 3, 1} pads the
/// time of [batch, time, channels]. A negative amount cuts. An utterance of length 0 is padded like any other with a
/// constant, and stays empty in the other modes, which have no frame to repeat.
template <Operand X>
Like<X> pad(const X& x, const std::vector<std::int64_t>& amounts, const PadOptions& options = {}) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::Gather, T, DeviceOf<X>>()) {
    if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.dim()) {
      detail::fail<ShapeError>("pad: ", amounts.size(), " amounts are not pairs for the last axes of ", x.shape());
    }
    const T filler = Element<T>(options.mode == PadMode::constant ? options.value : 0).checked("pad");
    Like<X> result = x;
    for (int pair = 0; 2 * pair < std::ssize(amounts); ++pair) {
      const int axis = x.dim() - 1 - pair;
      const detail::Remap rule{static_cast<detail::Remap::Kind>(options.mode), amounts[2 * pair],
                               amounts[2 * pair + 1]};
      if (rule.before == 0 && rule.after == 0) continue;
      constexpr std::int64_t largest = std::int64_t{1} << 60;
      const bool sane = std::min(rule.before, rule.after) > -largest && std::max(rule.before, rule.after) < largest;
      // What is cut off does not come round again.
      const bool cuts_first = options.mode == PadMode::circular && std::min(rule.before, rule.after) < 0 &&
                              std::max(rule.before, rule.after) > 0;
      const detail::Remap cut{detail::Remap::Kind::constant, cuts_first ? std::min<std::int64_t>(rule.before, 0) : 0,
                              cuts_first ? std::min<std::int64_t>(rule.after, 0) : 0};
      const bool fits = sane && x.size(axis) + rule.before + rule.after >= 0 &&
                        (cut.places(x.size(axis)) > 0 || options.mode == PadMode::constant);
      if (!sane || (!fits && !(PaddedOperand<X> && axis == 1))) {
        detail::fail<ShapeError>("pad: axis ", axis, " of ", x.shape(), " cannot be padded by ", rule.before, " and ",
                                 rule.after);
      }
      if (cuts_first) result = detail::remap("pad", result, axis, cut);
      result =
          detail::remap("pad", result, axis, {rule.kind, rule.before - cut.before, rule.after - cut.after}, filler);
    }
    return result;
  }
  return {};
}

/// x [batch, time, ...] with the time and the lengths of `other`: each utterance is cut, or filled up with zeros. It
/// joins a skip connection after a stride, which loses whether a length was odd.
template <Operand X, Operand Other>
Like<Other, DtypeOf<X>> match_lengths(const X& x, const Other& other) {
  if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>, TensorOf<Other, DtypeOf<X>>>()) {
    if (x.dim() < 2 || other.dim() < 2 || x.size(0) != other.size(0)) {
      detail::fail<ShapeError>("match_lengths: ", x.shape(), " and ", other.shape(),
                               " are not [batch, time, ...] of one batch");
    }
    std::vector<std::int64_t> amounts(2 * (x.dim() - 1));
    amounts.back() = other.size(1) - x.size(1);
    auto values = pad(detail::as_tensor(x), amounts);
    if constexpr (PaddedOperand<Other>) {
      return other.with_values(std::move(values));
    } else {
      return values;
    }
  }
  return {};
}

/// x in reverse order along each of `axes`.
template <Operand X>
Like<X> flip(const X& x, const Axes& axes) {
  if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>>()) {
    detail::checked_axes("flip", axes, x.shape(), false);
    Like<X> result = x;
    for (const std::int64_t axis : axes.list()) {
      result = detail::remap("flip", result, static_cast<int>(axis), {detail::Remap::Kind::flip});
    }
    return result;
  }
  return {};
}

/// x moved `shift` places up `axis`; what leaves at the end comes back at the start.
template <Operand X>
Like<X> roll(const X& x, Integer shift, Axis axis) {
  if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>>()) {
    return detail::remap("roll", x, axis, {detail::Remap::Kind::circular, shift, -shift});
  }
  return {};
}

/// Each slice along `axis` `repeats` times in a row.
template <Operand X>
Like<X> repeat_interleave(const X& x, Integer repeats, Axis axis) {
  if constexpr (gate<op::Gather, DtypeOf<X>, DeviceOf<X>>()) {
    detail::checked_bytes("repeat_interleave", {repeats, x.shape().numel()}, sizeof(DtypeOf<X>));
    return detail::remap("repeat_interleave", x, axis, {detail::Remap::Kind::repeat_each, repeats});
  }
  return {};
}

/// `broadcast_to`, where a size of -1 keeps that of x.
template <Operand X>
Like<X> expand(const X& x, Shape sizes) {
  for (int axis = std::max(sizes.rank() - x.dim(), 0); axis < sizes.rank(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = x.size(axis - sizes.rank());
  }
  return broadcast_to(x, sizes);
}

/// x tiled `repeats[i]` times along each axis i. Further repeats add axes at the front.
template <class T, class Device>
Tensor<T, Device> repeat(const Tensor<T, Device>& x, const Shape& repeats) {
  if constexpr (gate<op::Gather, T, Device>()) {
    if (repeats.rank() < x.dim()) detail::fail<ShapeError>("repeat: ", repeats, " lacks an axis of ", x.shape());
    Tensor<T, Device> result = x;
    while (result.dim() < repeats.rank()) result = result.unsqueeze(0);
    for (int axis = repeats.rank() - 1; axis >= 0; --axis) {
      detail::checked_bytes("repeat", {repeats[axis], result.numel()}, sizeof(T));
      const detail::Remap rule{detail::Remap::Kind::circular, 0, (repeats[axis] - 1) * result.size(axis)};
      if (repeats[axis] != 1) result = detail::remap("repeat", result, axis, rule);
    }
    return result;
  }
  return {};
}

namespace detail {

template <Operand X>
Like<X> triangle(const char* op, const X& x, std::int64_t diagonal, const Relation& kept) {
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Where, DtypeOf<X>, Device>()) {
    if (x.dim() < 2) fail<ShapeError>(op, ": ", x.shape(), " has no rows and columns");
    diagonal = std::clamp(diagonal, -x.size(-2), x.size(-1));
    const auto limits = arange<std::int64_t, Device>(diagonal, diagonal + x.size(-2)).unsqueeze(1);
    return keep_where(op, x, compare(op, kept, arange<std::int64_t, Device>(x.size(-1)), limits), true, 0);
  }
  return {};
}

}  // namespace detail

/// The last two axes with zeros above `diagonal`; 0 is the main one, and 1 the one above it.
template <Operand X>
Like<X> tril(const X& x, Integer diagonal = 0) {
  return detail::triangle("tril", x, diagonal, {true, true, false, false});
}

/// The same with zeros below `diagonal`.
template <Operand X>
Like<X> triu(const X& x, Integer diagonal = 0) {
  return detail::triangle("triu", x, diagonal, {false, true, true, false});
}

}  // namespace tensorlab
