// The token-and-duration transducer's loss on Cuda: a block for each utterance's lattice, which it takes one diagonal
// at a time. There are no atomics and no waits.
#pragma once

#include <algorithm>

#include "tensorlab/ops/rnnt_loss/joint_cuda.cuh"
#include "tensorlab/ops/tdt_loss/op.hpp"

namespace tensorlab {
namespace detail::tdt {

inline constexpr int most_sweep_threads = 128;

template <class P>
__global__ void __launch_bounds__(most_sweep_threads, 1) sweep_kernel(Sweeps<P> sweeps) {
  const rnnt::Geometry& geometry = sweeps.geometry();
  for (std::int64_t b = blockIdx.x; b < geometry.logits.batch; b += gridDim.x) {
    const std::int64_t frames = geometry.logits.length(b), last = geometry.labels.length(b);
    const std::int64_t diagonals = frames > 0 ? frames + last : 0;
    const auto first_u = [&](std::int64_t n) { return math::larger<std::int64_t>(n - frames + 1, 0) + threadIdx.x; };
    for (std::int64_t n = diagonals - 1; n >= 0; --n) {
      for (std::int64_t u = first_u(n); u <= math::smaller(n, last); u += blockDim.x) sweeps.visit_back(b, n - u, u);
      __syncthreads();
    }
    if (threadIdx.x == 0) sweeps.write_outcome(b);
    if (!geometry.for_backward) continue;
    for (std::int64_t n = 0; n < diagonals; ++n) {
      for (std::int64_t u = first_u(n); u <= math::smaller(n, last); u += blockDim.x) sweeps.visit_forward(b, n - u, u);
      __syncthreads();
    }
  }
}

template <class P>
void solve(CudaContext& context, const Sweeps<P>& sweeps, const rnnt::WriteLoss<P>& write) {
  const Frames& sizes = sweeps.geometry().logits;
  const std::int64_t longest = std::clamp<std::int64_t>(std::min(sizes.time, sizes.width), 1, most_sweep_threads);
  const auto threads = static_cast<unsigned>(round_up(longest, gpu::warp_threads));
  sweep_kernel<<<gpu::blocks_for(context, sizes.batch, 1), threads, 0, context.stream()>>>(sweeps);
  gpu::for_each_index(context, write.count(), write);
}

}  // namespace detail::tdt

template <>
struct Kernel<op::TdtLoss, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::tdt::Forward<T>& pass) {
    detail::rnnt::start(context, pass.start);
    detail::tdt::solve(context, pass.sweeps, {pass.start.lattice, pass.start.loss});
  }
};

template <>
struct Kernel<op::TdtJointLoss, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::tdt::JointForward<T>& pass) {
    detail::rnnt::start(context, pass.start);
    detail::tdt::solve(context, pass.sweeps, {pass.start.lattice, pass.start.loss});
  }
};

}  // namespace tensorlab
