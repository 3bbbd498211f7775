// The frames of a batch of signals, and what the short-time transforms compute from them outside the graph.
#pragma once

#include <utility>

#include "tensorlab/ops/overlap_add/op.hpp"
#include "tensorlab/ops/reduce/plan.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/overlap_add/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/overlap_add/cuda.cuh"
#endif

namespace tensorlab::detail {

template <class T, class Device>
class SignalFrames {
 public:
  using Values = Tensor<T, Device>;

  /// `frames` is [batch, frames, n_fft], or [taps] for what lies under the window in every frame.
  SignalFrames(const Values& frames, const Values& window, const Framing& framing)
      : frames_(packed(frames)), window_(packed(window)), framing_(framing) {}

  /// [batch, time]: the sum of the windowed frames. It is the adjoint of cutting a padded signal into them.
  [[nodiscard]] Values overlap_add() const {
    auto signal = allocate<T, Device>({framing_.signal.batch, framing_.signal.time});
    if (signal.numel() == 0) return signal;
    launch<op::OverlapAdd, T, Device>(signal.data(), overlaps());
    if (framing_.padding > 0 && framing_.pad_mode != Remap::Kind::constant) {
      const FoldPadding<T> fold{signal.data(), overlaps()};
      launch<op::StftMap, T, Device>(framing_.signal.batch * 2 * fold.edge(), fold);
    }
    return signal;
  }

  /// [taps]: the gradient of the window in sum(overlap_add() * signal).
  [[nodiscard]] Values window_gradient(const Values& signal) const {
    const auto products = allocate<T, Device>({framing_.frames.rows(), framing_.taps});
    const auto samples = packed(signal);
    launch<op::StftMap, T, Device>(products.numel(), TapProducts<T>{products.data(), samples.data(), overlaps()});
    return run_reduction<op::Sum>(products, ReducePlan<Device>{1});
  }

 private:
  [[nodiscard]] Overlaps<T> overlaps() const {
    if (frames_.dim() == 1 || frames_.data() == nullptr) return {frames_.data(), 0, window_.data(), framing_};
    return {frames_.data() + framing_.first_tap(), framing_.size, window_.data(), framing_};
  }

  Values frames_;
  Values window_;
  Framing framing_;
};

}  // namespace tensorlab::detail
