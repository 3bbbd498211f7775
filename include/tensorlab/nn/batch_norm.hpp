// The batch normalisation layer.
#pragma once

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/batch_norm.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab::nn {

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  Activation activation = Activation::none;
};

/// Normalises [batch, ..., channels]. With channels last, this one layer is PyTorch's BatchNorm1d, 2d and 3d.
template <class T = float, class Device = Cpu>
struct BatchNorm {
  Parameter<Precise<T>, Device> weight;
  Parameter<Precise<T>, Device> bias;
  Buffer<Precise<T>, Device> running_mean;
  Buffer<Precise<T>, Device> running_var;
  Buffer<std::int64_t, Device> num_batches_tracked = zeros<std::int64_t, Device>({});
  BatchNormOptions options;
  bool training = true;
  detail::SumOverRanks sum_over_ranks = nullptr;  ///< Set by distributed::DataParallel.
  detail::GraphWatch graph_watch{};               ///< Internal.
  detail::HookSlot hooks;                         ///< Internal.
  TENSORLAB_MEMBERS(weight, bias, running_mean, running_var, num_batches_tracked)

  explicit BatchNorm(Integer channels, const BatchNormOptions& given = {})
      : running_mean(zeros<Precise<T>, Device>({channels})),
        running_var(ones<Precise<T>, Device>({channels})),
        options(given) {
    if (!options.affine) return;
    weight = ones<Precise<T>, Device>({channels});
    bias = zeros<Precise<T>, Device>({channels});
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::BatchNorm, T, Device, X>()) {
      graph_watch.read(*this);
      const detail::LayerCall call(hooks, x);
      auto result = batch_norm(call.input(), running_mean, running_var, weight, bias,
                               {training, options.momentum, options.eps, options.activation, sum_over_ranks});
      const Tensor<std::int64_t, Device>& count = num_batches_tracked;  // as the type that is prebuilt
      if (training && !detail::is_recomputing) count.copy_(count + 1);
      return call.finish(std::move(result));
    } else {
      return Like<X>();
    }
  }
};

}  // namespace tensorlab::nn
