// Sizes, strides and axes. Every op calls these functions, so inlining them would cost much time in the compiler.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <span>
#include <string>

#include "tensorlab/base/arguments.hpp"
#include "tensorlab/base/error.hpp"

namespace tensorlab {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 8;

/// Up to `max_rank` 64-bit numbers, held inline: a tensor's sizes or strides, or a list of axes.
class Shape {
 public:
  Shape() = default;
  [[gnu::noinline]] Shape(std::initializer_list<Integer> sizes) {
    if (sizes.size() > max_rank) too_many_axes();
    for (const Integer size : sizes) sizes_[rank_++] = size;
  }
  [[gnu::noinline]] explicit Shape(std::span<const std::int64_t> sizes) : rank_(static_cast<int>(sizes.size())) {
    if (sizes.size() > max_rank) too_many_axes();
    for (int axis = 0; axis < rank_; ++axis) sizes_[axis] = sizes[axis];
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] bool empty() const { return rank_ == 0; }
  /// An axis below 0 counts from the end. It is not checked; `Tensor::size` does that.
  std::int64_t& operator[](int axis) { return sizes_[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t operator[](int axis) const { return sizes_[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t& back() { return sizes_[rank_ - 1]; }
  [[nodiscard]] std::int64_t back() const { return sizes_[rank_ - 1]; }
  [[nodiscard]] const std::int64_t* begin() const { return sizes_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return sizes_.data() + rank_; }

  void push_back(std::int64_t size) { insert(rank_, size); }
  [[gnu::noinline]] void insert(int axis, std::int64_t size) {
    if (rank_ == max_rank) too_many_axes();
    for (int i = rank_++; i > axis; --i) sizes_[i] = sizes_[i - 1];
    sizes_[axis] = size;
  }
  [[gnu::noinline]] void erase(int axis) {
    for (int i = axis + 1; i < rank_; ++i) sizes_[i - 1] = sizes_[i];
    sizes_[--rank_] = 0;
  }

  /// The product of the sizes from axis `first` up to, but without, `last`.
  [[nodiscard, gnu::noinline]] std::int64_t product(int first, int last) const {
    std::int64_t count = 1;
    // Without the second bound, g++ 12 vectorises this for some processors, and then warns of its own loads.
    for (int axis = first; axis < last && axis < max_rank; ++axis) count *= sizes_[axis];
    return count;
  }
  [[nodiscard]] std::int64_t numel() const { return product(0, rank_); }

  /// "[4, 1600, 200]".
  [[nodiscard, gnu::noinline]] std::string string() const {
    std::string text;
    detail::append_text(text, "[");
    for (int axis = 0; axis < rank_; ++axis)
      detail::append_number<long long>(text, axis > 0 ? ", %lld" : "%lld", sizes_[axis]);
    detail::append_text(text, "]");
    return text;
  }

  friend bool operator==(const Shape&, const Shape&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << shape.string(); }

 private:
  [[noreturn]] static void too_many_axes() {
    detail::fail<ShapeError>("shape: a tensor has at most ", max_rank, " axes");
  }

  std::array<std::int64_t, max_rank> sizes_{};
  int rank_ = 0;
};

namespace detail {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// The bytes of a dense tensor. Throws for a negative size, or sizes whose product overflows.
[[gnu::noinline]] inline std::int64_t checked_bytes(const char* op, const Shape& shape, std::int64_t element_size) {
  std::int64_t bytes = element_size;
  for (const std::int64_t size : shape) {
    if (size < 0) fail<ShapeError>(op, ": shape ", shape, " has a negative size");
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes)) {
      fail<ShapeError>(op, ": shape ", shape, " is too large");
    }
  }
  return shape.numel() * element_size;
}

/// Turns an axis that may count from the end into one from the start. `extra` admits the axis after the last.
[[gnu::noinline]] inline int wrap_axis(const char* op, std::int64_t axis, const Shape& shape, int extra = 0) {
  const int rank = shape.rank() + extra;
  if (axis < -rank || axis >= rank) fail<ShapeError>(op, ": axis ", axis, " is out of range for shape ", shape);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

/// As in PyTorch, a tensor without axes counts as one element along axis 0 or -1.
inline bool is_scalar_axis(std::int64_t axis, const Shape& shape) { return shape.empty() && (axis == 0 || axis == -1); }

[[gnu::noinline]] inline Shape contiguous_strides(const Shape& shape) {
  Shape strides = shape;
  std::int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

/// Whether two sets of strides address a shape's elements alike. Strides of axes of size 1 do not matter.
[[gnu::noinline]] inline bool same_layout(const Shape& shape, const Shape& a, const Shape& b) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && a[axis] != b[axis]) return shape.numel() == 0;
  }
  return true;
}

/// The axes from the largest stride to the smallest; ties keep their order.
[[gnu::noinline]] inline Shape axes_by_stride(const Shape& strides) {
  Shape order;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    int place = axis;
    while (place > 0 && strides[static_cast<int>(order[place - 1])] < strides[axis]) --place;
    order.insert(place, axis);
  }
  return order;
}

/// Whether the elements fill a range of memory exactly once, in any order of the axes.
[[gnu::noinline]] inline bool is_dense(const Shape& shape, const Shape& strides) {
  const Shape order = axes_by_stride(strides);
  std::int64_t step = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const auto axis = static_cast<int>(order[i]);
    if (shape[axis] != 1 && strides[axis] != step) return shape.numel() == 0;
    step *= shape[axis];
  }
  return true;
}

/// False if each axis steps over all that the axes with smaller strides span, so that no two elements share memory.
[[gnu::noinline]] inline bool may_overlap_itself(const Shape& shape, const Shape& strides) {
  const Shape order = axes_by_stride(strides);
  std::int64_t span = 0;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const auto axis = static_cast<int>(order[i]);
    if (shape[axis] <= 1) continue;
    if (strides[axis] <= span) return shape.numel() > 0;
    span += (shape[axis] - 1) * strides[axis];
  }
  return false;
}

[[gnu::noinline]] inline Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& size = result[axis + result.rank() - shorter.rank()];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) fail<ShapeError>(op, ": ", a, " and ", b, " do not broadcast");
  }
  return result;
}

/// The strides that read a tensor as if it had the shape `target`.
[[gnu::noinline]] inline Shape broadcast_strides(const char* op, const Shape& shape, const Shape& strides,
                                                 const Shape& target) {
  const int added = target.rank() - shape.rank();
  bool fits = added >= 0;
  Shape result = target;
  for (int axis = 0; fits && axis < target.rank(); ++axis) {
    const bool repeated = axis < added || shape[axis - added] == 1;
    fits = repeated || shape[axis - added] == target[axis];
    result[axis] = repeated ? 0 : strides[axis - added];
  }
  if (!fits) fail<ShapeError>(op, ": ", shape, " does not broadcast to ", target);
  return result;
}

}  // namespace detail
}  // namespace tensorlab
