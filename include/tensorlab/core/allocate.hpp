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

template <class Device>
Memory allocate_bytes([[maybe_unused]] int slot, std::size_t bytes) {
  if constexpr (is_meta<Device>) {
    return meta_allocator<Device>.allocate(bytes);
  } else {
    return RuntimeOf<Device>::allocate(slot, bytes);
  }
}

template <class Device>
bool is_being_captured() {
  if constexpr (has_graphs<Device>) {
    return stream_is_capturing(RuntimeOf<Device>::context(Device::slot));
  }
  return false;
}

/// `strides` must be dense.
template <class T, class Device>
Tensor<T, Device> allocate(const Shape& shape, const Shape& strides) {
  constexpr std::string_view dtype = dtype_name<T>();
  return Tensor<T, Device>(new_tensor(&allocate_bytes<Device>, Device::slot, shape, strides, dtype, sizeof(T)));
}

template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> allocate(const Shape& shape) {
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
  return Tensor<T, Device>(x.handle().alias(shape, strides, skip));
}

template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> copied(const Tensor<T, Device>& x, const Shape& strides) {
  auto result = allocate<T, Device>(x.shape(), strides);
  launch<op::Copy, T, Device>(result.output(), x.input());
  return result;
}

/// As `x.data()`, but it does not count as a write.
template <class T, class Device>
const T* data_to_read(const Tensor<T, Device>& x) {
  return x.defined() ? x.input().data : nullptr;
}

/// x's elements, contiguous, for a kernel to read.
template <class T, class Device>
[[gnu::noinline]] Tensor<T, Device> packed(const Tensor<T, Device>& x) {
  return !x.defined() || x.is_contiguous() ? x : copied(x, contiguous_strides(x.shape()));
}

template <class T, class Device>
Tensor<T, Device> packed_dense(const Tensor<T, Device>& x) {
  return is_dense(x.shape(), x.strides()) ? x : packed(x);
}

/// Whether nobody else can see x's elements, so that an op may write its result over them. Whoever saved
/// a tensor that has a recipe sees it without holding it.
template <class T, class Device>
bool is_exclusive(const Tensor<T, Device>& x) {
  return x.handle().use_count() == 1 && x.handle()->storage.use_count() == 1 && !x.handle()->storage->foreign &&
         x.handle()->storage->recipe.expired() && x.is_contiguous();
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
  RuntimeOf<Device>::download(Device::slot, host, dense.input().data, dense.numel() * sizeof(T));
}

}  // namespace detail

/// The bytes that tensors and kernels hold on `Device`.
template <class Device>
MemoryStats memory_stats() {
  return detail::allocator_of<Device>().stats();
}

/// Starts `peak_bytes` again from what is in use now.
template <class Device>
void reset_peak_memory() {
  detail::allocator_of<Device>().reset_peak();
}

/// Returns cached memory to the system. On Cuda it waits for the device.
template <class Device>
void empty_cache() {
  detail::allocator_of<Device>().empty_cache();
}

/// Allocations on `Device` beyond so many bytes throw OutOfMemory. On Cpu that counts the bytes in use, and on Cuda the
/// cache too. `no_memory_limit` lifts it.
template <class Device>
void set_memory_limit(std::int64_t bytes) {
  if (bytes < 0) detail::fail("set_memory_limit: ", bytes, " is not a number of bytes");
  detail::allocator_of<Device>().set_limit(bytes);
}

/// The most that tensors on `Device` could take now, those in use included: the limit, or what the card or the host has
/// left for this process. It empties the cache.
template <class Device>
std::int64_t memory_capacity() {
  empty_cache<Device>();
  return detail::allocator_of<Device>().capacity();
}

/// Waits for this thread's stream on `Device`, and throws any fault that a kernel found.
template <class Device>
void synchronize() {
  if constexpr (gate<op::Copy, float, Device>() && !is_meta<Device>) {
    detail::RuntimeOf<Device>::synchronize(Device::slot);
  }
}

#if defined(TENSORLAB_HAS_CUDA)
/// Says that `stream`, which x was not made on, uses x. Its memory is then not reused before that work has run.
template <class T, int Slot>
void record_stream(const Tensor<T, Cuda<Slot>>& x, cudaStream_t stream) {
  if (!x.defined()) return;
  const detail::Storage& storage = *x.handle()->storage;
  detail::allocator_of<Cuda<Slot>>().record_use(storage.memory.get(), stream);
  if (storage.is_prepared) record_stream(Tensor<half, Cuda<Slot>>(storage.prepared->values), stream);
}
#endif

}  // namespace tensorlab
