// A denoiser that masks a spectrogram, trained through istft on a spectral loss at several resolutions.
// Usage: 12_denoiser [auto|cpu|cuda] [tiny]
#include <iostream>
#include <numbers>
#include <string_view>
#include <tensorlab/ops/istft.hpp>
#include <tensorlab/tensorlab.hpp>

#include "run.hpp"

namespace nn = tensorlab::nn;

template <class Device>
using Signals = tl::Tensor<float, Device>;  // [batch, samples]

template <class Device>
struct Denoiser {
  using Conv = nn::Conv2d<float, Device>;
  static constexpr nn::Conv2dOptions hidden{.kernel = 3, .padding = 1, .activation = tl::Activation::relu};

  tl::StftOptions framing;
  nn::Buffer<float, Device> window = tl::hann_window<float, Device>(framing.n_fft);
  nn::Sequential<Conv, Conv, Conv> layers{{1, 16, hidden}, {16, 16, hidden}, {16, 1, {.kernel = 3, .padding = 1}}};
  TENSORLAB_MEMBERS(window, layers)

  explicit Denoiser(std::int64_t n_fft) : framing{.n_fft = n_fft, .normalized = true} {}

  Signals<Device> operator()(const Signals<Device>& noisy) const {
    const auto spectra = tl::stft(noisy, window, framing);  // [batch, frames, frequencies]
    const auto mask = tl::sigmoid(layers(tl::log1p(tl::abs(spectra)).unsqueeze(3))).squeeze(3);
    return tl::istft(spectra * mask, window, framing, noisy);
  }
};

/// Notes of three harmonics that glide and swell, and the same in white noise of about their power.
template <class Device>
auto draw(std::int64_t count, std::int64_t samples) {
  const auto uniform = [&](double low, double high) {
    return low + (high - low) * tl::rand<float, Device>({count, 1});
  };
  const auto time = tl::arange<float, Device>(samples), progress = time / samples;
  const auto phase = time * (uniform(0.15, 0.8) + progress * uniform(-0.02, 0.02));
  const auto note = tl::sin(phase) + uniform(0, 1) * tl::sin(2 * phase) + uniform(0, 1) * tl::sin(3 * phase);
  const auto clean = note * tl::sin(std::numbers::pi * (progress + uniform(0, 1)));
  return std::pair(clean, clean + 0.65 * tl::randn<float, Device>({count, samples}));
}

/// At each resolution: the relative error of the magnitudes, plus the mean error of their logarithms.
template <class Device>
Signals<Device> spectral_loss(const Signals<Device>& estimate, const Signals<Device>& clean,
                              const std::vector<Signals<Device>>& windows) {
  auto loss = tl::zeros<float, Device>({});
  for (const auto& window : windows) {
    const tl::StftOptions framing{.n_fft = window.numel(), .normalized = true};
    const auto found = tl::abs(tl::stft(estimate, window, framing)), wanted = tl::abs(tl::stft(clean, window, framing));
    loss = loss + tl::sqrt(tl::mse_loss(found, wanted) / tl::mean(tl::square(wanted))) +
           tl::l1_loss(tl::log1p(found), tl::log1p(wanted));
  }
  return loss / windows.size();
}

template <class Device>
double snr_in_decibels(const Signals<Device>& estimate, const Signals<Device>& clean) {
  return 10 * tl::log10(tl::mean(tl::square(clean)) / tl::mse_loss(estimate, clean)).item();
}

struct Size {
  std::int64_t n_fft, samples, batch;
  int steps;
  double least_gain;  ///< In decibels. A mask that only scales the signal gains about 3.
};

template <class Device>
bool train(const Size& size) {
  tl::manual_seed(0);
  Denoiser<Device> model(size.n_fft);
  std::vector<Signals<Device>> windows;
  for (const auto n_fft : {size.n_fft / 2, size.n_fft, size.n_fft * 2})
    windows.push_back(tl::hann_window<float, Device>(n_fft));

  tl::optim::Adam optimizer(model, {.lr = 0.01});
  for (int step = 1; step <= size.steps; ++step) {
    const auto [clean, noisy] = draw<Device>(size.batch, size.samples);
    const auto loss = spectral_loss(model(noisy), clean, windows);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step % (size.steps / 4) == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  const tl::NoGrad no_grad;
  const auto [clean, noisy] = draw<Device>(8 * size.batch, size.samples);
  const double before = snr_in_decibels(noisy, clean), after = snr_in_decibels(model(noisy), clean);
  std::cout << "the SNR of new signals goes from " << before << " dB to " << after << " dB\n";
  return after - before > size.least_gain;
}

int main(int argc, char** argv) {
  return run(argc, argv, [&]<class Device>(Device) {
    const bool is_tiny = argc == 3 && std::string_view(argv[2]) == "tiny";
    if (argc > 2 && !is_tiny) throw tl::Error("usage: 12_denoiser [auto|cpu|cuda] [tiny]");
    return train<Device>(is_tiny ? Size{64, 512, 2, 32, 5} : Size{256, 4096, 8, 200, 10});
  });
}
