// Tensors of evenly spaced numbers, and the identity matrix.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab {
namespace op {

struct Arange {
  static constexpr auto numbers = detail::Numbers::real;
};

}  // namespace op

namespace detail {

template <class T>
struct Ramp {
  /// Unsigned, so that a wide range of integers wraps into place.
  using Number = std::conditional_t<is_integer<T>, std::uint64_t, double>;
  T* out;
  Number start, step;
  std::int64_t last_index;
  Number last;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    out[i] = convert<T>(i == last_index ? last : start + static_cast<Number>(i) * step);
  }
};

template <class T, class Device, class Number = typename Ramp<T>::Number>
Tensor<T, Device> ramp(std::int64_t count, Number start, Number step, Number last) {
  auto result = allocate<T, Device>({count});
  launch<op::Arange, T, Device>(count, Ramp<T>{result.data(), start, step, count - 1, last});
  return result;
}

template <class T, class Device>
Tensor<T, Device> integer_range(std::int64_t start, std::int64_t stop, std::int64_t step) {
  const __int128_t span = __int128_t{stop} - start;
  const __int128_t count = (span + step - (step > 0 ? 1 : -1)) / step;
  const auto last = static_cast<std::int64_t>(start + (count - 1) * step);
  if (count > 0 && (!std::in_range<T>(start) || !std::in_range<T>(last))) {
    fail("arange: the numbers from ", start, " to ", last, " do not fit ", dtype_name<T>());
  }
  return ramp<T, Device, std::uint64_t>(static_cast<std::int64_t>(count), start, step, last);
}

template <class T>
struct KernelCalls<op::Arange, T> : Calls<IndexCall<Ramp<T>>> {};

}  // namespace detail

/// start, start + step, ... up to, but without, `stop`.
template <class T = std::int64_t, class Device = Cpu, class Start, class Stop, class Step = int>
Tensor<T, Device> arange(Start start, Stop stop, Step step = 1) {
  constexpr bool whole = !is_integer<T> || std::is_integral_v<std::common_type_t<Start, Stop, Step>>;
  static_assert(whole, "tensorlab: arange makes integers unless it is given a dtype, as in arange<float>(0, 1, 0.1)");
  if constexpr (gate<op::Arange, T, Device>() && whole) {
    const double steps = (static_cast<double>(stop) - static_cast<double>(start)) / static_cast<double>(step);
    if (!(steps >= 0 && steps < 0x1p62)) {
      detail::fail("arange: steps of ", step, " do not lead from ", start, " to ", stop);
    }
    if constexpr (is_integer<T>) {
      return detail::integer_range<T, Device>(start, stop, step);
    } else {
      const double count = std::ceil(steps);
      return detail::ramp<T, Device, double>(static_cast<std::int64_t>(count), start, step, start + (count - 1) * step);
    }
  }
  return {};
}

template <class T = std::int64_t, class Device = Cpu, class Stop>
Tensor<T, Device> arange(Stop stop) {
  return arange<T, Device>(0, stop);
}

/// `steps` numbers from `start` to `stop`, both included.
template <class T = float, class Device = Cpu>
Tensor<T, Device> linspace(Real start, Real stop, Integer steps) {
  static_assert(!is_integer<T>, "tensorlab: linspace makes floating numbers; cast them, or use arange");
  if constexpr (gate<op::Arange, T, Device>() && !is_integer<T>) {
    if (steps < 0) detail::fail("linspace: the number of steps is ", steps);
    const double step = steps > 1 ? (stop - start) / static_cast<double>(steps - 1) : 0;
    return detail::ramp<T, Device, double>(steps, start, step, steps > 1 ? stop : start);
  }
  return {};
}

/// [rows, columns] with ones on the diagonal.
template <class T = float, class Device = Cpu>
Tensor<T, Device> eye(Integer rows, Integer columns) {
  auto result = zeros<T, Device>({rows, columns});
  detail::alias(result, {std::min(rows, columns)}, {columns + 1}).fill_(T(1));
  return result;
}

template <class T = float, class Device = Cpu>
Tensor<T, Device> eye(Integer size) {
  return eye<T, Device>(size, size);
}

}  // namespace tensorlab
