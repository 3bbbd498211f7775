// The tensors that a module holds: parameters, which are trained, and buffers, which are only saved.
#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/placement.hpp"
#include "tensorlab/nn/module/registry.hpp"

namespace tensorlab {
namespace detail {

void mark_as_state(TensorData& tensor, std::string_view dtype);

/// For whoever has held a model's tensors since they had that revision.
void check_revision(const char* holder, const Handle& tensor, std::uint32_t revision);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void check_revision(const char* holder, const Handle& tensor, std::uint32_t revision) {
  if (tensor->revision == revision) return;
  fail(holder, ": the layer of the parameter ", tensor->shape,
       " has got or lost an adapter or a weight's norm since this was made; make a new ", holder);
}

[[gnu::noinline]] TENSORLAB_COMPILED void mark_as_state(TensorData& tensor, std::string_view dtype) {
  tensor.is_state = true;
  Storage& storage = *tensor.storage;
  if (storage.weight_count == 0 && tensor.offset == 0 && dtype == "float") storage.weight_count = tensor.shape.numel();
  if (storage.foreign || (storage.entry && storage.entry->use() != MemoryUse::activations)) return;
  storage.list_as(MemoryUse::weights, tensor.shape, dtype);
}
#endif

}  // namespace detail

namespace nn {

/// Saved with a module, but not trained. Move-only, so that copying a layer cannot tie two by accident.
template <class T = float, class Device = Cpu>
class Buffer : public Tensor<T, Device> {
 public:
  /// Undefined, and then left out of the module's list.
  Buffer() { detail::StateRegistry::add(this, &this->handle()); }
  /// Shares the elements of `values`, unless they are not dense.
  [[gnu::noinline]] Buffer(const Tensor<T, Device>& values);
  Buffer(Buffer&& other) noexcept : Buffer() { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Tensor<T, Device>::operator=(static_cast<Tensor<T, Device>&&>(other));
    detail::note_place(this->handle());
    return *this;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { detail::StateRegistry::remove(this); }
};

template <class T, class Device>
Buffer<T, Device>::Buffer(const Tensor<T, Device>& values) : Buffer() {
  Tensor<T, Device>::operator=(detail::packed_dense(values).detach());
  detail::mark_as_state(*this->handle(), dtype_name<T>());
}

/// A trained weight: a leaf that collects a gradient, unless it is frozen with `requires_grad_(false)`.
template <class T = float, class Device = Cpu>
class Parameter : public Buffer<T, Device> {
 public:
  Parameter() = default;
  Parameter(const Tensor<T, Device>& values);

  /// Once it has values, it takes new ones in place, so that optimizers and ties keep their hold.
  template <std::derived_from<Tensor<T, Device>> Values>
    requires(!std::derived_from<Values, Buffer<T, Device>>)
  Parameter& operator=(const Values& values) {
    if (!this->defined()) {
      *this = Parameter(values);
      return *this;
    }
    if (this->shape() != values.shape()) {
      detail::fail<ShapeError>("Parameter: ", this->shape(), " cannot take the values ", values.shape(),
                               "; assign a new nn::Parameter, before any optimizer is made");
    }
    const NoGrad no_grad;
    this->copy_(values);
    return *this;
  }

  /// Makes this the same weight as `other`. It is then stepped and saved once, under the first of its names.
  void tie_to(const Parameter& other) {
    if (this->defined() && this->shape() != other.shape()) {
      detail::fail<ShapeError>("tie_to: a parameter ", this->shape(), " cannot be tied to ", other.shape());
    }
    static_cast<Tensor<T, Device>&>(*this) = other;
  }
};

template <class T, class Device>
Parameter<T, Device>::Parameter(const Tensor<T, Device>& values) : Buffer<T, Device>(values) {
  this->requires_grad_();
  detail::note_place(this->handle());
}

}  // namespace nn

namespace detail {

template <class M>
concept StateTensor = Operand<M> && std::is_base_of_v<nn::Buffer<DtypeOf<M>, DeviceOf<M>>, M>;

template <class M>
concept ParameterTensor = StateTensor<M> && std::is_base_of_v<nn::Parameter<DtypeOf<M>, DeviceOf<M>>, M>;

}  // namespace detail
}  // namespace tensorlab
