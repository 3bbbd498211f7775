// The convolution layers.
#pragma once

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/conv.hpp"
#include "tensorlab/ops/conv1d.hpp"

namespace tensorlab {
namespace detail {

template <class P, class Device>
[[gnu::noinline]] void initialise_conv(const char* name, nn::Parameter<P, Device>& weight,
                                       nn::Parameter<P, Device>* bias, std::int64_t inputs, std::int64_t outputs,
                                       std::int64_t groups, const Shape& kernel, bool transposed = false) {
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0) {
    fail<ShapeError>(name, ": ", inputs, " inputs and ", outputs, " outputs do not divide into ", groups, " groups");
  }
  Shape stored{transposed ? inputs : outputs};
  Shape order{0, kernel.rank() + 1};
  for (const std::int64_t size : kernel) {
    order.push_back(stored.rank());
    stored.push_back(size);
  }
  stored.push_back((transposed ? outputs : inputs) / groups);
  const std::int64_t fan_in = stored.product(1, stored.rank());
  weight = default_initialised(empty<P, Device>(stored).permute(order), fan_in);
  if (bias != nullptr) *bias = default_initialised(empty<P, Device>({outputs}), fan_in);
}

}  // namespace detail

namespace nn {

struct Conv1dOptions {
  KernelSize<Integer> kernel;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
  bool causal = false;  ///< See tensorlab::Conv1dOptions.
  bool bias = true;
  Activation activation = Activation::none;
};

/// [batch, time, inputs] -> [batch, time', outputs]
template <class T = float, class Device = Cpu>
struct Conv1d {
  Parameter<Precise<T>, Device> weight;  ///< [outputs, inputs / groups, kernel], with the inputs adjacent in memory.
  Parameter<Precise<T>, Device> bias;    ///< [outputs], or undefined
  tensorlab::Conv1dOptions options;
  TENSORLAB_WEIGHTED_LAYER()

  Conv1d(Integer inputs, Integer outputs, const Conv1dOptions& given)
      : options{given.stride, given.padding, given.dilation, given.groups, given.causal, given.activation} {
    detail::initialise_conv("Conv1d", weight, given.bias ? &bias : nullptr, inputs, outputs, given.groups,
                            {given.kernel});
  }
  /// Internal: says that the options are missing.
  template <detail::Number... N>
  Conv1d(Integer /*inputs*/, Integer /*outputs*/, N... /*numbers*/) {
    detail::refuse_without_options<N...>();
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Conv, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(
          conv1d(call.input(), detail::in_dtype<T>(effective_weight()), detail::in_dtype<T>(bias), options));
    } else {
      return Like<X>();
    }
  }
};

struct Conv2dOptions {
  KernelSize<Size2> kernel;
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  Activation activation = Activation::none;
};

/// [batch, height, width, inputs] -> [batch, height', width', outputs]
template <class T = float, class Device = Cpu>
struct Conv2d {
  /// [outputs, inputs / groups, kernel height, kernel width], with the inputs adjacent in memory.
  Parameter<Precise<T>, Device> weight;
  Parameter<Precise<T>, Device> bias;  ///< [outputs], or undefined
  tensorlab::Conv2dOptions options;
  TENSORLAB_WEIGHTED_LAYER()

  Conv2d(Integer inputs, Integer outputs, const Conv2dOptions& given)
      : options{given.stride, given.padding, given.dilation, given.groups, given.activation} {
    detail::initialise_conv("Conv2d", weight, given.bias ? &bias : nullptr, inputs, outputs, given.groups,
                            {given.kernel.height, given.kernel.width});
  }
  /// Internal: says that the options are missing.
  template <detail::Number... N>
  Conv2d(Integer /*inputs*/, Integer /*outputs*/, N... /*numbers*/) {
    detail::refuse_without_options<N...>();
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Conv, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(
          conv2d(call.input(), detail::in_dtype<T>(effective_weight()), detail::in_dtype<T>(bias), options));
    } else {
      return Like<X>();
    }
  }
};

}  // namespace nn
}  // namespace tensorlab
