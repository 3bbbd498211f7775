// Losses over classes, which lie on the last axis. Either operand may be Padded: the padding then never counts, and is
// 0 under Reduction::none. With half and bf16 they are computed and returned in float.
#pragma once

#include <cstdint>

#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/loss.hpp"
#include "tensorlab/ops/softmax.hpp"

namespace tensorlab {

struct CrossEntropyOptions {
  std::int64_t ignore_index = -100;  ///< Targets with this class do not count.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< The share of the target that is spread evenly over all classes.
};

struct NllLossOptions {
  std::int64_t ignore_index = -100;  ///< Targets with this class do not count.
  Reduction reduction = Reduction::mean;
};

namespace detail {

template <class P, class Device>
Tensor<P, Device> hard_target_loss(const IndexedBy& by, const Tensor<P, Device>& log_probs,
                                   const Tensor<std::int64_t, Device>& target, const Lengths<Device>& lengths,
                                   const Tensor<P, Device>& weight, const CrossEntropyOptions& options) {
  const auto counted = with_padding(target != options.ignore_index, lengths);
  const auto classes = where(counted, target, 0).unsqueeze(-1);
  const auto at_target = [&](const Tensor<P, Device>& x) { return gathered(by, x, x.dim() - 1, classes).squeeze(-1); };
  Tensor<P, Device> terms = at_target(log_probs);
  Tensor<P, Device> shares = cast<P>(counted);
  if (weight.defined()) {
    shares = shares * embedding(classes, weight.unsqueeze(1)).reshape(target.shape());
    terms = terms * shares;
  }
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    terms = (1 - smoothing) * terms + smoothing * mean(weight.defined() ? log_probs * weight : log_probs, -1);
  }
  terms = where(counted, -terms, 0);
  if (options.reduction != Reduction::mean) return reduce_loss(terms, options.reduction);
  const Tensor<P, Device> count = sum(shares);
  return counted_mean(sum(terms) / count, count, MeanSource(terms.shape()));
}

/// `normalise` turns x, in float or double, into log-probabilities.
template <Operand X, Operand Target, Operand W, class Normalise>
LossOf<X> class_loss(const IndexedBy& by, const X& x, const Target& target, const W& weight,
                     const CrossEntropyOptions& options, const Normalise& normalise) {
  using P = Precise<DtypeOf<X>>;
  using Device = DeviceOf<X>;
  constexpr bool soft = is_floating<DtypeOf<Target>>;
  using Checked = std::conditional_t<soft, LossOf<Target>, TensorOf<Target, P>>;
  if constexpr (gate<op::LogSoftmax, P, Device, Checked, W>()) {
    Shape wanted = x.shape();
    if (!soft && !wanted.empty()) wanted.erase(wanted.rank() - 1);
    if (soft && target.shape() != wanted) {
      fail<ShapeError>(by.op, ": the target ", target.shape(), " has dtype ", dtype_name<DtypeOf<Target>>(),
                       ", so it must hold probabilities ", wanted,
                       "; class labels need an integer dtype, which cast<std::int64_t>(target) gives them");
    }
    if (x.dim() < (PaddedOperand<X> ? 3 : 1) || target.shape() != wanted) {
      fail<ShapeError>(by.op, ": input ", x.shape(), " has its classes last and needs a target ", wanted, ", not ",
                       target.shape());
    }
    if (weight.defined() && weight.shape() != Shape{x.size(-1)}) {
      fail<ShapeError>(by.op, ": input ", x.shape(), " needs one weight for each class, not ", weight.shape());
    }
    const double smoothing = options.label_smoothing;
    if (!(smoothing >= 0 && smoothing <= 1)) fail(by.op, ": label_smoothing must be from 0 to 1, not ", smoothing);
    const auto log_probs = normalise(cast<P>(x));
    if constexpr (soft) {
      auto shares = cast<P>(target) * (1 - smoothing) + smoothing / static_cast<double>(x.size(-1));
      if (weight.defined()) shares = shares * weight;
      return reduce_loss(-sum(loss_terms(by.op, WeightedLogProbability{}, log_probs, shares), -1), options.reduction);
    } else if constexpr (check_is_index<Device, Target>()) {
      if constexpr (PaddedOperand<X> && PaddedOperand<Target>)
        check_equal_lengths(by.op, x.lengths(), target.lengths());
      return hard_target_loss<P, Device>(by, values_of(log_probs), cast<std::int64_t>(values_of(target)),
                                         PaddedOperand<X> ? lengths_of(x) : lengths_of(target), weight, options);
    }
  }
  return {};
}

}  // namespace detail

/// For logits [..., classes], and a target of integer classes [...] or of probabilities [..., classes]. `weight`
/// [classes] may be `{}`. With integer targets the mean is over their weights, and is NaN if none counts.
template <Operand X, Operand Target, Operand W = LossOf<X>>
LossOf<X> cross_entropy(const X& logits, const Target& target, const W& weight,
                        const CrossEntropyOptions& options = {}) {
  return detail::class_loss(TENSORLAB_INDEXED_BY("cross_entropy"), logits, target, weight, options,
                            [](const auto& x) { return log_softmax(x, -1); });
}

template <Operand X, Operand Target>
LossOf<X> cross_entropy(const X& logits, const Target& target, const CrossEntropyOptions& options = {}) {
  return cross_entropy(logits, target, LossOf<X>(), options);
}

/// The same for an input that is log-probabilities already.
template <Operand X, Operand Target, Operand W = LossOf<X>>
LossOf<X> nll_loss(const X& log_probs, const Target& target, const W& weight, const NllLossOptions& options = {}) {
  return detail::class_loss(TENSORLAB_INDEXED_BY("nll_loss"), log_probs, target, weight,
                            {options.ignore_index, options.reduction}, [](const auto& x) { return x; });
}

template <Operand X, Operand Target>
LossOf<X> nll_loss(const X& log_probs, const Target& target, const NllLossOptions& options = {}) {
  return nll_loss(log_probs, target, LossOf<X>(), options);
}

}  // namespace tensorlab
