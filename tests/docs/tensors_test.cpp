// Samples of the manual. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <tensorlab/tensorlab.hpp>
#include <vector>

namespace tensor_samples {

namespace tl = tensorlab;
namespace nn = tensorlab::nn;
using Floats = std::vector<float>;

template <class Device>
std::string train() {
  return Device::name();
}

TEST_CASE("a name chooses the device") {
  const std::string name = "cpu";  // or "cuda", "cuda:N" or "auto"
  // [with_device]
  const auto result = tl::with_device(name, [&]<class Device>(Device) { return train<Device>(); });
  // [/with_device]
  CHECK(result == "Cpu");
}

TEST_CASE("tensors are made, viewed and read") {
  // [tensors]
  const auto x = tl::arange<float>(6).reshape({2, 3});  // Tensor<float, Cpu>
  const auto y = tl::relu(x - 2) * x[1];                // broadcasts
  const float total = tl::sum(y).item();
  const std::vector<std::int64_t> best = tl::argmax(y, -1).to_vector();
  // [/tensors]
  CHECK(x.shape()[-1] == 3);
  CHECK(total == 26);
  CHECK(best == std::vector<std::int64_t>{0, 2});
}

TEST_CASE("lengths go through a model to CTC") {
  const nn::Conv1d<> model(4, 5, {.kernel = 3, .stride = 2, .padding = 1});
  const auto values = tl::randn({2, 9, 4});
  const tl::Padded labels{tl::ones<std::int64_t>({2, 1})};
  // [padded]
  const auto lengths = tl::tensor<int>({9, 4});  // of any integer dtype
  const tl::Padded features{values, lengths};    // whatever lies past them, NaN too, becomes 0
  const auto logits = model(features);           // logits.lengths() has been through every stride and pool
  // [/padded]
  // [ctc]
  const auto loss = tl::ctc_loss(logits, labels, {.blank = 0});   // Padded [batch, time, classes] and [batch, labels]
  const auto best = tl::ctc_greedy_decode(logits, {.blank = 0});  // Padded<int64_t>
  // [/ctc]
  CHECK(logits.lengths().to_vector() == std::vector{5, 2});
  CHECK(loss.item() > 0);
  CHECK(best.size(0) == 2);
}

TEST_CASE("a skip connection joins odd lengths") {
  const nn::Conv1d<> down(4, 4, {.kernel = 3, .stride = 2, .padding = 1});
  const nn::ConvTranspose1d<> up(4, 4, {.kernel = 2, .stride = 2});
  const tl::Padded x{tl::randn({2, 9, 4}), tl::tensor<int>({9, 4})};
  const auto speaker = tl::randn({2, 4});
  // [skip]
  const auto restored = tl::match_lengths(up(down(x)), x);                // a length of 9 had come back as 10
  const auto joined = tl::cat({restored, x + speaker.unsqueeze(1)}, -1);  // speaker is a Tensor [batch, channels]
  // [/skip]
  CHECK(joined.shape() == tl::Shape{2, 9, 8});
  CHECK(joined.lengths().to_vector() == std::vector{9, 4});
}

TEST_CASE("a leaf collects its gradient") {
  // [backward]
  const auto w = tl::tensor({1, 2, 3}).requires_grad_();
  tl::sum(w * w).backward();  // w.grad() is {2, 4, 6}
  {
    const tl::NoGrad no_grad;  // until the brace, and on this thread
    w.copy_(w - 0.25 * w.grad());
  }
  w.zero_grad();
  // [/backward]
  CHECK(w.to_vector() == Floats{0.5, 1, 1.5});
  CHECK_FALSE(w.grad().defined());
}

TEST_CASE("a result takes another gradient") {
  const auto x = tl::tensor({0.25, 1.75}).requires_grad_();
  // [with_gradient]
  const auto y = tl::with_gradient("straight_through", tl::round(x), [](auto grad) { return grad; }, x);
  // [/with_gradient]
  tl::sum(y).backward();
  CHECK(y.to_vector() == Floats{0, 2});
  CHECK(x.grad().to_vector() == Floats{1, 1});
}

TEST_CASE("map takes a functor and its gradient") {
  const auto x = tl::tensor({2}).requires_grad_();
  const auto phase = tl::tensor({0}).requires_grad_();
  // [map]
  const auto wave = [] TENSORLAB_HOST_DEVICE(float a, float b) { return a * std::sin(b); };
  const auto slopes = [] TENSORLAB_HOST_DEVICE(float grad, float a, float b) {
    return std::array{grad * std::sin(b), grad * a * std::cos(b)};
  };
  const auto y = tl::map(wave, slopes, x, phase);
  // [/map]
  y.backward();
  CHECK(x.grad().item() == 0);
  CHECK(phase.grad().item() == 2);
}

}  // namespace tensor_samples
