// Group norm: sums for each utterance and channel, a little arithmetic on those, and one pass that applies it.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "tensorlab/ops/group_norm/moments.hpp"
#include "tensorlab/ops/layer_norm.hpp"
#include "tensorlab/ops/layout_hint.hpp"
#include "tensorlab/ops/math.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/group_norm/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/group_norm/cuda.cuh"
#endif

namespace tensorlab {
namespace op {

struct GroupNorm {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

struct GroupNormArithmetic {
  /// The result.
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x, V mean, V scale, V shift) const {
    return (x - mean) * scale + shift;
  }
  /// The input's gradient.
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V x, V mean, V slope, V offset, V grad, V scale) const {
    return grad * scale - (x - mean) * slope - offset;
  }
};

template <class T, class F = GroupNormArithmetic, class P = Precise<T>>
using GroupNormCalls = Calls<MapCall<F, T, T, P, P, P>, MapCall<F, T, T, P, P, P, T, P>>;

template <class T>
struct KernelCalls<op::GroupNorm, T> : Calls<GroupNormCalls<T>> {};

/// Works on [batch, time, width, channels], and on tables [batch, 1, 1, channels].
template <class T, class Device, class P = Precise<T>>
struct GroupNormPlan {
  using Table = Tensor<P, Device>;
  Shape shape;
  std::int64_t groups;
  Lengths<Device> lengths;

  template <class... In>
  [[nodiscard]] Tensor<T, Device> apply(const In&... in) const {
    auto result = allocate<T, Device>(shape);
    launch<op::GroupNorm, T, Device>(GroupNormArithmetic{}, result.output(), input_as("group_norm", in, shape)...);
    return with_padding(std::move(result), lengths);
  }

  [[nodiscard]] static Table channel_sums(const Table& x) { return sum(x, {1, 2}, {.keepdim = true}); }

  /// Gives each channel the mean of its group, from the channels' sums.
  [[nodiscard]] Table group_means(const Table& sums) const {
    const Shape grouped{shape[0], groups, shape[3] / groups};
    Table means = mean(sums.reshape(grouped), 2, {.keepdim = true}) /
                  std::max<std::int64_t>(lengths.defined() ? shape[2] : shape[1] * shape[2], 1);
    if (lengths.defined()) means = means / clamp_min(cast<P>(lengths), 1).reshape({shape[0], 1, 1});
    return broadcast_to(means, grouped).reshape(sums.shape());
  }

  [[nodiscard]] RowBlocks<T> blocks_of(const Tensor<T, Device>& x) const {
    // A GPU needs many threads, and so small blocks.
    constexpr std::int64_t rows = std::is_same_v<typename Device::backend, backend::Cpu> ? 512 : 64;
    return {
        x.data(), {shape[0], shape[1], shape[2], shape[3], lengths.data()}, rows, ceil_div(shape[1] * shape[2], rows)};
  }
  [[nodiscard]] Table table_for(const RowBlocks<T>& blocks) const {
    return allocate<P, Device>({shape[0], blocks.blocks, 1, shape[3]});
  }

  /// Gives each channel the mean and the variance of its group.
  [[nodiscard]] std::array<Table, 2> moments(const Tensor<T, Device>& x) const {
    const RowBlocks<T> blocks = blocks_of(x);
    const Table counts = table_for(blocks), means = table_for(blocks), squares = table_for(blocks);
    launch<GroupNormMoments, T, Device>(BlockMoments<T>{blocks, counts.data(), means.data(), squares.data()});
    const Table mean = group_means(channel_sums(counts * means));
    const Table gaps = means - mean;
    return {mean, group_means(channel_sums(squares + counts * gaps * gaps))};
  }
};

template <class T, class Device>
struct GroupNormGradients {
  using P = Precise<T>;
  using Table = Tensor<P, Device>;
  GroupNormPlan<T, Device> plan;
  double eps;
  Table mean, inverse;
  Saved<T, Device> input;
  Saved<P, Device> gain;  ///< Without axes if there is no weight.

  auto operator()(const Tensor<T, Device>& given) const {
    const auto grad = packed(given).reshape(plan.shape);
    const RowBlocks<T> blocks = plan.blocks_of(*input);
    Table totals = plan.table_for(blocks), products = plan.table_for(blocks);
    launch<GroupNormMoments, T, Device>(
        BlockGradients<T>{blocks, grad.data(), packed(mean).data(), totals.data(), products.data()});
    totals = plan.channel_sums(totals);
    products = plan.channel_sums(products) * inverse;
    const Table slope = plan.group_means(products * *gain) * inverse * inverse;
    const Table offset = plan.group_means(totals * *gain) * inverse;
    const auto grad_input = plan.apply(*input, mean, slope, offset, grad, inverse * *gain);
    return std::tuple(grad_input.reshape(given.shape()), sum(products, {0, 1, 2}), sum(totals, {0, 1, 2}));
  }
};

template <class T, class Device, class P = Precise<T>>
Tensor<T, Device> normalise_groups(const Tensor<T, Device>& x, const GroupNormPlan<T, Device>& plan,
                                   const Tensor<P, Device>& weight, const Tensor<P, Device>& bias, double eps) {
  using Table = Tensor<P, Device>;
  const auto input = packed(x).detach().reshape(plan.shape);
  const Table gain = weight.defined() ? weight.detach() : ones<P, Device>({});
  eps = std::max<double>(eps, std::numeric_limits<P>::min());  // or an empty utterance would give 0 / 0
  const auto moments = plan.moments(input);
  const Table& mean = moments[0];
  const Table inverse = rsqrt(moments[1] + eps);
  const Table shift = bias.defined() ? bias.detach() : zeros<P, Device>({});
  auto result = plan.apply(input, mean, inverse * gain, shift).reshape(x.shape());
  if (ends_without_gradient("group_norm", result, x, weight, bias)) return result;

  const GroupNormGradients<T, Device> backward{plan, eps, mean, inverse, {"group_norm", input}, {"group_norm", gain}};
  attach_gradient("group_norm", result, backward, x, weight, bias);
  return result;
}

}  // namespace detail

/// Normalises each item of x [batch, ..., channels] within `groups` groups of adjacent channels, over its real frames.
/// With a group for each channel it is instance norm. `weight` and `bias` are [channels] or `{}`, and float for half
/// and bf16.
template <Operand X, Operand W = TensorOf<X, Precise<DtypeOf<X>>>, Operand B = TensorOf<W>>
Like<X> group_norm(const X& x, Integer groups, const W& weight = {}, const B& bias = {}, Real eps = 1e-5) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (detail::gate_with_parameters<T, Device, op::GroupNorm, W, B>()) {
    if (x.dim() > 2 && weight.defined() && weight.numel() == x.size(1) && weight.numel() != x.size(-1)) {
      detail::fail<ShapeError>("group_norm: input ", x.shape(), " has ", detail::count_of(x.size(-1), "channel"),
                               ", but weight is ", weight.shape(), detail::layout_hint(x.shape(), weight.numel()));
    }
    if (x.dim() < (PaddedOperand<X> ? 3 : 2) || groups < 1 || x.size(-1) % groups != 0) {
      detail::fail<ShapeError>("group_norm: input ", x.shape(), " has no last axis of channels for ", groups,
                               " groups");
    }
    detail::check_affine<Precise<T>, Device>("group_norm", {x.size(-1)}, weight, bias);
    detail::check_eps("group_norm", eps);
    const auto lengths = detail::lengths_of(x);
    const Shape shape{x.size(0), x.dim() > 2 ? x.size(1) : 1, x.shape().product(2, x.dim() - 1), x.size(-1)};
    return detail::rewrap<X>(
        detail::normalise_groups<T, Device>(detail::values_of(x), {shape, groups, lengths}, weight, bias, eps),
        lengths);
  }
  return {};
}

}  // namespace tensorlab
