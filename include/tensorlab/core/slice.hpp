// What a subscript holds besides numbers and tensors. ops/subscript.hpp gives it its meaning.
#pragma once

#include <cstdint>
#include <limits>

#include "tensorlab/base/arguments.hpp"

namespace tensorlab {

/// As the `stop` of a slice.
inline constexpr std::int64_t to_end = std::numeric_limits<std::int64_t>::max();

/// Python's start:stop:step in a subscript: `Slice{1, 5}` is 1:5, `Slice{1}` is 1:, and `Slice{.step = 2}` is ::2.
struct Slice {
  Integer start = 0;
  Integer stop = to_end;
  Integer step = 1;  ///< It must be positive.
};
/// Python's : in a subscript.
inline constexpr Slice all_{};  // NOLINT(readability-identifier-naming): `all` is the reduction

/// The type of `ellipsis`.
struct Ellipsis {
  explicit Ellipsis() = default;
};
/// Python's ... in a subscript: all the axes that the other items leave.
inline constexpr Ellipsis ellipsis{};

/// The type of `newaxis`.
struct NewAxis {
  explicit NewAxis() = default;
};
/// Python's None in a subscript: a new axis of size 1.
inline constexpr NewAxis newaxis{};

namespace detail {

/// An item of a subscript, as far as the view goes. That keeps the axes of an index or a mask whole.
struct ViewItem {
  enum class Kind : std::uint8_t { position, range, rest, new_axis, tensor };

  template <Number N>
  ViewItem(N position) : kind(Kind::position), slice{position} {}
  ViewItem(const Slice& range) : kind(Kind::range), slice(range) {}
  ViewItem(Ellipsis /*tag*/) : kind(Kind::rest), axes(0) {}
  ViewItem(NewAxis /*tag*/) : kind(Kind::new_axis), axes(0) {}

  Kind kind;
  int axes = 1;  ///< How many it stands for.
  Slice slice;

 protected:
  ViewItem(Kind given, int count) : kind(given), axes(count) {}
};

template <class X>
concept TensorLike = requires { typename X::device_type; };

// ops/subscript.hpp defines these.
template <class Device>
struct IndexItem;
template <class X>
struct Subscripting;

}  // namespace detail
}  // namespace tensorlab
