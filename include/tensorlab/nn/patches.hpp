// The layers that move elements between channels and neighbouring pixels.
#pragma once

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/patches.hpp"
#include "tensorlab/ops/pixel_shuffle.hpp"

namespace tensorlab::nn {

/// `pixel_shuffle` as a layer: nn::PixelShuffle{2}.
struct PixelShuffle {
  std::int64_t upscale_factor;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return pixel_shuffle(x, upscale_factor);
  }
};

/// `pixel_unshuffle` as a layer.
struct PixelUnshuffle {
  std::int64_t downscale_factor;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return pixel_unshuffle(x, downscale_factor);
  }
};

/// The `unfold` of images as a layer: nn::Unfold{.kernel = 3}.
struct Unfold {
  KernelSize<Size2> kernel;
  Size2 dilation = 1;
  Size2 padding = 0;
  Size2 stride = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return unfold(x, UnfoldOptions{kernel, dilation, padding, stride});
  }
};

/// `fold` as a layer: nn::Fold{.output_size = {4, 5}, .kernel = 2}.
struct Fold {
  Size2 output_size;
  KernelSize<Size2> kernel;
  Size2 dilation = 1;
  Size2 padding = 0;
  Size2 stride = 1;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    return fold(x, output_size, {kernel, dilation, padding, stride});
  }
};

}  // namespace tensorlab::nn
