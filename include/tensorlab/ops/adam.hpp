// Adam's update of many parameters at once. optim/adam.hpp has the public form.
#pragma once

#include "tensorlab/ops/adam/cpu.hpp"
#include "tensorlab/ops/grad_clip.hpp"
#if defined(__CUDACC__)
#include "tensorlab/ops/adam/cuda.cuh"
#endif

namespace tensorlab::detail {

/// Steps every parameter of the table, or, if the norm in `squares` is not finite, only adds 1 to `skipped_steps`.
/// `loss_scale` may be undefined.
template <class T, class Device>
void adam_step(const op::ParameterTable<T>& table, const op::Adam::Constants& constants, const op::SquareSums& squares,
               const Tensor<double, Device>& lr, const Tensor<std::int64_t, Device>& skipped_steps,
               const Tensor<double, Device>& loss_scale) {
  using Factors = op::Adam::Factors<T>;
  const auto workspace = allocate<std::uint8_t, Device>({table.size * static_cast<std::int64_t>(sizeof(Factors))});
  // Every entry reads the scale while one of them decides the next.
  const auto next_scale = loss_scale.defined() ? empty_like(loss_scale) : loss_scale;
  launch<op::Adam, T, Device>(op::Adam::Arguments<T>{table, constants, squares, lr.data(), skipped_steps.data(),
                                                     loss_scale.data(), next_scale.data(),
                                                     reinterpret_cast<Factors*>(workspace.data())});
  if (loss_scale.defined()) loss_scale.copy_(next_scale);
}

}  // namespace tensorlab::detail
