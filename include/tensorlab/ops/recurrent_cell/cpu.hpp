// The Cpu kernel of op::RecurrentCell.
#pragma once

#include "tensorlab/ops/recurrent/cpu.hpp"
#include "tensorlab/ops/recurrent_cell/op.hpp"

namespace tensorlab {

template <>
struct Kernel<op::RecurrentCell, backend::Cpu> {
  template <class T, class Pass>
  static void run(CpuContext& /*context*/, const Pass& pass) {
    detail::cpu::parallel_for(pass.batch, 16 * pass.hidden, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t b = begin; b < end; ++b) {
        detail::cpu::for_each_unit_vector<T>(pass.hidden, [&](const auto& at) { pass(b, at); });
      }
    });
  }
};

}  // namespace tensorlab
