// The convolution layer.
#pragma once

#include "tensorlab/nn/affine.hpp"
#include "tensorlab/ops/conv.hpp"

namespace tensorlab::nn {

struct Conv2dOptions {
  Size2 kernel;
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
  TENSORLAB_MEMBERS(weight, bias)

  Conv2d(std::int64_t inputs, std::int64_t outputs, const Conv2dOptions& given)
      : options{given.stride, given.padding, given.dilation, given.groups, given.activation} {
    if (given.groups < 1 || inputs % given.groups != 0 || outputs % given.groups != 0) {
      detail::fail<ShapeError>("Conv2d: ", inputs, " inputs and ", outputs, " outputs do not divide into ",
                               given.groups, " groups");
    }
    const Shape stored{outputs, given.kernel.height, given.kernel.width, inputs / given.groups};
    const std::int64_t fan_in = stored.product(1, 4);
    weight = detail::default_initialised(empty<Precise<T>, Device>(stored).permute({0, 3, 1, 2}), fan_in);
    if (given.bias) bias = detail::default_initialised(empty<Precise<T>, Device>({outputs}), fan_in);
  }

  template <Operand X>
  Like<X> operator()(const X& x) const {
    if constexpr (gate<op::Conv, T, Device, X>()) {
      return conv2d(x, detail::in_dtype<T>(weight), detail::in_dtype<T>(bias), options);
    }
    return {};
  }
};

}  // namespace tensorlab::nn
