// Sharing tensors with other frameworks through DLPack, without a copy. Neither direction orders streams.
#pragma once

#if !__has_include(<dlpack/dlpack.h>)
#error "tensorlab needs dlpack: apt install libdlpack-dev, or conda install dlpack"
#endif

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensorlab/backend/cards.hpp"
#include "tensorlab/core/from_blob.hpp"

namespace tensorlab {
namespace detail::dlpack {

template <class T>
DLDataType dtype_of() {
  constexpr std::uint8_t bool_code = 6;  // kDLBool, which headers before 0.8 lack
  std::uint8_t code = std::is_signed_v<T> ? kDLInt : kDLUInt;
  if (std::is_same_v<T, bool>) code = bool_code;
  if (is_floating<T>) code = std::is_same_v<T, bf16> ? kDLBfloat : kDLFloat;
  if (is_complex<T>) code = kDLComplex;
  return {code, 8 * sizeof(T), 1};
}

template <class T>
bool is(const DLDataType& given) {
  return given.code == dtype_of<T>().code && given.bits == dtype_of<T>().bits && given.lanes == 1;
}

inline std::string name_of(const DLDataType& given) {
  std::string name =
      message("type code ", +given.code, " with ", +given.bits, " bits in ", count_of(given.lanes, "lane"));
  AllTypes::for_each([&]<class T>(std::type_identity<T>) {
    if (is<T>(given)) name = dtype_name<T>();
  });
  return name;
}

template <class Device>
DLDevice device_of() {
  static_assert(!is_meta<Device>, "tensorlab: a Meta tensor has no data to share");
  if constexpr (std::is_same_v<typename Device::backend, backend::Cuda>) return {kDLCUDA, card_of_slot(Device::slot)};
  return {kDLCPU, 0};
}

inline std::string name_of(const DLDevice& device) {
  if (device.device_type == kDLCUDA) return message("cuda:", device.device_id);
  return device.device_type == kDLCPU ? "cpu" : message("a device of type ", static_cast<int>(device.device_type));
}

struct Export {
  DLManagedTensor managed;
  Handle tensor;
  std::vector<std::int64_t> shape, strides;
};

}  // namespace detail::dlpack

namespace io {

/// The consumer calls the result's deleter when it is done; until then the memory lives. No gradient passes.
template <class T, class Device>
DLManagedTensor* to_dlpack(const Tensor<T, Device>& x) {
  using detail::dlpack::Export;
  auto* const held = new Export{
      {}, x.detach().handle(), {x.shape().begin(), x.shape().end()}, {x.strides().begin(), x.strides().end()}};
  held->managed = {{x.data(), detail::dlpack::device_of<Device>(), x.dim(), detail::dlpack::dtype_of<T>(),
                    held->shape.data(), held->strides.data(), 0},
                   held,
                   [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  x.handle()->storage->is_exported = true;
  return &held->managed;
}

/// Takes over `managed`, whose dtype and device must be T and `Device`. If this throws, the caller still owns it.
template <class T = float, class Device = Cpu>
Tensor<T, Device> from_dlpack(DLManagedTensor* managed) {
  namespace dlpack = detail::dlpack;
  if (managed == nullptr) detail::fail("from_dlpack: the tensor is null");
  const DLTensor& given = managed->dl_tensor;
  if (!dlpack::is<T>(given.dtype)) {
    detail::fail("from_dlpack: the tensor holds ", dlpack::name_of(given.dtype), ", not ", dtype_name<T>());
  }
  const DLDevice found = given.device.device_type == kDLCUDAHost ? DLDevice{kDLCPU, 0} : given.device;
  if (dlpack::name_of(found) != dlpack::name_of(dlpack::device_of<Device>())) {
    detail::fail<DeviceError>("from_dlpack: the tensor is on ", dlpack::name_of(found), ", but ", Device::name(),
                              " is ", dlpack::name_of(dlpack::device_of<Device>()));
  }
  if (given.ndim < 0 || given.ndim > max_rank) {
    detail::fail<ShapeError>("from_dlpack: the tensor has ", given.ndim, " axes, and at most ", max_rank, " fit");
  }
  // It is filled only when nothing can throw any more.
  const std::shared_ptr<DLManagedTensor*> owner(new DLManagedTensor*(), [](DLManagedTensor** held) {
    if (*held != nullptr && (*held)->deleter != nullptr) (*held)->deleter(*held);
    delete held;
  });
  FromBlobOptions options{.owner = owner};
  if (given.strides != nullptr) options.strides = Shape(std::span(given.strides, given.ndim));
  auto* const data = given.data != nullptr ? static_cast<std::byte*>(given.data) + given.byte_offset : nullptr;
  auto result = from_blob<Device>(reinterpret_cast<T*>(data), Shape(std::span(given.shape, given.ndim)), options);
  *owner = managed;
  return result;
}

}  // namespace io
}  // namespace tensorlab
