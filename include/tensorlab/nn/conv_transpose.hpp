// The transposed convolution layers.
#pragma once

#include "tensorlab/nn/conv.hpp"
#include "tensorlab/ops/conv_transpose.hpp"

namespace tensorlab::nn {

struct ConvTranspose1dOptions {
  KernelSize<Integer> kernel;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  std::int64_t dilation = 1;
};

/// [batch, time, inputs] -> [batch, time', outputs]
template <class T = float, class Device = Cpu>
struct ConvTranspose1d {
  Parameter<Precise<T>, Device> weight;  ///< [inputs, outputs / groups, kernel]
  Parameter<Precise<T>, Device> bias;    ///< [outputs], or undefined
  tensorlab::ConvTranspose1dOptions options;
  TENSORLAB_WEIGHTED_LAYER()

  ConvTranspose1d(Integer inputs, Integer outputs, const ConvTranspose1dOptions& given)
      : options{given.stride, given.padding, given.output_padding, given.groups, given.dilation} {
    detail::initialise_conv("ConvTranspose1d", weight, given.bias ? &bias : nullptr, inputs, outputs, given.groups,
                            {given.kernel}, true);
  }
  /// Internal: says that the options are missing.
  template <detail::Number... N>
  ConvTranspose1d(Integer /*inputs*/, Integer /*outputs*/, N... /*numbers*/) {
    detail::refuse_without_options<N...>();
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Conv, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(
          conv_transpose1d(call.input(), detail::in_dtype<T>(effective_weight()), detail::in_dtype<T>(bias), options));
    } else {
      return Like<X>();
    }
  }
};

struct ConvTranspose2dOptions {
  KernelSize<Size2> kernel;
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Size2 dilation = 1;
};

/// [batch, height, width, inputs] -> [batch, height', width', outputs]
template <class T = float, class Device = Cpu>
struct ConvTranspose2d {
  Parameter<Precise<T>, Device> weight;  ///< [inputs, outputs / groups, kernel height, kernel width]
  Parameter<Precise<T>, Device> bias;    ///< [outputs], or undefined
  tensorlab::ConvTranspose2dOptions options;
  TENSORLAB_WEIGHTED_LAYER()

  ConvTranspose2d(Integer inputs, Integer outputs, const ConvTranspose2dOptions& given)
      : options{given.stride, given.padding, given.output_padding, given.groups, given.dilation} {
    detail::initialise_conv("ConvTranspose2d", weight, given.bias ? &bias : nullptr, inputs, outputs, given.groups,
                            {given.kernel.height, given.kernel.width}, true);
  }
  /// Internal: says that the options are missing.
  template <detail::Number... N>
  ConvTranspose2d(Integer /*inputs*/, Integer /*outputs*/, N... /*numbers*/) {
    detail::refuse_without_options<N...>();
  }

  template <Operand X>
  auto operator()(const X& x) const {
    if constexpr (gate<op::Conv, T, Device, X>()) {
      const detail::LayerCall call(hooks, x);
      return call.finish(
          conv_transpose2d(call.input(), detail::in_dtype<T>(effective_weight()), detail::in_dtype<T>(bias), options));
    } else {
      return Like<X>();
    }
  }
};

}  // namespace tensorlab::nn
