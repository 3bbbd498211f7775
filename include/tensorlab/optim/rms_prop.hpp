// RMSprop. optim/optimizer.hpp has the members, and the options that all optimizers share.
#pragma once

#include <optional>

#include "tensorlab/optim/optimizer.hpp"

namespace tensorlab::optim {

struct RmsPropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  double max_grad_norm = no_clipping;
  std::optional<double> loss_scale = std::nullopt;
};

/// PyTorch's RMSprop.
class RmsProp : public Optimizer {
 public:
  template <detail::Trainable Module>
  explicit RmsProp(const Module& model, const RmsPropOptions& options = {}, const ParameterGroups& groups = {})
      : Optimizer("RmsProp", op::RmsProp{options.alpha, options.eps, options.momentum, options.centered}, model,
                  options, groups) {
    require_decay("alpha", options.alpha);
    require_amount("momentum", options.momentum);
    require(options.eps > 0, "eps", options.eps, "above 0");
  }
};

}  // namespace tensorlab::optim
