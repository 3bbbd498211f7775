// The layer between feature maps and a Linear.
#pragma once

#include "tensorlab/nn/module.hpp"

namespace tensorlab::nn {

/// Merges the features into one axis: a Tensor [B, H, W, C] becomes [B, H * W * C], and a Padded [B, T, W, C]
/// becomes [B, T, W * C].
struct Flatten {
  /// Orders the features as [C, H, W], or [C, W], at the cost of a copy. A Linear whose weights were trained after
  /// PyTorch's channels-first flatten needs this: it would load without it, and compute nonsense.
  bool channels_first = false;
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    const int first = PaddedOperand<X> ? 2 : 1;
    if (!channels_first || x.dim() <= first) return x.flatten(first);
    Shape order;
    for (int axis = 0; axis + 1 < x.dim(); ++axis) order.push_back(axis);
    order.insert(first, x.dim() - 1);
    return x.permute(order).flatten(first);
  }
};

}  // namespace tensorlab::nn
