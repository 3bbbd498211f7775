// Layer norm on Cpu. A row stays in the first cache over its passes.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/layer_norm/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T, class Extent>
TENSORLAB_INLINE Vec<T> load_or(const T* data, std::int64_t i, Extent extent, T absent) {
  return data != nullptr ? load(data + i, extent) : Vec<T>(absent);
}

template <class T>
RowStatistics<Vec<T>> in_vectors(const RowStatistics<T>& row) {
  return {Vec<T>(row.mean), Vec<T>(row.inverse)};
}

template <class T>
struct RowSums {
  const T* x;
  std::int64_t size;

  [[nodiscard]] T of_differences(T centre) const {
    return sum(centre, [](Vec<T> difference) { return difference; });
  }
  [[nodiscard]] T of_squares(T centre) const {
    return sum(centre, [](Vec<T> difference) { return difference * difference; });
  }

  template <class Term>
  [[nodiscard]] T sum(T centre, const Term& term) const {
    Vec<T> total(0);
    for_each_vector<T>(size, [&, this](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
      total += term(load(x + i, extent, centre) - Vec<T>(centre));
    });
    return sum_lanes<T>(total);
  }
};

template <class T>
void normalise_row(const LayerNormForward<T> pass, std::int64_t row) {
  const std::int64_t size = pass.axis.size;
  const T* const x = pass.input + row * size;
  T* const out = pass.out + row * size;
  const RowStatistics<T> measured = pass.measure(x[0], RowSums<T>{x, size});
  pass.save(row, measured);
  const auto statistics = in_vectors(measured);
  for_each_vector<T>(size, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    const Vec<T> weight = load_or(pass.weight, i, extent, T(1));
    store(out + i, statistics.output(load(x + i, extent), weight, load_or(pass.bias, i, extent, T(0))), extent);
  });
}

template <class T>
void backpropagate_row(const LayerNormBackward<T> pass, std::int64_t row, T* partials) {
  const std::int64_t size = pass.axis.size;
  const T* const x = pass.input + row * size;
  const T* const grad = pass.grad + row * size;
  const T mean = pass.saved(row).mean;
  const auto statistics = in_vectors(pass.saved(row));
  Vec<T> total(0);
  Vec<T> products(0);
  for_each_vector<T>(size, [&](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    const Vec<T> normalised = statistics.normalised(load(x + i, extent, mean));
    const Vec<T> own = load(grad + i, extent);
    const Vec<T> scaled = own * load_or(pass.weight, i, extent, T(1));
    total += scaled;
    products += scaled * normalised;
    if (partials == nullptr) return;
    store(partials + i, load(partials + i, extent) + own * normalised, extent);
    store(partials + size + i, load(partials + size + i, extent) + own, extent);
  });
  const Vec<T> mean_scaled(pass.centred ? pass.mean_of(sum_lanes<T>(total)) : 0);
  const Vec<T> mean_product(pass.mean_of(sum_lanes<T>(products)));
  for_each_vector<T>(size, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    const Vec<T> scaled = load(grad + i, extent) * load_or(pass.weight, i, extent, T(1));
    store(pass.out + row * size + i, statistics.gradient(load(x + i, extent), scaled, mean_scaled, mean_product),
          extent);
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::LayerNorm, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::LayerNormForward<T>& pass) {
    const detail::RaggedAxis& axis = pass.axis;
    detail::cpu::parallel_for(axis.outer, axis.size, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        if (axis.length(row) > 0) {
          detail::cpu::normalise_row(pass, row);
        } else {
          std::fill_n(pass.out + row * axis.size, axis.size, T(0));
        }
      }
    });
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::LayerNormBackward<T>& pass) {
    constexpr std::int64_t rows = detail::layer_norm_group;
    const detail::RaggedAxis& axis = pass.axis;
    const std::int64_t groups = detail::ceil_div(axis.outer, rows);
    const std::int64_t width = pass.has_totals() ? 2 * axis.size : 0;
    const auto all_partials = detail::cpu::scratch<T>(groups * width);
    detail::cpu::parallel_for(groups, 2 * rows * axis.size, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group) {
        T* const partials = width > 0 ? all_partials.data() + group * width : nullptr;
        if (partials != nullptr) std::fill_n(partials, 2 * axis.size, T(0));
        for (std::int64_t row = group * rows; row < std::min(axis.outer, (group + 1) * rows); ++row) {
          if (axis.length(row) > 0) {
            detail::cpu::backpropagate_row(pass, row, partials);
          } else {
            std::fill_n(pass.out + row * axis.size, axis.size, T(0));
          }
        }
      }
    });
    std::vector<double> totals(width);
    for (std::int64_t group = 0; group < groups; ++group) {
      for (std::int64_t i = 0; i < width; ++i) totals[i] += all_partials.data()[group * width + i];
    }
    for (std::int64_t i = 0; i < width / 2; ++i) pass.totals(i, {totals[i], totals[axis.size + i]});
  }
};

}  // namespace tensorlab
