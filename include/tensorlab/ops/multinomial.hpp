// Drawing indices by their weights.
#pragma once

#include <cstdint>

#include "tensorlab/ops/cumsum.hpp"
#include "tensorlab/ops/random.hpp"
#include "tensorlab/ops/sort.hpp"

namespace tensorlab {
namespace op {

struct Multinomial {
  static constexpr auto numbers = detail::Numbers::floating;
  static constexpr bool scalars_only = true;
};

}  // namespace op

struct MultinomialOptions {
  bool replacement = false;
};

namespace detail {

/// 1 for a weight that can be drawn, 0 for zero, and far below 0 for one that is no weight.
struct CountDrawable {
  template <class V>
  TENSORLAB_HOST_DEVICE double operator()(V weight) const {
    return !(weight >= 0 && math::is_finite(weight)) ? -math::infinity<double> : weight > 0 ? 1 : 0;
  }
};

struct CheckDrawable {
  const double* counts;
  std::int64_t needed;
  const char* invalid = "multinomial: row {} has a weight that is negative, infinite or NaN";
  const char* too_few = "multinomial: row {} has {} weights above 0, but needs {}";

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t row, Fault& fault) const {
    if (counts[row] < 0) return fault.report(invalid, row);
    if (counts[row] < needed) fault.report(too_few, row, static_cast<std::int64_t>(counts[row]), needed);
  }
};

template <class T>
struct KernelCalls<op::Multinomial, T> : Calls<MapCall<CountDrawable, double, T>, IndexCall<CheckDrawable>> {};

}  // namespace detail

/// weights [..., classes] -> indices [..., samples]. The weights need not sum to 1. It works in double, so one seed
/// gives the same draws on every device, save where rounding moves a boundary.
template <class T, class Device>
Tensor<std::int64_t, Device> multinomial(const Tensor<T, Device>& weights, Integer samples,
                                         MultinomialOptions options = {}) {
  if constexpr (gate<op::Multinomial, T, Device>()) {
    if (weights.dim() == 0 || weights.size(-1) == 0 || samples < 0 ||
        (!options.replacement && samples > weights.size(-1))) {
      detail::fail<ShapeError>("multinomial: weights ", weights.shape(), " cannot give ", samples, " samples with",
                               options.replacement ? "" : "out", " replacement");
    }
    const NoGrad no_grad;
    const auto counts =
        sum(detail::map_operands<op::Multinomial, T, double>("multinomial", detail::CountDrawable{}, weights), -1);
    launch<op::Multinomial, T, Device>(
        counts.numel(), detail::CheckDrawable{counts.data(), options.replacement ? 1 : std::int64_t{samples}});
    const auto exact = cast<double>(weights);
    if (!options.replacement) {
      // Each class arrives after an exponential wait at the rate of its weight, and the first to arrive are drawn.
      const auto waits = 0x1p-60 - log(1 - rand<double, Device>(weights.shape()));
      return samples == 1 ? argmax(exact / waits, -1, {.keepdim = true}) : topk(exact / waits, samples).indices;
    }
    Shape shape = weights.shape();
    shape.back() = samples;
    const auto running = cumsum(exact, -1);
    // Above 0 and at most the total, so the first class whose running sum reaches it has a weight.
    const auto targets = (1 - rand<double, Device>(shape)) * running.slice(-1, -1, weights.size(-1));
    return clamp_max(searchsorted(running, targets), weights.size(-1) - 1);
  }
  return {};
}

}  // namespace tensorlab
