// A wide recurrent layer's loop over time, with one kernel for each phase of each frame.
#pragma once

#include <utility>

#include "tensorlab/ops/recurrent/step_on_tensor_cores.cuh"

namespace tensorlab::detail::gpu {

/// All steps after the pass's `begin` on `buffers`. A phase would overwrite the operand that other blocks are still
/// reading, so a `spare` one takes turns with it. Returns the buffers for the pass's `end`.
template <class T, class Pass>
cell::Buffers<T> run_steps(Context& context, const Pass& pass, cell::Buffers<T> buffers, T* spare) {
  const Frames& frames = pass.frames;
  const bool has_mma = sizeof(T) == 2 && context.has_mma() && frames.channels % 4 == 0;
  const auto weights = has_mma ? weight_fragments<T>(context, pass)
                               : chunked_weights<T>(context, pass, ceil_div(frames.channels, pack_size<T>));
  const auto launch = [&]<int Phase>(std::integral_constant<int, Phase>, const cell::Buffers<T>& written,
                                     const T* operands, std::int64_t number) {
    const Step<Phase, T, Pass> step{pass, written, operands, weights.data(), number};
    const auto grid = [&](int strands, int units) {
      return dim3(ceil_div(frames.batch, strands), ceil_div(frames.channels, units), pass.directions);
    };
    if constexpr (sizeof(T) == 2) {
      if (has_mma)
        return step_on_tensor_cores_kernel<<<grid(mma_tile, mma_tile), block_threads, 0, context.stream()>>>(step);
    }
    step_kernel<<<grid(tile_strands, warp_threads), block_threads, 0, context.stream()>>>(step);
  };
  constexpr std::integral_constant<int, 0> first;
  constexpr std::integral_constant<int, Pass::Cell::phases - 1> last;

  cell::Buffers<T> other = buffers;
  if constexpr (Pass::is_forward) {
    other.narrow = spare;
    for (std::int64_t step = 0; step < frames.time; ++step) {
      launch(first, other, buffers.narrow, step);
      if constexpr (first == last) {
        std::swap(buffers, other);
      } else {
        launch(last, buffers, other.narrow, step);
      }
    }
  } else {
    other.wide[0] = spare;
    for (std::int64_t step = frames.time - 1; step >= 0; --step) {
      launch(last, buffers, other.wide[0], step);
      if constexpr (first != last) launch(first, buffers, buffers.wide[1], step);
      std::swap(buffers, other);
    }
    launch(last, buffers, other.wide[0], -1);
  }
  return buffers;
}

}  // namespace tensorlab::detail::gpu
