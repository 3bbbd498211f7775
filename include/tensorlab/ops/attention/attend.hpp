// The part of attention's front that launches its kernels, and its gradients.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>

#include "tensorlab/ops/attention/layout.hpp"
#include "tensorlab/ops/attention/options.hpp"
#include "tensorlab/ops/attention/path.hpp"
#include "tensorlab/ops/random.hpp"
#include "tensorlab/ops/reduce.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/attention/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/attention/cuda.cuh"
#endif

namespace tensorlab::detail {

/// Operands are [batch, time, heads, depth]. All from the bias on may be undefined. The lengths and the
/// `query_offsets`, which add to that of the options, have a number for each utterance.
template <class T, class Device>
struct AttentionOperands {
  Tensor<T, Device> query, key, value, bias;
  Lengths<Device> query_lengths, key_lengths, query_offsets;
  Tensor<T, Device> position_query, positions;  ///< See `relative_attention`. The positions have a batch of 1.
};

/// For `attention_path`. A dry run takes the GPU to be a large one.
template <class Device>
std::int64_t shared_bytes_for_mma() {
  if constexpr (has_graphs<Device>) {
    const auto context = RuntimeOf<Device>::context(Device::slot);
    return context.has_mma() ? static_cast<std::int64_t>(context.properties().sharedMemPerBlockOptin) : 0;
  }
  return std::is_same_v<Device, Cpu> ? 0 : INT64_MAX;
}

/// What both backward steps keep.
template <class T, class Device>
struct SavedAttention {
  AttentionInputs<T> inputs;  ///< It points into all that follows.
  std::array<Lengths<Device>, 3> lengths;
  Tensor<std::uint64_t, Device> random_key;
  Tensor<Precise<T>, Device> log_sum_exp;
  Saved<T, Device> query, key, value, bias;

  /// A write in place may have moved what was saved.
  [[nodiscard]] AttentionInputs<T> current() const {
    AttentionInputs<T> now = inputs;
    now.query = head_rows<const T>(*query);
    now.key = head_rows<const T>(*key);
    now.value = head_rows<const T>(*value);
    now.bias = bias->data();
    for (int axis = 0; now.bias != nullptr && axis < 3; ++axis)
      now.bias_strides[axis] = bias->size(axis) == 1 ? 0 : bias->stride(axis);
    return now;
  }
};

template <class T, class Device>
struct AttentionGradients : SavedAttention<T, Device> {
  using P = Precise<T>;
  using Value = Tensor<T, Device>;
  bool has_work;
  std::optional<Shape> bias_shape;  ///< If it needs a gradient.

  auto operator()(const Value& grad) const {
    const Value grad_query = filled<T, Device>(this->query->shape(), T(0));
    const auto grad_key = filled<P, Device>(this->key->shape(), 0);
    const auto grad_value = filled<P, Device>(this->value->shape(), 0);
    const Shape shared = this->bias->defined() ? this->bias->shape() : Shape{1, 1};
    Tensor<P, Device> grad_bias;
    if (bias_shape) grad_bias = filled<P, Device>({shared[0], shared[1], this->inputs.queries, this->inputs.keys}, 0);
    if (has_work) {
      const Value given = with_dense_rows(grad);
      launch<op::Attention, T, Device>(AttentionBackward<T>{
          this->current(), head_rows<const T>(given), head_rows<T>(grad_query), head_rows<P>(grad_key),
          head_rows<P>(grad_value), grad_bias.data(), shared[0], shared[1]});
    }
    return std::tuple(grad_query, cast<T>(grad_key), cast<T>(grad_value),
                      bias_shape ? cast<T>(sum_to(grad_bias, *bias_shape)) : Value());
  }
};

template <class T, class Device>
struct FusedAttentionGradients : SavedAttention<T, Device> {
  using Value = Tensor<T, Device>;
  Saved<T, Device> output, position_query, positions;
  bool for_positions;

  auto operator()(const Value& grad) const {
    const auto like = [](const Value& x) { return x.defined() ? allocate<T, Device>(x.shape()) : x; };
    const auto aligned = [](const Value& x) {
      const Value rows = with_dense_rows(x);
      return has_pieces_of(4, head_rows<const T>(rows)) ? rows : copied(x, contiguous_strides(x.shape()));
    };
    const Value given = aligned(grad), result = aligned(*output);
    const Value grad_query = like(*this->query), grad_key = like(*this->key), grad_value = like(*this->value);
    const Value grad_position_query = like(*position_query),
                grad_positions = for_positions ? like(*positions) : Value();
    FusedAttentionBackward<T> pass{this->current(),          head_rows<const T>(result), head_rows<const T>(given),
                                   head_rows<T>(grad_query), head_rows<T>(grad_key),     head_rows<T>(grad_value)};
    if (pass.has_positions) {
      pass.position_query = head_rows<const T>(*position_query);
      pass.positions = head_rows<const T>(*positions);
      pass.grad_position_query = head_rows<T>(grad_position_query);
      pass.grad_positions = grad_positions.data();
    }
    launch<op::Attention, T, Device>(pass);
    return std::tuple(grad_query, grad_key, grad_value, grad_position_query, grad_positions);
  }
};

/// `bias` as [batch or 1, heads or 1, queries or 1, keys], with adjacent keys.
template <class T, class Device>
Tensor<T, Device> bias_rows(const char* op, const Tensor<T, Device>& bias, const Shape& scores) {
  if (!bias.defined()) return {};
  broadcast_strides(op, bias.shape(), bias.strides(), scores);
  Shape shape = bias.shape();
  while (shape.rank() < 4) shape.insert(0, 1);
  shape[3] = scores[3];
  const Tensor<T, Device> rows = expanded(op, bias, shape);
  return rows.stride(3) == 1 ? rows : packed(rows);
}

/// The result and the gradients are [batch, time, heads, depth] in memory. With positions, it gives an undefined tensor
/// and does nothing unless the fused kernels apply.
template <class T, class Device>
Tensor<T, Device> attend(const char* op, const AttentionOperands<T, Device>& given, const AttentionOptions& options) {
  using P = Precise<T>;
  using Value = Tensor<T, Device>;
  const KeyWindow window = checked_window(op, options);
  const Shape scores{given.query.size(0), given.query.size(2), given.query.size(1), given.key.size(1)};
  const Value bias = bias_rows(op, given.bias, scores);
  const Shape steps = bias.defined() ? broadcast_strides(op, bias.shape(), bias.strides(), scores) : Shape{0, 0, 0};
  const auto dense = [](const Value& x) { return x.defined() ? with_dense_rows(x) : x; };
  const auto rows = [](const Value& x) { return x.defined() ? head_rows<const T>(x) : HeadRows<const T>{}; };
  const Value q = dense(given.query), k = dense(given.key), v = dense(given.value);
  const Value position_query = dense(given.position_query), positions = dense(given.positions);
  AttentionInputs<T> inputs{
      .batch = scores[0],
      .heads = scores[1],
      .key_heads = k.size(2),
      .queries = scores[2],
      .keys = scores[3],
      .depth = q.size(3),
      .value_depth = v.size(3),
      .query_lengths = given.query_lengths.data(),
      .key_lengths = given.key_lengths.data(),
      .query_offsets = given.query_offsets.data(),
      .window = window,
      .scale = static_cast<P>(options.scale.value_or(1 / std::sqrt(static_cast<double>(q.size(3))))),
      .query = rows(q),
      .key = rows(k),
      .value = rows(v),
      .has_positions = positions.defined(),
      .position_query = rows(position_query),
      .positions = rows(positions),
      .bias = bias.data(),
      .bias_strides = {steps[0], steps[1], steps[2]},
      .has_dropout = options.dropout_p > 0,
      .dropout = DropoutRule<P>(options.dropout_p)};
  const AttentionNeeds needs{
      needs_gradient(given.query, given.key, given.value, given.bias, given.position_query, given.positions),
      needs_gradient(given.bias)};
  const AttentionPath path = attention_path(inputs, needs, shared_bytes_for_mma<Device>());
  if (inputs.has_positions && path != AttentionPath::fused) return {};

  Tensor<P, Device> log_sum_exp;
  if (needs.gradient) log_sum_exp = allocate<P, Device>({scores[0], scores[1], scores[2], 2});
  const auto random_key = inputs.has_dropout ? take_random_key<Device>() : Tensor<std::uint64_t, Device>();
  inputs.random_key = random_key.data();
  inputs.log_sum_exp = reinterpret_cast<LogSumExp<P>*>(log_sum_exp.data());
  const bool has_work = scores.numel() > 0 && inputs.value_depth > 0;
  const Shape shape{scores[0], scores[2], scores[1], inputs.value_depth};
  Value result = has_work ? allocate<T, Device>(shape) : filled<T, Device>(shape, T(0));
  if (has_work) launch<op::Attention, T, Device>(AttentionForward<T>{inputs, head_rows<T>(result), path});
  if (!needs.gradient) {
    finish_op(op, result, given.query, given.key, given.value, given.bias);
    return result;
  }

  const SavedAttention<T, Device> saved{inputs,     {given.query_lengths, given.key_lengths, given.query_offsets},
                                        random_key, log_sum_exp,
                                        {op, q},    {op, k},
                                        {op, v},    {op, bias}};
  if constexpr (sizeof(T) == 2) {
    if (path == AttentionPath::fused) {
      const FusedAttentionGradients<T, Device> backward{
          saved, {op, result}, {op, position_query}, {op, positions}, given.positions.requires_grad()};
      attach_gradient(op, result, backward, given.query, given.key, given.value, given.position_query, given.positions);
      return result;
    }
  }
  const auto bias_shape = needs.bias_gradient ? std::optional(given.bias.shape()) : std::nullopt;
  attach_gradient(op, result, AttentionGradients<T, Device>{saved, has_work, bias_shape}, given.query, given.key,
                  given.value, given.bias);
  return result;
}

}  // namespace tensorlab::detail
