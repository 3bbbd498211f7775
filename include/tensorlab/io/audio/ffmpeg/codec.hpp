// Decodes packets into interleaved floats.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/io/audio/decoder.hpp"
#include "tensorlab/io/audio/downmix.hpp"
#include "tensorlab/io/audio/ffmpeg/container.hpp"
#include "tensorlab/io/audio/resampler.hpp"

namespace tensorlab::detail::ffmpeg {

template <class Sample>
void append_as_floats(const AVFrame& frame, bool is_planar, std::vector<float>& out) {
  const std::int64_t channels = channels_of(frame), count = frame.nb_samples;
  const auto convert = [](Sample sample) {
    if constexpr (std::is_floating_point_v<Sample>) {
      return static_cast<float>(sample);
    } else {
      constexpr float scale = 1 / static_cast<float>(std::uint64_t{1} << (8 * sizeof(Sample) - 1));
      return static_cast<float>(sample) * scale - (std::is_unsigned_v<Sample> ? 1.0F : 0.0F);
    }
  };
  out.resize(out.size() + channels * count);
  float* const to = out.data() + (out.size() - channels * count);
  const auto plane = [&](std::int64_t i) { return reinterpret_cast<const Sample*>(frame.extended_data[i]); };
  if (!is_planar || channels == 1) {
    const Sample* const from = plane(0);
    TENSORLAB_SIMD_LOOP
    for (std::int64_t i = 0; i < channels * count; ++i) to[i] = convert(from[i]);
    return;
  }
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const Sample* const from = plane(channel);
    for (std::int64_t i = 0; i < count; ++i) to[i * channels + channel] = convert(from[i]);
  }
}

inline void append_frame(const AVFrame& frame, std::vector<float>& out) {
  const auto format = static_cast<AVSampleFormat>(frame.format);
  const bool is_planar = av_sample_fmt_is_planar(format) != 0;
  switch (av_get_packed_sample_fmt(format)) {
    case AV_SAMPLE_FMT_U8:
      return append_as_floats<std::uint8_t>(frame, is_planar, out);
    case AV_SAMPLE_FMT_S16:
      return append_as_floats<std::int16_t>(frame, is_planar, out);
    case AV_SAMPLE_FMT_S32:
      return append_as_floats<std::int32_t>(frame, is_planar, out);
    case AV_SAMPLE_FMT_S64:
      return append_as_floats<std::int64_t>(frame, is_planar, out);
    case AV_SAMPLE_FMT_DBL:
      return append_as_floats<double>(frame, is_planar, out);
    default:
      return append_as_floats<float>(frame, is_planar, out);
  }
}

class Codec {
 public:
  explicit Codec(const Container& container) : frame_(own(av_frame_alloc())) {
    const AVCodecParameters& parameters = *container.stream()->codecpar;
    const AVCodec* const codec = avcodec_find_decoder(parameters.codec_id);
    if (codec == nullptr) {
      container.source().refuse("cannot read audio: FFmpeg has no decoder for its encoding (",
                                avcodec_get_name(parameters.codec_id), ')');
    }
    context_ = own(avcodec_alloc_context3(codec));
    int status = avcodec_parameters_to_context(context_.get(), &parameters);
    context_->pkt_timebase = container.stream()->time_base;
    context_->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
    if (status >= 0) status = avcodec_open2(context_.get(), codec, nullptr);
    if (status < 0) {
      container.source().refuse("cannot read audio: its header is damaged (", codec->name, ": ", error_text(status),
                                ')');
    }
  }

  /// Calls `use` with each frame of `packet`, or without one with those that are left. Returns FFmpeg's status.
  template <class Use>
  int decode(const AVPacket* packet, const Use& use) {
    int status = avcodec_send_packet(context_.get(), packet);
    while (status >= 0 && (status = avcodec_receive_frame(context_.get(), frame_.get())) >= 0) use(*frame_);
    return status == AVERROR(EAGAIN) || status == AVERROR_EOF ? 0 : status;
  }

 private:
  Handle<AVCodecContext> context_;
  Handle<AVFrame> frame_;
};

/// Gives a stretch of a recording the rate and the channels with which the recording began. If the numbers of channels
/// differ, each gets the mix of all.
class FormatConverter {
 public:
  FormatConverter(AudioFormat from, AudioFormat to) : from_(from), to_(to) {
    if (from.channels != to.channels) mixer_.emplace(from);
    for (int i = 0; i < (mixer_ ? 1 : to.channels); ++i) resamplers_.emplace_back(from.sample_rate, to.sample_rate);
  }

  [[nodiscard]] AudioFormat from() const { return from_; }

  void push(std::span<const float> piece, bool is_last, std::vector<float>& out) {
    const std::size_t before = out.size();
    std::vector<float> plane, resampled;
    for (int channel = 0; channel < to_.channels; ++channel) {
      if (channel < std::ssize(resamplers_)) {
        plane.clear();
        resampled.clear();
        if (mixer_) mixer_->push(piece, is_last, plane);
        for (std::size_t i = channel; !mixer_ && i < piece.size(); i += from_.channels) plane.push_back(piece[i]);
        resamplers_[channel].push(plane, is_last, resampled);
      }
      out.resize(before + resampled.size() * to_.channels);
      for (std::size_t i = 0; i < resampled.size(); ++i) out[before + i * to_.channels + channel] = resampled[i];
    }
  }

 private:
  AudioFormat from_;
  AudioFormat to_;
  std::optional<Downmixer> mixer_;
  std::vector<Resampler> resamplers_;
};

}  // namespace tensorlab::detail::ffmpeg
