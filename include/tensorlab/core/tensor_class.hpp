// The Tensor class. Include core/tensor.hpp, which also defines its members.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <utility>
#include <vector>

#include "tensorlab/base/arguments.hpp"
#include "tensorlab/base/device.hpp"
#include "tensorlab/base/dtype.hpp"
#include "tensorlab/base/view.hpp"
#include "tensorlab/core/graph.hpp"
#include "tensorlab/core/hook_handle.hpp"
#include "tensorlab/core/slice.hpp"

// nvcc's front end also warns when a reference to a [[nodiscard]] class is dropped, as every assignment does. The host
// compiler behind it still warns of the real cases.
#if defined(__NVCC__)
#pragma nv_diag_suppress 2810
#endif

namespace tensorlab {

namespace detail {

template <class Value>
void refuse_assignment() {
  constexpr bool has_effect = std::is_void_v<Value>;
  static_assert(has_effect,
                "tensorlab: assigning to a temporary tensor would change nothing; to write into a view or a gradient, "
                "use x[...] = y, .copy_(y) or .fill_(value)");
}

}  // namespace detail

struct BackwardOptions {
  bool retain_graph = false;  ///< Keep the graph for another backward.
};

/// A shared handle to strided elements of dtype T on `Device`. Copies refer to the same tensor; `clone` copies data.
/// An axis below 0 counts from the end.
template <class T = float, class Device = Cpu>
class [[nodiscard]] Tensor {
  static_assert(is_dtype<T>,
                "tensorlab: not a dtype; use bool, std::intN_t, std::uintN_t, half, bf16, float, double "
                "or std::complex");

 public:
  using value_type = T;
  using device_type = Device;
  /// The same kind of value with another dtype or device; Padded has it too.
  template <class U, class OtherDevice = Device>
  using rebind = Tensor<U, OtherDevice>;

  /// An undefined tensor, like Python's None.
  Tensor() = default;
  explicit Tensor(detail::Handle handle) : handle_(std::move(handle)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Makes this handle refer to another tensor. To write elements, use a subscript, `copy_` or `fill_`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// Internal: says that assigning to a temporary would do nothing.
  template <class Value = Tensor>
  void operator=(Value&& /*value*/) const&& {  // NOLINT(misc-unconventional-assign-operator)
    detail::refuse_assignment<Value>();
  }

  [[nodiscard]] bool defined() const { return handle_.get() != nullptr; }
  [[nodiscard]] const Shape& shape() const { return state().shape; }
  [[nodiscard]] const Shape& strides() const { return state().strides; }
  [[nodiscard]] int dim() const { return shape().rank(); }
  [[nodiscard, gnu::noinline]] std::int64_t size(Axis axis) const {
    return shape()[detail::wrap_axis("size", axis, shape())];
  }
  [[nodiscard]] std::int64_t stride(Axis axis) const { return strides()[detail::wrap_axis("stride", axis, shape())]; }
  [[nodiscard]] std::int64_t numel() const { return shape().numel(); }
  [[nodiscard, gnu::noinline]] bool is_contiguous() const {
    return detail::same_layout(shape(), strides(), detail::contiguous_strides(shape()));
  }

  /// The first element, in the device's memory. Null if the tensor is undefined or on Meta. To write to a weight of a
  /// half, bf16 or quantised layer, call it again each time, since that is how the layer learns of the change.
  [[nodiscard, gnu::noinline]] T* data() const {
    if (!is_meta<Device> && handle_ && handle_->storage->is_prepared) detail::outdate_prepared(handle_->storage);
    return address(true);
  }
  /// For kernels: the elements to read, and those to write.
  [[nodiscard]] View<const T> input() const { return {address(false), shape(), strides()}; }
  [[nodiscard]] View<T> output() const { return {data(), shape(), strides()}; }

  // Reading. On Cuda, `item` and `to_vector` wait for the device.

  /// The only element.
  [[nodiscard]] T item() const;
  /// All elements, the last axis fastest.
  [[nodiscard]] std::vector<T> to_vector() const;
  /// One element of a Cpu tensor.
  [[nodiscard]] const T at(const Shape& index) const;

  // Views share the elements, and pass gradients on.

  /// One size may be -1. Copies only if no strides can give that shape.
  [[nodiscard]] Tensor reshape(Shape sizes) const;
  /// Merges the axes from `first` to `last`, inclusive.
  [[nodiscard]] Tensor flatten(Axis first = 0, Axis last = -1) const;
  [[nodiscard]] Tensor unsqueeze(Axis axis) const;
  /// Removes `axis` if its size is 1.
  [[nodiscard]] Tensor squeeze(Axis axis) const;
  [[nodiscard]] Tensor permute(const Shape& axes) const;
  [[nodiscard]] Tensor transpose(Axis a, Axis b) const;
  /// Python's x[start:stop:step] along `axis`, for a positive step.
  [[nodiscard]] Tensor slice(Axis axis, Integer start, Integer stop = to_end, Integer step = 1) const;
  /// Python's x[index] along `axis`, which is removed.
  [[nodiscard]] Tensor select(Axis axis, Integer index) const;

  // Subscripts give a `Subscript`: a tensor that can also be assigned to. They need ops/subscript.hpp.

  /// Python's x[2] and x[1:5], as `x[2]` and `x[Slice{1, 5}]`. It is a view.
  [[nodiscard]] auto operator[](const detail::ViewItem& item) const { return (*this)[{item}]; }
  /// Python's x[:, 1:5] and x[..., None, i], as `x[{all_, Slice{1, 5}}]` and `x[{ellipsis, newaxis, i}]`. It is a view.
  [[nodiscard]] auto operator[](std::initializer_list<detail::ViewItem> items) const {
    return detail::Subscripting<Tensor>::view(*this, items);
  }
  /// Python's x[index] and x[mask]. It is a copy. With a mask its size depends on the data, so it waits for a Cuda
  /// device.
  template <detail::TensorLike Index>
  [[nodiscard]] auto operator[](const Index& index) const {
    return detail::Subscripting<Tensor>::by_tensor(*this, index);
  }
  /// Python's x[rows, columns] and x[:, mask], as `x[{rows, columns}]` and `x[{all_, mask}]`. It is a copy.
  template <class = void>
  [[nodiscard]] auto operator[](std::initializer_list<detail::IndexItem<Device>> items) const {
    return detail::Subscripting<Tensor>::copy(*this, items);
  }

  /// This tensor if it is contiguous, else a contiguous copy.
  [[nodiscard]] Tensor contiguous() const;
  /// A copy with the same order of axes in memory.
  [[nodiscard]] Tensor clone() const;

  // In place. These throw if this tensor or the source needs a gradient, except under NoGrad.

  const Tensor& fill_(Element<T> value) const;
  const Tensor& zero_() const { return fill_(T(0)); }
  /// `source` broadcasts to this shape.
  template <class U, class OtherDevice>
  const Tensor& copy_(const Tensor<U, OtherDevice>& source) const;

  // Gradients.

  [[nodiscard]] bool requires_grad() const { return handle_ && handle_->node; }
  /// Makes this tensor a leaf that collects a gradient, or stops that.
  const Tensor& requires_grad_(bool wanted = true) const&;
  Tensor requires_grad_(bool wanted = true) const&& { return requires_grad_(wanted); }
  /// The same elements, outside the graph.
  [[nodiscard]] Tensor detach() const;
  /// Adds the gradient of this one-element tensor to every leaf that it depends on.
  void backward(BackwardOptions options = {}) const;
  /// The same for the sum of `gradient` * this.
  void backward(const Tensor& gradient, BackwardOptions options = {}) const;
  /// A leaf's gradient; undefined if none arrived since `zero_grad`. One that you keep past that keeps its values.
  [[nodiscard]] Tensor grad() const;
  void zero_grad() const;
  /// Makes a leaf collect its gradient in `buffer`, which has its shape and strides and may be part of a larger one.
  void set_grad_buffer(const Tensor& buffer) const;
  /// Calls `hook` with a leaf's gradient in each backward, as soon as it is whole.
  void on_grad_ready(std::function<void(const Tensor&)> hook) const;
  /// Calls `hook` with the gradient that each backward pass brings to this tensor. It returns nothing, or a tensor of
  /// that shape, which then takes the gradient's place. It must not change the gradient in place.
  template <class Hook>
  HookHandle register_hook(Hook hook) const;
  /// Makes `grad()` work for a tensor that is no leaf.
  void retain_grad() const;

  /// Internal.
  [[nodiscard]] const detail::Handle& handle() const& { return handle_; }
  /// Internal.
  [[nodiscard]] detail::Handle handle() && { return std::move(handle_); }

 private:
  [[nodiscard, gnu::noinline]] T* address(bool is_for_writing) const {
    if (is_meta<Device> || !handle_) return nullptr;
    if (handle_->storage->is_packed) handle_->storage->unpack(*handle_->storage, is_for_writing);
    if (!handle_->storage->memory) return nullptr;
    if (handle_->storage->deferred) detail::run_deferred(handle_->storage);
    return static_cast<T*>(handle_->storage->memory.get()) + handle_->offset;
  }

  [[nodiscard]] detail::TensorData& state() const {
    if (!handle_) detail::fail("Tensor: it is undefined (default-constructed, moved from, or an absent gradient)");
    return *handle_;
  }

  detail::Handle handle_;
};

}  // namespace tensorlab
