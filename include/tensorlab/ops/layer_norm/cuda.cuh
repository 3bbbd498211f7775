// Layer norm on Cuda.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/layer_norm/op.hpp"
#include "tensorlab/ops/reduce/lines.cuh"

namespace tensorlab {
namespace detail::gpu {

template <class T>
struct NormaliseLine : LayerNormForward<T> {
  template <class Line>
  __device__ void operator()(const Line& line) const {
    using R = Precise<T>;
    const auto x = [&](std::int64_t at) { return convert<R>(this->input[at]); };
    const auto size = static_cast<R>(line.length);
    // Summing differences from the first element keeps a constant row exact.
    R mean = this->centred && math::is_finite(x(line.first)) ? x(line.first) : 0;
    const auto centred = [&](std::int64_t at) { return x(at) - mean; };
    if (this->centred) mean += line.template sum<R>(centred) / size;
    const R squares = line.template sum<R>([&](std::int64_t at) { return centred(at) * centred(at); });
    const R inverse = 1 / math::sqrt(squares / size + this->eps);
    if (line.leads()) {
      this->statistics[2 * line.number] = mean;
      this->statistics[2 * line.number + 1] = inverse;
    }
    line.each([&](std::int64_t at) {
      R value = centred(at) * inverse;
      if (this->weight != nullptr) value *= this->weight[at - line.first];
      if (this->bias != nullptr) value += this->bias[at - line.first];
      this->out[at] = convert<T>(value);
    });
  }
};

template <class T>
struct BackpropagateLine : LayerNormBackward<T> {
  template <class Line>
  __device__ void operator()(const Line& line) const {
    using R = Precise<T>;
    const R mean = this->statistics[2 * line.number];
    const R inverse = this->statistics[2 * line.number + 1];
    const auto normalised = [&](std::int64_t at) { return (convert<R>(this->input[at]) - mean) * inverse; };
    const auto scaled = [&](std::int64_t at) {
      return convert<R>(this->grad[at]) * (this->weight != nullptr ? this->weight[at - line.first] : R(1));
    };
    const auto size = static_cast<R>(line.length);
    const R mean_scaled = this->centred ? line.template sum<R>(scaled) / size : 0;
    const R mean_product = line.template sum<R>([&](std::int64_t at) { return scaled(at) * normalised(at); }) / size;
    line.each([&](std::int64_t at) {
      this->out[at] = convert<T>(layer_norm_gradient(scaled(at), normalised(at), mean_scaled, mean_product, inverse));
    });
  }
};

/// One thread for each column of a group of rows.
template <class T>
struct SumAffineGradients : LayerNormBackward<T> {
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
      const R centred = convert<R>(this->input[row * rows.size + column]) - this->statistics[2 * row];
      for_weight += own * (centred * this->statistics[2 * row + 1]);
      for_bias += own;
    }
    this->partials[2 * group * rows.size + column] = for_weight;
    this->partials[(2 * group + 1) * rows.size + column] = for_bias;
  }
};

}  // namespace detail::gpu

template <>
struct Kernel<op::LayerNorm, backend::Cuda> {
  using dtypes = FloatingTypes;

  template <class T>
  static void run(CudaContext& context, const detail::LayerNormForward<T>& pass) {
    for_each_line(context, pass.axis, detail::gpu::NormaliseLine<T>{pass});
  }

  template <class T>
  static void run(CudaContext& context, const detail::LayerNormBackward<T>& pass) {
    for_each_line(context, pass.axis, detail::gpu::BackpropagateLine<T>{pass});
    if (pass.partials == nullptr) return;
    const std::int64_t groups = detail::ceil_div(pass.axis.outer, detail::layer_norm_group);
    for_each_index(context, groups * pass.axis.size, detail::gpu::SumAffineGradients<T>{pass});
  }
};

}  // namespace tensorlab
