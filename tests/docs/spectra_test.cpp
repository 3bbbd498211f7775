// Samples of the manual's page on spectra. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/ops/istft.hpp>
#include <tensorlab/tensorlab.hpp>

namespace spectra_samples {

namespace tl = tensorlab;

TEST_CASE("a product of spectra is a convolution") {
  const auto x = tl::tensor<float>({1, 2, 3}), h = tl::tensor<float>({1, -1}).requires_grad_();
  // [convolution]
  const tl::FftOptions padded{.n = x.size(-1) + h.size(-1) - 1};  // long enough that nothing wraps around
  const auto y = tl::irfft(tl::rfft(x, padded) * tl::rfft(h, padded), padded);
  // [/convolution]
  CHECK(tl::amax(tl::abs(y - tl::tensor<float>({1, 1, 1, -3}))).item() < 1e-6);
  tl::sum(y).backward();
  CHECK(tl::amax(tl::abs(h.grad() - 6)).item() < 1e-5);
}

TEST_CASE("a mask between stft and istft gets a gradient") {
  const auto noisy = tl::randn<float>({2, 4000});
  const auto clean = noisy / 2;
  const auto mask = tl::ones<float>({257}).requires_grad_();
  // [masking]
  const auto window = tl::hann_window(512);
  const tl::StftOptions options{.n_fft = 512, .hop_length = 128};
  const auto spectra = tl::stft(noisy, window, options);                    // complex [batch, frames, 257]
  const auto estimate = tl::istft(spectra * mask, window, options, noisy);  // as long as `noisy`
  const auto loss =
      tl::l1_loss(tl::abs(tl::stft(estimate, window, options)), tl::abs(tl::stft(clean, window, options)));
  loss.backward();
  // [/masking]
  CHECK(tl::amax(tl::abs(estimate - noisy)).item() < 1e-5);
  // The loss is mean(abs(spectra)) * (mask - 1 / 2) for a uniform mask.
  CHECK(tl::sum(mask.grad()).item() == doctest::Approx(2 * loss.item()).epsilon(1e-4));
}

}  // namespace spectra_samples
