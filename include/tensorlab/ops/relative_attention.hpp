// Attention with Transformer-XL's relative positions (Dai et al., 2019), as in the Conformer.
#pragma once

#include <cstdint>

#include "tensorlab/ops/attention.hpp"
#include "tensorlab/ops/matmul.hpp"
#include "tensorlab/ops/positions.hpp"

namespace tensorlab {
namespace detail {

/// Queries [batch, queries, heads, depth] and positions [distances, heads, depth] -> [batch, heads, queries, distances]
template <class T, class Device>
Tensor<T, Device> scores_by_distance(const Tensor<T, Device>& query, const Tensor<T, Device>& positions) {
  const std::int64_t batch = query.size(0), queries = query.size(1), heads = query.size(2);
  const auto rows = query.reshape({batch * queries, heads, query.size(3)});
  const auto scores = matmul(rows.transpose(0, 1), positions.permute({1, 2, 0}));
  return scores.reshape({heads, batch, queries, positions.size(0)}).transpose(0, 1);
}

}  // namespace detail

/// `scaled_dot_product_attention` with time first, where the score of query i for key j also gets the product of
/// position_query[i] and positions[j - i + queries - 1]. That product is not scaled. `position_query` has the shape of
/// the query, and `positions` is [queries + keys - 1, heads, depth]. Where Cuda's fused attention applies, memory is
/// linear in the length. Elsewhere the products form a bias [batch, heads, queries, keys].
template <Operand Q, Operand K, Operand V>
Like<Q> relative_attention(const Q& query, const K& key, const V& value, const Like<Q>& position_query,
                           const TensorOf<Q>& positions, const AttentionOptions& options = {},
                           const TensorOf<Q>& bias = {}) {
  if constexpr (gate<op::Attention, DtypeOf<Q>, DeviceOf<Q>, K, V>()) {
    constexpr const char* name = "relative_attention";
    auto operands = detail::attention_operands(name, query, key, value, bias, options);
    const Shape wanted{std::max<std::int64_t>(query.size(1) + key.size(1) - 1, 0), query.size(2), query.size(3)};
    if (position_query.shape() != query.shape() || positions.shape() != wanted) {
      detail::fail<ShapeError>(name, ": for the query ", query.shape(), " and the key ", key.shape(),
                               ", position_query must be ", query.shape(), " and positions ", wanted, ", not ",
                               position_query.shape(), " and ", positions.shape());
    }
    if constexpr (PaddedOperand<Q>) detail::check_equal_lengths(name, query.lengths(), position_query.lengths());
    TensorOf<Q> result;
    if constexpr (sizeof(DtypeOf<Q>) == 2) {
      auto whole = operands;
      whole.position_query = detail::values_of(position_query);
      whole.positions = positions.unsqueeze(0);
      result = detail::attend(name, whole, options);
    }
    if (!result.defined()) {
      if (query.size(1) + key.size(1) > 0) {
        auto by_key = relative_shift(detail::scores_by_distance(detail::as_tensor(position_query), positions));
        // Attention reads the view in place. Backward gets a copy, so that it keeps only the half that is used.
        if (!bias.defined() && by_key.requires_grad()) by_key = by_key.contiguous();
        operands.bias = bias.defined() ? bias + by_key : by_key;
      }
      result = detail::attend(name, operands, options);
    }
    return detail::rewrap<Q>(std::move(result), operands.query_lengths);
  }
  return {};
}

}  // namespace tensorlab
