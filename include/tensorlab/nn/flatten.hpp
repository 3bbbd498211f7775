// The layer between feature maps and a Linear.
#pragma once

#include <type_traits>

#include "tensorlab/nn/module.hpp"

namespace tensorlab::nn {

/// A bool that Flatten cannot leave out. Weights that were trained in one order load in the other too, and then
/// compute nonsense.
class ChannelsFirst {
 public:
  constexpr ChannelsFirst(bool is_first) : is_first_(is_first) {}

  template <class Never = void>
  constexpr ChannelsFirst() {
    constexpr bool given = !std::is_void_v<Never>;
    static_assert(given,
                  "tensorlab: give Flatten its order: {.channels_first = true} for weights from PyTorch, "
                  "or {.channels_first = false}, which needs no copy");
  }

  constexpr operator bool() const { return is_first_; }

 private:
  bool is_first_ = false;
};

/// Merges the features into one axis: a Tensor [B, H, W, C] becomes [B, H * W * C], and a Padded [B, T, W, C]
/// becomes [B, T, W * C].
struct Flatten {
  /// It must be given. True orders the features as PyTorch does, [C, H, W] or [C, W], at the cost of a copy. False
  /// keeps the channels last.
  ChannelsFirst channels_first;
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
