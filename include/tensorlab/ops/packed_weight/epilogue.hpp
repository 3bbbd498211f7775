// The last stage of a multiplication by a packed weight, while the sums are still in cache.
#pragma once

#include <cstdint>

#include "tensorlab/backend/cpu/interleaved.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// One row of sums, with the factors and the bias of its columns. Either of those may be null.
struct SumRow {
  const float* sums;
  const float* scales;
  const float* bias;

  template <std::size_t N, class Extent>
  [[nodiscard]] TENSORLAB_INLINE Floats<N> at(std::int64_t first, Extent extent) const {
    return each_vector<N>([&, this](auto i) TENSORLAB_INLINE_LAMBDA {
      const std::int64_t j = first + i * lanes<float>;
      Vec<float> value = load(sums + j, extent);
      if (scales != nullptr) value *= load(scales + j, extent);
      return bias != nullptr ? value + load(bias + j, extent) : value;
    });
  }
};

/// Writes `count` elements from `offset` on in the product's output. Only GLU reads `gates`.
TENSORLAB_ON_DEMAND
[[gnu::noinline]] void finish_row(const PackedProduct& product, std::int64_t offset, std::int64_t count,
                                  const SumRow& given, const SumRow& gates) {
  const SumRow row = given;
  const Fusion fusion = product.fusion;
  float* const out = product.output + offset;
  for_each_vector_group(count, [&](auto n, std::int64_t first, auto extent) TENSORLAB_INLINE_LAMBDA {
    Floats<n> values = row.at<n>(first, extent);
    if (fusion.activation == FusedActivation::gelu) {
      values = gelus(values);
    } else if (fusion.activation == FusedActivation::relu) {
      values = each_vector<n>([&](auto i) TENSORLAB_INLINE_LAMBDA { return math::relu(values[i]); });
    } else if (fusion.activation != FusedActivation::none) {
      values = gated(values, fusion.activation == FusedActivation::glu ? gates.at<n>(first, extent) : values);
    }
    unroll<n>([&](auto i) TENSORLAB_INLINE_LAMBDA {
      const std::int64_t j = first + i * lanes<float>;
      if (fusion.residual != nullptr)
        values[i] = math::fma(values[i], Vec<float>(fusion.scale), load(fusion.residual + offset + j, extent));
      store(out + j, values[i], extent);
    });
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
