// Walks a tensor in pieces, so that saving and loading need little memory beside it.
#pragma once

#include <cstdint>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab::detail::safetensors {

inline constexpr std::int64_t chunk_elements = 1 << 20;

/// Calls `f(view)` for views of at most `chunk_elements` that cover x in logical order, outside the graph.
template <class T, class Device, class F>
void for_each_chunk(const Tensor<T, Device>& x, const F& f) {
  if (x.numel() == 0) return;
  if (x.numel() <= chunk_elements) return f(alias(x, x.shape(), x.strides()));
  int axis = 0;
  while (x.size(axis) == 1) ++axis;
  const std::int64_t rows = std::max<std::int64_t>(1, chunk_elements / (x.numel() / x.size(axis)));
  for (std::int64_t first = 0; first < x.size(axis); first += rows) {
    Shape shape = x.shape();
    shape[axis] = std::min(rows, x.size(axis) - first);
    for_each_chunk(alias(x, shape, x.strides(), first * x.stride(axis)), f);
  }
}

}  // namespace tensorlab::detail::safetensors
