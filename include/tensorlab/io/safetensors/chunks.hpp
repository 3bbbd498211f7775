// Walks a tensor in pieces, so that saving and loading need little memory beside it.
#pragma once

#include <cstdint>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/tensor.hpp"

namespace tensorlab::detail::safetensors {

inline constexpr std::int64_t chunk_elements = 1 << 20;

/// Calls `f(view)` for views of at most `chunk_elements` that cover x in logical order, outside the graph.
void for_each_chunk(const Handle& x, FunctionRef<void(const Handle&)> f);

template <class T, class Device, class F>
void for_each_chunk(const Tensor<T, Device>& x, const F& f) {
  for_each_chunk(x.handle(), [&](const Handle& chunk) { f(Tensor<T, Device>(chunk)); });
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED void for_each_chunk(const Handle& x, FunctionRef<void(const Handle&)> f) {
  const std::int64_t count = x->shape.numel();
  if (count == 0) return;
  if (count <= chunk_elements) return f(x.alias(x->shape, x->strides, 0));
  int axis = 0;
  while (x->shape[axis] == 1) ++axis;
  const std::int64_t size = x->shape[axis];
  const std::int64_t rows = std::max<std::int64_t>(1, chunk_elements / (count / size));
  for (std::int64_t first = 0; first < size; first += rows) {
    Shape shape = x->shape;
    shape[axis] = std::min(rows, size - first);
    for_each_chunk(x.alias(shape, x->strides, first * x->strides[axis]), f);
  }
}
#endif

}  // namespace tensorlab::detail::safetensors
