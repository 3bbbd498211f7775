// Chooses and starts the fused attention kernels for a head size.
#pragma once

#include "tensorlab/ops/attention/fused/backward.cuh"
#include "tensorlab/ops/attention/fused/forward.cuh"

namespace tensorlab::detail::gpu::fused {

/// Calls `f.operator()<Depth, Relative>()`.
template <class T, class F>
void with_variant(const AttentionInputs<T>& in, const F& f) {
  const auto for_depth = [&]<int Depth>() {
    in.has_positions ? f.template operator()<Depth, true>() : f.template operator()<Depth, false>();
  };
  const int depth = FusedTiles::depth_for(std::max(in.depth, in.value_depth));
  if (depth == 32) return for_depth.template operator()<32>();
  if (depth == 64) return for_depth.template operator()<64>();
  for_depth.template operator()<FusedTiles::deepest>();
}

/// Whether all operands can be copied 16 bytes at a time. A head of 36, as in the small Conformer, cannot.
template <class T>
bool has_wide_rows(const AttentionInputs<T>& in) {
  return (in.depth | in.value_depth) % 8 == 0 &&
         std::ranges::all_of(in.operands(), [](const HeadRows<const T>& rows) { return has_pieces_of(8, rows); });
}

template <class Kernel, class... Arguments>
void start(Context& context, Kernel kernel, std::int64_t blocks, int bytes, const Arguments&... arguments) {
  TENSORLAB_CUDA_CALL(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  kernel<<<static_cast<unsigned>(blocks), threads, bytes, context.stream()>>>(arguments...);
}

template <class T>
void run(Context& context, const AttentionForward<T>& pass) {
  with_variant(pass, [&]<int Depth, bool Relative>() {
    start(context, forward_kernel<T, Depth, Relative>, pass.items() * ceil_div(pass.queries, tile_rows),
          FusedTiles::forward_bytes(Depth, Relative), pass, has_wide_rows(pass));
  });
}

template <class T>
void run(Context& context, const FusedAttentionBackward<T>& given) {
  std::int64_t shares = ceil_div(given.queries, tile_rows), sums = 0;
  if (given.grad_positions != nullptr) {
    // A buffer for every tile of queries would grow with the square of the length.
    const std::int64_t blocks = tuning.position_blocks_per_multiprocessor * context.properties().multiProcessorCount;
    shares = std::min(shares, ceil_div(blocks, given.items()));
    sums = given.items() * shares * given.distances() * given.depth;
  }
  const auto expected = context.scratch<float>(given.items() * given.queries);
  const auto position_sums = context.scratch<float>(sums);
  if (sums > 0) TENSORLAB_CUDA_CALL(cudaMemsetAsync, position_sums.data(), 0, sums * sizeof(float), context.stream());
  const Backward<T> pass{given, has_wide_rows(given) && has_pieces_of(8, given.grad_output), expected.data(),
                         static_cast<int>(shares), sums > 0 ? position_sums.data() : nullptr};
  with_variant(pass, [&]<int Depth, bool Relative>() {
    static_assert(FusedTiles::query_gradient_bytes(Depth, Relative) <= FusedTiles::key_gradient_bytes(Depth, Relative));
    start(context, query_gradient_kernel<T, Depth, Relative>, pass.items() * shares,
          FusedTiles::query_gradient_bytes(Depth, Relative), pass);
    start(context, key_gradient_kernel<T, Depth, Relative>,
          pass.batch * pass.key_heads * ceil_div(pass.keys, tile_rows), FusedTiles::key_gradient_bytes(Depth, Relative),
          pass);
  });
  if (sums > 0) for_each_index(context, pass.distances() * pass.heads * pass.depth / 2, SumPositionGradients<T>{pass});
}

}  // namespace tensorlab::detail::gpu::fused
