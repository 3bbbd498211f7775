// The connectionist temporal classification loss.
#pragma once

#include <cstdint>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/ctc_loss/blank.hpp"
#include "tensorlab/ops/ctc_loss/frames_needed.hpp"
#include "tensorlab/ops/ctc_loss/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/ctc_loss/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/ctc_loss/cuda.cuh"
#endif

namespace tensorlab {

namespace detail {

/// It needs no device, so Meta has it too.
template <class T, class Backend>
op::CtcLoss::Bytes ctc_bytes(const op::CtcLoss::Geometry& geometry) {
  if constexpr (PrebuiltBackend<Backend>) {
    return prebuilt_ctc_bytes<T, Backend>(geometry);
  } else {
    return Kernel<op::CtcLoss, Backend>::template bytes<T>(geometry);
  }
}

}  // namespace detail

struct CtcLossOptions {
  BlankIndex blank;
  /// `mean` divides each loss by its number of labels (at least 1) and then averages, as PyTorch does.
  Reduction reduction = Reduction::mean;
  bool zero_infinity = false;  ///< An utterance without a path adds 0 to the loss, not infinity.
};

/// What `ctc_loss_with_count` gives.
template <class T, class Device>
struct [[nodiscard]] CtcLossResult {
  Tensor<T, Device> loss;
  Tensor<std::int64_t, Device> no_path_count;  ///< One number: the utterances that no path could explain.
};

/// `ctc_loss`, with the number of utterances that had no path.
template <Operand X, Operand Y>
CtcLossResult<Precise<DtypeOf<X>>, DeviceOf<X>> ctc_loss_with_count(const X& logits, const Y& labels,
                                                                    CtcLossOptions options) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  constexpr bool whole_numbers = is_integer<DtypeOf<Y>>;
  constexpr bool have_lengths = !whole_numbers || (PaddedOperand<X> && PaddedOperand<Y>);
  static_assert(whole_numbers, "tensorlab: the labels of ctc_loss must have an integer dtype");
  static_assert(have_lengths, "tensorlab: ctc_loss takes logits and labels with their lengths: Padded{x, lengths}");
  if constexpr (whole_numbers && have_lengths) {
    if constexpr (gate<op::CtcLoss, T, Device, Tensor<T, DeviceOf<Y>>>()) {
      if (logits.dim() != 3 || labels.dim() != 2 || labels.size(0) != logits.size(0)) {
        detail::fail<ShapeError>("ctc_loss: logits ", logits.shape(), " and labels ", labels.shape(),
                                 " must be [batch, time, classes] and [batch, labels]");
      }
      detail::check_ctc_logits("ctc_loss", logits.shape(), options.blank);
      const op::CtcLoss::Geometry geometry{detail::frames_of(logits.shape(), logits.lengths()),
                                           detail::frames_of(labels.shape(), labels.lengths()),
                                           options.blank,
                                           options.reduction,
                                           options.zero_infinity,
                                           needs_gradient(logits)};
      const auto input = detail::packed(detail::values_of(logits));
      const auto targets = detail::packed(detail::values_of(labels));
      const op::CtcLoss::Bytes bytes = detail::ctc_bytes<T, typename Device::backend>(geometry);
      const auto saved = detail::allocate<std::uint8_t, Device>({bytes.saved});
      const auto workspace = detail::allocate<std::uint8_t, Device>({bytes.workspace});
      const Shape shape = options.reduction == Reduction::none ? Shape{logits.size(0)} : Shape{};
      auto loss = detail::allocate<Precise<T>, Device>(shape);
      auto count = detail::allocate<std::int64_t, Device>({});
      launch<op::CtcLoss, T, Device>(
          op::CtcLoss::Arguments<T>{geometry, input.data(), loss.data(), count.data(), saved.data(), workspace.data()},
          targets.input().data);

      // The geometry points into both tensors of lengths, so they are kept too.
      const auto backward = [geometry, saved, x = Saved("ctc_loss", input), frames = logits.lengths(),
                             label_counts = labels.lengths()](const Tensor<Precise<T>, Device>& grad) {
        auto result = detail::allocate<T, Device>(x->shape());
        launch<op::CtcLossBackward, T, Device>(result.data(), detail::packed(grad).input().data, x->input().data,
                                               saved.data(), geometry);
        return result;
      };
      attach_gradient("ctc_loss", loss, backward, detail::values_of(logits));
      return {std::move(loss), std::move(count)};
    }
  }
  return {};
}

/// Minus the log-probability of Padded `labels` [batch, labels], of any integer dtype, under Padded `logits`
/// [batch, time, classes]. The log-softmax is taken here. The result is one number, or [batch] for Reduction::none,
/// and is float for half and bf16 logits. The gradient has the same bits on every run.
///
/// An utterance without a path, such as one with fewer frames than `ctc_frames_needed`, has an infinite loss and
/// a zero gradient. NaN logits give a NaN loss. An utterance whose loss has a weight of zero gets a zero gradient, even
/// then. A label that is the blank or no class is an error; on Cuda the next wait throws it.
template <Operand X, Operand Y>
TensorOf<X, Precise<DtypeOf<X>>> ctc_loss(const X& logits, const Y& labels, CtcLossOptions options) {
  return ctc_loss_with_count(logits, labels, options).loss;
}

// These only turn "no matching function" into a message.
/// Internal: says that the blank must be named.
template <Operand X, Operand Y>
auto ctc_loss(const X& logits, const Y& labels) {
  return ctc_loss(logits, labels, {.blank = detail::missing_blank<X>()});
}
/// Internal: says that the blank must be named.
template <Operand X, Operand Y>
auto ctc_loss_with_count(const X& logits, const Y& labels) {
  return ctc_loss_with_count(logits, labels, {.blank = detail::missing_blank<X>()});
}

}  // namespace tensorlab
