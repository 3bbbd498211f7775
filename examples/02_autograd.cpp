// Gradients: a line fitted by hand-written descent, and a gradient of one's own. Usage: 02_autograd [auto|cpu|cuda]
#include <cmath>
#include <iostream>
#include <tensorlab/tensorlab.hpp>

#include "run.hpp"

/// Rounds forward, and lets the gradient pass as if it had not.
template <class Device>
tl::Tensor<float, Device> round_straight_through(const tl::Tensor<float, Device>& x) {
  return tl::with_gradient("round_straight_through", tl::round(x), [](auto grad) { return grad; }, x);
}

template <class Device>
bool fit_line() {
  const auto x = tl::linspace<float, Device>(-1, 1, 50);
  const auto y = 3 * x - 0.5;
  const auto slope = tl::zeros<float, Device>({}).requires_grad_();
  const auto offset = tl::zeros<float, Device>({}).requires_grad_();

  for (int step = 0; step < 40; ++step) {
    // The slope must be a whole number, and still learns.
    const auto loss = tl::mse_loss(round_straight_through(slope) * x + offset, y);
    loss.backward();
    if (step % 10 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';

    const tl::NoGrad no_grad;  // the update itself needs no gradient
    for (const auto& weight : {slope, offset}) {
      weight.copy_(weight - 0.3 * weight.grad());
      weight.zero_grad();  // or the next backward would add to it
    }
  }
  std::cout << "y = " << std::round(slope.item()) << " x + " << offset.item() << '\n';
  return std::round(slope.item()) == 3 && std::abs(offset.item() + 0.5) < 1e-3;
}

int main(int argc, char** argv) {
  return run(argc, argv, []<class Device>(Device) { return fit_line<Device>(); });
}
