// What turns samples into a model's input. A command line can include this without the tensors.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>

#include "tensorlab/base/range_check.hpp"
#include "tensorlab/speech/names.hpp"

namespace tensorlab {
namespace speech {

/// What `Features` computes.
enum class FeatureKind : std::uint8_t {
  /// torchaudio's MelSpectrogram (centred frames, a periodic Hann window, HTK's mel scale), then log(x + 1e-6).
  log_mel,
  /// The orthonormal DCT of that, as torchaudio's MFCC.
  mfcc,
  /// ASRT's: frames that are not centred, a symmetric Hamming window, and log(1 + magnitude) of 16-bit-scale samples.
  spectrogram,
  /// The samples themselves, as one bin.
  waveform,
  /// Kaldi's filterbanks, as torchaudio.compliance.kaldi.fbank of 16-bit-scale samples without dither. Each frame loses
  /// its mean and is pre-emphasised by itself.
  kaldi,
};

/// To mean 0 and variance 1, over an utterance's real frames.
enum class Normalization : std::uint8_t {
  none,
  utterance,
  per_bin,
  /// NeMo's: each bin is divided by its unbiased standard deviation plus 1e-5.
  per_bin_unbiased,
};

/// What each frame is multiplied by. `hann` is periodic and the others are symmetric. Kaldi's "hanning" is
/// `hann_symmetric`, and `povey` is that to the power 0.85.
enum class WindowKind : std::uint8_t { hann, hann_symmetric, hamming, povey };

/// What extends a recording by n_fft / 2 samples at both ends, so that frame t is centred on t * hop_length.
enum class FramePadding : std::uint8_t { reflect, zeros, none };

/// How mel filters are spaced.
enum class MelScale : std::uint8_t {
  /// Evenly in log(1 + f / 700).
  htk,
  /// Evenly in hertz up to 1 kHz, and in their logarithm above, as in librosa.
  slaney,
  /// As `htk`, but the sides of a triangle are straight in mels, not in hertz.
  kaldi,
};

/// Lengths count samples.
struct FeatureOptions {
  FeatureKind kind = FeatureKind::log_mel;
  int sample_rate = 16000;
  int bins = kind == FeatureKind::waveform      ? 1
             : kind == FeatureKind::spectrogram ? sample_rate / 80
             : kind == FeatureKind::kaldi       ? 80
                                                : 40;
  int win_length = sample_rate / 40;                                       ///< 25 ms.
  int hop_length = kind == FeatureKind::waveform ? 1 : sample_rate / 100;  ///< 10 ms.
  int n_fft = kind == FeatureKind::spectrogram
                  ? win_length
                  : static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(win_length, 1))));
  int n_mels = std::max(bins, 40);  ///< For mfcc: how many go into the DCT.
  /// For mel filters: 10 log10(x), no lower than 80 below the utterance's peak, as torchaudio's AmplitudeToDB.
  bool decibels = kind == FeatureKind::mfcc;
  /// By default none for spectrogram and kaldi, per_bin for mfcc, and otherwise utterance.
  Normalization normalization = kind == FeatureKind::spectrogram || kind == FeatureKind::kaldi ? Normalization::none
                                : kind == FeatureKind::mfcc                                    ? Normalization::per_bin
                                                            : Normalization::utterance;

  /// Sample t becomes x[t] - preemphasis * x[t - 1].
  double preemphasis = kind == FeatureKind::kaldi ? 0.97 : 0;
  /// By default hamming for spectrogram, povey for kaldi, and otherwise hann.
  std::optional<WindowKind> window{};
  /// By default none for spectrogram, and otherwise reflect. For kaldi, see `snip_edges`.
  std::optional<FramePadding> padding{};
  /// As Whisper and NeMo do, which leaves samples / hop_length centred frames.
  bool drop_last_frame = false;
  /// For kaldi: only frames that lie within the recording. Otherwise its ends are mirrored, and each hop has a frame.
  bool snip_edges = true;
  /// For spectrogram and kaldi: what the samples are multiplied by. Models from Lhotse and icefall take 1.
  double sample_scale = 32768;

  MelScale mel_scale = kind == FeatureKind::kaldi ? MelScale::kaldi : MelScale::htk;
  bool mel_norm = false;                               ///< Slaney's: each filter has an area of 1, not a height of 1.
  double f_min = kind == FeatureKind::kaldi ? 20 : 0;  ///< Where the first mel filter starts, in hertz.
  double f_max = 0;  ///< Where the last one ends. As in Kaldi, 0 and below count from half the sample rate.
  /// For mel filters without `decibels`: what is added before the logarithm. For kaldi it is a lower bound instead.
  double log_guard = kind == FeatureKind::kaldi ? std::numeric_limits<float>::epsilon() : 1e-6;

  double scale = 1;   ///< After all else, a feature x becomes x * scale + offset.
  double offset = 0;  ///< See `scale`.

  /// Above 0, every recording is filled up with zeros to so many samples, or cut to them, as Whisper's are to 30 s.
  int fixed_samples = 0;

  friend bool operator==(const FeatureOptions&, const FeatureOptions&) = default;

  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const {
    if (fixed_samples > 0 && samples > 0) samples = fixed_samples;
    if (kind == FeatureKind::waveform) return samples;
    const std::int64_t room = samples - first_frame_samples();
    return samples == 0 || room < 0 ? 0 : 1 + room / hop_length;
  }

  /// Internal: `padding`, or its default.
  [[nodiscard]] FramePadding chosen_padding() const {
    return padding.value_or(kind == FeatureKind::spectrogram ? FramePadding::none : FramePadding::reflect);
  }

  /// Internal: so many samples give one frame, and each further hop another.
  [[nodiscard]] std::int64_t first_frame_samples() const {
    const std::int64_t dropped = drop_last_frame ? hop_length : 0;
    if (kind == FeatureKind::kaldi) return dropped + (snip_edges ? win_length : hop_length - hop_length / 2);
    return dropped + (chosen_padding() == FramePadding::none ? n_fft : n_fft % 2);
  }
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::FeatureKind> =
    std::to_array<std::string_view>({"log-mel", "mfcc", "spectrogram", "waveform", "kaldi"});
template <>
inline constexpr auto names_of<speech::Normalization> =
    std::to_array<std::string_view>({"none", "utterance", "per-bin", "per-bin-unbiased"});
template <>
inline constexpr auto names_of<speech::WindowKind> =
    std::to_array<std::string_view>({"hann", "hann-symmetric", "hamming", "povey"});
template <>
inline constexpr auto names_of<speech::FramePadding> = std::to_array<std::string_view>({"reflect", "zeros", "none"});
template <>
inline constexpr auto names_of<speech::MelScale> = std::to_array<std::string_view>({"htk", "slaney", "kaldi"});

/// Calls `f(name, field)` for each field of a FeatureOptions, which may be const.
template <class Options, class F>
void for_each_feature_option(Options& options, const F& f) {
  f("kind", options.kind);
  f("sample_rate", options.sample_rate);
  f("bins", options.bins);
  f("win_length", options.win_length);
  f("hop_length", options.hop_length);
  f("n_fft", options.n_fft);
  f("n_mels", options.n_mels);
  f("decibels", options.decibels);
  f("normalization", options.normalization);
  f("preemphasis", options.preemphasis);
  f("window", options.window);
  f("padding", options.padding);
  f("drop_last_frame", options.drop_last_frame);
  f("snip_edges", options.snip_edges);
  f("sample_scale", options.sample_scale);
  f("mel_scale", options.mel_scale);
  f("mel_norm", options.mel_norm);
  f("f_min", options.f_min);
  f("f_max", options.f_max);
  f("log_guard", options.log_guard);
  f("scale", options.scale);
  f("offset", options.offset);
  f("fixed_samples", options.fixed_samples);
}

/// Where the last mel filter ends, in hertz.
inline double highest_frequency(double f_max, int sample_rate) { return f_max > 0 ? f_max : sample_rate / 2.0 + f_max; }

inline void check_mel_range(const char* op, double f_min, double f_max, int sample_rate) {
  const double highest = highest_frequency(f_max, sample_rate);
  if (f_min >= 0 && f_min + 1 <= highest && highest <= sample_rate / 2.0) return;
  fail(op, ": f_min and f_max give ", f_min, " to ", highest, " Hz, which is not a range within 0 to ",
       sample_rate / 2.0, " Hz, half the sample rate");
}

/// An option that has been changed and would do nothing is a mistake.
inline void check_that_options_apply(const speech::FeatureOptions& options) {
  using enum speech::FeatureKind;
  const speech::FeatureKind kind = options.kind;
  const speech::FeatureOptions usual{kind};
  const auto check = [&](const char* name, auto field, bool applies) {
    if (!applies && options.*field != usual.*field)
      fail("features: ", name, " does not apply to the kind ", to_string(kind));
  };
  using Options = speech::FeatureOptions;
  const bool has_filters = kind != waveform && kind != spectrogram;
  check("window", &Options::window, kind != waveform);
  check("padding", &Options::padding, kind != waveform && kind != kaldi);
  check("drop_last_frame", &Options::drop_last_frame, kind != waveform);
  check("snip_edges", &Options::snip_edges, kind == kaldi);
  check("sample_scale", &Options::sample_scale, kind == spectrogram || kind == kaldi);
  check("mel_scale", &Options::mel_scale, has_filters);
  check("mel_norm", &Options::mel_norm, has_filters);
  check("f_min", &Options::f_min, has_filters);
  check("f_max", &Options::f_max, has_filters);
  check("log_guard", &Options::log_guard, has_filters);
  if (options.decibels && options.log_guard != usual.log_guard) fail("features: log_guard does not apply to decibels");
}

inline void check_options(const speech::FeatureOptions& options) {
  using speech::FeatureKind;
  constexpr RangeCheck check{"features"};
  const bool is_waveform = options.kind == FeatureKind::waveform;
  check("sample_rate", options.sample_rate, 1000, 192'000);
  check("n_fft", options.n_fft, 2, 8192);
  check("win_length", options.win_length, 2, options.n_fft);
  check("hop_length", options.hop_length, 1, is_waveform ? 1 : options.sample_rate);
  check("bins", options.bins, 1,
        is_waveform                                ? 1
        : options.kind == FeatureKind::spectrogram ? options.n_fft / 2 + 1
                                                   : 1024);
  if (options.kind == FeatureKind::mfcc) check("n_mels", options.n_mels, options.bins, 1024);
  check("preemphasis", options.preemphasis, 0, 1);
  check("sample_scale", options.sample_scale, 1e-6, 1e6);
  check("log_guard", options.log_guard, 1e-37, 1e6);
  check("scale", options.scale, 1e-6, 1e6);
  check("offset", options.offset, -1e6, 1e6);
  check("fixed_samples", options.fixed_samples, 0, 600 * options.sample_rate);
  check_that_options_apply(options);
  check_mel_range("features", options.f_min, options.f_max, options.sample_rate);
}

}  // namespace detail
}  // namespace tensorlab
