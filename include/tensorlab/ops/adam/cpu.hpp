// Adam's update on Cpu.
#pragma once

#include "tensorlab/ops/adam/op.hpp"
#include "tensorlab/ops/grad_clip/cpu.hpp"

namespace tensorlab {

template <>
struct Kernel<op::Adam, backend::Cpu> {
  using dtypes = Types<float, double>;

  template <class T>
  static void run(CpuContext& context, const op::Adam::Arguments<T>& arguments) {
    using namespace detail::cpu;
    for_each_index(context, std::max<std::int64_t>(arguments.table.size, 1), detail::BeginAdamStep<T>{arguments});
    for_each_table_chunk(arguments.table, [&](std::int64_t /*index*/, const auto& chunk) {
      const op::Adam::Factors<T> factors = arguments.workspace[chunk.entry];
      if (factors.skip) return;
      const op::ParameterEntry<T> entry = arguments.table.entries[chunk.entry];
      for_each_vector<T>(chunk.count, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
        const std::int64_t at = chunk.offset + i;
        Vec<T> value = load(entry.value + at, extent);
        Vec<T> exp_avg = load(entry.exp_avg + at, extent);
        Vec<T> exp_avg_sq = load(entry.exp_avg_sq + at, extent);
        detail::adam_update(factors, load(entry.grad + at, extent), value, exp_avg, exp_avg_sq);
        store(entry.value + at, value, extent);
        store(entry.exp_avg + at, exp_avg, extent);
        store(entry.exp_avg_sq + at, exp_avg_sq, extent);
      });
    });
  }
};

}  // namespace tensorlab
