// Losses that compare an input with a target of its shape. Either may be Padded: the padding then never counts, and
// is 0 under Reduction::none. With half and bf16 they are computed and returned in float. A term
// whose weight in the final loss is 0 gives its operands a gradient of 0, even if they are NaN.
#pragma once

#include <cmath>

#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/loss/counted_mean.hpp"
#include "tensorlab/ops/loss/op.hpp"
#include "tensorlab/ops/loss/reduction.hpp"

namespace tensorlab {

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

struct SmoothL1Options {
  Reduction reduction = Reduction::mean;
  double beta = 1;  ///< Errors below this are squared.
};

struct KlDivOptions {
  Reduction reduction = Reduction::mean;  ///< Only `batchmean` gives the divergence itself.
  bool log_target = false;
};

/// What a loss returns: a Tensor, in float for half and bf16.
template <Operand X>
using LossOf = TensorOf<X, Precise<DtypeOf<X>>>;

namespace detail {

template <Operand X>
TensorOf<X> reduce_loss(const X& terms, Reduction reduction) {
  if (reduction == Reduction::none) return as_tensor(terms);
  if (reduction == Reduction::sum || (reduction == Reduction::batchmean && terms.dim() == 0)) return sum(terms);
  if (reduction == Reduction::batchmean)
    return counted_mean(sum(terms) / terms.size(0), terms.size(0), MeanSource(terms.shape()));
  if constexpr (PaddedOperand<X>) {
    return mean(terms);  // which counts the frames itself
  } else {
    return counted_mean(mean(terms, Axes()), terms.shape().numel(), MeanSource(terms.shape()));
  }
}

template <class F, Operand... Operands>
auto loss_terms(const char* op, const F& f, const Operands&... operands) {
  return pointwise<op::Loss>(op, f, SparingUnweighted<F>{f}, operands...);
}

template <class Weight>
struct WeightedReduction {
  const char* op;
  Weight weight;  ///< May be undefined.
  Reduction reduction;
};

template <Operand X, class Weight>
TensorOf<X> reduce_loss(const X& terms, const WeightedReduction<Weight>& how) {
  if (!how.weight.defined()) return reduce_loss(terms, how.reduction);
  broadcast_strides(how.op, how.weight.shape(), how.weight.shape(), terms.shape());
  return reduce_loss(terms * cast<DtypeOf<X>>(how.weight), how.reduction);
}

/// The target may be float where the input is half or bf16.
template <class F, class How, Operand X, Operand Target, Operand... More>
LossOf<X> pointwise_loss(const char* op, const F& f, const How& reduction, const X& x, const Target& target,
                         const More&... more) {
  using P = Precise<DtypeOf<X>>;
  if constexpr (gate<op::Loss, P, DeviceOf<X>, LossOf<Target>, LossOf<More>...>()) {
    // PyTorch would broadcast [N, 1] against [N], and train on nonsense.
    if (x.shape() != target.shape())
      fail<ShapeError>(op, ": input ", x.shape(), " and target ", target.shape(), " differ");
    (broadcast_strides(op, more.shape(), more.shape(), x.shape()), ...);
    return reduce_loss(loss_terms(op, f, cast<P>(x), cast<P>(target), cast<P>(more)...), reduction);
  }
  return {};
}

}  // namespace detail

/// (x - target)^2. The shapes must match.
template <Operand X, Operand Target>
LossOf<X> mse_loss(const X& x, const Target& target, LossOptions options = {}) {
  return detail::pointwise_loss("mse_loss", detail::SquaredError{}, options.reduction, x, target);
}

/// abs(x - target). The shapes must match.
template <Operand X, Operand Target>
LossOf<X> l1_loss(const X& x, const Target& target, LossOptions options = {}) {
  return detail::pointwise_loss("l1_loss", detail::SmoothedError{0}, options.reduction, x, target);
}

/// Quadratic where x is within `beta` of the target, and linear beyond.
template <Operand X, Operand Target>
LossOf<X> smooth_l1_loss(const X& x, const Target& target, SmoothL1Options options = {}) {
  if (!(options.beta >= 0 && std::isfinite(options.beta))) {
    detail::fail("smooth_l1_loss: beta must be finite and at least 0, not ", options.beta);
  }
  return detail::pointwise_loss("smooth_l1_loss", detail::SmoothedError{options.beta}, options.reduction, x, target);
}

/// The cross entropy of sigmoid(logits) against probabilities of the same shape.
template <Operand X, Operand Target>
LossOf<X> binary_cross_entropy_with_logits(const X& logits, const Target& target, LossOptions options = {}) {
  return detail::pointwise_loss("binary_cross_entropy_with_logits", detail::BinaryCrossEntropy{}, options.reduction,
                                logits, target);
}

/// `weight` multiplies each term, and `pos_weight` the part of it for positives. They broadcast, so [classes] will do.
/// `weight` may be `{}`.
template <Operand X, Operand Target, Operand W = LossOf<X>, Operand PositiveW>
LossOf<X> binary_cross_entropy_with_logits(const X& logits, const Target& target, const W& weight,
                                           const PositiveW& pos_weight, LossOptions options = {}) {
  constexpr const char* name = "binary_cross_entropy_with_logits";
  const detail::WeightedReduction<Like<W>> how{name, weight, options.reduction};
  return pos_weight.defined()
             ? detail::pointwise_loss(name, detail::BinaryCrossEntropy{}, how, logits, target, pos_weight)
             : detail::pointwise_loss(name, detail::BinaryCrossEntropy{}, how, logits, target);
}

template <Operand X, Operand Target, Operand W>
LossOf<X> binary_cross_entropy_with_logits(const X& logits, const Target& target, const W& weight,
                                           LossOptions options = {}) {
  return binary_cross_entropy_with_logits(logits, target, weight, LossOf<X>(), options);
}

/// target * (log(target) - x), for log-probabilities x. A target of 0 adds nothing and gets no gradient.
template <Operand X, Operand Target>
LossOf<X> kl_div(const X& x, const Target& target, KlDivOptions options = {}) {
  return options.log_target ? detail::pointwise_loss("kl_div", detail::LogDivergence{}, options.reduction, x, target)
                            : detail::pointwise_loss("kl_div", detail::Divergence{}, options.reduction, x, target);
}

}  // namespace tensorlab
