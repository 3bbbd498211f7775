// The gradients of amax, amin and max pooling, written with differentiable ops.
#pragma once

#include <cstdint>

#include "tensorlab/autograd/rules/step.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/pool.hpp"
#include "tensorlab/ops/ranges.hpp"

namespace tensorlab::detail {

template <class T, class Device>
void record(const ExtremeBackward<T, Device>& op, const BackwardStep& step) {
  const Tensor<T, Device> grad(step.gradient);
  const Tensor<T, Device> shares = op(ones<T, Device>(grad.shape()));
  step.results[0] = (grad.reshape(reduced_shape(shares.shape(), op.plan.axes, true)) * shares).handle();
}

/// Each output's gradient is added to the pixel that won.
template <class Tap, class T, class Device>
void record(const MaxPoolGradient<Tap, T, Device>& op, const BackwardStep& step) {
  const auto& [input, output, down, across] = op.geometry;
  const auto positions = [](const Window& window, const Tensor<double, Device>& taps, int axis) {
    const auto places = arange<double, Device>(taps.size(axis)).reshape(along(4, axis, taps.size(axis)));
    return places * window.stride + taps * window.dilation - window.padding;
  };
  const auto taps = cast<double>(op.winners);
  const auto rows = floor(taps / across.kernel);
  const auto down_to = positions(down, rows, 1);
  const auto across_to = positions(across, taps - rows * across.kernel, 2);
  // The padding has no winners, and a dilated window may miss the input.
  const auto is_real = with_padding(
      (down_to >= 0) & (down_to < input.time) & (across_to >= 0) & (across_to < input.width), op.output_lengths);
  const Shape flat{output.batch, output.time * output.width, output.channels};
  const auto pixels = cast<std::int64_t>(where(is_real, down_to * input.width + across_to, 0)).reshape(flat);
  const auto terms = where(is_real, Tensor<T, Device>(step.gradient), 0).reshape(flat);
  const auto image = zeros<T, Device>({input.batch, input.time * input.width, input.channels});
  const auto sums = image.numel() > 0 ? scatter_add(image, 1, pixels, terms) : image;
  step.results[0] = real_frames(sums.reshape(shape_of(input)), op.lengths).handle();
}

template <class T, class Device>
void add_extreme_rules() {
  add_rule<T, Device, ExtremeBackward<T, Device>, Tensor<T, Device>>();
  add_rule<T, Device, MaxPoolGradient<std::uint8_t, T, Device>, Tensor<T, Device>>();
  add_rule<T, Device, MaxPoolGradient<std::int32_t, T, Device>, Tensor<T, Device>>();
}

}  // namespace tensorlab::detail
