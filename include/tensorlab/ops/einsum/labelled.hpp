// Tensors whose axes have labels, and how two of them become the operands of one batched matrix product.
#pragma once

#include "tensorlab/ops/einsum/equation.hpp"
#include "tensorlab/ops/matmul.hpp"

namespace tensorlab::detail::contraction {

inline LabelSet set_of(const Shape& labels) {
  LabelSet set = 0;
  for (const std::int64_t label : labels) set |= label_bit(label);
  return set;
}

/// Where `label` first stands, or the number of labels.
inline int place_of(const Shape& labels, std::int64_t label) {
  int place = 0;
  while (place < labels.rank() && labels[place] != label) ++place;
  return place;
}

inline Shape joined(Shape first, const Shape& second) {
  for (const std::int64_t value : second) first.push_back(value);
  return first;
}

/// 0, 1, and so on.
inline Shape first_labels(int count) {
  Shape labels;
  while (labels.rank() < count) labels.push_back(labels.rank());
  return labels;
}

/// No label repeats. Axes of size 1 are left out, which is how they broadcast.
template <class T, class Device>
struct Labelled {
  Tensor<T, Device> values;
  Shape labels;

  static Labelled of(const Tensor<T, Device>& x, Shape labels) {
    Shape sizes = x.shape();
    for (int axis = x.dim() - 1; axis >= 0; --axis) {
      if (sizes[axis] != 1) continue;
      sizes.erase(axis);
      labels.erase(axis);
    }
    return {sizes == x.shape() ? x : x.reshape(sizes), labels};
  }

  [[nodiscard]] LabelSet set() const { return set_of(labels); }

  /// Those of its labels that are among `wanted`, in their order in memory. Merging them then seldom needs a copy.
  [[nodiscard]] Shape among(LabelSet wanted) const {
    Shape found;
    for (const std::int64_t label : reordered(labels, axes_by_stride(values.strides()))) {
      if ((wanted & label_bit(label)) != 0) found.push_back(label);
    }
    return found;
  }

  /// 1 for a label that it lacks.
  [[nodiscard]] Shape sizes_of(const Shape& wanted) const {
    Shape sizes;
    for (const std::int64_t label : wanted) {
      const int axis = place_of(labels, label);
      sizes.push_back(axis < labels.rank() ? values.size(axis) : 1);
    }
    return sizes;
  }

  /// A view with an axis for each label of `order`, which has all of its own.
  [[nodiscard]] Tensor<T, Device> arranged(const Shape& order) const {
    if (order == labels) return values;
    Shape axes;
    for (const std::int64_t label : order) {
      if (const int axis = place_of(labels, label); axis < labels.rank()) axes.push_back(axis);
    }
    return values.permute(axes).reshape(sizes_of(order));
  }

  /// Summed over the labels that are not `kept`.
  [[nodiscard]] Labelled summed(LabelSet kept) const {
    Shape axes;
    Shape rest;
    for (int axis = 0; axis < labels.rank(); ++axis) {
      if ((kept & label_bit(labels[axis])) != 0) {
        rest.push_back(labels[axis]);
      } else {
        axes.push_back(axis);
      }
    }
    return axes.empty() ? *this : Labelled{sum(values, axes), rest};
  }
};

/// Calls `f` with [batch, rows, depth] and [batch, columns, depth] for a result [batch, rows, columns]. The depth is
/// the labels `inner`. An axis that only one operand has joins its rows or columns, so neither is repeated to
/// broadcast.
template <class T, class Device, class F>
Labelled<T, Device> with_matrices(const Labelled<T, Device>& a, const Labelled<T, Device>& b, LabelSet inner,
                                  const F& f) {
  const auto& larger = a.values.numel() >= b.values.numel() ? a : b;
  const Shape batch = larger.among(a.set() & b.set() & ~inner);
  const Shape depth = larger.among(inner);
  const Shape rows = a.among(~b.set());
  const Shape columns = b.among(~a.set());
  const auto matrices = [&](const Labelled<T, Device>& x, const Shape& own) {
    return x.arranged(joined(joined(batch, own), depth))
        .reshape({x.sizes_of(batch).numel(), x.sizes_of(own).numel(), x.sizes_of(depth).numel()});
  };
  const Shape leading = joined(batch, rows);
  return {f(matrices(a, rows), matrices(b, columns)).reshape(joined(a.sizes_of(leading), b.sizes_of(columns))),
          joined(leading, columns)};
}

/// a * b, summed over the labels that both have and that are not `kept`. Where it is free to, it lays the result out
/// in `order`.
template <class T, class Device>
Labelled<T, Device> contract(const Labelled<T, Device>& a, const Labelled<T, Device>& b, LabelSet kept,
                             const Shape& order) {
  using Values = Tensor<T, Device>;
  const LabelSet inner = a.set() & b.set() & ~kept;
  LabelSet last = 0;
  Shape labels;
  for (const std::int64_t label : order) {
    if (((a.set() | b.set()) & label_bit(label)) == 0) continue;
    labels.push_back(label);
    last = label_bit(label);
  }
  if (inner == 0) {
    labels = joined(labels, a.among(~set_of(labels)));
    labels = joined(labels, b.among(~set_of(labels)));
    return {a.arranged(labels) * b.arranged(labels), labels};
  }
  const auto multiply = [](const Values& left, const Values& right) {
    // Dot products would leave most of a matrix product's tile idle.
    if (left.size(1) == 1 && right.size(1) == 1) {
      return cast<T>(sum(cast<Precise<T>>(left) * cast<Precise<T>>(right), 2));
    }
    return batched_product(left, right.transpose(1, 2));
  };
  const bool a_gives_columns = (last & ~b.set()) != 0 && (b.set() & ~a.set()) != 0;
  return a_gives_columns ? with_matrices(b, a, inner, multiply) : with_matrices(a, b, inner, multiply);
}

}  // namespace tensorlab::detail::contraction
