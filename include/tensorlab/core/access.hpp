// Reading a Tensor's elements, and changing them in place.
#pragma once

#include <memory>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/autograd.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
void check_writable(const char* op, const Tensor<T, Device>& x) {
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (x.strides()[axis] == 0 && x.shape()[axis] > 1) {
      fail(op, ": elements of the broadcast tensor ", x.shape(), " share memory; clone() it first");
    }
  }
  if (may_overlap_itself(x.shape(), x.strides())) {
    fail(op, ": elements of the overlapping view ", x.shape(), " share memory; clone() it first");
  }
  if (x.handle()->storage->holds_lengths) {
    fail(op, ": the lengths of a Padded are shared, and cannot be changed in place; make a Padded{values, lengths}");
  }
}

template <class T, class Device>
void begin_write(const char* op, const Tensor<T, Device>& x) {
  if (needs_gradient(x)) fail(op, ": the tensor ", x.shape(), " needs a gradient; change it only under NoGrad");
  check_writable(op, x);
  ++x.handle()->storage->version;
}

void end_write(const Storage& storage);

/// Whether a write to one could change the other.
inline bool may_share_memory(const TensorData& a, const TensorData& b) {
  return a.storage == b.storage || a.storage->foreign || b.storage->foreign;
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED void end_write(const Storage& storage) {
  std::unique_lock lock(PaddingKeeper::mutex);
  const std::shared_ptr<const PaddingKeeper> keeper = storage.padding_keeper;
  lock.unlock();
  if (!keeper) return;
  const auto values = keeper->values.lock();
  const auto lengths = keeper->lengths.lock();
  if (values && lengths) keeper->mask(*values, *lengths);
}
#endif

}  // namespace detail

template <class T, class Device>
T Tensor<T, Device>::item() const {
  if (numel() != 1) detail::fail<ShapeError>("item: ", shape(), " is not one element");
  T value{};
  if constexpr (gate<op::Copy, T, Device>()) detail::download(&value, *this);
  return value;
}

template <class T, class Device>
std::vector<T> Tensor<T, Device>::to_vector() const {
  // std::vector<bool> has no array of bool to copy into.
  std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(numel());
  if constexpr (gate<op::Copy, T, Device>()) detail::download(values.data(), detail::packed(*this));
  if constexpr (std::is_same_v<T, bool>) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

template <class T, class Device>
const T Tensor<T, Device>::at(const Shape& index) const {
  constexpr bool on_host = std::is_same_v<Device, Cpu>;
  static_assert(on_host, "tensorlab: at() reads host memory; copy the tensor with to<Cpu>(x) first");
  bool inside = index.rank() == dim();
  std::int64_t offset = 0;
  for (int axis = 0; inside && axis < dim(); ++axis) {
    const std::int64_t position = index[axis] < 0 ? index[axis] + shape()[axis] : index[axis];
    inside = position >= 0 && position < shape()[axis];
    offset += inside ? position * strides()[axis] : 0;
  }
  if (!inside) detail::fail<ShapeError>("at: index ", index, " is out of range for shape ", shape());
  return input().data[offset];
}

template <class T, class Device>
const Tensor<T, Device>& Tensor<T, Device>::fill_(Element<T> value) const {
  const T element = value.checked("fill_");
  detail::begin_write("fill_", *this);
  launch<op::Fill, T, Device>(output(), element);
  detail::end_write(*handle_->storage);
  return *this;
}

template <class T, class Device>
template <class U, class OtherDevice>
const Tensor<T, Device>& Tensor<T, Device>::copy_(const Tensor<U, OtherDevice>& source) const {
  if constexpr (gate<op::Copy, T, Device, Tensor<U, OtherDevice>>()) {
    if (needs_gradient(source)) detail::fail("copy_: the source needs a gradient, which would be lost; detach() it");
    const bool may_overlap = detail::may_share_memory(source.state(), state());
    const Tensor from = may_overlap ? detail::copied(source, detail::dense_strides(source)) : source;
    const Shape steps = detail::broadcast_strides("copy_", from.shape(), from.strides(), shape());
    detail::begin_write("copy_", *this);
    launch<op::Copy, T, Device>(output(), View<const T>{from.data(), shape(), steps});
    detail::end_write(*handle_->storage);
  }
  return *this;
}

}  // namespace tensorlab
