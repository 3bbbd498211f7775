// A Tensor over memory that its user owns.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab {

struct FromBlobOptions {
  std::optional<Shape> strides = std::nullopt;  ///< In elements, and none below 0. Contiguous by default.
  /// Kept until the last tensor over the memory is gone. Without it, the memory must outlive them all, including those
  /// that a gradient graph has saved.
  std::shared_ptr<const void> owner = nullptr;
};

namespace detail {

template <class Device>
void release_owner(void* held, void* /*data*/, std::size_t /*bytes*/) {
  const std::unique_ptr<std::shared_ptr<const void>> owner(static_cast<std::shared_ptr<const void>*>(held));
  if constexpr (requires { &RuntimeOf<Device>::release_imported; }) {
    if (owner->use_count() > 0) RuntimeOf<Device>::release_imported(Device::slot, std::move(*owner));
  }
}

}  // namespace detail

/// Shares `data`, which must lie in the memory of `Device`: from_blob<Cuda<0>>(pointer, {2, 3}). Writes through the
/// pointer are not noticed by the check for tensors that changed before backward. On Cuda, letting go of an owner waits
/// for the GPU, as cudaFree does, since queued kernels may still use the memory. While a CUDA graph is being captured,
/// the owner is kept for longer instead.
template <class Device = Cpu, class T>
Tensor<T, Device> from_blob(T* data, const Shape& shape, FromBlobOptions options = {}) {
  if constexpr (gate<op::Copy, T, Device>()) {
    const std::int64_t bytes = detail::checked_bytes("from_blob", shape, sizeof(T));
    const Shape strides = options.strides.value_or(detail::contiguous_strides(shape));
    if (strides.rank() != shape.rank() || std::ranges::any_of(strides, [](std::int64_t step) { return step < 0; })) {
      detail::fail<ShapeError>("from_blob: shape ", shape, " needs a stride of at least 0 for each axis, not ",
                               strides);
    }
    if ((data == nullptr && bytes > 0) ||
        reinterpret_cast<std::uintptr_t>(data) % alignof(detail::Word<sizeof(T)>) != 0) {
      detail::fail("from_blob: the data of ", shape, " is null, or not aligned for ", dtype_name<T>());
    }
    Memory memory;
    if (data != nullptr) {
      memory =
          Memory(data, {&detail::release_owner<Device>, new std::shared_ptr<const void>(std::move(options.owner))});
    }
    auto storage = std::make_shared<detail::Storage>(std::move(memory));
    storage->foreign = true;
    return Tensor<T, Device>(detail::Handle(std::move(storage), 0, shape, strides));
  }
  return {};
}

}  // namespace tensorlab
