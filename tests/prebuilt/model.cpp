// model DEVICE: trains a model with a layer of each kind for a few steps, and prints every number that it ends with.
#include <iomanip>
#include <iostream>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;
namespace nn = tensorlab::nn;

namespace {

template <class Device>
struct Model {
  nn::Conv2d<float, Device> conv{16, 16, {.kernel = 3, .padding = 1}};
  nn::BatchNorm<float, Device> batch_norm{16};
  nn::Lstm<float, Device> lstm{32, 8};
  nn::LayerNorm<float, Device> layer_norm{8};
  nn::MultiheadAttention<float, Device> attention{8, 2};
  nn::Dropout dropout{0.2};
  nn::Linear<float, Device> output{8, 5};
  TENSORLAB_MEMBERS(conv, batch_norm, lstm, layer_norm, attention, dropout, output)

  tl::Padded<float, Device> operator()(const tl::Padded<float, Device>& x) const {
    const auto frames = layer_norm(lstm(tl::mish(batch_norm(conv(x))).flatten()));
    return output(dropout(frames + attention(frames)));
  }
};

template <class Device>
void train() {
  tl::set_allow_tf32(false);
  tl::manual_seed(7);
  const tl::Padded x{tl::randn<float, Device>({2, 6, 2, 16}), tl::tensor<int, Device>({6, 4})};
  const tl::Padded labels{tl::randint<std::int16_t, Device>(1, 5, {2, 2}), tl::tensor<int, Device>({2, 1})};
  Model<Device> model;
  tl::optim::Sgd optimizer(model, {.lr = 0.05, .momentum = 0.9});
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    tl::ctc_loss(model(x), labels, {.blank = 0}).backward();
    optimizer.step();
  }

  // The program sets this state, and the libraries read it.
  nn::set_training(model, false);
  const tl::NoGrad no_grad;
  const auto logits = model(x);
  if (logits.requires_grad()) throw tl::Error("NoGrad had no effect");
  if (tl::memory_stats<Device>().allocated_bytes == 0) throw tl::Error("the tensors lie in another allocator");

  std::cout << std::setprecision(9);
  for (const float value : logits.values().to_vector()) std::cout << value << '\n';
  nn::for_each_parameter(model, [](const std::string& /*key*/, const auto& parameter) {
    for (const float value : parameter.to_vector()) std::cout << value << '\n';
  });
}

}  // namespace

int main(int argc, char** argv) try {
  tl::with_device(argc > 1 ? argv[1] : "auto", []<class Device>(Device /*device*/) { train<Device>(); });
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
