// Layer norm on Cuda. These kernels are for rows that are too long for those of rows.cuh.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/layer_norm/rows.cuh"
#include "tensorlab/ops/reduce/lines.cuh"

namespace tensorlab {
namespace detail::gpu {

template <class R>
__device__ R value_or(const R* data, std::int64_t i, R absent) {
  return data != nullptr ? data[i] : absent;
}

template <class T, class Line>
struct LineSums {
  using R = Precise<T>;
  const T* input;
  const Line& line;

  __device__ R of_differences(R centre) const {
    return line.template sum<R>([&, this](std::int64_t at) { return convert<R>(input[at]) - centre; });
  }
  __device__ R of_squares(R centre) const {
    return line.template sum<R>([&, this](std::int64_t at) {
      const R difference = convert<R>(input[at]) - centre;
      return difference * difference;
    });
  }
};

template <class T>
struct NormaliseLine : LayerNormForward<T> {
  template <class Line>
  __device__ void operator()(const Line& line) const {
    using R = Precise<T>;
    const RowStatistics<R> row =
        this->measure(convert<R>(this->input[line.first]), LineSums<T, Line>{this->input, line});
    if (line.leads()) this->save(line.number, row);
    line.each([&](std::int64_t at) {
      const R weight = value_or(this->weight, at - line.first, R(1));
      const R bias = value_or(this->bias, at - line.first, R(0));
      this->out[at] = convert<T>(row.output(convert<R>(this->input[at]), weight, bias));
    });
  }
};

template <class T>
struct BackpropagateLine : LayerNormBackward<T> {
  template <class Line>
  __device__ void operator()(const Line& line) const {
    using R = Precise<T>;
    const RowStatistics<R> row = this->saved(line.number);
    const auto x = [&](std::int64_t at) { return convert<R>(this->input[at]); };
    const auto scaled = [&](std::int64_t at) {
      return convert<R>(this->grad[at]) * value_or(this->weight, at - line.first, R(1));
    };
    const R mean_scaled = this->centred ? this->mean_of(line.template sum<R>(scaled)) : 0;
    const R mean_product =
        this->mean_of(line.template sum<R>([&](std::int64_t at) { return scaled(at) * row.normalised(x(at)); }));
    line.each([&](std::int64_t at) {
      this->out[at] = convert<T>(row.gradient(x(at), scaled(at), mean_scaled, mean_product));
    });
  }
};

/// One thread for each column of a group of rows.
template <class T>
struct SumAffineGradients : LayerNormBackward<T> {
  Precise<T>* partial;  ///< [groups, 2, size]

  __device__ void operator()(std::int64_t task) const {
    using R = Precise<T>;
    const RaggedAxis& rows = this->axis;
    const std::int64_t group = quotient(task, rows.size);
    const std::int64_t column = task - group * rows.size;
    const std::int64_t last = math::smaller(rows.outer, (group + 1) * layer_norm_group);
    R for_weight = 0;
    R for_bias = 0;
    for (std::int64_t row = group * layer_norm_group; row < last; ++row) {
      if (rows.length(row) == 0) continue;
      const auto own = convert<R>(this->grad[row * rows.size + column]);
      for_weight += own * this->saved(row).normalised(convert<R>(this->input[row * rows.size + column]));
      for_bias += own;
    }
    partial[2 * group * rows.size + column] = for_weight;
    partial[(2 * group + 1) * rows.size + column] = for_bias;
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::LayerNorm, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::LayerNormForward<T>& pass) {
    if (pass.axis.outer * pass.axis.size == 0) return;
    if (detail::gpu::rows_fit_in_registers<T>(pass.axis)) return detail::gpu::normalise_held_rows(context, pass);
    for_each_line(context, pass.axis, detail::gpu::NormaliseLine<T>{pass});
  }

  template <class T>
  static void run(CudaContext& context, const detail::LayerNormBackward<T>& pass) {
    if (pass.axis.size == 0) return;
    if (detail::gpu::rows_fit_in_registers<T>(pass.axis)) return detail::gpu::backpropagate_held_rows(context, pass);
    for_each_line(context, pass.axis, detail::gpu::BackpropagateLine<T>{pass});
    if (!pass.has_totals()) return;
    const std::int64_t groups = detail::ceil_div(pass.axis.outer, detail::layer_norm_group);
    const auto partial = context.scratch<Precise<T>>(2 * pass.axis.size * groups);
    for_each_index(context, groups * pass.axis.size, detail::gpu::SumAffineGradients<T>{pass, partial.data()});
    detail::gpu::finish_channels<2>(context, partial.data(), pass.axis.size, groups, pass.totals);
  }
};

}  // namespace tensorlab
