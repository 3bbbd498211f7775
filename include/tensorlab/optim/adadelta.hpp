// Adadelta. optim/optimizer.hpp has the members, and the options that all optimizers share.
#pragma once

#include <optional>

#include "tensorlab/optim/optimizer.hpp"

namespace tensorlab::optim {

struct AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
  double max_grad_norm = no_clipping;
  std::optional<double> loss_scale = std::nullopt;
};

/// Zeiler's Adadelta.
class Adadelta : public Optimizer {
 public:
  template <detail::Trainable Module>
  explicit Adadelta(const Module& model, const AdadeltaOptions& options = {}, const ParameterGroups& groups = {})
      : Optimizer("Adadelta", op::Adadelta{options.rho, options.eps}, model, options, groups) {
    require_decay("rho", options.rho);
    require(options.eps > 0, "eps", options.eps, "above 0");
  }
};

}  // namespace tensorlab::optim
