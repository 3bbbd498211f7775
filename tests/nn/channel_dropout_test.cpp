#include <tensorlab/nn/dropout.hpp>

#include "support/tensors.hpp"

namespace channel_dropout_test {

namespace nn = tl::nn;
using test::Device;

struct Model {
  nn::Dropout2d dropout{.p = 0.75};
  TENSORLAB_MEMBERS(dropout)
};

TEST_CASE("Dropout2d drops whole channels of each item, in training mode") {
  test::for_each_float([&]<class T>() {
    tl::manual_seed(0);
    Model model;
    const auto x = tl::ones<T, Device>({2, 2, 3, 200}).requires_grad_();
    const auto y = model.dropout(x);
    y.backward(x.detach());
    const auto corner = y.detach().slice(1, 0, 1).slice(2, 0, 1);
    const test::Values factors = test::doubles(corner);
    CHECK(test::doubles(y) == test::doubles(tl::broadcast_to(corner, x.shape())));
    CHECK(test::doubles(x.grad()) == test::doubles(y));
    CHECK(test::doubles(corner.select(0, 0)) != test::doubles(corner.select(0, 1)));
    const auto kept = std::ranges::count(factors, 4.0);
    CHECK(kept + std::ranges::count(factors, 0.0) == 400);
    CHECK(std::abs(kept - 100) < 35);  // four standard deviations

    nn::set_training(model, false);
    CHECK(model.dropout(x).data() == x.data());
  });
}

TEST_CASE("dropout1d keeps the lengths and the padding of a Padded") {
  const auto values = tl::ones<float, Device>({2, 3, 16});
  const test::Padded<float> x{values, test::longs({3, 1})};
  tl::manual_seed(1);
  const auto y = tl::dropout1d(x);
  tl::manual_seed(1);
  CHECK(y.to_vectors() == x.with_values(nn::Dropout1d{}(values)).to_vectors());
  CHECK_CLOSE(y.values().select(0, 1).slice(0, 1), test::Values(32));
}

TEST_CASE("channel dropout names what does not fit") {
  const auto x = tl::ones<float, Device>({2, 3, 4});
  CHECK_CLOSE(tl::dropout3d(x.reshape({1, 1, 2, 3, 4}), 1), test::Values(24));
  CHECK_ERROR(tl::dropout2d(x), "dropout2d: input [2, 3, 4] does not have 2 axes between batch and channels");
  CHECK_ERROR(tl::dropout1d(x, 1.5), "dropout1d: p must be from 0 to 1, but is 1.5");
}

}  // namespace channel_dropout_test
