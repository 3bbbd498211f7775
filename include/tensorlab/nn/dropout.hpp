// The dropout layers.
#pragma once

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/channel_dropout.hpp"
#include "tensorlab/ops/dropout.hpp"

namespace tensorlab::nn {

/// `dropout` in training mode, and nothing in evaluation mode: nn::Dropout{.p = 0.1}.
struct Dropout {
  double p = 0.5;
  bool training = true;
  detail::ModeMarker mode_marker{};  ///< Internal.
  detail::GraphWatch graph_watch{};  ///< Internal.
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    graph_watch.read(*this);
    return dropout(x, p, training);
  }

  /// The probability that applies now, which is 0 in evaluation mode.
  [[nodiscard]] double rate() const {
    graph_watch.read(*this);
    return training ? p : 0;
  }
};

/// Drops whole channels of an input with so many `Dimensions` between batch and channels.
template <int Dimensions>
struct ChannelDropout {
  double p = 0.5;
  bool training = true;
  detail::ModeMarker mode_marker{};  ///< Internal.
  detail::GraphWatch graph_watch{};  ///< Internal.
  TENSORLAB_MEMBERS()

  template <Operand X>
  Like<X> operator()(const X& x) const {
    graph_watch.read(*this);
    return detail::drop_channels<Dimensions>(x, p, training);
  }
};

/// `dropout1d` in training mode, which drops whole channels of [batch, time, channels].
using Dropout1d = ChannelDropout<1>;
/// `dropout2d` in training mode, which drops whole channels of [batch, height, width, channels].
using Dropout2d = ChannelDropout<2>;
/// `dropout3d` in training mode, which drops whole channels of [batch, depth, height, width, channels].
using Dropout3d = ChannelDropout<3>;

}  // namespace tensorlab::nn
