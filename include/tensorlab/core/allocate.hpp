// New tensors, aliases and copies, all outside the gradient graph.
#pragma once

#include "tensorlab/backend/backends.hpp"
#include "tensorlab/core/tensor_class.hpp"

namespace tensorlab {
namespace detail {

template <class Device>
using RuntimeOf = Runtime<typename Device::backend>;

template <class Device>
auto& allocator_of() {
  if constexpr (is_meta<Device>) {
    return meta_allocator<Device>;
  } else {
    return RuntimeOf<Device>::allocator(Device::slot);
  }
}

/// `strides` must be dense.
template <class T, class Device>
Tensor<T, Device> allocate(const Shape& shape, const Shape& strides) {
  Memory memory;
  if constexpr (is_meta<Device>) {
    memory = meta_allocator<Device>.allocate(shape.numel() * sizeof(T));
  } else {
    memory = RuntimeOf<Device>::allocate(Device::slot, shape.numel() * sizeof(T));
  }
  auto storage = std::make_shared<Storage>(std::move(memory));
  return Tensor<T, Device>(std::make_shared<TensorData>(TensorData{std::move(storage), 0, shape, strides, nullptr}));
}

template <class T, class Device>
Tensor<T, Device> allocate(const Shape& shape) {
  checked_bytes("tensor", shape, sizeof(T));
  return allocate<T, Device>(shape, contiguous_strides(shape));
}

/// The strides of x where they are dense, so that a permuted layout survives copies and casts.
template <class T, class Device>
Shape dense_strides(const Tensor<T, Device>& x) {
  return is_dense(x.shape(), x.strides()) ? x.strides() : contiguous_strides(x.shape());
}

template <class T, class Device>
Tensor<T, Device> alias(const Tensor<T, Device>& x, const Shape& shape, const Shape& strides, std::int64_t skip = 0) {
  const TensorData& base = *x.handle();
  return Tensor<T, Device>(
      std::make_shared<TensorData>(TensorData{base.storage, base.offset + skip, shape, strides, nullptr}));
}

template <class T, class Device>
Tensor<T, Device> copied(const Tensor<T, Device>& x, const Shape& strides) {
  auto result = allocate<T, Device>(x.shape(), strides);
  launch<op::Copy, T, Device>(result.output(), x.input());
  return result;
}

/// x's elements, contiguous, for a kernel to read.
template <class T, class Device>
Tensor<T, Device> packed(const Tensor<T, Device>& x) {
  return !x.defined() || x.is_contiguous() ? x : copied(x, contiguous_strides(x.shape()));
}

template <class T, class Device>
Tensor<T, Device> packed_dense(const Tensor<T, Device>& x) {
  return is_dense(x.shape(), x.strides()) ? x : packed(x);
}

/// Whether nobody else can see x's elements, so that an op may write its result over them.
template <class T, class Device>
bool is_exclusive(const Tensor<T, Device>& x) {
  return x.handle().use_count() == 1 && x.handle()->storage.use_count() == 1 && !x.handle()->storage->foreign &&
         x.is_contiguous();
}

/// A contiguous tensor that the caller may overwrite: x itself where it is exclusive, else a copy.
template <class T, class Device>
Tensor<T, Device> writable(Tensor<T, Device> x) {
  const Shape strides = contiguous_strides(x.shape());
  return is_exclusive(x) ? alias(x, x.shape(), strides) : copied(x, strides);
}

template <class T, class Device>
Tensor<T, Device> filled(const Shape& shape, T value) {
  auto result = allocate<T, Device>(shape);
  launch<op::Fill, T, Device>(result.output(), value);
  return result;
}

template <class T, class Device>
void upload(const Tensor<T, Device>& dense, const void* host) {
  if constexpr (!is_meta<Device>)
    RuntimeOf<Device>::upload(Device::slot, dense.data(), host, dense.numel() * sizeof(T));
}

template <class T, class Device>
void download(void* host, const Tensor<T, Device>& dense) {
  static_assert(!is_meta<Device>, "tensorlab: a Meta tensor has a shape but no data to read");
  RuntimeOf<Device>::download(Device::slot, host, dense.data(), dense.numel() * sizeof(T));
}

}  // namespace detail

template <class Device>
MemoryStats memory_stats() {
  return detail::allocator_of<Device>().stats();
}

template <class Device>
void reset_peak_memory() {
  detail::allocator_of<Device>().reset_peak();
}

/// Returns cached memory to the system. On Cuda it waits for the device.
template <class Device>
void empty_cache() {
  detail::allocator_of<Device>().empty_cache();
}

/// Waits for this thread's stream on `Device`, and throws any fault that a kernel found.
template <class Device>
void synchronize() {
  if constexpr (gate<op::Copy, float, Device>() && !is_meta<Device>) {
    detail::RuntimeOf<Device>::synchronize(Device::slot);
  }
}

#if defined(__CUDACC__)
/// Says that `stream`, which x was not made on, uses x. Its memory is then not reused before that work has run.
template <class T, int Slot>
void record_stream(const Tensor<T, Cuda<Slot>>& x, cudaStream_t stream) {
  if (x.defined()) detail::allocator_of<Cuda<Slot>>().record_use(x.handle()->storage->memory.get(), stream);
}
#endif

}  // namespace tensorlab
