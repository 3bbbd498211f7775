// Products of vectors, matrices and tensors that are stricter or more general than `matmul`.
#pragma once

#include "tensorlab/ops/einsum/labelled.hpp"

namespace tensorlab {
namespace detail {

/// `matmul` for operands of one rank, whose batch axes do not broadcast.
template <Operand A, Operand B>
Like<A> strict_product(const char* op, int rank, const char* expected, const A& a, const B& b) {
  const bool fits =
      a.dim() == rank && b.dim() == rank && a.size(-1) == b.size(-2) && (rank < 3 || a.size(0) == b.size(0));
  if (!fits) fail<ShapeError>(op, ": ", a.shape(), " and ", b.shape(), " are not ", expected);
  return matmul(a, b);
}

}  // namespace detail

/// The inner product of two vectors [n].
template <class T, class Device, Operand B>
Tensor<T, Device> dot(const Tensor<T, Device>& a, const B& b) {
  if constexpr (gate<op::Mul, T, Device, B>()) {
    if (a.dim() != 1 || a.shape() != b.shape()) {
      detail::fail<ShapeError>("dot: ", a.shape(), " and ", b.shape(), " are not [n] and [n]");
    }
    return cast<T>(sum(cast<Precise<T>>(a) * cast<Precise<T>>(b)));
  }
  return {};
}

/// [rows, depth] x [depth, columns] -> [rows, columns].
template <class T, class Device, Operand B>
Tensor<T, Device> mm(const Tensor<T, Device>& a, const B& b) {
  return detail::strict_product("mm", 2, "[rows, depth] and [depth, columns]", a, b);
}

/// [batch, rows, depth] x [batch, depth, columns] -> [batch, rows, columns]. `a` may be Padded.
template <Operand A, Operand B>
Like<A> bmm(const A& a, const B& b) {
  return detail::strict_product("bmm", 3, "[batch, rows, depth] and [batch, depth, columns]", a, b);
}

/// [rows] x [columns] -> [rows, columns].
template <class T, class Device, class U, class OtherDevice>
Tensor<T, Device> outer(const Tensor<T, Device>& a, const Tensor<U, OtherDevice>& b) {
  if (a.dim() != 1 || b.dim() != 1) {
    detail::fail<ShapeError>("outer: ", a.shape(), " and ", b.shape(), " are not two vectors");
  }
  return a.unsqueeze(1) * b;
}

/// a * b, summed over pairs of axes: the first of `a_axes` with the first of `b_axes`, and so on. The result has the
/// other axes of a, and then those of b.
template <class T, class Device, class U, class OtherDevice>
Tensor<T, Device> tensordot(const Tensor<T, Device>& a, const Tensor<U, OtherDevice>& b, const Axes& a_axes,
                            const Axes& b_axes) {
  namespace labels = detail::contraction;
  if constexpr (gate<op::Matmul, T, Device, Tensor<U, OtherDevice>>()) {
    const int count = a_axes.list().rank();
    bool fits = count == b_axes.list().rank();
    detail::checked_axes("tensordot", a_axes, a.shape(), false);
    detail::checked_axes("tensordot", b_axes, b.shape(), false);
    Shape of_b;
    for (int axis = 0; axis < b.dim(); ++axis) of_b.push_back(max_rank + axis);
    labels::LabelSet inner = 0;
    for (int i = 0; fits && i < count; ++i) {
      const int in_a = detail::wrap_axis("tensordot", a_axes.list()[i], a.shape());
      const int in_b = detail::wrap_axis("tensordot", b_axes.list()[i], b.shape());
      fits = a.size(in_a) == b.size(in_b) || a.size(in_a) == 1 || b.size(in_b) == 1;
      of_b[in_b] = in_a;
      inner |= labels::label_bit(in_a);
    }
    if (!fits) {
      detail::fail<ShapeError>("tensordot: axes ", a_axes.list(), " of ", a.shape(), " do not match axes ",
                               b_axes.list(), " of ", b.shape());
    }
    const Shape of_a = labels::first_labels(a.dim());
    Shape output;
    for (const Shape& each : {of_a, of_b}) {
      for (const std::int64_t label : each) {
        if ((inner & labels::label_bit(label)) == 0) output.push_back(label);
      }
    }
    const auto left = labels::Labelled<T, Device>::of(a, of_a), right = labels::Labelled<T, Device>::of(b, of_b);
    return labels::contract(left.summed(~inner | right.set()), right.summed(~inner | left.set()), ~inner, output)
        .arranged(output);
  }
  return {};
}

/// The same over the last `count` axes of a and the first `count` of b.
template <class T, class Device, class U, class OtherDevice>
Tensor<T, Device> tensordot(const Tensor<T, Device>& a, const Tensor<U, OtherDevice>& b, Integer count = 2) {
  if (count < 0 || count > a.dim() || count > b.dim()) {
    detail::fail<ShapeError>("tensordot: ", a.shape(), " and ", b.shape(), " do not both have ", count, " axes");
  }
  Shape last;
  for (std::int64_t axis = a.dim() - count; axis < a.dim(); ++axis) last.push_back(axis);
  return tensordot(a, b, last, detail::contraction::first_labels(last.rank()));
}

}  // namespace tensorlab
