// Max pooling.
#pragma once

#include <optional>

#include "tensorlab/ops/pool/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/pool/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/pool/cuda.cuh"
#endif

namespace tensorlab {

struct MaxPool1dOptions {
  OptionalInteger stride = std::nullopt;  ///< The kernel's size by default.
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  bool ceil_mode = false;  ///< Keeps a last window that passes the end, if it starts inside the input.
};

struct MaxPool2dOptions {
  std::optional<Size2> stride = std::nullopt;  ///< The kernel's size by default.
  Size2 padding = 0;
  Size2 dilation = 1;
  bool ceil_mode = false;  ///< Keeps a last window that passes the end, if it starts inside the input.
};

namespace detail {

template <class Tap, class T, class Device>
struct MaxPoolGradient {
  Sliding geometry;  ///< It points into both tensors of lengths.
  Lengths<Device> lengths, output_lengths;
  Tensor<Tap, Device> winners;

  Tensor<T, Device> operator()(const Tensor<T, Device>& grad) const {
    auto grad_input = allocate<T, Device>(shape_of(geometry.input));
    launch<op::MaxPool, T, Device>(
        MaxPoolBackward<T, Tap>{geometry, grad_input.data(), packed(grad).data(), winners.data()});
    return grad_input;
  }
};

/// `Tap` holds the number of any tap of the window.
template <class Tap, class T, class Device>
Tensor<T, Device> max_pool2d(const Tensor<T, Device>& x, const Sliding& geometry, const Lengths<Device>& lengths,
                             const Lengths<Device>& output_lengths) {
  auto result = allocate<T, Device>(shape_of(geometry.output));
  Tensor<Tap, Device> winners;
  if (needs_gradient(x)) winners = allocate<Tap, Device>(result.shape());
  launch<op::MaxPool, T, Device>(MaxPoolForward<T, Tap>{geometry, result.data(), winners.data(), packed(x).data()});
  attach_gradient("max_pool2d", result, MaxPoolGradient<Tap, T, Device>{geometry, lengths, output_lengths, winners}, x);
  return result;
}

}  // namespace detail

/// The largest value in each window of x [batch, height, width, channels]. For a Padded x the height is time, the
/// lengths follow the same rule as the height, and no window sees the padding.
template <Operand X>
Like<X> max_pool2d(const X& x, Size2 kernel, const MaxPool2dOptions& options = {}) {
  if constexpr (gate<op::MaxPool, DtypeOf<X>, DeviceOf<X>>()) {
    detail::check_is_image("max_pool2d", x.shape());
    const auto lengths = detail::lengths_of(x);
    detail::Lengths<DeviceOf<X>> pooled;
    const detail::WindowSettings settings{kernel, options.stride.value_or(kernel), options.padding, options.dilation,
                                          options.ceil_mode};
    const detail::Sliding geometry = detail::slide("max_pool2d", x.shape(), lengths, settings, x.size(3), pooled);
    if (2 * options.padding.height > kernel.height || 2 * options.padding.width > kernel.width) {
      detail::fail<ShapeError>("max_pool2d: padding ", options.padding, " is more than half the kernel ", kernel);
    }
    const std::int64_t taps = kernel.height * kernel.width;
    if (taps > 1 << 24) detail::fail<ShapeError>("max_pool2d: the kernel ", kernel, " has over 2^24 taps; use amax");
    const auto& values = detail::values_of(x);
    return detail::rewrap<X>(taps <= 256 ? detail::max_pool2d<std::uint8_t>(values, geometry, lengths, pooled)
                                         : detail::max_pool2d<std::int32_t>(values, geometry, lengths, pooled),
                             pooled);
  }
  return {};
}

/// The same over the time of x [batch, time, channels].
template <Operand X>
Like<X> max_pool1d(const X& x, Integer kernel, const MaxPool1dOptions& options = {}) {
  if constexpr (gate<op::MaxPool, DtypeOf<X>, DeviceOf<X>>()) {
    detail::check_is_sequence("max_pool1d", x.shape());
    const MaxPool2dOptions planar{
        Size2(options.stride.value_or(kernel), 1), {options.padding, 0}, {options.dilation, 1}, options.ceil_mode};
    return max_pool2d(x.unsqueeze(2), {kernel, 1}, planar).squeeze(2);
  }
  return {};
}

}  // namespace tensorlab
