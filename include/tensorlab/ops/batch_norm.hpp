// Batch normalisation over the last axis.
#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <utility>

#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/batch_norm/op.hpp"
#include "tensorlab/ops/layout_hint.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/batch_norm/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/batch_norm/cuda.cuh"
#endif

namespace tensorlab {

struct BatchNormOptions {
  bool training = false;  ///< Use the batch's statistics, and move the running ones towards them.
  double momentum = 0.1;
  double eps = 1e-5;
  Activation activation = Activation::none;
  detail::SumOverRanks sum_over_ranks = nullptr;  ///< For nn::BatchNorm under distributed::DataParallel.
};

namespace detail {

/// Each is [channels], or undefined.
template <class A, class Device>
struct NormState {
  Tensor<A, Device> running_mean;
  Tensor<A, Device> running_var;
  Tensor<A, Device> weight;
  Tensor<A, Device> bias;

  void check(const Shape& input, int least_rank, const BatchNormOptions& options) const {
    if (input.rank() < least_rank) fail<ShapeError>("batch_norm: input ", input, " has no axis of channels");
    const auto check_one = [&](const char* name, const Tensor<A, Device>& x) {
      if (!x.defined() || x.shape() == Shape{input.back()}) return;
      fail<ShapeError>("batch_norm: input ", input, " has ", count_of(input.back(), "channel"), ", but ", name, " is ",
                       x.shape(), layout_hint(input, x.numel()));
    };
    check_one("weight", weight);
    check_one("bias", bias);
    check_one("running_mean", running_mean);
    check_one("running_var", running_var);
    if (running_mean.defined() != running_var.defined() || (!running_mean.defined() && !options.training)) {
      fail("batch_norm: give both running_mean and running_var; only training can do without them");
    }
    if (needs_gradient(running_mean, running_var)) fail("batch_norm: running statistics cannot have a gradient");
    if (!(options.eps > 0 && options.momentum >= 0 && options.momentum <= 1)) {
      fail("batch_norm: eps must be positive and momentum from 0 to 1, not ", options.eps, " and ", options.momentum);
    }
  }
};

/// The result again, from the table that the forward pass has filled.
template <class T, class Device>
Tensor<T, Device> batch_norm_result(const Tensor<T, Device>& input, const Lengths<Device>& lengths,
                                    const Tensor<Precise<T>, Device>& table, Activation activation) {
  auto result = allocate<T, Device>(input.shape());
  launch<op::BatchNorm, T, Device>(BatchNormMap<T>{frames_of(result.shape(), lengths), result.data(),
                                                   NormTable(table.data(), result.size(-1)), input.data(), activation});
  return result;
}

/// The input is kept for backward anyway, and one cheap pass over it gives the result again, to the bit. That halves
/// what a stack of convolutions and norms keeps.
template <class T, class Device>
class NormRecipe final : public Recipe {
 public:
  NormRecipe(const Tensor<T, Device>& result, const Tensor<T, Device>& input, Lengths<Device> lengths,
             Tensor<Precise<T>, Device> table, Activation activation)
      : Recipe(result.handle()),
        input_("batch_norm", input),
        lengths_(std::move(lengths)),
        table_(std::move(table)),
        activation_(activation) {}

 private:
  [[nodiscard]] Handle make() const override {
    return batch_norm_result(*input_, lengths_, table_, activation_).handle();
  }

  Saved<T, Device> input_;
  Lengths<Device> lengths_;
  Tensor<Precise<T>, Device> table_;
  Activation activation_;
};

template <class T, class Device>
struct BatchNormGradients {
  using A = Precise<T>;
  using Value = Tensor<T, Device>;
  using Row = Tensor<A, Device>;
  Frames frames;  ///< It points into `lengths`.
  Lengths<Device> lengths;
  Row table;
  BatchNormOptions options;
  std::shared_ptr<Recipe> recipe;
  Saved<T, Device> input;
  std::array<bool, 3> wanted;

  std::tuple<Value, Row, Row> operator()(Value grad) const {
    grad = packed(grad);
    Value grad_input = !wanted[0] ? Value() : is_exclusive(grad) ? grad : allocate<T, Device>(grad.shape());
    Row grad_weight = wanted[1] ? allocate<A, Device>({frames.channels}) : Row();
    Row grad_bias = wanted[2] ? allocate<A, Device>({frames.channels}) : Row();
    launch<op::BatchNorm, T, Device>(
        BatchNormBackward<T>{frames, grad_input.data(), grad_weight.data(), grad_bias.data(), grad.data(),
                             input->data(), NormTable(table.data(), frames.channels), options.training,
                             options.activation, options.training && wanted[0] ? options.sum_over_ranks : nullptr});
    return std::tuple(std::move(grad_input), std::move(grad_weight), std::move(grad_bias));
  }
};

template <class T, class Device>
Tensor<T, Device> batch_norm(const Tensor<T, Device>& x, const Lengths<Device>& lengths,
                             const NormState<Precise<T>, Device>& state, const BatchNormOptions& options) {
  using A = Precise<T>;
  using Value = Tensor<T, Device>;
  using Row = Tensor<A, Device>;
  state.check(x.shape(), lengths.defined() ? 3 : 2, options);
  const std::int64_t channels = x.size(-1);
  const Frames frames = frames_of(x.shape(), lengths);
  const Value input = packed(x);
  const Row table = allocate<A, Device>({NormTable<A>::rows, channels});
  const Row mean = packed(state.running_mean);
  const Row variance = packed(state.running_var);
  Value result = allocate<T, Device>(x.shape());
  if (options.training && mean.defined()) {
    begin_write("batch_norm", state.running_mean);
    begin_write("batch_norm", state.running_var);
  }
  launch<op::BatchNorm, T, Device>(BatchNormForward<T>{
      frames, result.data(), NormTable(table.data(), channels), input.data(), packed(state.weight).data(),
      packed(state.bias).data(), mean.data(), variance.data(), options.training, is_recomputing ? 0 : options.momentum,
      options.eps, options.activation, options.sum_over_ranks});
  if (options.training && mean.data() != state.running_mean.data()) state.running_mean.copy_(mean);
  if (options.training && variance.data() != state.running_var.data()) state.running_var.copy_(variance);
  if (ends_without_gradient("batch_norm", result, x, state.weight, state.bias)) return result;

  // A GPU's steps are bound by its memory's speed, so there the result is kept.
  std::shared_ptr<Recipe> recipe;
  if constexpr (std::is_same_v<typename Device::backend, backend::Cpu>) {
    if (!input.handle()->storage->foreign)
      recipe = std::make_shared<NormRecipe<T, Device>>(result, input, lengths, table, options.activation);
    result.handle()->storage->recipe = recipe;
  }
  const BatchNormGradients<T, Device> backward{
      frames,
      lengths,
      table,
      options,
      recipe,
      {"batch_norm", input},
      {x.requires_grad(), state.weight.requires_grad(), state.bias.requires_grad()}};
  attach_gradient("batch_norm", result, backward, x, state.weight, state.bias);
  return result;
}

}  // namespace detail

/// Normalises each channel of x [batch, ..., channels] over all other axes; of a Padded x, over its real frames. The
/// other operands are [channels], in float for half and bf16, or `{}`. Training updates the running statistics in
/// place, except from fewer than two values or from values that are not finite.
template <Operand X, Operand Mean = TensorOf<X, Precise<DtypeOf<X>>>, Operand Var = TensorOf<X, Precise<DtypeOf<X>>>,
          Operand W = TensorOf<X, Precise<DtypeOf<X>>>, Operand B = TensorOf<X, Precise<DtypeOf<X>>>>
Like<X> batch_norm(const X& x, const Mean& running_mean, const Var& running_var, const W& weight = {},
                   const B& bias = {}, const BatchNormOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::BatchNorm, T, Device>()) {
    if constexpr (gate<op::BatchNorm, Precise<T>, Device, Mean, Var, W, B>()) {
      const auto lengths = detail::lengths_of(x);
      return detail::rewrap<X>(detail::batch_norm<T, Device>(detail::values_of(x), lengths,
                                                             {running_mean, running_var, weight, bias}, options),
                               lengths);
    }
  }
  return {};
}

}  // namespace tensorlab
