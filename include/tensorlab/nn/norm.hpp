// The norms that use no statistics of the batch.
#pragma once

#include <optional>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/add_layer_norm.hpp"
#include "tensorlab/ops/group_norm.hpp"
#include "tensorlab/ops/local_response_norm.hpp"

namespace tensorlab::nn {

struct NormOptions {
  double eps = 1e-5;
  bool affine = true;
  bool bias = true;
};

/// Normalises the last axis, or the last axes of a given shape.
template <class T = float, class Device = Cpu>
struct LayerNorm {
  Parameter<Precise<T>, Device> weight;
  Parameter<Precise<T>, Device> bias;
  Shape normalized_shape;
  double eps;
  detail::HookSlot hooks;  ///< Internal.
  TENSORLAB_MEMBERS(weight, bias)

  template <detail::Number N>
  LayerNorm(N features, const NormOptions& options = {}) : LayerNorm(Shape{Integer(features)}, options) {}
  /// For several axes, pass the options even if they are empty: ({4, 8}, {}).
  LayerNorm(const Shape& shape, const NormOptions& options) : normalized_shape(shape), eps(options.eps) {
    if (options.affine) weight = ones<Precise<T>, Device>(shape);
    if (options.affine && options.bias) bias = zeros<Precise<T>, Device>(shape);
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::LayerNorm, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(layer_norm(call.input(), normalized_shape, weight, bias, eps));
    } else {
      return Like<X>();
    }
  }

  /// The sum x + scale * dropout(branch, dropout_p), and this layer's result for it, by `add_layer_norm`.
  template <Operand X>
  [[nodiscard]] NormalisedSum<Like<X>> after_adding(const X& x, const Like<X>& branch, double dropout_p = 0,
                                                    double scale = 1) const {
    if constexpr (gate<op::LayerNorm, T, Device, X>()) {
      if (!hooks.list) return add_layer_norm(x, branch, normalized_shape, weight, bias, {dropout_p, scale, eps});
      const Like<X> sum = detail::add_branch(x, branch, dropout_p, scale);
      return {sum, (*this)(sum)};
    }
    return {};
  }
};

struct RmsNormOptions {
  std::optional<double> eps = std::nullopt;  ///< By default the epsilon of float, or of double.
  bool affine = true;
};

/// Divides the last axis by its root mean square, and scales it.
template <class T = float, class Device = Cpu>
struct RmsNorm {
  Parameter<Precise<T>, Device> weight;
  std::int64_t features;
  std::optional<double> eps;
  detail::HookSlot hooks;  ///< Internal.
  TENSORLAB_MEMBERS(weight)

  template <detail::Number N>
  RmsNorm(N size, const RmsNormOptions& options = {}) : features(Integer(size)), eps(options.eps) {
    if (options.affine) weight = ones<Precise<T>, Device>({size});
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::LayerNorm, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(rms_norm(call.input(), {features}, weight, eps));
    } else {
      return Like<X>();
    }
  }
};

/// With as many groups as channels, it is instance norm.
template <class T = float, class Device = Cpu>
struct GroupNorm {
  Parameter<Precise<T>, Device> weight;
  Parameter<Precise<T>, Device> bias;
  std::int64_t groups;
  double eps;
  detail::HookSlot hooks;  ///< Internal.
  TENSORLAB_MEMBERS(weight, bias)

  GroupNorm(Integer num_groups, Integer channels, const NormOptions& options = {})
      : groups(num_groups), eps(options.eps) {
    if (groups < 1 || channels % groups != 0) {
      detail::fail<ShapeError>("GroupNorm: ", channels, " channels do not divide into ", groups, " groups");
    }
    if (options.affine) weight = ones<Precise<T>, Device>({channels});
    if (options.affine && options.bias) bias = zeros<Precise<T>, Device>({channels});
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::GroupNorm, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(group_norm(call.input(), groups, weight, bias, eps));
    } else {
      return Like<X>();
    }
  }
};

/// `local_response_norm` as a layer.
struct LocalResponseNorm {
  std::int64_t size;
  double alpha = 1e-4;
  double beta = 0.75;
  double k = 1;
  detail::HookSlot hooks{};  ///< Internal.
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    const detail::LayerCall call(hooks, x);
    return call.finish(local_response_norm(call.input(), size, {alpha, beta, k}));
  }
};

}  // namespace tensorlab::nn
