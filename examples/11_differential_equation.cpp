// A network that solves the damped oscillator u'' + 2 d u' + w^2 u = 0 from the equation alone, through its own second
// derivative. Usage: 11_differential_equation [auto|cpu|cuda] [STEPS]
#include <cmath>
#include <iostream>
#include <string>
#include <tensorlab/tensorlab.hpp>

#include "run.hpp"

namespace nn = tensorlab::nn;

constexpr double damping = 1;
constexpr double frequency = 8;
constexpr int full_run = 3000;

template <class Device>
struct Solution {
  using Linear = nn::Linear<float, Device>;
  nn::Sequential<Linear, nn::Tanh, Linear, nn::Tanh, Linear> net{{1, 32}, {}, {32, 32}, {}, {32, 1}};
  TENSORLAB_MEMBERS(net)

  // This form has u(0) = 1 and u'(0) = 0, whatever the weights are.
  tl::Tensor<float, Device> operator()(const tl::Tensor<float, Device>& t) const {
    return 1 + tl::square(tl::tanh(4 * t)) * net(4 * t - 2);
  }
};

template <class Device>
auto exact_solution(const tl::Tensor<float, Device>& t) {
  const double w = std::sqrt(frequency * frequency - damping * damping);
  return tl::exp(-damping * t) * (tl::cos(w * t) + damping / w * tl::sin(w * t));
}

template <class Device>
bool solve(int steps) {
  tl::manual_seed(0);
  Solution<Device> solution;
  tl::optim::Adam optimizer(solution, {.lr = 5e-3});
  const auto times = tl::linspace<float, Device>(0, 1, 64).unsqueeze(1);

  float first_loss = 0;
  float last_loss = 0;
  for (int step = 0; step < steps; ++step) {
    // Each u depends on its own t only, so the gradient of their sum holds every derivative.
    const auto t = times.detach().requires_grad_();
    const auto u = solution(t);
    const auto velocity = tl::grad(tl::sum(u), t, {.create_graph = true});
    const auto acceleration = tl::grad(tl::sum(velocity), t, {.create_graph = true});
    const auto loss = tl::mean(tl::square((acceleration + 2 * damping * velocity) / (frequency * frequency) + u));
    optimizer.zero_grad();
    loss.backward();
    optimizer.set_lr(5e-3 * (1 - static_cast<double>(step) / steps));
    optimizer.step();
    if (step == 0) first_loss = loss.item();
    if (step == steps - 1) last_loss = loss.item();
  }

  const tl::NoGrad no_grad;
  const auto t = tl::linspace<float, Device>(0, 1, 1000).unsqueeze(1);
  const float error = tl::amax(tl::abs(solution(t) - exact_solution(t))).item();
  std::cout << "mean squared residual " << first_loss << " -> " << last_loss << "\nlargest error " << error << '\n';
  return steps < full_run ? last_loss < first_loss : error < 0.01;
}

int main(int argc, char** argv) {
  return run(argc, argv, [&]<class Device>(Device) { return solve<Device>(argc > 2 ? std::stoi(argv[2]) : full_run); });
}
