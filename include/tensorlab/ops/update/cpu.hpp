// An optimizer's step on Cpu.
#pragma once

#include "tensorlab/ops/grad_clip/cpu.hpp"
#include "tensorlab/ops/update/op.hpp"

namespace tensorlab {

template <detail::UpdateRule Rule>
struct Kernel<Rule, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, const detail::Update<Rule, T>& update) {
    using namespace detail::cpu;
    for_each_index(context, std::max<std::int64_t>(update.table.size, 1), update);
    for_each_table_chunk(update.table, [&](std::int64_t /*index*/, const auto& chunk) {
      const auto factors = update.factors[chunk.entry];
      if (factors.skip) return;
      const detail::ParameterEntry<T> entry = update.table.entries[chunk.entry];
      for_each_vector<T>(chunk.count, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
        const std::int64_t at = chunk.offset + i;
        std::array<Vec<T>, Rule::states> state;
        unroll<Rule::states>([&](auto k) TENSORLAB_INLINE_LAMBDA {
          state[k] = entry.state[k] != nullptr ? load(entry.state[k] + at, extent) : Vec<T>(T(0));
        });
        const Vec<T> value = factors.stepped(load(entry.value + at, extent), load(entry.grad + at, extent), state);
        store(entry.value + at, value, extent);
        unroll<Rule::states>([&](auto k) TENSORLAB_INLINE_LAMBDA {
          if (entry.state[k] != nullptr) store(entry.state[k] + at, state[k], extent);
        });
      });
    });
  }
};

}  // namespace tensorlab
