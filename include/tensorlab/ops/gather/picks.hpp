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
  static_assert(
      is_integer<DtypeOf<Index>>,
      "tensorlab: indices must have an integer dtype; convert indices or class labels with cast<std::int64_t>(x)");
  if constexpr (is_integer<DtypeOf<Index>>) return gate<op::Copy, DtypeOf<Index>, Device, Index>();
  return false;
}

/// Which elements are picked along `axis` of a tensor of shape `source`.
template <class Device>
class Picks {
 public:
  /// `index` has the rank of `source`, and broadcasts to it on the other axes.
  Picks(const IndexedBy& by, const Shape& source, int axis, const Tensor<std::int64_t, Device>& index)
      : by_(by), picked_(source), axis_(along_axis(source, axis)) {
    picked_[axis] = index.size(axis);
    index_ = {by.op, expanded(by.op, index, picked_).reshape({axis_.outer, picked_[axis], axis_.inner})};
  }

  // The tensors below may have any strides, and any shape that has the same elements in the same order.

  template <class T>
  [[nodiscard]] Tensor<T, Device> gather(const Tensor<T, Device>& source, T filler = T(0)) const {
    auto result = allocate<T, Device>(picked_);
    if (result.numel() == 0) return result;
    const auto block = reshaped_alias(source, block_shape());
    launch<op::Gather, T, Device>(result.data(), block.input().data, at(block.strides()), filler);
    return result;
  }

  template <class T>
  void add_to(const Tensor<T, Device>& target, const Tensor<T, Device>& picked) const {
    write<op::ScatterAdd>(target, packed(picked));
  }

  template <class T>
  void combine_with(const Tensor<T, Device>& target, const Tensor<T, Device>& picked, Combine f) const {
    write<op::ScatterReduce>(target, packed(picked), f);
  }

  /// Where indices repeat, the last counts on Cpu and any on Cuda; see `without_repeats`.
  template <class T>
  void copy_to(const Tensor<T, Device>& target, const Tensor<T, Device>& picked) const {
    const auto block = reshaped_alias(picked, index_->shape());
    write<op::Scatter>(target, block, block_strides(block.strides()));
  }

  template <class T>
  void fill(const Tensor<T, Device>& target, T value) const {
    copy_to(target, expanded(by_.op, filled<T, Device>({}, value), picked_));
  }

  /// `gather` inside the graph.
  template <class T>
  [[nodiscard]] Tensor<T, Device> take(const Tensor<T, Device>& source, T filler = T(0)) const {
    if constexpr (is_complex<T>) refuse_complex_gradient(by_.op, source);
    auto result = gather(source, filler);
    if constexpr (is_floating<T>) {
      const auto map = [picks = *this, shape = source.shape()](const Tensor<T, Device>& grad, Direction direction) {
        if (direction == Direction::forward) return picks.gather(grad);
        const auto sums = filled<Precise<T>, Device>(shape, 0);
        picks.add_to(sums, cast<Precise<T>>(grad));
        return cast<T>(sums);
      };
      attach_gradient(by_.op, result, LinearMap{map}, source);
    }
    return result;
  }

  /// The same picks, but of those that name one element, all except the last are skipped.
  [[nodiscard]] Picks without_repeats() const {
    if (index_->numel() == 0) return *this;
    // Along an axis over which the index is broadcast, one line stands for all.
    const std::int64_t outer = index_->stride(0) == 0 ? 1 : axis_.outer;
    const std::int64_t inner = index_->stride(2) == 0 ? 1 : axis_.inner;
    const auto last = allocate<std::int64_t, Device>({outer, axis_.size, inner});
    const auto kept = allocate<std::int64_t, Device>({outer, index_->size(1), inner});
    Indexing lines = at(last.strides());
    lines.outer = outer;
    lines.inner = inner;
    for (const auto pass : {KeepLast::Pass::enter, KeepLast::Pass::compete, KeepLast::Pass::keep}) {
      launch<KeepLast, std::int64_t, Device>(kept.numel(), KeepLast{kept.data(), last.data(), lines, pass});
    }
    Picks result = *this;
    result.by_.problem = nullptr;
    result.index_ = {by_.op, expanded(by_.op, kept, index_->shape())};
    return result;
  }

 private:
  static BlockStrides block_strides(const Shape& strides) { return {strides[0], strides[1], strides[2]}; }

  [[nodiscard]] Shape block_shape() const { return {axis_.outer, axis_.size, axis_.inner}; }

  [[nodiscard]] Indexing at(const Shape& strides) const {
    return {axis_,       index_->size(1),       index_->data(), block_strides(index_->strides()),
            by_.problem, block_strides(strides)};
  }

  template <class Op, class T, class... Rest>
  void write(const Tensor<T, Device>& target, const Tensor<T, Device>& picked, const Rest&... rest) const {
    if (picked.numel() == 0) return;
    const auto block = reshaped_alias(target, block_shape());
    launch<Op, T, Device>(block.data(), picked.input().data, at(block.strides()), rest...);
    if (block.handle()->storage == target.handle()->storage) return;
    launch<op::Copy, T, Device>(target.output(), reshaped_alias(block, target.shape()).input());
  }

  IndexedBy by_;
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
