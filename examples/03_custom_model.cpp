// A model of one's own, which learns on which side of a circle a point lies. Usage: 03_custom_model [auto|cpu|cuda]
#include <iostream>
#include <tensorlab/tensorlab.hpp>

#include "run.hpp"

namespace nn = tensorlab::nn;

// A model is a plain struct that lists its members. That list is what is trained, copied and saved.
template <class T, class Device>
struct Classifier {
  nn::Sequential<nn::Linear<T, Device>, nn::Tanh> body{{2, 16}, {}};
  nn::Linear<T, Device> head{16, 2};
  // Precise<T> is float where T is bf16 or half, so this source also trains in mixed precision.
  nn::Parameter<tl::Precise<T>, Device> sharpness = tl::ones<tl::Precise<T>, Device>({});
  TENSORLAB_MEMBERS(body, head, sharpness)

  tl::Tensor<T, Device> operator()(const tl::Tensor<T, Device>& points) const {
    return head(body(points)) * tl::cast<T>(sharpness);
  }
};

template <class Device>
auto draw(std::int64_t count) {
  const auto points = tl::randn<float, Device>({count, 2});
  return std::pair(points, tl::cast<std::int64_t>(tl::sum(points * points, 1) < 1.4));
}

template <class Device>
bool train() {
  Classifier<float, Device> model;
  std::cout << nn::count_parameters(model) << " parameters\n";
  tl::optim::AdamW optimizer(model, {.lr = 0.03}, {{.keys = {"*.bias", "sharpness"}, .weight_decay = 0}});
  auto average = nn::clone(model);
  const tl::optim::MovingAverage moving_average(average, model, {.decay = 0.9});

  for (int step = 0; step < 200; ++step) {
    const auto [points, inside] = draw<Device>(64);
    optimizer.zero_grad();
    tl::cross_entropy(model(points), inside).backward();
    optimizer.step();
    moving_average.update();
  }

  const tl::NoGrad no_grad;
  const auto [points, inside] = draw<Device>(1000);
  const std::int64_t right = tl::sum(tl::argmax(average(points), 1) == inside).item();
  std::cout << right << " of 1000 new points are right\n";
  return right > 950;
}

int main(int argc, char** argv) {
  return run(argc, argv, []<class Device>(Device) { return train<Device>(); });
}
