// The gradients of the short-time transform, and its inverse.
#include <tensorlab/ops/istft.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/reference.hpp"

namespace istft_test {

using namespace test;
using tl::view_as_complex;
using tl::view_as_real;

tl::StftOptions options_of(const reference::Given& c) {
  return {.n_fft = c.get("n_fft"),
          .hop_length = c.get("hop"),
          .center = c.get<bool>("center"),
          .pad_mode = c.get<tl::PadMode>("pad_mode"),
          .normalized = c.get<bool>("normalized")};
}

TEST_CASE("short-time transforms and their gradients, as in PyTorch") {
  for_each_dtype<tl::op::OverlapAdd>([]<class T>() {
    CHECK_AS_PYTORCH("stft", view_as_real(tl::stft(c[0], c[1], options_of(c))));
    CHECK_AS_PYTORCH("spectrogram", tl::spectrogram(c[0], c[1], options_of(c), c.template get<double>("power")));
    CHECK_AS_PYTORCH("istft", tl::istft(view_as_complex(c[0]), c[1] + 1, options_of(c),
                                        c.get("length") > 0 ? tl::OptionalInteger(c.get("length")) : std::nullopt));
    const auto window = tl::hann_window<T, Device>(8);
    CHECK_AS_PYTORCH("stft_masking", tl::istft(tl::stft(c[0], window, {8, 2}) * c[1], window, {8, 2}, 11));
  });
}

TEST_CASE("each row of a Padded gives what it gives alone, and so do the gradients") {
  const std::vector<std::int64_t> lengths{21, 0, 1, 3, 14};
  const auto values = smooth_sample({5, 21}, 1), window = smooth_sample({7}, 2) + 3, mask = smooth_sample({5}, 3);
  for (const auto mode : {tl::PadMode::constant, tl::PadMode::reflect, tl::PadMode::replicate, tl::PadMode::circular}) {
    INFO("mode ", static_cast<int>(mode));
    const tl::StftOptions options{.n_fft = 8, .hop_length = 3, .pad_mode = mode};
    const auto filter = [&](const auto& x, const Tensor<double>& taps) {
      return tl::istft(tl::stft(x, taps, options) * mask, taps, options, x);
    };
    const auto batch = filter(Padded<double>(values, longs(lengths)), window);
    CHECK(batch.lengths().to_vector() == std::vector{21, 0, 1, 3, 14});
    for (int b = 0; b < 5; ++b) {
      Values alone = doubles(filter(values.select(0, b).slice(0, 0, lengths[b]), window));
      alone.resize(21);
      CHECK_CLOSE(batch.values().select(0, b), alone);
    }
    check_gradient([&](const Inputs& in) { return filter(Padded<double>(in[0], longs(lengths)), in[1]).values(); },
                   {values, window});
  }
}

TEST_CASE("istft gives the signal back, at the length that is asked for") {
  const Padded<float> x(sample<float>({3, 50}, 1), longs({50, 0, 22}));
  const auto window = tl::hann_window<float, Device>(16);
  const auto spectra = tl::stft(x, window, {16});
  CHECK_CLOSE(tl::istft(spectra, window, {16}, x).values(), doubles(x.values()));
  CHECK(tl::istft(spectra, window, {16}).lengths().to_vector() == std::vector{48, 0, 20});
  const auto cut = tl::istft(spectra, window, {16}, 18);
  CHECK(cut.lengths().to_vector() == std::vector{18, 18, 18});
  CHECK_CLOSE(cut.values(), doubles(x.values().slice(1, 0, 18)));
  const tl::StftOptions plain{.n_fft = 8, .hop_length = 2, .win_length = 5};
  CHECK_CLOSE(tl::istft(tl::stft(x.values(), plain), plain), doubles(x.values()));
}

TEST_CASE("long signals and frames, and an n_fft that is prime" * doctest::test_suite("large")) {
  const auto x = sample<float>({2, 30000}, 1).requires_grad_();
  for (const int size : {400, 2048, 4099}) {
    x.zero_grad();
    const auto window = tl::hann_window<float, Device>(size);
    const auto back = tl::istft(tl::stft(x, window, {size}), window, {size}, x);
    CHECK_CLOSE(back, doubles(x));
    back.backward(x.detach());
    CHECK_CLOSE(x.grad(), doubles(x));
  }
}

TEST_CASE("silence and empty batches have gradients of zero") {
  const auto window = tl::hann_window<float, Device>(4).requires_grad_();
  for (const tl::Shape& shape : {tl::Shape{1, 6}, tl::Shape{0, 6}, tl::Shape{2, 0}}) {
    const auto x = tl::zeros<float, Device>(shape).requires_grad_();
    const auto back = tl::istft(tl::stft(x, window, {4}), window, {4}, x);
    (tl::sum(tl::spectrogram(x, window, {4}, 1)) + tl::sum(back * back)).backward();
    CHECK(doubles(x.grad()) == Values(shape.numel()));
    CHECK(doubles(window.grad()) == Values(4));
  }
}

TEST_CASE("istft refuses what it cannot invert") {
  const auto window = tl::hann_window<float, Device>(8);
  const auto x = sample<float>({1, 8}, 1);
  const auto spectra = tl::stft(x, window, {8, 2, false});
  CHECK_ERROR(tl::istft(spectra, window, {8, 2, false}),
              "istft: the windows add up to zero at sample 0, which cannot be recovered; use a smaller hop_length, "
              "center, or a window whose ends are not zero");
  CHECK_ERROR(tl::istft(spectra.transpose(1, 2), window, {8}),
              "istft: the spectra [1, 5, 1] are not [batch, frames, 5]; the n_fft / 2 + 1 frequencies come last");
  CHECK_ERROR(tl::istft(spectra, window, {8, 9}), "istft: hop_length (9) leaves gaps between windows of 8");
  CHECK_ERROR(tl::istft(spectra, window, {8}, -1), "istft: the length is -1");
  CHECK_ERROR(tl::istft(spectra, window, {8}, x.squeeze(0)), "istft: [1, 1, 5] are not the spectra of a signal [8]");
  CHECK_ERROR(tl::stft(x, window, {.n_fft = 8, .win_length = 6}),
              "stft: the window [8] does not have the win_length of 6");
  CHECK_ERROR(tl::stft(x, {.n_fft = 8, .win_length = 9}), "stft: win_length (9) must be from 1 to n_fft (8)");
}

TEST_CASE("a step with transforms is replayed as a graph, also after many other plans were made") {
  const auto window = tl::hann_window<float, Device>(8);
  const auto step = [&](const Tensor<float>& given) {
    const auto x = given.detach().requires_grad_();
    const auto spectra = tl::stft(x, window, {8});
    tl::sum(tl::abs(tl::fft(tl::istft(spectra * tl::abs(spectra), window, {8})))).backward();
    return x.grad();
  };
  auto graphed = tl::train::graphed<Device>(step);
  for (unsigned seed = 0; seed < 4; ++seed) {
    // More than the cache of plans holds.
    for (int size = 1; seed == 3 && size <= 140; ++size) {
      CHECK_CLOSE(tl::real(tl::rfft(tl::ones<float, Device>({1}), {size})), Values(size / 2 + 1, 1));
    }
    const auto x = sample<float>({2, 12}, seed);
    CHECK_CLOSE(graphed(x), doubles(step(x)));
  }
  CHECK(graphed.graph_count() == (tl::detail::has_graphs<Device> && tl::detail::caching_enabled() ? 1 : 0));
}

}  // namespace istft_test
