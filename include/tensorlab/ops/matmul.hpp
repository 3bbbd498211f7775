// The matrix product.
#pragma once

#include <tuple>

#include "tensorlab/ops/activation.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/matmul/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/matmul/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/matmul/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

/// x [batch, rows, columns] with strides that `Matrices` allows; a copy only if it has none.
template <class T, class Device>
Tensor<T, Device> as_matrices(const Tensor<T, Device>& x) {
  const auto runs_along = [&](int axis, int other) {
    return x.strides()[axis] == 1 && x.strides()[other] >= x.shape()[axis];
  };
  if (runs_along(2, 1) || runs_along(1, 2)) return x;
  const Shape strides = contiguous_strides(x.shape());
  return x.is_contiguous() ? alias(x, x.shape(), strides) : copied(x, strides);
}

template <class T, class Device>
struct ProductGradients;

/// [batch, rows, depth] x [batch, depth, columns]
template <class T, class Device>
Tensor<T, Device> batched_product(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  using Value = Tensor<T, Device>;
  const auto matrices = [](const Value& x) { return Matrices<T>{x.data(), x.stride(1), x.stride(2), x.stride(0)}; };
  const Value left = as_matrices(a);
  const Value right = as_matrices(b);
  Value result = allocate<T, Device>({a.size(0), a.size(1), b.size(2)});
  launch<op::Matmul, T, Device>(
      Product<T>{result.data(), matrices(left), matrices(right), a.size(1), b.size(2), a.size(2), a.size(0)});
  if (ends_without_gradient("matmul", result, a, b)) return result;
  const ProductGradients<T, Device> backward{{"matmul", b.requires_grad() ? left : Value()},
                                             {"matmul", a.requires_grad() ? right : Value()}};
  attach_gradient("matmul", result, backward, a, b);
  return result;
}

/// Each operand is kept only if the other needs a gradient.
template <class T, class Device>
struct ProductGradients {
  using Value = Tensor<T, Device>;
  Saved<T, Device> a, b;

  std::tuple<Value, Value> operator()(const Value& grad) const {
    return {b->defined() ? batched_product(grad, b->transpose(1, 2)) : Value(),
            a->defined() ? batched_product(a->transpose(1, 2), grad) : Value()};
  }
};

template <class T, class Device>
Tensor<T, Device> broadcast_product(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    fail<ShapeError>("matmul: ", a.shape(), " and ", b.shape(), " have no common inner size");
  }
  if (b.dim() == 1) return broadcast_product(a, b.unsqueeze(1)).squeeze(-1);
  if (a.dim() == 1) return broadcast_product(a.unsqueeze(0), b).squeeze(-2);

  Shape result = a.shape();
  result.back() = b.size(-1);
  if (b.dim() == 2) {  // one tall product is faster than a batch, and needs no sum for b's gradient
    const std::int64_t rows = a.shape().product(0, a.dim() - 1);
    return batched_product(a.reshape({1, rows, a.size(-1)}), b.unsqueeze(0)).reshape(result);
  }
  for (int axis = b.dim() - 3, own = a.dim() - 3; axis >= 0; --axis, --own) {
    if (own < 0) {
      result.insert(0, b.size(axis));
    } else if (result[own] == 1) {
      result[own] = b.size(axis);
    } else if (b.size(axis) != 1 && b.size(axis) != result[own]) {
      fail<ShapeError>("matmul: the batch axes of ", a.shape(), " and ", b.shape(), " do not broadcast");
    }
  }
  const auto batched = [&](const Tensor<T, Device>& x) {
    Shape shape = result;
    shape[shape.rank() - 2] = x.size(-2);
    shape.back() = x.size(-1);
    return broadcast_to(x, shape).reshape({result.product(0, result.rank() - 2), x.size(-2), x.size(-1)});
  };
  return batched_product(batched(a), batched(b)).reshape(result);
}

}  // namespace detail

inline namespace TENSORLAB_COMPILER {

/// Whether a model with activations of dtype T can run on `Device`, in this file.
template <class T, class Device>
inline constexpr bool computes = supports<op::Matmul, T, Device>;

}  // namespace TENSORLAB_COMPILER

/// [..., rows, depth] x [..., depth, columns] -> [..., rows, columns]. Leading axes broadcast, and an operand with one
/// axis is a vector, as in NumPy. `a` may be Padded if the result keeps its batch and time.
template <Operand A, Operand B>
Like<A> matmul(const A& a, const B& b) {
  if constexpr (detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Matmul, DtypeOf<A>, DeviceOf<A>, B>()) {
      return detail::lift(a, [&](const TensorOf<A>& values) {
        auto result = detail::broadcast_product<DtypeOf<A>, DeviceOf<A>>(values, b);
        if (PaddedOperand<A> &&
            (a.dim() < 3 || b.dim() > a.dim() || result.size(0) != a.size(0) || result.size(1) != a.size(1))) {
          detail::fail<ShapeError>("matmul: the product of the Padded ", a.shape(), " and ", b.shape(),
                                   " does not keep its batch and time; use values()");
        }
        return result;
      });
    }
  }
  return {};
}

}  // namespace tensorlab
