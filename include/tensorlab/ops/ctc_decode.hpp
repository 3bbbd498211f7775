// Greedy decoding of a CTC model's logits.
#pragma once

#include <cstdint>

#include "tensorlab/core/operand.hpp"
#include "tensorlab/ops/ctc_decode/op.hpp"
#include "tensorlab/ops/ctc_loss/blank.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/ctc_decode/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/ctc_decode/cuda.cuh"
#endif

namespace tensorlab {

struct CtcDecodeOptions {
  BlankIndex blank;
};

/// The labels [batch, time] of the likeliest path through Padded `logits` [batch, time, classes]: each frame's best
/// class, with repeats merged and then blanks removed. Ties go to the lowest class, and NaN counts as minus infinity.
/// The result stays as wide as the input, so on Cuda nothing waits.
template <Operand X>
Padded<std::int64_t, DeviceOf<X>> ctc_greedy_decode(const X& logits, CtcDecodeOptions options) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  constexpr bool has_lengths = PaddedOperand<X>;
  static_assert(has_lengths, "tensorlab: ctc_greedy_decode takes logits with their lengths: Padded{x, lengths}");
  if constexpr (has_lengths) {
    if constexpr (gate<op::CtcGreedyDecode, T, Device>()) {
      detail::check_ctc_logits("ctc_greedy_decode", logits.shape(), options.blank);
      const auto input = detail::packed(detail::values_of(logits));
      auto labels = detail::allocate<std::int64_t, Device>({logits.size(0), logits.size(1)});
      auto lengths = detail::allocate<std::int32_t, Device>({logits.size(0)});
      launch<op::CtcGreedyDecode, T, Device>(labels.data(), lengths.data(), input.input().data,
                                             detail::frames_of(logits.shape(), logits.lengths()),
                                             std::int64_t{options.blank});
      return {detail::AlreadyMasked{}, std::move(labels), std::move(lengths)};
    }
  }
  return {};
}

// This only turns "no matching function" into a message.
/// Internal: says that the blank must be named.
template <Operand X>
auto ctc_greedy_decode(const X& logits) {
  return ctc_greedy_decode(logits, {.blank = detail::missing_blank<X>()});
}

}  // namespace tensorlab
