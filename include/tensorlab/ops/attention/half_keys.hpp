// Attention in float to keys and values that are stored in half. A decoding step's time goes into reading those.
#pragma once

#include <cmath>

#include "tensorlab/ops/attention/attend.hpp"
#include "tensorlab/ops/attention/key_parts.hpp"

namespace tensorlab {
namespace op {
struct HalfKeyAttention {
  static constexpr auto numbers = detail::Numbers::single;
  static constexpr bool cpu_only = true;
};
}  // namespace op

namespace detail {

/// It has few queries, and its `key` and `value` are not used.
struct HalfKeyForward : AttentionForward<float> {
  HeadRows<const half> half_key, half_value;
};

template <class T>
struct KernelCalls<op::HalfKeyAttention, T> : Calls<void(HalfKeyForward)> {};

}  // namespace detail

#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
template <>
struct Kernel<op::HalfKeyAttention, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::HalfKeyForward& pass) {
    detail::cpu::attend_few_queries<T>(pass, pass.half_key, pass.half_value);
  }
};
#endif

namespace detail {

/// Operands are [batch, time, heads, depth] and not empty, with the same heads and depth. It records no gradient.
template <class T>
Tensor<T> attend_to_half(const Tensor<T>& query, const Tensor<half>& key, const Tensor<half>& value,
                         const Lengths<Cpu>& query_lengths) {
  if (query.size(1) > most_few_queries)
    return attend<T, Cpu>("attention", {query, cast<T>(key), cast<T>(value), {}, query_lengths}, {});
  const Tensor<T> q = with_dense_rows(query);
  const Tensor<half> k = with_dense_rows(key), v = with_dense_rows(value);
  Tensor<T> result = allocate<T, Cpu>(query.shape());
  const AttentionInputs<T> inputs{.batch = q.size(0),
                                  .heads = q.size(2),
                                  .key_heads = q.size(2),
                                  .queries = q.size(1),
                                  .keys = k.size(1),
                                  .depth = q.size(3),
                                  .value_depth = q.size(3),
                                  .query_lengths = query_lengths.data(),
                                  .scale = static_cast<T>(1 / std::sqrt(static_cast<double>(q.size(3)))),
                                  .query = head_rows<const T>(q)};
  launch<op::HalfKeyAttention, T, Cpu>(HalfKeyForward{
      {inputs, head_rows<T>(result), AttentionPath::few_queries}, head_rows<const half>(k), head_rows<const half>(v)});
  finish_op("attention", result, query);
  return result;
}

}  // namespace detail
}  // namespace tensorlab
