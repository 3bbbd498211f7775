// The dropout layer.
#pragma once

#include "tensorlab/nn/module.hpp"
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
};

}  // namespace tensorlab::nn
