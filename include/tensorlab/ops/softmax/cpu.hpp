// Softmax and log_softmax on Cpu.
#pragma once

#include <algorithm>
#include <type_traits>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/softmax/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

// A line is what is normalised at once. `each` calls f(offset, extent) for its vectors, and `fold` gives every lane
// the result for its own row or column.

/// Adjacent elements: all lanes belong to one row.
template <class T>
struct RowLine {
  std::int64_t first, length;

  template <class F>
  TENSORLAB_INLINE void each(const F& f) const {
    for_each_vector<T>(length, [&, this](std::int64_t i, auto extent) { f(first + i, extent); });
  }
  template <class F>
  [[nodiscard]] TENSORLAB_INLINE Vec<T> fold(Vec<T> partial, const F& f) const {
    return Vec<T>(fold_lanes<T>(partial, f));
  }
};

/// One column in each lane.
template <class T>
struct ColumnsLine {
  std::int64_t first, length, stride;
  int width;

  template <class F>
  TENSORLAB_INLINE void each(const F& f) const {
    if (width == lanes<T>) {
      for (std::int64_t k = 0; k < length; ++k) f(first + k * stride, Whole{});
    } else {
      for (std::int64_t k = 0; k < length; ++k) f(first + k * stride, Partial{width});
    }
  }
  template <class F>
  [[nodiscard]] TENSORLAB_INLINE Vec<T> fold(Vec<T> partial, const F& /*f*/) const {
    return partial;
  }
};

/// Calls `f(line)` for the real part of the block, and zeroes the rest of `out`.
template <class T, class F>
void for_each_line(T* out, const RaggedAxis& axis, const F& f) {
  if (axis.size == 0) return;
  const std::int64_t groups = ceil_div(axis.inner, lanes<T>);
  const std::int64_t cost = 8 * axis.size * std::min(axis.inner, lanes<T>);
  parallel_for(axis.outer * groups, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      if (axis.inner == 1) {
        const std::int64_t length = axis.length(task);
        if (length > 0) f(RowLine<T>{task * axis.size, length});
        std::fill_n(out + task * axis.size + length, axis.size - length, T(0));
        continue;
      }
      const std::int64_t column = task % groups * lanes<T>;
      const std::int64_t first = task / groups * axis.size * axis.inner + column;
      const std::int64_t length = axis.length(task / groups);
      const auto width = static_cast<int>(std::min(lanes<T>, axis.inner - column));
      if (length > 0) f(ColumnsLine<T>{first, length, axis.inner, width});
      for (std::int64_t k = length; k < axis.size; ++k) std::fill_n(out + first + k * axis.inner, width, T(0));
    }
  });
}

template <class Op>
struct SoftmaxKernel {
  template <class T>
  static void run(Context& /*context*/, T* out, const T* in, const RaggedAxis& axis) {
    constexpr T absent = -math::infinity<T>;
    constexpr bool keeps_powers = std::is_same_v<Op, op::Softmax>;  // which spares it a second exp
    for_each_line(out, axis, [=](const auto& line) {
      Vec<T> largest(absent);
      line.each([&](std::int64_t at, auto extent) { largest = math::larger(load(in + at, extent, absent), largest); });
      largest = line.fold(largest, [](T a, T b) { return math::larger(a, b); });

      Vec<T> total(0);
      line.each([&](std::int64_t at, auto extent) {
        const Vec<T> power = math::exp(load(in + at, extent, absent) - largest);
        if constexpr (keeps_powers) store(out + at, power, extent);
        total += power;
      });
      const Vec<T> normaliser = Op::normaliser(line.fold(total, [](T a, T b) { return a + b; }));

      line.each([&](std::int64_t at, auto extent) {
        if constexpr (keeps_powers) {
          store(out + at, load(out + at, extent) * normaliser, extent);
        } else {
          store(out + at, Op::result(load(in + at, extent) - largest, normaliser), extent);
        }
      });
    });
  }

  template <class T>
  static void run(Context& /*context*/, T* grad_in, const T* grad, const T* out, const RaggedAxis& axis) {
    for_each_line(grad_in, axis, [=](const auto& line) {
      Vec<T> total(0);
      line.each([&](std::int64_t at, auto extent) {
        total += Op::gradient_term(load(grad + at, extent), load(out + at, extent));
      });
      total = line.fold(total, [](T a, T b) { return a + b; });
      line.each([&](std::int64_t at, auto extent) {
        store(grad_in + at, Op::gradient(load(grad + at, extent), load(out + at, extent), total), extent);
      });
    });
  }
};

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Softmax, backend::Cpu> : detail::cpu::SoftmaxKernel<op::Softmax> {};
template <>
struct Kernel<op::LogSoftmax, backend::Cpu> : detail::cpu::SoftmaxKernel<op::LogSoftmax> {};

}  // namespace tensorlab
