// Printing of Tensor and Padded. On Cuda it waits for the device.
#pragma once

#include <ostream>
#include <string>

#include "tensorlab/core/placement.hpp"

namespace tensorlab {
namespace detail {

template <class T>
void print_values(std::ostream& out, const T* data, const Shape& shape, const Shape& strides, int axis, bool abridge) {
  if (axis == shape.rank()) {
    if constexpr (std::is_same_v<T, bool>) {
      out << (*data ? "true" : "false");
    } else {
      out << +*data;
    }
    return;
  }
  constexpr std::int64_t edge = 3;
  const std::string separator = axis + 1 == shape.rank() ? ", " : message(",\n", std::string(axis + 1, ' '));
  out << '[';
  for (std::int64_t i = 0; i < shape[axis] && shape.numel() > 0; ++i) {
    if (i > 0) out << separator;
    if (abridge && i == edge && shape[axis] > 2 * edge) {
      out << "..." << separator;
      i = shape[axis] - edge;
    }
    print_values(out, data + i * strides[axis], shape, strides, axis + 1, abridge);
  }
  out << ']';
}

template <class T>
void print_values(std::ostream& out, const T* data, const Shape& shape, const Shape& strides) {
  constexpr std::int64_t most_in_full = 1000;
  out << '\n';
  print_values(out, data, shape, strides, 0, shape.numel() > most_in_full);
}

}  // namespace detail

/// The type and shape, then the values; of a Padded, each row's real frames. Large tensors show only their edges.
template <Operand X>
std::ostream& operator<<(std::ostream& out, const X& x) {
  out << (PaddedOperand<X> ? "Padded<" : "Tensor<") << dtype_name<DtypeOf<X>>() << ", " << DeviceOf<X>::name() << "> ";
  if (!x.defined()) return out << "undefined";
  out << x.shape();
  if constexpr (!is_meta<DeviceOf<X>>) {
    const auto host = to<Cpu>(x.detach());
    if constexpr (PaddedOperand<X>) {
      const auto& values = detail::values_of(host);
      Shape row = values.shape(), strides = values.strides();
      row.erase(0);
      strides.erase(0);
      for (std::int64_t b = 0; b < x.size(0); ++b) {
        row[0] = host.lengths().at({b});
        detail::print_values(out, values.data() + (row.numel() > 0 ? b * values.stride(0) : 0), row, strides);
      }
    } else {
      detail::print_values(out, host.data(), host.shape(), host.strides());
    }
  }
  return out;
}

}  // namespace tensorlab
