// Spectral normalisation (Miyato et al., 2018): a layer divides its weight by that matrix's largest singular value.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/nn/checkpoint.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/matmul.hpp"
#include "tensorlab/ops/reduce.hpp"

namespace tensorlab {
namespace nn {

struct SpectralNormOptions {
  std::int64_t n_power_iterations = 1;  ///< In each call, in training mode.
  double eps = 1e-12;
  /// The weight's axis of outputs: by default 0, and 1 for a transposed convolution.
  OptionalInteger axis = std::nullopt;
};

}  // namespace nn

namespace detail {

template <class P, class Device>
class SpectralNorm final : public Parametrization {
 public:
  SpectralNorm(const nn::Parameter<P, Device>& weight, int axis, const nn::SpectralNormOptions& options)
      : Parametrization("spectral_norm", false),
        original(weight),
        order_(axis_first(axis, weight.dim())),
        iterations_(options.n_power_iterations),
        eps_(options.eps),
        u_(unit(randn<P, Device>({weight.size(axis)}))),
        v_(unit(randn<P, Device>({weight.shape().product(0, axis) * weight.shape().product(axis + 1, weight.dim())}))) {
  }

  Member member(int index) override {
    if (index == 0) return original.as("weight_orig");
    if (index == 1) return u_.as("weight_u");
    return index == 2 ? v_.as("weight_v") : Member();
  }

  [[nodiscard]] Parametrization* copy() const override { return new SpectralNorm(*this); }

  [[nodiscard]] Handle weight(const Handle& /*own*/, bool training) const override {
    const Value& w = original;
    const Value matrix = w.permute(order_).reshape({u_.numel(), v_.numel()});
    if (training && !is_recomputing) iterate(matrix);
    // Copies, since the next call changes the buffers, perhaps before this one's backward.
    const Value u(Replay<>::same_again(u_.clone().handle()));
    const Value v(Replay<>::same_again(v_.clone().handle()));
    return (w / sum(u * matmul(matrix, v))).handle();
  }

  SharedState<nn::Parameter<P, Device>> original;

 private:
  using Value = Tensor<P, Device>;

  static Shape axis_first(int axis, int rank) {
    Shape order{axis};
    for (int i = 0; i < rank; ++i) {
      if (i != axis) order.push_back(i);
    }
    return order;
  }

  [[nodiscard]] Value unit(const Value& x) const { return x / clamp_min(sqrt(sum(x * x)), eps_); }

  void iterate(const Value& matrix) const {
    const NoGrad no_grad;
    const Value& u = u_;
    const Value& v = v_;
    for (std::int64_t i = 0; i < iterations_; ++i) {
      v.copy_(unit(matmul(u, matrix)));
      u.copy_(unit(matmul(matrix, v)));
    }
  }

  Shape order_;
  std::int64_t iterations_;
  double eps_;
  SharedState<nn::Buffer<P, Device>> u_, v_;
};

template <class Layer>
using SpectralNormOf = SpectralNorm<DtypeOf<decltype(Layer::weight)>, DeviceOf<decltype(Layer::weight)>>;

}  // namespace detail

namespace nn {

/// Makes a Linear or a convolution divide its weight, now `weight_orig`, by its largest singular value. Each call in
/// training mode improves the estimate of that, which the buffers `weight_u` and `weight_v` hold; they start at random,
/// so the estimate is poor until then. Nothing waits for the GPU. The member `weight` is then undefined, and
/// `effective_weight()` gives the quotient. Like `weight_norm`, it returns the layer.
template <class Layer>
Layer spectral_norm(Layer&& layer, const SpectralNormOptions& options = {}) {
  using Plain = std::remove_reference_t<Layer>;
  if constexpr (detail::check_takes_parametrization<Plain>()) {
    detail::check_is_free("spectral_norm", layer.parametrization);
    if (options.n_power_iterations < 1 || !(options.eps >= 0)) {
      detail::fail("spectral_norm: n_power_iterations must be at least 1 and eps at least 0, not ",
                   options.n_power_iterations, " and ", options.eps);
    }
    constexpr bool is_transposed = requires { layer.options.output_padding; };
    const int axis =
        detail::wrap_axis("spectral_norm", Axis(options.axis.value_or(is_transposed ? 1 : 0)), layer.weight.shape());
    layer.parametrization.current.reset(new detail::SpectralNormOf<Plain>(layer.weight, axis, options));
    detail::HostObserver::note_layer_change();
    layer.weight = decltype(layer.weight)();
  }
  return std::forward<Layer>(layer);
}

/// Gives the layer a plain `weight` again, with the values that it computes with in evaluation mode.
template <class Layer>
void remove_spectral_norm(Layer& layer) {
  if constexpr (detail::check_takes_parametrization<Layer>()) {
    const auto* const norm = dynamic_cast<detail::SpectralNormOf<Layer>*>(layer.parametrization.current.get());
    if (norm == nullptr) detail::fail("remove_spectral_norm: the layer has no spectral norm");
    detail::remove_norm(layer, norm->original);
  }
}

}  // namespace nn
}  // namespace tensorlab
