// Weight normalisation (Salimans and Kingma, 2016): a layer learns the length and the direction of its weight apart.
#pragma once

#include <memory>
#include <utility>

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/reduce.hpp"

namespace tensorlab {
namespace nn {

struct WeightNormOptions {
  /// Each index of this axis of the weight has a length of its own. With `std::nullopt`, or as in PyTorch with -1, the
  /// whole weight has one.
  OptionalInteger axis = 0;
  /// Uses the keys of torch.nn.utils.parametrizations. `io::load` reads both kinds, whatever this is.
  bool parametrization_keys = false;
};

}  // namespace nn

namespace detail {

template <class P, class Device>
class WeightNorm final : public Parametrization {
 public:
  /// `axis` is -1 for the whole weight.
  WeightNorm(const nn::Parameter<P, Device>& weight, int axis, bool parametrization_keys)
      : Parametrization("weight_norm", false),
        direction(weight),
        length_(nn::Parameter<P, Device>(empty<P, Device>(shape_of_lengths(weight.shape(), axis)))),
        axis_(axis),
        has_long_keys_(parametrization_keys) {
    length_.requires_grad_(weight.requires_grad());
    fill_or_defer(length_, &write_norms, weight.handle(), axis);
  }

  Member member(int index) override {
    if (index == 0) return length_.as(has_long_keys_ ? "parametrizations.weight.original0" : "weight_g");
    if (index == 1) return direction.as(has_long_keys_ ? "parametrizations.weight.original1" : "weight_v");
    return {};
  }

  [[nodiscard]] Parametrization* copy() const override { return new WeightNorm(*this); }

  [[nodiscard]] Handle weight(const Handle& /*own*/, bool /*training*/) const override {
    // In the order of memory, so that no pass of forward or backward has to transpose.
    const Shape order = axes_by_stride(direction.strides());
    Shape back = order;
    for (int i = 0; i < order.rank(); ++i) back[static_cast<int>(order[i])] = i;
    const Value v = direction.permute(order);
    const Value g = axis_ < 0 ? Value(length_) : length_.permute(order);
    return (v * (g / norms(v, axis_ < 0 ? -1 : static_cast<int>(back[axis_])))).permute(back).handle();
  }

  SharedState<nn::Parameter<P, Device>> direction;

 private:
  using Value = Tensor<P, Device>;

  static Shape shape_of_lengths(const Shape& weight, int axis) {
    Shape shape;
    for (int i = 0; axis >= 0 && i < weight.rank(); ++i) shape.push_back(i == axis ? weight[i] : 1);
    return shape;
  }

  static Value norms(const Value& v, int axis) {
    if (axis < 0) return sqrt(sum(v * v));
    Shape others;
    for (int i = 0; i < v.dim(); ++i) {
      if (i != axis) others.push_back(i);
    }
    return sqrt(sum(v * v, others, {.keepdim = true}));
  }

  static void write_norms(const Handle& length, const Handle& v, const void* axis) {
    const NoGrad no_grad;
    const Value values = norms(Value(v), *static_cast<const int*>(axis));
    launch<op::Copy, P, Device>(Value(length).output(), values.input());
  }

  SharedState<nn::Parameter<P, Device>> length_;
  int axis_;
  bool has_long_keys_;
};

template <class Layer>
using WeightNormOf = WeightNorm<DtypeOf<decltype(Layer::weight)>, DeviceOf<decltype(Layer::weight)>>;

}  // namespace detail

namespace nn {

/// Makes a Linear or a convolution compute its weight as weight_g * weight_v / |weight_v|, starting from the weight
/// that it has. Its member `weight` is then undefined, and `effective_weight()` gives the product. Call it before an
/// optimizer is made. It returns the layer, so it can also initialise a member: `Conv conv = weight_norm(Conv(...))`.
template <class Layer>
Layer weight_norm(Layer&& layer, const WeightNormOptions& options = {}) {
  using Plain = std::remove_reference_t<Layer>;
  if constexpr (detail::check_takes_parametrization<Plain>()) {
    detail::check_is_free("weight_norm", layer.parametrization);
    const std::int64_t given = options.axis.value_or(-1);
    const int axis = given == -1 ? -1 : detail::wrap_axis("weight_norm", Axis(given), layer.weight.shape());
    layer.parametrization.current.reset(
        new detail::WeightNormOf<Plain>(layer.weight, axis, options.parametrization_keys));
    detail::note_new_parameters(layer.weight.handle());
    layer.weight = decltype(layer.weight)();
  }
  return std::forward<Layer>(layer);
}

/// Gives the layer a plain `weight` again, with the values that it computed with.
template <class Layer>
void remove_weight_norm(Layer& layer) {
  if constexpr (detail::check_takes_parametrization<Layer>()) {
    const auto* const norm = dynamic_cast<detail::WeightNormOf<Layer>*>(layer.parametrization.current.get());
    if (norm == nullptr) detail::fail("remove_weight_norm: the layer has no weight norm");
    detail::remove_norm(layer, norm->direction);
  }
}

}  // namespace nn
}  // namespace tensorlab
