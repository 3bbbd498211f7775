// Adam and AdamW. optim/optimizer.hpp has the members, and the options that all optimizers share.
#pragma once

#include <array>
#include <optional>

#include "tensorlab/optim/optimizer.hpp"

namespace tensorlab::optim {

struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  double max_grad_norm = no_clipping;
  std::optional<double> loss_scale = std::nullopt;
};

struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;  ///< Each step shrinks the weights by lr times this.
  double max_grad_norm = no_clipping;
  std::optional<double> loss_scale = std::nullopt;
};

/// Kingma and Ba's Adam.
class Adam : public Optimizer {
 public:
  template <detail::Trainable Module>
  explicit Adam(const Module& model, const AdamOptions& options = {}, const ParameterGroups& groups = {})
      : Adam(model, options, groups, false) {}

 protected:
  template <class Module, class Options>
  Adam(const Module& model, const Options& options, const ParameterGroups& groups, bool decoupled_decay)
      : Optimizer(decoupled_decay ? "AdamW" : "Adam", op::Adam{options.betas[0], options.betas[1], options.eps}, model,
                  options, groups, decoupled_decay) {
    for (const double beta : options.betas) require_decay("each of betas", beta);
    require(options.eps > 0, "eps", options.eps, "above 0");
  }
};

/// Adam with decoupled weight decay.
class AdamW : public Adam {
 public:
  template <detail::Trainable Module>
  explicit AdamW(const Module& model, const AdamWOptions& options = {}, const ParameterGroups& groups = {})
      : Adam(model, options, groups, true) {}
};

}  // namespace tensorlab::optim
