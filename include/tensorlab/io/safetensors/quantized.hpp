// How a quantised weight is stored: as int8 under its own key, with a float scale for each row under KEY_scale.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/packed_weight.hpp"

namespace tensorlab::detail::safetensors {

inline std::string scale_key(std::string_view key) { return message(key, "_scale"); }

/// Null unless x is all of a packed weight, in the shape that its layer gives it.
std::shared_ptr<PackedWeight> whole_packed_weight(const Handle& x);

/// The whole numbers of a quantised weight, with the shape and strides of x, and its scales.
std::pair<Handle, Handle> quantized_parts(const PackedWeight& weight, const Handle& x);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED std::shared_ptr<PackedWeight> whole_packed_weight(const Handle& x) {
  std::unique_lock lock(x->storage->list_mutex);
  std::shared_ptr<PackedWeight> weight = x->storage->packed;
  lock.unlock();
  const int rank = x->shape.rank();
  if (!weight || x->offset != 0 || rank < 2 || rank > 4) return nullptr;
  const WeightLayout& layout = weight->layout;
  const Shape shape{layout.outputs, layout.inputs, layout.height, layout.width};
  const Shape strides{layout.row_size(), 1, layout.width * layout.inputs, layout.inputs};
  for (int axis = 0; axis < 4; ++axis) {
    const std::int64_t size = axis < rank ? x->shape[axis] : 1;
    if (size != shape[axis] || (size > 1 && x->strides[axis] != strides[axis])) return nullptr;
  }
  return weight;
}

[[gnu::cold]] TENSORLAB_COMPILED std::pair<Handle, Handle> quantized_parts(const PackedWeight& weight,
                                                                           const Handle& x) {
  const std::int64_t size = weight.layout.row_size();
  const auto numbers = allocate<std::int8_t, Cpu>(x->shape, x->strides);
  const auto scales = allocate<float, Cpu>({weight.layout.outputs});
  cpu::parallel_for(weight.layout.outputs, size,
                    [&, out = numbers.data(), scale = scales.data()](std::int64_t begin, std::int64_t end) {
                      const auto row = cpu::scratch<float>(size);
                      for (std::int64_t i = begin; i < end; ++i) {
                        weight.get_row(i, row.data(), scale + i);
                        for (std::int64_t k = 0; k < size; ++k)
                          out[i * size + k] = static_cast<std::int8_t>(row.data()[k]);
                      }
                    });
  return {numbers.handle(), scales.handle()};
}
#endif

}  // namespace tensorlab::detail::safetensors
