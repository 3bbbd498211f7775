// A stacked LSTM that learns a text file byte by byte, and then writes on.
// Usage: 06_text_lstm auto|cpu|cuda FILE [STEPS]
#include <cmath>
#include <iostream>
#include <string>
#include <tensorlab/io/file.hpp>
#include <tensorlab/tensorlab.hpp>

#include "run.hpp"

namespace nn = tensorlab::nn;

template <class Device>
struct ByteModel {
  using Bytes = tl::Tensor<std::int64_t, Device>;
  using State = nn::RecurrentState<float, Device>;

  nn::Embedding<float, Device> embedding{256, 32};
  nn::Lstm<float, Device> lstm{32, 128, {.num_layers = 2, .dropout = 0.05}};
  nn::Linear<float, Device> output{128, 256};
  TENSORLAB_MEMBERS(embedding, lstm, output)

  /// [batch, time] -> the logits of each next byte. `state` goes on from call to call, but no gradient does.
  tl::Tensor<float, Device> operator()(const Bytes& bytes, State& state) const {
    const auto [features, next] = lstm(embedding(bytes), state);
    state = next.detach();
    return output(features);
  }
};

template <class Device>
std::string write_on(const ByteModel<Device>& model, tl::Tensor<std::int64_t, Device> bytes, int count) {
  const tl::NoGrad no_grad;
  typename ByteModel<Device>::State state;
  std::string text;
  for (int i = 0; i < count; ++i) {
    bytes = tl::multinomial(tl::softmax(model(bytes, state).select(1, -1) / 0.5, 1), 1);
    text += static_cast<char>(bytes.item());
  }
  return text;
}

template <class Device>
bool learn(const std::string& path, std::int64_t steps) {
  constexpr std::int64_t window = 32;
  const std::string text = tl::io::read_file(path);
  const std::int64_t streams = std::min<std::int64_t>(16, std::ssize(text) / (window + 1));
  if (streams == 0) throw tl::Error(path + ": is too short to learn from");
  const auto all =
      tl::cast<std::int64_t>(tl::tensor<std::uint8_t, Device>(std::vector<std::uint8_t>(text.begin(), text.end())));
  // Each row of a batch reads its own part of the text, window after window.
  const auto rows = all.slice(0, 0, all.numel() / streams * streams).reshape({streams, -1});

  ByteModel<Device> model;
  // Starting from the bytes' frequencies spares the LSTM from saturating to learn them.
  const auto counts = tl::index_add(tl::full<float, Device>({256}, 0.1), 0, all, tl::ones<float, Device>(all.shape()));
  model.output.bias = tl::log(counts);
  tl::optim::Adam optimizer(model, {.betas = {0.9, 0.95}, .max_grad_norm = 1});
  const tl::optim::OneCycle schedule{.max_lr = 1e-2, .total_steps = steps};
  typename ByteModel<Device>::State state;
  std::vector<double> bits;
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t start = step % ((rows.size(1) - 1) / window) * window;
    if (start == 0) state = {};
    const auto loss = tl::cross_entropy(model(rows.slice(1, start, start + window), state),
                                        rows.slice(1, start + 1, start + window + 1));
    optimizer.zero_grad();
    loss.backward();
    optimizer.set_lr(schedule(step));
    optimizer.step();
    if (step % 50 != 0 && step + 1 < steps) continue;
    bits.push_back(loss.item() / std::log(2.0));
    std::cout << "step " << step << ": " << bits.back() << " bits a byte\n";
  }

  nn::set_training(model, false);
  std::cout << text.substr(0, window) << write_on(model, rows.slice(0, 0, 1).slice(1, 0, window), 200) << '\n';
  return bits.back() < 0.75 * bits.front();
}

int main(int argc, char** argv) {
  return run(argc, argv, [&]<class Device>(Device) {
    if (argc < 3) throw tl::Error("usage: 06_text_lstm auto|cpu|cuda FILE [STEPS]");
    return learn<Device>(argv[2], argc > 3 ? std::stoll(argv[3]) : 500);
  });
}
