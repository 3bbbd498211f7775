#include <set>
#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/speech/augmentation.hpp>
#include <tensorlab/speech/features.hpp>
#include <tensorlab/speech/recognition/batches.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace features_test {

using namespace test;
using tl::speech::FeatureKind;
using tl::speech::FeatureOptions;
using tl::speech::Normalization;

// The transform's rounding follows the loudest bin, so the logarithm of a quiet bin has the largest error.
constexpr test::Tolerance quiet_bins{.absolute = 2.5e-4, .relative = 0};

Tensor<float> torchaudio(const std::string& name) {
  return tl::io::SafetensorsReader(beside_program("features.safetensors")).get<float, Device>(name);
}

std::vector<std::pair<std::string, FeatureOptions>> every_kind(Normalization normalization) {
  return {{"log-mel", {.normalization = normalization}},
          {"decibels", {.decibels = true, .normalization = normalization}},
          {"mfcc", {.kind = FeatureKind::mfcc, .bins = 13, .normalization = normalization}},
          {"log-mfcc", {.kind = FeatureKind::mfcc, .bins = 13, .decibels = false, .normalization = normalization}},
          {"spectrogram", {.kind = FeatureKind::spectrogram, .normalization = normalization}}};
}

TEST_CASE("features equal torchaudio's") {
  tl::set_allow_tf32(false);
  for (const auto& kind : every_kind(Normalization::none)) {
    INFO(kind.first);
    const auto features = tl::speech::Features<Device>(kind.second)(torchaudio("samples").to_vector());
    CHECK(features.shape() == torchaudio(kind.first).shape());
    const test::Values expected = doubles(torchaudio(kind.first));
    if (kind.second.kind == FeatureKind::spectrogram) {
      CHECK(test::closeness(doubles(features), expected, quiet_bins));
    } else {
      // A coefficient near 0 is a sum of logarithms that are not.
      CHECK_CLOSE(features, expected, kind.second.kind == FeatureKind::mfcc ? 30 : 1);
    }
  }
}

std::vector<std::pair<std::string, FeatureOptions>> front_ends() {
  using namespace tl::speech;
  return {{"kaldi", kaldi_features()},
          {"icefall", {.kind = FeatureKind::kaldi, .bins = 23, .snip_edges = false, .sample_scale = 1, .f_max = -400}},
          {"kaldi-hamming",
           {.kind = FeatureKind::kaldi,
            .sample_rate = 11025,
            .bins = 23,
            .win_length = 220,
            .hop_length = 275,
            .n_fft = 220,
            .preemphasis = 0.5,
            .window = WindowKind::hamming,
            .snip_edges = false}},
          {"nemo", nemo_features()},
          {"whisper", whisper_features()},
          {"slaney",
           {.bins = 20,
            .normalization = Normalization::none,
            .padding = FramePadding::none,
            .mel_scale = MelScale::slaney,
            .mel_norm = true,
            .f_min = 300,
            .f_max = 7000,
            .log_guard = 1e-9}},
          {"band",
           {.bins = 20,
            .normalization = Normalization::none,
            .preemphasis = 0.9,
            .padding = FramePadding::zeros,
            .f_min = 100,
            .f_max = 3800,
            .scale = 0.25,
            .offset = -2}}};
}

TEST_CASE("the features of Kaldi, NeMo and Whisper equal those of torchaudio and transformers") {
  tl::set_allow_tf32(false);
  const tl::io::SafetensorsReader expected(beside_program("feature-presets.safetensors"));
  for (const auto& kind : front_ends()) {
    INFO(kind.first);
    const auto samples = torchaudio("samples") + (kind.second.kind == FeatureKind::kaldi ? 0.05 : 0);
    const auto features = tl::speech::Features<Device>(kind.second)(samples.to_vector());
    const auto theirs = expected.get<float, Device>(kind.first);
    CHECK(features.shape() == theirs.shape());
    if (kind.second.kind == FeatureKind::kaldi) {
      CHECK(test::closeness(doubles(features), doubles(theirs), quiet_bins));
    } else {
      // A normalised feature near 0 is a difference of logarithms, which are several deviations large.
      CHECK_CLOSE(features, doubles(theirs), kind.second.normalization == Normalization::none ? 1 : 4);
    }
  }
}

TEST_CASE("Kaldi's filterbanks mirror a short clip as often as needed, and give a constant their lower bound") {
  tl::set_allow_tf32(false);
  // Frame 0 starts 120 samples before the clip, and ends 190 after it.
  const std::vector<float> clip = torchaudio("noise").slice(0, 0, 90).to_vector();
  std::vector<float> mirrored;
  for (int copy = 0; copy < 3; ++copy) {
    mirrored.insert(mirrored.end(), clip.begin(), clip.end());
    mirrored.insert(mirrored.end(), clip.rbegin(), clip.rend());
  }
  const tl::speech::Features<Device> snipped({FeatureKind::kaldi});
  const tl::speech::Features<Device> whole({.kind = FeatureKind::kaldi, .snip_edges = false});
  CHECK_CLOSE(whole(clip), doubles(snipped(std::span(mirrored).subspan(60, 400))));
  CHECK_CLOSE(snipped(std::vector(400, 0.3F)), Values(80, -23 * std::numbers::ln2));
}

TEST_CASE("features of a clip are the same in any batch, and have the frames that the options promise") {
  tl::set_allow_tf32(false);
  const std::vector<float> samples = torchaudio("samples").to_vector();
  const std::vector<std::span<const float>> clips{std::span(samples).first(1000), {},
                                                  std::span(samples).last(559),   samples,
                                                  std::span(samples).first(399),  std::span(samples).first(160),
                                                  std::span(samples).first(1)};
  auto kinds = every_kind(Normalization::utterance);
  kinds.push_back({"odd", {.sample_rate = 22050, .bins = 10, .n_fft = 555, .normalization = Normalization::none}});
  kinds.push_back({"waveform", {FeatureKind::waveform}});
  kinds.push_back({"pre-emphasis", {.kind = FeatureKind::waveform, .preemphasis = 0.97}});
  std::ranges::copy(front_ends(), std::back_inserter(kinds));
  for (const auto& kind : kinds) {
    INFO(kind.first);
    const tl::speech::Features<Device> features(kind.second);
    const auto batch = features(tl::detail::pad_batch<Device, float>(clips, 16));
    CHECK(batch.values().to_vector() == Padded<float>(batch.values(), batch.lengths()).values().to_vector());
    const auto together = batch.to_vectors();
    for (std::size_t b = 0; b < clips.size(); ++b) {
      const auto alone = features(clips[b]);
      CHECK(alone.shape() == tl::Shape{kind.second.output_frames(std::ssize(clips[b])), kind.second.bins});
      CHECK_CLOSE(alone, Values(together[b].begin(), together[b].end()));
    }
  }
}

TEST_CASE("normalize counts real frames, and gives zeros for silence and for a constant") {
  const Padded<float> x(make<float>({1, 10, 3, 30, 99, 99}, {1, 3, 2}), longs({2}));
  CHECK_CLOSE(tl::speech::normalize(x, Normalization::per_bin).values(), {-1, -1, 1, 1, 0, 0});
  const double deviation = std::sqrt(131.5);
  CHECK_CLOSE(tl::speech::normalize(x, Normalization::utterance).values(),
              {-10 / deviation, -1 / deviation, -8 / deviation, 19 / deviation, 0, 0});
  const double narrow = 1 / (std::numbers::sqrt2 + 1e-5), wide = 10 / (10 * std::numbers::sqrt2 + 1e-5);
  CHECK_CLOSE(tl::speech::normalize(x, Normalization::per_bin_unbiased).values(), {-narrow, -wide, narrow, wide, 0, 0});
  for (const Normalization kind : {Normalization::utterance, Normalization::per_bin, Normalization::per_bin_unbiased}) {
    const Padded<float> constant(tl::full<float, Device>({2, 1001, 3}, 1000.1F), longs({1001, 77}));
    CHECK(tl::speech::normalize(constant, kind).values().to_vector() == std::vector<float>(2 * 1001 * 3));
  }
  CHECK(tl::speech::Features<Device>()(std::vector<float>(1600)).to_vector() == std::vector<float>(11 * 40));
  CHECK_ERROR(tl::speech::Features<Device>({.hop_length = 0}), "features: hop_length is 0, outside 1 to 16000");
  CHECK_ERROR(tl::speech::Features<Device>({.kind = FeatureKind::spectrogram, .bins = 202}),
              "features: bins is 202, outside 1 to 201");
}

TEST_CASE("noise is added as torchaudio does, to a share of the rows, and never to padding or silence") {
  const auto rows = [](const Tensor<float>& row, std::int64_t count) {
    return Padded<float>(tl::broadcast_to(row, {count, row.numel()}).contiguous());
  };
  const auto samples = torchaudio("samples"), noise = torchaudio("noise");
  CHECK_CLOSE(tl::speech::add_noise(rows(samples, 1), rows(noise, 1), {7, 7}).values(), doubles(torchaudio("noisy")));

  tl::manual_seed(1);
  const auto ones = rows(tl::ones<float, Device>({1}), 400);
  const auto added = (tl::speech::add_noise(ones, ones, {0, 20, 0.25}) - ones).values().to_vector();
  CHECK(std::ranges::count(added, 0.0F) == doctest::Approx(300).epsilon(0.1));
  CHECK(std::ranges::all_of(added, [](float x) { return x == 0 || (x > 0.099 && x < 1.001); }));

  const Padded<float> ragged(make<float>({0, 0, 1, 9}, {2, 2}), longs({2, 1}));
  CHECK_CLOSE(tl::speech::add_noise(ragged, tl::ones_like(ragged), {0, 0}).values(), {0, 0, 2, 0});
  CHECK_CLOSE(tl::speech::add_noise(ragged, tl::zeros_like(ragged)).values(), {0, 0, 1, 0});
}

TEST_CASE("random_gain scales each row by its own factor") {
  tl::manual_seed(2);
  const auto gains = tl::speech::random_gain(Padded<float>(tl::ones<float, Device>({200, 2})), 20).to_vectors();
  CHECK(std::ranges::all_of(gains, [](const auto& row) { return row[0] == row[1]; }));
  CHECK(std::ranges::min(gains)[0] == doctest::Approx(0.1).scale(0).epsilon(0.15));
  CHECK(std::ranges::max(gains)[0] == doctest::Approx(10).epsilon(0.15));
}

TEST_CASE("SpecAugment zeroes whole bands and times, other ones at each call, and only in training") {
  constexpr int frames = 60, bins = 20;
  const Padded<float> x(tl::ones<float, Device>({1, frames, bins}));
  tl::speech::SpecAugment augment{.bands = {.min_width = 3, .max_width = 3}, .times = {.min_width = 5, .max_width = 5}};
  const auto masked = augment(x).values().to_vector();
  CHECK(std::ranges::count(masked, 1.0F) == (frames - 5) * (bins - 3));
  CHECK(augment(x).values().to_vector() != masked);
  tl::nn::set_training(augment, false);
  CHECK(augment(x).values().to_vector() == x.values().to_vector());
}

TEST_CASE("batches are sorted by length, and one long clip does not inflate a batch") {
  using Batches = std::vector<tl::detail::Batch>;
  const std::vector<std::int64_t> lengths{5000, 45000, 4900, 5100, 4800, 5050};
  CHECK(tl::detail::group_by_length(lengths, 1000, {.size = 4, .max_frames = 100000}) == Batches{{4, 2, 0, 5}, {3, 1}});
  CHECK(tl::detail::group_by_length(lengths, 1000, {.size = 8, .max_frames = 4000}) == Batches{{4, 2, 0, 5, 3}, {1}});
}

TEST_CASE("off the host, batches take few shapes and waste at most a quarter") {
  std::set<std::int64_t> rungs;
  for (std::int64_t frames = 64; frames <= 2048; ++frames) {
    const std::int64_t rung = *rungs.insert(tl::detail::ladder(frames, 16)).first;
    REQUIRE((rung >= frames && rung <= frames * 5 / 4));
  }
  CHECK(rungs.size() == 21);
  const std::vector clips{std::vector<float>(3), std::vector<float>(130)};
  const auto padded = tl::detail::pad_batch<Device, float>(clips, 16);
  CHECK(padded.shape() == tl::Shape{2, std::is_same_v<Device, tl::Cpu> ? 130 : 160});
  CHECK(padded.lengths().to_vector() == std::vector{3, 130});
}

}  // namespace features_test
