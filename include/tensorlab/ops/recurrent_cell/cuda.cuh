// The Cuda kernel of op::RecurrentCell.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/recurrent/resident.cuh"
#include "tensorlab/ops/recurrent_cell/op.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class T, class Pass>
struct StepUnit {
  Pass pass;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t b = quotient(i, pass.hidden);
    pass(b, Unit<T>{pass.hidden, i - b * pass.hidden});
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::RecurrentCell, backend::Cuda> {
  template <class T, class Pass>
  static void run(CudaContext& context, const Pass& pass) {
    for_each_index(context, pass.batch * pass.hidden, detail::gpu::StepUnit<T, Pass>{pass});
  }
};

}  // namespace tensorlab
