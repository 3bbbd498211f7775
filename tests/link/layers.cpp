// It is built with MIXED_LAYERS set to `narrow` and to `wide`.
#include "link/layers.hpp"

#include <tensorlab/ops/conv.hpp>
#include <tensorlab/ops/ctc_loss/cpu.hpp>
#include <tensorlab/ops/linear.hpp>

#if !defined(MIXED_LAYERS)
#define MIXED_LAYERS wide
#endif

namespace tl = tensorlab;

namespace {

using mixed::cases, mixed::sample, mixed::side;

struct OwnCpu : tl::Cpu {};

template <class Device>
mixed::Results on_device() {
  const auto make = [](const tl::Shape& shape) {
    return tl::tensor<float, Device>(sample(shape.numel())).reshape(shape);
  };
  mixed::Results results;
  for (const auto& [inputs, outputs, kernel, groups] : cases) {
    const auto x = make({1, side, side, inputs}).requires_grad_();
    const auto weight = make({outputs, inputs / groups, kernel, kernel}).requires_grad_();
    const auto y = kernel == 1 ? tl::linear(x, weight.flatten(1))
                               : tl::conv2d(x, weight, tl::Conv2dOptions{.padding = kernel / 2, .groups = groups});
    y.backward(make(y.shape()));
    results.insert(results.end(), {y.to_vector(), x.grad().to_vector(), weight.grad().to_vector()});
  }
  return results;
}

std::int64_t ctc_workspace_bytes() {
  const tl::op::CtcLoss::Geometry geometry{.logits = {1, 40, 1, 5}, .labels = {1, 17}, .for_backward = true};
  return tl::Kernel<tl::op::CtcLoss, tl::backend::Cpu>::bytes<float>(geometry).workspace;
}

}  // namespace

const mixed::Layers mixed::MIXED_LAYERS{on_device<tl::Cpu>, on_device<OwnCpu>, ctc_workspace_bytes};
