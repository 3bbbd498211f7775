#include <complex>
#include <set>
#include <tensorlab/speech/batches.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace {

std::vector<float> noise_samples(std::int64_t count) {
  const test::Values values = test::sample_values(count, 3);
  std::vector<float> samples(count);
  for (std::int64_t i = 0; i < count; ++i) samples[i] = 0.1 * values[i] * std::sin(0.01 * i) + 0.3 * std::sin(0.7 * i);
  return samples;
}

/// The definition, term by term: a window centred in a frame of fft_size samples, over a reflected signal.
test::Values plain_log_mel(const std::vector<float>& samples, const tl::speech::LogMelOptions& options) {
  constexpr double turn = 2 * std::numbers::pi;
  const auto count = static_cast<int>(samples.size());
  const double top = 2595 * std::log10(1 + options.sample_rate / 1400.0);
  const auto edge = [&](int i) { return 700 * (std::pow(10, top * i / (options.bins + 1) / 2595) - 1); };
  test::Values features;
  for (int centre = 0; centre <= count; centre += options.hop_length) {
    test::Values mel(options.bins, 1e-6);
    for (int k = 0; k <= options.fft_size / 2; ++k) {
      std::complex<double> sum;
      for (int n = 0; n < options.window_length; ++n) {
        const int place = n + (options.fft_size - options.window_length) / 2;
        int index = std::abs(centre - options.fft_size / 2 + place);
        while (index >= count) index = std::abs(2 * (count - 1) - index);
        const double window = 0.5 - 0.5 * std::cos(turn * n / options.window_length);
        sum += double{samples[index]} * std::polar(window, -turn * k * place / options.fft_size);
      }
      const double hertz = 1.0 * k * options.sample_rate / options.fft_size;
      for (int b = 0; b < options.bins; ++b) {
        const double foot = hertz < edge(b + 1) ? edge(b) : edge(b + 2);
        mel[b] += std::norm(sum) * std::max(0.0, (hertz - foot) / (edge(b + 1) - foot));
      }
    }
    for (const double energy : mel) features.push_back(std::log(energy));
  }
  const double mean = std::accumulate(features.begin(), features.end(), 0.0) / features.size();
  for (double& value : features) value -= mean;
  const double squares = std::inner_product(features.begin(), features.end(), features.begin(), 0.0);
  for (double& value : features) value /= std::sqrt(squares / (features.size() - 1));
  return features;
}

std::vector<tl::detail::Clip> clips_of_frames(std::initializer_list<std::int64_t> lengths) {
  std::vector<tl::detail::Clip> clips;
  for (const std::int64_t length : lengths) clips.emplace_back().features = tl::ones({length, 2});
  return clips;
}

}  // namespace

TEST_CASE("log-mel equals its definition, for even and odd windows, and for clips shorter than one") {
  for (const auto& [rate, count] :
       {std::pair(8000, 800), std::pair(8000, 50), std::pair(1000, 2503), std::pair(22050, 700)}) {
    INFO(count, " samples at ", rate, " Hz");
    const tl::speech::LogMel log_mel({.sample_rate = rate, .bins = 10});
    const auto samples = noise_samples(count);
    const auto features = log_mel(samples);
    CHECK(features.shape() == tl::Shape{1 + count / (rate / 100), 10});
    CHECK_CLOSE(features, plain_log_mel(samples, log_mel.options()));
  }
  CHECK(tl::speech::LogMelOptions{.sample_rate = 8000} == tl::speech::LogMelOptions{8000, 40, 200, 80, 256});
}

TEST_CASE("log-mel: silence and constant features give zeros, and no input gives NaN") {
  const tl::speech::LogMel log_mel;
  CHECK(log_mel(std::vector<float>(1600)).to_vector() == std::vector<float>(11 * 40));
  CHECK(log_mel({}).shape() == tl::Shape{0, 40});
  CHECK(std::isfinite(log_mel(std::vector{0.5F}).at({0, 0})));
  std::vector<float> constant(1001, 1000.0F);
  tl::detail::standardize(constant);
  CHECK(constant == std::vector<float>(1001));
  CHECK_THROWS_SAYING(tl::Error, log_mel(std::vector(1600, 1e30F)), "far outside [-1, 1]");
  CHECK_THROWS_SAYING(tl::Error, tl::speech::LogMel({.hop_length = 0}), "hop_length is 0, outside 1 to 16000");
}

TEST_CASE("batches are sorted by length, and one long clip does not inflate a batch") {
  using Batches = std::vector<tl::detail::Batch>;
  auto clips = clips_of_frames({500, 4500, 490, 510, 480, 505});
  clips.emplace_back();
  CHECK(tl::detail::group_by_length(clips, {.size = 4, .max_frames = 100000}) == Batches{{4, 2, 0, 5}, {3, 1}});
  CHECK(tl::detail::group_by_length(clips, {.size = 8, .max_frames = 4000}) == Batches{{4, 2, 0, 5, 3}, {1}});
}

TEST_CASE("off the host, batches take few shapes and waste at most a quarter") {
  std::set<std::int64_t> rungs;
  for (std::int64_t frames = 64; frames <= 2048; ++frames) {
    const std::int64_t rung = *rungs.insert(tl::detail::ladder(frames, 16)).first;
    REQUIRE((rung >= frames && rung <= frames * 5 / 4));
  }
  CHECK(rungs.size() == 21);
  const auto clips = clips_of_frames({3, 130});
  CHECK(tl::detail::pad_features<float, tl::Meta<tl::Cpu>>(clips, {0, 1}).shape() == tl::Shape{2, 160, 2});
  const auto padded = tl::detail::pad_features<float, tl::Cpu>(clips, {0, 1});
  CHECK(padded.shape() == tl::Shape{2, 130, 2});
  CHECK(padded.lengths().to_vector() == std::vector{3, 130});
}
