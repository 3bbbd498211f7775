// Picking along one axis with its gradient, which all indexing ops stand on.
#pragma once

#include <utility>

#include "tensorlab/ops/elementwise/map.hpp"
#include "tensorlab/ops/gather/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/gather/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/gather/cuda.cuh"
#endif

/// An op's name and its fault for a bad index. Both are literals, since a Cuda kernel's fault is worded much later.
#define TENSORLAB_INDEXED_BY(op) \
  ::tensorlab::detail::IndexedBy{op, op ": index {} is out of range for an axis of size {}"}

namespace tensorlab::detail {

struct IndexedBy {
  const char* op;
  const char* problem = nullptr;  ///< As in Indexing.
};

template <class Device, Operand Index>
constexpr bool check_is_index() {
  static_assert(is_integer<DtypeOf<Index>>, "tensorlab: indices must have an integer dtype");
  if constexpr (is_integer<DtypeOf<Index>>) return gate<op::Copy, DtypeOf<Index>, Device, Index>();
  return false;
}

/// Which elements are picked along `axis` of a tensor of shape `source`.
template <class Device>
class Picks {
 public:
  /// `index` has the rank of `source`, and broadcasts to it on the other axes.
  Picks(const IndexedBy& by, const Shape& source, int axis, const Tensor<std::int64_t, Device>& index)
      : by_(by), source_(source), picked_(source), axis_(along_axis(source, axis)) {
    picked_[axis] = index.size(axis);
    index_ = {by.op, expanded(by.op, index, picked_).reshape({axis_.outer, picked_[axis], axis_.inner})};
  }

  template <class T>
  [[nodiscard]] Tensor<T, Device> gather(const Tensor<T, Device>& source, T filler = T(0)) const {
    auto result = allocate<T, Device>(picked_);
    if (result.numel() > 0) launch<op::Gather, T, Device>(result.data(), packed(source).input().data, at(), filler);
    return result;
  }

  /// `target` is contiguous.
  template <class T>
  void add_to(const Tensor<T, Device>& target, const Tensor<T, Device>& picked) const {
    if (picked.numel() > 0) launch<op::ScatterAdd, T, Device>(target.data(), packed(picked).input().data, at());
  }

  /// `gather` inside the graph.
  template <class T>
  [[nodiscard]] Tensor<T, Device> take(const Tensor<T, Device>& source, T filler = T(0)) const {
    if constexpr (is_complex<T>) refuse_complex_gradient(by_.op, source);
    auto result = gather(source, filler);
    if constexpr (is_floating<T>) {
      const auto map = [picks = *this](const Tensor<T, Device>& grad, Direction direction) {
        if (direction == Direction::forward) return picks.gather(grad);
        const auto sums = filled<Precise<T>, Device>(picks.source_, 0);
        picks.add_to(sums, cast<Precise<T>>(grad));
        return cast<T>(sums);
      };
      attach_gradient(by_.op, result, LinearMap{map}, source);
    }
    return result;
  }

 private:
  [[nodiscard]] Indexing at() const {
    const Shape& steps = index_->strides();
    return {axis_, index_->size(1), index_->data(), {steps[0], steps[1], steps[2]}, by_.problem};
  }

  IndexedBy by_;
  Shape source_;
  Shape picked_;
  AlongAxis axis_;
  Saved<std::int64_t, Device> index_;
};

/// The shape of `rank` ones, but for `size` at `axis`.
inline Shape along(int rank, int axis, std::int64_t size) {
  Shape shape;
  for (int i = 0; i < rank; ++i) shape.push_back(i == axis ? size : 1);
  return shape;
}

}  // namespace tensorlab::detail
