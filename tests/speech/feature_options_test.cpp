#include <tensorlab/speech/folder/features_json.hpp>
#include <tensorlab/speech/frontend/presets.hpp>
#include <tensorlab/speech/frontend/set_options.hpp>

#include "support/files.hpp"

namespace feature_options_test {

namespace tl = tensorlab;
using namespace tensorlab::speech;
using tl::detail::Json;
using tl::detail::with_feature_options;
using tl::detail::model_folder::features_from;
using tl::detail::model_folder::to_json;

FeatureOptions stored(const FeatureOptions& options) { return features_from(Json::parse(to_json(options).string())); }

TEST_CASE("feature options: presets are found by name, at any rate") {
  CHECK(feature_preset("kaldi") == kaldi_features());
  CHECK(feature_preset("nemo", 8000) == nemo_features(8000));
  CHECK(feature_preset("whisper", 16000, 128) == whisper_features(16000, 128));
  CHECK(feature_preset("spectrogram", 8000) == FeatureOptions{FeatureKind::spectrogram, 8000, 100});
  CHECK(feature_preset("mfcc", 16000, 64).n_mels == 64);
  CHECK(whisper_features().output_frames(std::int64_t{30} * 16000) == 3000);
  for (const std::string& name : feature_preset_names()) {
    INFO(name);
    for (const int rate : {1000, 8000, 44100}) {
      const FeatureOptions options = feature_preset(name, rate);
      CHECK(with_feature_options(options, {}) == options);
      CHECK(stored(options) == options);
    }
  }
  CHECK_THROWS_SAYING(tl::Error, feature_preset("fbank"), "is none of 'log-mel', 'mfcc', 'spectrogram'");
}

TEST_CASE("feature options: fields are set by name, and stored") {
  const FeatureOptions set = with_feature_options({}, {{"hop_length", "80"},
                                                       {"window", "hann_symmetric"},
                                                       {"mel_scale", "slaney"},
                                                       {"mel_norm", "true"},
                                                       {"normalization", "per-bin"},
                                                       {"f_max", "-400"},
                                                       {"log_guard", "1e-9"},
                                                       {"scale", "0.1"}});
  CHECK(set == FeatureOptions{.hop_length = 80,
                              .normalization = Normalization::per_bin,
                              .window = WindowKind::hann_symmetric,
                              .mel_scale = MelScale::slaney,
                              .mel_norm = true,
                              .f_max = -400,
                              .log_guard = 1e-9,
                              .scale = 0.1});
  CHECK(stored(set) == set);
  const FeatureOptions kaldi = with_feature_options(kaldi_features(), {{"snip_edges", "false"}, {"sample_scale", "1"}});
  CHECK(stored(kaldi) == FeatureOptions{.kind = FeatureKind::kaldi, .snip_edges = false, .sample_scale = 1});
}

TEST_CASE("feature options: a mistake is refused by its cause") {
  const auto set = [](const char* name, const char* value, const char* preset = "log-mel") {
    return with_feature_options(feature_preset(preset), {{name, value}});
  };
  CHECK_THROWS_SAYING(tl::Error, set("fmax", "1"), "; the options are bins, win_length,");
  CHECK_THROWS_SAYING(tl::Error, set("bins", "4.5"), "bins must be a whole number, not");
  CHECK_THROWS_SAYING(tl::Error, set("scale", "nan"), "scale must be a number, not");
  CHECK_THROWS_SAYING(tl::Error, set("window", "kaiser"), "window must be one of 'hann', 'hann-symmetric',");
  CHECK_THROWS_SAYING(tl::Error, set("sample_rate", "8000"), "choose it with ModelOptions::sample_rate");
  CHECK_THROWS_SAYING(tl::Error, set("preemphasis", "97"), "preemphasis is 97, outside 0 to 1");
  CHECK_THROWS_SAYING(tl::Error, set("log_guard", "0"), "log_guard is 0, outside");
  CHECK_THROWS_SAYING(tl::Error, set("f_max", "9000"), "give 0 to 9000 Hz, which is not a range within 0 to 8000 Hz");
  CHECK_THROWS_SAYING(tl::Error, set("f_min", "8000"), "give 8000 to 8000 Hz");
  CHECK_THROWS_SAYING(tl::Error, set("snip_edges", "false"), "snip_edges does not apply to the kind log-mel");
  CHECK_THROWS_SAYING(tl::Error, set("f_min", "20", "spectrogram"), "f_min does not apply to the kind spectrogram");
  CHECK_THROWS_SAYING(tl::Error, set("log_guard", "1", "whisper"), "log_guard does not apply to decibels");
}

TEST_CASE("feature options: a file of version 1 has the defaults of later fields, and needs all of its own") {
  Json json = Json::parse(R"({"kind": "spectrogram", "sample_rate": 8000, "bins": 64, "win_length": 200,
      "hop_length": 40, "n_fft": 256, "n_mels": 64, "decibels": false, "normalization": "per-bin"})");
  CHECK(features_from(json) ==
        FeatureOptions{FeatureKind::spectrogram, 8000, 64, 200, 40, 256, 64, false, Normalization::per_bin});
  CHECK_THROWS_SAYING(tl::Error, features_from(Json(json).add("scale", "2")), R"("scale" must be a number)");
  json.remove("normalization");
  CHECK_THROWS_SAYING(tl::Error, features_from(json), R"(has no "normalization")");
}

}  // namespace feature_options_test
