// The Cuda kernel of op::Recurrent. Narrow layers run in resident.cuh. In wider ones, the kernel of each phase of a
// frame serves both directions; see steps.cuh. A large batch gets a cuBLAS call before it. The lengths stay on the
// device, so every step of the padded time is launched.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/backend/cuda/gemm.cuh"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/recurrent/op.hpp"
#include "tensorlab/ops/recurrent/resident.cuh"
#include "tensorlab/ops/recurrent/steps.cuh"

namespace tensorlab {
namespace detail::gpu {

inline constexpr int begin_stage = -1;
inline constexpr int end_stage = -2;

/// `Stage` is a phase or one of the two above.
template <int Stage, class T, class Pass>
struct RecurrentStage {
  Pass pass;
  cell::Buffers<T> buffers;
  std::int64_t step;

  __device__ void operator()(std::int64_t index) const {
    const Frames& frames = pass.frames;
    const std::int64_t slot = quotient(index, frames.channels);
    const std::int64_t direction = slot >= frames.batch ? 1 : 0;
    const Strand strand{direction, slot - direction * frames.batch, slot};
    const Unit<T> at{frames.channels, index - slot * frames.channels};
    if constexpr (Stage == begin_stage) {
      pass.begin(pass.buffers_of(buffers, strand), strand, at);
    } else if constexpr (Stage == end_stage) {
      pass.end(pass.buffers_of(buffers, strand), strand, at);
    } else if (step < frames.length(strand.b)) {
      Pass::Cell::template step<Stage>(pass.row(buffers, strand, step), at);
    }
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::Recurrent, backend::Cuda> {
  template <class T, class Pass>
  static void run(CudaContext& context, const Pass& pass) {
    using namespace detail;
    using Cell = typename Pass::Cell;
    const Frames& frames = pass.frames;
    const std::int64_t hidden = frames.channels;
    const std::int64_t units = pass.directions * frames.batch * hidden;
    if (units == 0) return;
    if (hidden <= std::min<std::int64_t>(gpu::tuning.resident_units, gpu::most_resident_units))
      return gpu::run_resident<T>(context, pass);
    const RecurrentScratch<Cell, T> scratch(context, pass.directions * frames.batch, hidden);
    cell::Buffers<T> buffers = scratch.buffers();
    // The products also read the rows of utterances that are not busy.
    TENSORLAB_CUDA_CALL(cudaMemsetAsync, buffers.wide[0], 0, Cell::gates * units * sizeof(T), context.stream());

    const auto update = [&](auto stage, std::int64_t step) {
      for_each_index(context, units, gpu::RecurrentStage<decltype(stage)::value, T, Pass>{pass, buffers, step});
    };
    update(std::integral_constant<int, gpu::begin_stage>{}, 0);
    const bool uses_cublas = Cell::phases == 1 && frames.batch > gpu::tuning.recurrent_step_batch;
    const std::int64_t spare_size = uses_cublas ? 0 : units * (Pass::is_forward ? 1 : Cell::gates_of(0));
    const auto spare = context.scratch<T>(spare_size);
    if (!uses_cublas) {
      TENSORLAB_CUDA_CALL(cudaMemsetAsync, spare.data(), 0, spare_size * sizeof(T), context.stream());
      buffers = gpu::run_steps(context, pass, buffers, spare.data());
    } else if constexpr (Cell::phases == 1) {
      const std::int64_t size = Cell::gates * hidden * hidden;
      const auto weights = context.scratch<T>(pass.directions * size);
      for (std::int64_t direction = 0; direction < pass.directions; ++direction) {
        TENSORLAB_CUDA_CALL(cudaMemcpyAsync, weights.data() + direction * size, pass.weight[direction],
                            size * sizeof(T), cudaMemcpyDeviceToDevice, context.stream());
      }
      const gpu::Blas blas(context);
      const auto multiply = [&](int phase, std::int64_t /*step*/) {
        blas.multiply(phase_product<Pass, T>(buffers, phase, weights.data(), hidden, frames.batch, pass.directions));
      };
      for_each_phase<Pass>(frames.time, multiply, update);
    }
    update(std::integral_constant<int, gpu::end_stage>{}, 0);
  }
};

}  // namespace tensorlab
