// Windows for the short-time Fourier transform.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
Tensor<T, Device> cosine_window(const char* name, std::int64_t length, bool periodic, double alpha) {
  if (length < 0) fail<ShapeError>(name, ": the length is ", length);
  const auto period = static_cast<double>(periodic ? length : length - 1);
  std::vector<T> values(length, T(1));
  for (std::int64_t n = 0; length > 1 && n < length; ++n) {
    values[n] = static_cast<T>(alpha - (1 - alpha) * std::cos(2 * std::numbers::pi * static_cast<double>(n) / period));
  }
  return tensor<T, Device>(values);
}

}  // namespace detail

/// [length]. A periodic window is the one for `stft`.
template <class T = float, class Device = Cpu>
Tensor<T, Device> hann_window(Integer length, bool periodic = true) {
  return detail::cosine_window<T, Device>("hann_window", length, periodic, 0.5);
}

/// [length], with the coefficients 0.54 and 0.46.
template <class T = float, class Device = Cpu>
Tensor<T, Device> hamming_window(Integer length, bool periodic = true) {
  return detail::cosine_window<T, Device>("hamming_window", length, periodic, 0.54);
}

}  // namespace tensorlab
