// One model split over two cards. Usage: 05_two_gpus [FIRST_CARD SECOND_CARD], by default 0 and 1.
#include <cstdlib>
#include <iostream>
#include <string>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;
using First = tl::Cuda<0>;
using Second = tl::Cuda<1>;

struct Split {
  tl::nn::Linear<float, First> lower{1, 32, {.activation = tl::Activation::relu}};
  tl::nn::Linear<float, Second> upper{32, 1};
  TENSORLAB_MEMBERS(lower, upper)

  // Without `to`, this would not build. The gradient takes the same way back, and the host waits for neither.
  tl::Tensor<float, Second> operator()(const tl::Tensor<float, First>& x) const {
    return upper(tl::to<Second>(lower(x)));
  }
};

bool fit_parabola() {
  const Split model;
  tl::optim::Adam optimizer(model, {.lr = 0.02});  // one optimizer steps both cards
  const auto x = tl::linspace<float, First>(-1, 1, 32).unsqueeze(1);
  const auto y = tl::to<Second>(x * x);
  for (int step = 0; step < 100; ++step) {
    optimizer.zero_grad();
    tl::mse_loss(model(x), y).backward();
    optimizer.step();
  }
  const float loss = tl::mse_loss(model(x), y).item();
  std::cout << "loss " << loss << " on " << tl::describe_device<First>() << " and " << tl::describe_device<Second>()
            << '\n';
  return loss < 2e-3;
}

int main(int argc, char** argv) {
  try {
    if (argc == 3) {  // both slots may mean one card
      tl::bind_cuda_slot(First::slot, std::stoi(argv[1]));
      tl::bind_cuda_slot(Second::slot, std::stoi(argv[2]));
    }
    return fit_parabola() ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
