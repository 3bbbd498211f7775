#include <tensorlab/tensorlab.hpp>

#include "support/tensors.hpp"

namespace autograd_samples {

TEST_CASE("a gradient penalty trains the critic") {
  const tl::nn::Linear<> critic(2, 1);
  critic.weight.detach().copy_(tl::tensor({3, 4}));
  const auto samples = tl::randn({5, 2});
  // [penalty]
  const auto x = samples.detach().requires_grad_();
  const auto slopes = tl::grad(tl::sum(critic(x)), x, {.create_graph = true});
  const auto penalty = tl::mean(tl::square(tl::norm(slopes, 2, 1) - 1));
  penalty.backward();  // reaches the critic's weights
  // [/penalty]
  CHECK_CLOSE(penalty, {16});
  CHECK_CLOSE(critic.weight.grad(), {4.8, 6.4});
}

TEST_CASE("a hook clips a gradient") {
  const auto w = tl::tensor({0.25, 3}).requires_grad_();
  const auto hidden = 2 * w;
  // [hook]
  const tl::HookHandle handle = hidden.register_hook([](const auto& gradient) { return tl::clamp(gradient, -1, 1); });
  tl::sum(hidden * hidden).backward();
  handle.remove();
  // [/hook]
  CHECK_CLOSE(w.grad(), {2, 2});
}

}  // namespace autograd_samples
