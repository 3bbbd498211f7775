// Stochastic gradient descent. optim/optimizer.hpp has the members, and the options that all optimizers share.
#pragma once

#include <optional>

#include "tensorlab/optim/optimizer.hpp"

namespace tensorlab::optim {

struct SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double max_grad_norm = no_clipping;
  std::optional<double> loss_scale = std::nullopt;
};

/// Gradient descent, with momentum if that is asked for.
class Sgd : public Optimizer {
 public:
  template <detail::Trainable Module>
  explicit Sgd(const Module& model, const SgdOptions& options = {}, const ParameterGroups& groups = {})
      : Optimizer("Sgd", op::Sgd{options.momentum, options.dampening, options.nesterov}, model, options, groups) {
    require_amount("momentum", options.momentum);
    require_amount("dampening", options.dampening);
    if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
      detail::fail("Sgd: nesterov needs a momentum, and no dampening");
    }
  }
};

}  // namespace tensorlab::optim
