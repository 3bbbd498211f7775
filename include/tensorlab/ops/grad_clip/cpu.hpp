// Gradient norms and clipping on Cpu.
#pragma once

#include <numeric>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/grad_clip/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Calls `f(index, chunk)` for each chunk of the table, in parallel.
template <class T, class F>
void for_each_table_chunk(const ParameterTable<T>& table, const F& f) {
  parallel_for(table.chunks, table.chunk_size / 2, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    for (std::int64_t index = begin; index < end; ++index) f(index, table.chunk(index));
  });
}

template <class T, class F>
void map_gradients(const ParameterTable<T>& table, F f) {
  for_each_table_chunk(table, [&](std::int64_t /*index*/, const auto& chunk) {
    T* const grad = table.entries[chunk.entry].grad + chunk.offset;
    for_each_vector<T>(chunk.count, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
      store(grad + i, f(load(grad + i, extent)), extent);
    });
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::GradSquareSum, backend::Cpu> {
  // No fault is ever pending here: a Cpu op throws its own.
  template <class T>
  static void run(CpuContext& /*context*/, double* sum, double* workspace, const detail::ParameterTable<T>& table,
                  bool /*nan_after_fault*/) {
    using namespace detail::cpu;
    for_each_table_chunk(table, [&](std::int64_t index, const auto& chunk) {
      const T* const grad = table.entries[chunk.entry].grad + chunk.offset;
      // Two running sums, since one would wait for itself.
      Vec<T> squares(0);
      Vec<T> other(0);
      for_each_vector<T>(chunk.count, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
        const Vec<T> value = load(grad + i, extent);
        squares = std::exchange(other, squares + value * value);
      });
      workspace[index] = sum_lanes<T>(squares + other);
    });
    *sum = std::accumulate(workspace, workspace + table.chunks, 0.0);
  }
};

template <>
struct Kernel<op::ClipGradNorm, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::ParameterTable<T>& table, const detail::SquareSums& squares,
                  double max_norm, double* norm) {
    if (norm != nullptr) *norm = squares.norm();
    const auto factor = static_cast<T>(detail::clip_factor(squares.norm(), max_norm));
    if (factor != 1) detail::cpu::map_gradients(table, detail::ScaleBy<T>{factor});
  }
};

template <>
struct Kernel<op::ClipGradValue, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::ParameterTable<T>& table, T limit) {
    detail::cpu::map_gradients(table, detail::ClampTo<T>{limit});
  }
};

}  // namespace tensorlab
