// An op leaves its operands as they are, so a call that drops its result is a mistake.
#include <tensorlab/data/dataset.hpp>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;

// NOLINTBEGIN(clang-diagnostic-unused-result, clang-diagnostic-unused-value, bugprone-unused-*)
void use(const tl::Tensor<>& x, const tl::Padded<>& padded, const tl::nn::Linear<>& layer, const tl::nn::Gru<>& gru) {
  tl::relu(x);                   // warns
  tl::relu(padded);              // warns
  tl::sort(x);                   // warns
  tl::unbind(x);                 // warns
  layer(x);                      // warns
  gru(x, {});                    // warns
  x.detach().requires_grad_();   // warns
  tl::data::range(3).shuffle();  // warns

  x.requires_grad_();
  x.select(0, 0).copy_(x).zero_();
  tl::optim::clip_grad_norm_(layer, 1);
}
// NOLINTEND(clang-diagnostic-unused-result, clang-diagnostic-unused-value, bugprone-unused-*)
