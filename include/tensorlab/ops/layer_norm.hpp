// Layer norm and RMS norm over the last axes.
#pragma once

#include <limits>
#include <optional>
#include <tuple>

#include "tensorlab/ops/layer_norm/op.hpp"
#include "tensorlab/ops/reduce.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/layer_norm/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/layer_norm/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

inline void check_eps(const char* op, double eps) {
  if (!(eps >= 0)) fail(op, ": eps must be at least 0, not ", eps);
}

template <class P, class Device>
void check_affine(const char* op, const Shape& wanted, const Tensor<P, Device>& weight, const Tensor<P, Device>& bias) {
  for (const auto& [name, x] : {std::pair("weight", weight), std::pair("bias", bias)}) {
    if (x.defined() && x.shape() != wanted)
      fail<ShapeError>(op, ": the ", name, " must be ", wanted, ", not ", x.shape());
  }
}

template <class T, class Device>
struct LayerNormGradients {
  using P = Precise<T>;
  RaggedAxis axis;  ///< It points into `lengths`.
  Lengths<Device> lengths;
  Shape row;
  double eps;
  bool centred, for_weight, for_bias;
  Tensor<P, Device> statistics;
  Saved<T, Device> input;
  Saved<P, Device> scale;

  auto operator()(const Tensor<T, Device>& grad) const {
    auto grad_input = allocate<T, Device>(grad.shape());
    auto grad_weight = for_weight ? gradient_memory<P, Device>(1, row) : Tensor<P, Device>();
    auto grad_bias = for_bias ? gradient_memory<P, Device>(2, row) : Tensor<P, Device>();
    launch<op::LayerNorm, T, Device>(
        LayerNormBackward<T>{{axis, centred, input->data(), scale->data(), statistics.data()},
                             grad_input.data(),
                             packed(grad).data(),
                             {grad_weight.data(), grad_bias.data()}});
    return std::tuple(std::move(grad_input), std::move(grad_weight), std::move(grad_bias));
  }
};

/// Whether Cuda's kernel can add a Residual to rows of this size. It needs vector accesses.
template <class T, class Device, class P = Precise<T>>
bool can_add_residual(std::int64_t size, const Tensor<T, Device>& x, const Tensor<T, Device>& branch,
                      const std::type_identity_t<Tensor<P, Device>>& weight,
                      const std::type_identity_t<Tensor<P, Device>>& bias) {
  const auto fits = [](const auto& operand) {
    return !operand.defined() ||
           (operand.is_contiguous() && reinterpret_cast<std::uintptr_t>(operand.input().data) % 16 == 0);
  };
  return size % residual_step == 0 && size <= widest_residual<T> && fits(x) && fits(branch) && fits(weight) &&
         fits(bias);
}

/// With a `residual`, the kernel also writes x, and `link_input()` then puts x into the graph.
template <class T, class Device, class P = Precise<T>>
Tensor<T, Device> normalise_rows(
    const char* op, const Tensor<T, Device>& x, const Lengths<Device>& lengths, const Shape& row,
    const Tensor<P, Device>& weight, const Tensor<P, Device>& bias, double eps, bool centred,
    const Residual<T>& residual = {}, FunctionRef<void()> link_input = [] {}) {
  const int first = x.dim() - row.rank();
  if (row.empty() || first < (lengths.defined() ? 2 : 0) ||
      !std::equal(row.begin(), row.end(), x.shape().begin() + first)) {
    fail<ShapeError>(op, ": the features of input ", x.shape(), " do not end in ", row);
  }
  check_affine(op, row, weight, bias);
  check_eps(op, eps);
  const RaggedAxis axis = ragged_axis(x.shape(), first, x.dim(), lengths.data());
  const auto input = packed(x);
  const auto scale = packed(weight);
  const auto statistics = allocate<P, Device>({axis.outer, 2});
  auto result = allocate<T, Device>(x.shape());
  launch<op::LayerNorm, T, Device>(LayerNormForward<T>{{axis, centred, input.data(), scale.data(), statistics.data()},
                                                       result.data(),
                                                       packed(bias).data(),
                                                       static_cast<P>(eps),
                                                       residual});
  link_input();
  if (ends_without_gradient(op, result, x, weight, bias)) return result;

  const LayerNormGradients<T, Device> backward{
      axis,       lengths,     row,        eps, centred, weight.requires_grad(), bias.requires_grad(),
      statistics, {op, input}, {op, scale}};
  attach_gradient(op, result, backward, x, weight, bias);
  return result;
}

template <class T, class Device, class Op, class... Parameters>
constexpr bool gate_with_parameters() {
  if constexpr (gate<Op, T, Device>()) return gate<op::Copy, Precise<T>, Device, Parameters...>();
  return false;
}

}  // namespace detail

/// Gives each `normalized_shape` at the end of x mean 0 and variance 1, then scales and shifts it. `weight` and `bias`
/// have that shape or are `{}`, and are float for half and bf16.
template <Operand X, Operand W = TensorOf<X, Precise<DtypeOf<X>>>, Operand B = TensorOf<W>>
Like<X> layer_norm(const X& x, const Shape& normalized_shape, const W& weight = {}, const B& bias = {},
                   Real eps = 1e-5) {
  if constexpr (detail::gate_with_parameters<DtypeOf<X>, DeviceOf<X>, op::LayerNorm, W, B>()) {
    const auto lengths = detail::lengths_of(x);
    return detail::rewrap<X>(
        detail::normalise_rows("layer_norm", detail::values_of(x), lengths, normalized_shape, weight, bias, eps, true),
        lengths);
  }
  return {};
}

/// Divides by the root mean square, and then scales. `eps` is by default the epsilon of float, or of double.
template <Operand X, Operand W = TensorOf<X, Precise<DtypeOf<X>>>>
Like<X> rms_norm(const X& x, const Shape& normalized_shape, const W& weight = {},
                 std::optional<double> eps = std::nullopt) {
  if constexpr (detail::gate_with_parameters<DtypeOf<X>, DeviceOf<X>, op::LayerNorm, W>()) {
    const auto lengths = detail::lengths_of(x);
    return detail::rewrap<X>(
        detail::normalise_rows("rms_norm", detail::values_of(x), lengths, normalized_shape, weight, TensorOf<W>(),
                               eps.value_or(std::numeric_limits<DtypeOf<W>>::epsilon()), false),
        lengths);
  }
  return {};
}

}  // namespace tensorlab
