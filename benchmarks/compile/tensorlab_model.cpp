// A small CTC model that is trained, saved, loaded and decoded. It is only compiled, to be timed.
#include <iostream>
#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;

#if defined(TENSORLAB_HAS_CUDA)
using Device = tl::Cuda<0>;
#else
using Device = tl::Cpu;
#endif

struct Tagger {
  tl::nn::Conv1d<float, Device> conv{8, 32, {.kernel = 3, .stride = 2, .padding = 1}};
  tl::nn::Gru<float, Device> gru{32, 16, {.bidirectional = true}};
  tl::nn::Linear<float, Device> output{32, 5};
  TENSORLAB_MEMBERS(conv, gru, output)

  tl::Padded<float, Device> operator()(const tl::Padded<float, Device>& x) const {
    return output(gru(tl::relu(conv(x))));
  }
};

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  tl::manual_seed(0);
  const tl::Padded features{tl::randn<float, Device>({2, 24, 8}), tl::tensor<std::int64_t, Device>({24, 16})};
  const tl::Padded labels{tl::randint<std::int64_t, Device>(1, 5, {2, 4}), tl::tensor<std::int64_t, Device>({4, 2})};

  const Tagger model;
  tl::optim::Adam optimizer(model, {.lr = 1e-2});
  for (int step = 0; step < 150; ++step) {
    optimizer.zero_grad();
    tl::ctc_loss(model(features), labels, {.blank = 0}).backward();
    optimizer.step();
  }
  tl::io::save(model, argv[1]);

  Tagger copy;
  tl::io::load(copy, argv[1]);
  const tl::NoGrad no_grad;
  std::cout << tl::ctc_greedy_decode(copy(features), {.blank = 0}) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
