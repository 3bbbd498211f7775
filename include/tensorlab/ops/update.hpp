// An optimizer's update of many parameters at once. optim/ has the public forms.
#pragma once

#include "tensorlab/ops/grad_clip.hpp"
#include "tensorlab/ops/update/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/update/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/update/cuda.cuh"
#endif

namespace tensorlab::detail {

/// Steps every parameter of the table, or, if the gradients' norm is not finite, only counts a skipped step.
template <class T, class Device, UpdateRule Rule>
void update_parameters(const Rule& rule, const StepInputs<T>& inputs) {
  using Factors = StepFactors<Rule, T>;
  const auto memory = allocate<std::uint8_t, Device>({inputs.table.size * static_cast<std::int64_t>(sizeof(Factors))});
  launch<Rule, T, Device>(Update<Rule, T>{inputs, rule, reinterpret_cast<Factors*>(memory.data())});
}

}  // namespace tensorlab::detail
