// A residual connection, its dropout and the layer norm that follows, which on Cuda are one kernel.
#pragma once

#include <cmath>
#include <tuple>

#include "tensorlab/ops/dropout.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/layer_norm.hpp"

namespace tensorlab {

struct AddLayerNormOptions {
  double dropout_p = 0;  ///< On the branch. It always applies, so pass 0 for evaluation.
  double scale = 1;      ///< Of the branch.
  double eps = 1e-5;
};

/// The results of `add_layer_norm`. A block whose norms come first passes the sum on to its next connection.
template <class X>
struct NormalisedSum {
  X sum;
  X normalised;
};

namespace detail {

template <Operand X>
Like<X> add_branch(const X& x, const Like<X>& branch, double dropout_p, double scale) {
  const Like<X> dropped = dropout(branch, dropout_p);
  return x + (scale == 1 ? dropped : scale * dropped);
}

template <class T, class Device, class P = Precise<T>>
NormalisedSum<Tensor<T, Device>> add_and_normalise_rows(const Tensor<T, Device>& x, const Tensor<T, Device>& branch,
                                                        const Lengths<Device>& lengths, const Shape& row,
                                                        const Tensor<P, Device>& weight, const Tensor<P, Device>& bias,
                                                        const AddLayerNormOptions& options) {
  using Value = Tensor<T, Device>;
  const auto key = options.dropout_p > 0 ? take_random_key<Device>() : Tensor<std::uint64_t, Device>();
  const Value sum = allocate<T, Device>(x.shape());
  const Residual<T> residual{x.input().data, branch.input().data, key.data(), DropoutRule<P>(options.dropout_p),
                             static_cast<P>(options.scale)};
  const auto link_sum = [&] {
    const auto backward = [key, options, wanted = branch.requires_grad()](const Value& grad) {
      if (!wanted) return std::tuple(grad, Value());
      if (key.defined()) return std::tuple(grad, scaled_dropout(grad, key, options.dropout_p, options.scale));
      return std::tuple(grad, options.scale == 1 ? grad : grad * options.scale);
    };
    attach_gradient("add", sum, backward, x, branch);
    set_second_order(sum.handle(), SecondOrder::composed);
  };
  return {sum, normalise_rows<T, Device, P>("layer_norm", sum, lengths, row, weight, bias, options.eps, true, residual,
                                            link_sum)};
}

}  // namespace detail

/// sum = x + scale * dropout(branch, dropout_p), and `layer_norm` of that sum. It drops the elements that `dropout`
/// would. On Cuda it is one kernel if x and the branch are contiguous and of one shape, and the normalised size is a
/// multiple of 8 up to 4096, or 2048 in double.
template <Operand X, Operand W = TensorOf<X, Precise<DtypeOf<X>>>, Operand B = TensorOf<W>>
NormalisedSum<Like<X>> add_layer_norm(const X& x, const Like<X>& branch, const Shape& normalized_shape,
                                      const W& weight = {}, const B& bias = {},
                                      const AddLayerNormOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (detail::gate_with_parameters<T, Device, op::LayerNorm, W, B>()) {
    if constexpr (std::is_same_v<typename Device::backend, backend::Cuda>) {
      const auto& values = detail::values_of(x);
      if (x.shape() == branch.shape() && options.dropout_p >= 0 && options.dropout_p <= 1 &&
          std::isfinite(options.scale) &&
          detail::can_add_residual<T, Device>(normalized_shape.numel(), values, detail::values_of(branch), weight,
                                              bias)) {
        const auto lengths = detail::lengths_of(x);
        if constexpr (PaddedOperand<X>) detail::check_equal_lengths("add", lengths, branch.lengths());
        const auto both = detail::add_and_normalise_rows<T, Device>(values, detail::values_of(branch), lengths,
                                                                    normalized_shape, weight, bias, options);
        return {detail::rewrap<X>(both.sum, lengths), detail::rewrap<X>(both.normalised, lengths)};
      }
    }
    const Like<X> sum = detail::add_branch(x, branch, options.dropout_p, options.scale);
    return {sum, layer_norm(sum, normalized_shape, weight, bias, options.eps)};
  }
  return {};
}

}  // namespace tensorlab
