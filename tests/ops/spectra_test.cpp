#include <complex>
#include <numbers>
#include <set>
#include <tensorlab/ops/random_spans.hpp>
#include <tensorlab/ops/stft.hpp>

#include "support/tensors.hpp"

namespace spectra_test {

using namespace test;

/// The definition, term by term, as real and imaginary parts of `frames` frames, of which the last may be padding.
Values plain_stft(const Values& samples, const Values& window, const tl::StftOptions& options, std::int64_t frames) {
  const std::int64_t count = std::ssize(samples), size = options.n_fft, pad = options.center ? size / 2 : 0;
  Values parts;
  for (std::int64_t start = -pad; count > 0 && start + size <= count + pad; start += options.hop_length) {
    for (std::int64_t k = 0; k <= size / 2; ++k) {
      std::complex<double> sum;
      for (std::int64_t n = 0; n < std::ssize(window); ++n) {
        const std::int64_t place = n + (size - std::ssize(window)) / 2;
        std::int64_t index = count == 1 ? 0 : std::abs(start + place);
        while (index >= count) index = std::abs(2 * (count - 1) - index);
        sum += samples[index] * window[n] * std::polar(1.0, -2 * std::numbers::pi * (k * place % size) / size);
      }
      parts.insert(parts.end(), {sum.real(), sum.imag()});
    }
  }
  parts.resize(frames * (size / 2 + 1) * 2);
  return parts;
}

TEST_CASE("stft equals its definition for every radix, and mirrors each row at its own end") {
  for_each_dtype<tl::op::Stft>([]<class T>() {
    const std::vector<std::int64_t> lengths{450, 0, 1, 37};
    const Values all = sample_values(4 * 450, 1);
    const Padded<T> x(make<T>(all, {4, 450}), longs(lengths));
    for (const auto& [options, width] : std::vector<std::pair<tl::StftOptions, int>>{
             {{32, 10}, 25}, {{400, 160}, 400}, {{21, 20, false}, 21}, {{2, 9}, 2}, {{13, 50}, 4}, {{134, 150}, 100}}) {
      INFO("n_fft ", options.n_fft);
      const Values window = sample_values(width, 2);
      const auto spectra = tl::stft(x, make<T>(window, {width}), options);
      Values expected, actual, magnitudes;
      for (std::int64_t b = 0; b < 4; ++b) {
        const Values row(all.begin() + b * 450, all.begin() + b * 450 + lengths[b]);
        std::ranges::copy(plain_stft(row, window, options, spectra.size(1)), std::back_inserter(expected));
      }
      for (const auto value : spectra.values().to_vector()) actual.insert(actual.end(), {value.real(), value.imag()});
      CHECK(closeness(actual, expected, tolerance<T>));
      for (const double power : {1.0, 2.0, 3.0}) {
        magnitudes.clear();
        for (std::size_t i = 0; i < expected.size(); i += 2) {
          magnitudes.push_back(std::pow(std::hypot(expected[i], expected[i + 1]), power));
        }
        CHECK_CLOSE(tl::spectrogram(x, make<T>(window, {width}), options, power).values(), magnitudes);
      }
    }
    CHECK(tl::stft(x, tl::hann_window<T, Device>(32), {32, 10}).lengths().to_vector() == std::vector{46, 0, 1, 4});
    CHECK(tl::stft(x, tl::hann_window<T, Device>(32), {32, 10, false}).lengths().to_vector() ==
          std::vector{42, 0, 0, 1});
  });
}

TEST_CASE("stft: strided and empty tensors, windows, and refusals") {
  const auto window = tl::hann_window<float, Device>(4);
  CHECK_CLOSE(window, {0, 0.5, 1, 0.5});
  CHECK_CLOSE((tl::hamming_window<double, Device>(3, false)), {0.08, 1, 0.08});
  const auto x = sample<float>({9, 2}, 1).transpose(0, 1);
  CHECK_CLOSE(tl::spectrogram(x, window, {4}),
              doubles(tl::spectrogram(Padded<float>(x.contiguous()), window, {4}).values()));
  CHECK(tl::stft(x.slice(1, 0, 0), window, {4}).shape() == tl::Shape{2, 0, 3});
  CHECK_ERROR(tl::stft(x.unsqueeze(0), window, {4}),
              "stft: samples must be [batch, time] or a Tensor [time], not [1, 2, 9]");
  CHECK_ERROR(tl::stft(x, window, {3, 1}), "stft: the window [4] must have one axis of 1 to n_fft (3)");
  CHECK_ERROR(tl::stft(x, window, {4, 0}), "stft: n_fft (4) must be from 2, and hop_length (0) from 1, to 16777216");
}

TEST_CASE("stft of more frames than go into one block" * doctest::test_suite("large")) {
  const auto x = sample<float>({3, 400000}, 1);
  const auto window = tl::hann_window<float, Device>(512);
  const auto last = tl::spectrogram(x.slice(0, 2, 3), window, {512, 100});
  CHECK_CLOSE(tl::spectrogram(x, window, {512, 100}).slice(0, 2, 3), doubles(last));
}

TEST_CASE("random_spans: every width and start is drawn, within each row's length, alike on every device") {
  constexpr std::int64_t rows = 300, time = 12;
  const Padded<float> x(tl::zeros<float, Device>({rows, time, 3}), longs(std::vector<std::int64_t>(rows, 6)));
  const tl::RandomSpansOptions options{.min_width = 2, .max_width = 9, .max_share = 0.5};
  tl::manual_seed(3);
  const auto mask = tl::random_spans(x, 1, options);
  REQUIRE(mask.shape() == tl::Shape{rows, time, 1});
  const std::vector<bool> flat = mask.to_vector();
  std::set<std::string> seen;
  for (std::int64_t b = 0; b < rows; ++b) {
    std::string row;
    for (std::int64_t t = 0; t < time; ++t) row += flat[b * time + t] ? '#' : '.';
    seen.insert(row.substr(0, row.rfind('#') + 1));
  }
  CHECK(seen == std::set<std::string>{"##", ".##", "..##", "...##", "....##", "###", ".###", "..###", "...###"});
  tl::manual_seed(3);
  CHECK(tl::random_spans(tl::to<tl::Cpu>(x), 1, options).to_vector() == flat);
  CHECK(tl::random_spans(x, -1, options).shape() == tl::Shape{rows, 1, 3});
}

TEST_CASE("random_spans: the number of spans follows the length") {
  tl::manual_seed(1);
  const auto x = tl::zeros<float, Device>({200, 250});
  const auto mask = tl::random_spans(x, 1, {.count = 0, .rate = 0.01, .min_width = 1, .max_width = 1}).to_vector();
  CHECK(std::ranges::count(mask, true) == doctest::Approx(500).epsilon(0.06));
  CHECK_ERROR(tl::random_spans(x, 0, {}), "random_spans: axis 0 of [200, 250] is the batch");
  CHECK_ERROR(tl::random_spans(x, 1, {.rate = 2}), "random_spans: rate (2) and max_share (1) must be 0 to 1");
}

}  // namespace spectra_test
