// The last stage of a multiplication by a packed weight, while the sums are still in cache.
#pragma once

#include <cstdint>

#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/nonlinear/op.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// One row of sums, with the factors and the bias of its columns. Either of those may be null.
struct SumRow {
  const float* sums;
  const float* scales;
  const float* bias;

  template <class Extent>
  [[nodiscard]] TENSORLAB_INLINE Vec<float> at(std::int64_t j, Extent extent) const {
    Vec<float> value = load(sums + j, extent);
    if (scales != nullptr) value *= load(scales + j, extent);
    return bias != nullptr ? value + load(bias + j, extent) : value;
  }
};

/// Writes `count` elements from `offset` on in the product's output. Only GLU reads `gates`.
[[gnu::noinline]] inline void finish_row(const PackedProduct& product, std::int64_t offset, std::int64_t count,
                                         SumRow row, SumRow gates = {}) {
  float* const out = product.output + offset;
  const float* const residual = product.fusion.residual != nullptr ? product.fusion.residual + offset : nullptr;
  const Vec<float> scale(product.fusion.scale);
  const auto write = [&](const auto& activated) TENSORLAB_INLINE_LAMBDA {
    for_each_vector<float>(count, [&](std::int64_t j, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<float> value = activated(row.at(j, extent), j, extent);
      store(out + j, residual != nullptr ? math::fma(value, scale, load(residual + j, extent)) : value, extent);
    });
  };
  switch (product.fusion.activation) {
    case FusedActivation::none:
      return write([](auto x, auto...) TENSORLAB_INLINE_LAMBDA { return x; });
    case FusedActivation::relu:
      return write([](auto x, auto...) TENSORLAB_INLINE_LAMBDA { return math::relu(x); });
    case FusedActivation::gelu:
      return write([](auto x, auto...) TENSORLAB_INLINE_LAMBDA { return op::Gelu{false}(x); });
    case FusedActivation::silu:
      return write([](auto x, auto...) TENSORLAB_INLINE_LAMBDA { return op::Silu{}(x); });
    case FusedActivation::glu:
      return write([&](auto x, auto... place) TENSORLAB_INLINE_LAMBDA { return op::Glu{}(x, gates.at(place...)); });
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
