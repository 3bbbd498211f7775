// The three-dimensional convolution, as one two-dimensional convolution of all frames. The taps along the depth become
// channels: of its input, which is unfolded before it, or of its output, which is folded after it.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "tensorlab/ops/conv.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/patches.hpp"
#include "tensorlab/ops/reduce.hpp"
#include "tensorlab/ops/window3d.hpp"

namespace tensorlab {

/// The padding of `conv3d`: one number, three numbers, "valid" for none, or "same" to keep the input's sizes.
struct Padding3 : Size3 {
  bool same = false;

  using Size3::Size3;
  constexpr Padding3(Size3 sizes) : Size3(sizes) {}
  Padding3(const char* name) : Size3(0), same(std::string_view(name) == "same") {
    if (!same && std::string_view(name) != "valid") {
      detail::fail(R"(conv3d: a padding's name is "same" or "valid", not ")", name, '"');
    }
  }
};

struct Conv3dOptions {
  Size3 stride = 1;
  Padding3 padding = 0;
  Size3 dilation = 1;
  std::int64_t groups = 1;
  Activation activation = Activation::none;
};

namespace detail {

/// For "same", an even span needs one more zero after the input than before it. The window then has the larger padding
/// on both sides, and its first place is skipped.
struct Conv3dGeometry : VolumeWindow {
  Size3 skipped = 0;
  std::int64_t groups;

  Conv3dGeometry(const Shape& weight, const Conv3dOptions& options)
      : VolumeWindow("conv3d", {weight[2], weight[3], weight[4]}, options.stride, options.padding, options.dilation),
        groups(options.groups) {
    if (!options.padding.same) return;
    for (Window* window : {&deep, &down, &across}) {
      if (window->stride != 1) fail(R"(conv3d: the padding "same" needs a stride of 1, not )", options.stride);
      window->padding = window->span() / 2;
    }
    skipped = {1 - deep.span() % 2, 1 - down.span() % 2, 1 - across.span() % 2};
  }

  /// The window along the depth, without a skipped place.
  [[nodiscard]] Window in_depth() const {
    return {deep.kernel, deep.stride, deep.padding - skipped.depth, deep.dilation};
  }
  [[nodiscard]] std::int64_t height(const Shape& input) const { return down.places(input[2]) - skipped.height; }
  [[nodiscard]] std::int64_t width(const Shape& input) const { return across.places(input[3]) - skipped.width; }
};

template <class T, class Device>
class VolumeConvolution {
  using Value = Tensor<T, Device>;

 public:
  VolumeConvolution(const Shape& input, const Lengths<Device>& lengths, std::int64_t outputs,
                    const Conv3dGeometry& geometry)
      : geometry_(geometry), input_(input) {
    const Window counted = geometry.in_depth().shortened(geometry.skipped.depth);
    output_ = {input[0], counted.places(input[1]), geometry.height(input), geometry.width(input), outputs};
    lengths_ = {lengths, windowed_lengths(lengths, counted)};
  }

  [[nodiscard]] const Lengths<Device>& output_lengths() const { return lengths_.second; }

  Value operator()(const Value& x, const Value& weight, const Value& bias, Activation activation) const {
    const Window& deep = geometry_.deep;
    Value result;
    if (is_pointwise(deep)) {
      result = planar(x, weight.squeeze(2), bias, geometry_.groups, activation);
    } else if (is_pointwise(geometry_.down) && is_pointwise(geometry_.across)) {
      result = along_depth(x, weight, bias, activation);
    } else if (geometry_.groups > 1 && geometry_.groups == input_[4] && geometry_.groups == output_[4]) {
      result = finished(depthwise(x, weight), bias, activation);
    } else if (deep.stride == 1 && output_.product(2, 5) <= 2 * input_.product(2, 5)) {
      // Backward then keeps only x. With a stride, this would compute frames that nothing reads.
      result = finished(folded_after(x, weight), bias, activation);
    } else {
      const Value stacked = weight.permute({0, 3, 4, 2, 1}).flatten(3).permute({0, 3, 1, 2});
      result = planar(unfolded(x, weight.size(1)), stacked, bias, geometry_.groups, activation);
    }
    return output_lengths().defined() ? masked(std::move(result), output_lengths()) : result;
  }

 private:
  static bool is_pointwise(const Window& window) {
    return window.kernel == 1 && window.stride == 1 && window.padding == 0;
  }

  static Frames frames_of_volume(const Shape& shape, const Lengths<Device>& lengths, std::int64_t taps = 1) {
    return {shape[0], shape[1], shape[2] * shape[3], shape[4] * taps, lengths.data()};
  }

  static Value finished(Value sums, const Value& bias, Activation activation) {
    if (bias.defined()) sums = sums + bias;
    return activation == Activation::relu ? relu(sums) : sums;
  }

  /// Convolves each frame of x [batch, depth, height, width, channels] by itself.
  [[nodiscard]] Value planar(const Value& x, const Value& weight, const Value& bias, std::int64_t groups,
                             Activation activation) const {
    const Window& down = geometry_.down;
    const Window& across = geometry_.across;
    const Conv2dOptions options{{down.stride, across.stride},
                                {down.padding, across.padding},
                                {down.dilation, across.dilation},
                                groups,
                                activation};
    Lengths<Device> none;
    return convolve<T, Device>("conv3d", x.flatten(0, 1), none, weight, bias, options, none)
        .slice(1, geometry_.skipped.height)
        .slice(2, geometry_.skipped.width)
        .reshape({x.size(0), x.size(1), output_[2], output_[3], weight.size(0)});
  }

  /// For a kernel of one pixel, the depth is the height of an image that has a column for each pixel.
  [[nodiscard]] Value along_depth(const Value& x, const Value& weight, const Value& bias, Activation activation) const {
    const Window& deep = geometry_.deep;
    const Conv2dOptions options{{deep.stride, 1}, {deep.padding, 0}, {deep.dilation, 1}, geometry_.groups, activation};
    Lengths<Device> unused;
    return convolve<T, Device>("conv3d", x.flatten(2, 3), lengths_.first, weight.squeeze(4), bias, options, unused)
        .slice(1, geometry_.skipped.depth)
        .reshape(output_);
  }

  /// For each output frame, the input frames under its taps, as the channels [inputs / run, taps, run].
  [[nodiscard]] Value unfolded(const Value& x, std::int64_t run) const {
    const Shape shape{input_[0], output_[1], input_[2], input_[3], input_[4] * geometry_.deep.kernel};
    const PatchGeometry patches{
        {frames_of_volume(input_, lengths_.first), frames_of_volume(shape, lengths_.second), geometry_.in_depth(), {}},
        run};
    return move_patches("conv3d", x.flatten(2, 3), patches, lengths_).reshape(shape);
  }

  /// Each input frame gives its share to the output frame of each tap, as the channels [groups, taps, outputs of a
  /// group]. Later taps belong to earlier frames, so the window that adds the shares runs backwards.
  [[nodiscard]] Value folded_after(const Value& x, const Value& weight) const {
    const Window deep = geometry_.in_depth();
    const std::int64_t run = output_[4] / geometry_.groups;
    const Value stacked =
        weight.reshape({geometry_.groups, run, weight.size(1), deep.kernel, weight.size(3), weight.size(4)})
            .permute({0, 3, 1, 4, 5, 2})
            .flatten(0, 2)
            .permute({0, 3, 1, 2});
    const Value shares = planar(x, stacked, {}, geometry_.groups, Activation::none);
    const PatchGeometry patches{{frames_of_volume(output_, lengths_.second),
                                 frames_of_volume(shares.shape(), lengths_.first),
                                 {deep.kernel, 1, -deep.padding, -deep.dilation},
                                 {}},
                                run,
                                true};
    return move_patches("conv3d", shares.flatten(2, 3), patches, lengths_).reshape(output_);
  }

  /// Each tap of each channel is a group of its own, so that the planar convolution is depthwise too.
  [[nodiscard]] Value depthwise(const Value& x, const Value& weight) const {
    const std::int64_t taps = geometry_.deep.kernel;
    const std::int64_t channels = input_[4];
    const Value stacked = weight.transpose(0, 2).reshape({taps * channels, 1, weight.size(3), weight.size(4)});
    const Value shares = planar(unfolded(x, channels), stacked, {}, taps * channels, Activation::none);
    return sum(shares.reshape({output_.product(0, 4), taps, channels}), 1).reshape(output_);
  }

  Conv3dGeometry geometry_;
  Shape input_;
  Shape output_;
  std::pair<Lengths<Device>, Lengths<Device>> lengths_;  ///< Of the input and of the output.
};

}  // namespace detail

/// x [batch, depth, height, width, inputs] with weight [outputs, inputs / groups, kernel depth, kernel height, kernel
/// width] and bias [outputs] -> [batch, depth', height', width', outputs]. For a Padded x the depth is time. While it
/// runs, it takes the memory of x or of the result once more for each tap along the depth.
template <Operand X, Operand W, Operand B = TensorOf<W>>
Like<X> conv3d(const X& x, const W& weight, const B& bias, const Conv3dOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (detail::check_is_tensor<W>() && detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Conv, T, Device, W, B>()) {
      detail::check_is_volume("conv3d", x.shape());
      detail::check_conv_shapes("conv3d", x.shape(), weight.shape(), options.groups);
      detail::check_bias<T, Device>("conv3d", weight, bias);
      const detail::Conv3dGeometry geometry(weight.shape(), options);
      geometry.check_fits("conv3d", x.shape(), PaddedOperand<X>);
      const detail::VolumeConvolution<T, Device> convolution(x.shape(), detail::lengths_of(x), weight.size(0),
                                                             geometry);
      return detail::rewrap<X>(convolution(detail::values_of(x), weight, bias, options.activation),
                               convolution.output_lengths());
    }
  }
  return {};
}

/// Without a bias.
template <Operand X, Operand W>
Like<X> conv3d(const X& x, const W& weight, const Conv3dOptions& options = {}) {
  if constexpr (gate<op::Conv, DtypeOf<X>, DeviceOf<X>, W>()) return conv3d(x, weight, TensorOf<W>(), options);
  return {};
}

}  // namespace tensorlab
