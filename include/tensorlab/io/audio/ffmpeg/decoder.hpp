// Audio of any common format through FFmpeg.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "tensorlab/io/audio/decoder.hpp"
#include "tensorlab/io/audio/ffmpeg/index.hpp"
#include "tensorlab/io/audio/ffmpeg/stream.hpp"

namespace tensorlab::detail::ffmpeg {

class Decoder final : public AudioDecoder {
 public:
  /// `source` must outlive this.
  explicit Decoder(const AudioSource& source) : source_(&source), first_(first_part(source)) {
    const LogCapture log;
    if (first_.is("ogg")) {
      const std::scoped_lock lock(index().mutex);
      if (!index().first_part) find_end_of_ogg(source, first_);
      index().first_part = first_ = index().first_part.value_or(first_);
    }
    stream_.emplace(source, first_);
    const Demuxer& demuxer = stream_->demuxer();
    format_ = {demuxer.codec().sample_rate, channels_of(demuxer.codec())};
    is_plain_pcm_ = demuxer.is_plain_pcm() && !demuxer.rest();
    // Other headers may be silent or wrong about the format, as those of HE-AAC are.
    if (!is_plain_pcm_) {
      while (first_samples_.empty() && stream_->read(first_samples_)) {
      }
      if (first_samples_.empty()) source.refuse(stream_->truncated() ? "is cut short, and has" : "has", " no samples");
      format_ = stream_->format();
    }
    if (format_.sample_rate <= 0) source.refuse("cannot read audio: its header has no sample rate");
    silence_left_ = delay_ = delay_after_video(*stream_);
    stream_->set_delay(delay_);
    read_header(stream_->demuxer());
  }

  [[nodiscard]] AudioFormat format() const override { return format_; }
  [[nodiscard]] int recorded_rate() const override { return recorded_rate_; }
  [[nodiscard]] bool truncated() const override { return stream_->truncated(); }

  std::optional<std::int64_t> frames() override {
    if (!first_.is("mp3")) return promised_;
    // Its frames are quickly counted, and a header describes only the first of several joined files.
    const LogCapture log;
    const std::scoped_lock lock(index().mutex);
    try {
      extend_index(INT64_MAX);
    } catch (const FileError&) {
      return std::nullopt;  // `read` throws it when it comes that far
    }
    return index().frames;
  }

  std::int64_t seek(std::int64_t frame) override {
    const LogCapture log;
    if (is_plain_pcm_) return stream_->seek_pcm(frame);
    silence_left_ = std::max<std::int64_t>(0, delay_ - frame);
    if (frame < delay_) return frame;
    const std::optional<SeekPoint> point = point_before(frame - delay_);
    if (!point) return delay_;
    first_samples_.clear();
    stream_.emplace(*source_, point->part, format_);
    stream_->set_delay(delay_);
    stream_->resume(*point);
    return delay_ + point->frame;
  }

  bool read(std::vector<float>& samples) override {
    const LogCapture log;
    const std::size_t before = samples.size();
    constexpr std::int64_t enough = 4096;
    if (const std::int64_t frames = std::min(silence_left_, enough); frames > 0) {
      samples.resize(before + frames * format_.channels);
      silence_left_ -= frames;
      return true;
    }
    samples.insert(samples.end(), first_samples_.begin(), first_samples_.end());
    first_samples_.clear();
    while (samples.size() - before < enough && stream_->read(samples)) {
    }
    return samples.size() > before;
  }

 private:
  /// The frames of silence that make times agree with those of the picture. A very short delay is the codec's, and a
  /// very long one comes from unrelated clocks.
  static std::int64_t delay_after_video(const Stream& stream) {
    const Container& container = stream.demuxer().container();
    const std::optional<double> video_start = container.video_start();
    if (!video_start || stream.first_timestamp() == AV_NOPTS_VALUE) return 0;
    constexpr double shortest = 0.1, longest = 600;
    const double delay = container.seconds(stream.first_timestamp()) - *video_start;
    return delay >= shortest && delay <= longest ? std::llround(delay * stream.format().sample_rate) : 0;
  }

  void read_header(const Demuxer& demuxer) {
    const AVCodecParameters& codec = demuxer.codec();
    recorded_rate_ = format_.sample_rate;
    const bool is_joined = demuxer.rest() && *demuxer.rest() < end_before_tags(*source_, 0);
    if (!is_joined) promised_ = demuxer.promised_frames(format_.sample_rate);
    // The other containers have one duration for all streams, which includes the delay.
    if (promised_ && first_.is("mov,ogg")) promised_ = av_sat_add64(*promised_, delay_);
    if (codec.codec_id != AV_CODEC_ID_OPUS || format_.sample_rate != 48000) return;
    // FFmpeg decodes Opus at 48 kHz. Its header has the rate of the recording, which the encoder rounded up.
    const std::string_view header(reinterpret_cast<const char*>(codec.extradata), codec.extradata_size);
    const auto stated = static_cast<std::int64_t>(little_endian(header, 12, 4));
    for (const int rate : {24000, 16000, 12000, 8000})
      recorded_rate_ = stated > 0 && stated <= rate ? rate : recorded_rate_;
    if (promised_ && first_.is("ogg")) promised_ = std::max<std::int64_t>(0, *promised_ - codec.initial_padding);
  }

  SeekIndex& index() {
    if (!index_) index_ = SeekIndexCache::instance().find(*source_);
    return *index_;
  }

  /// Until it has a point after `frame`, or all. The caller holds its mutex.
  void extend_index(std::int64_t frame) {
    std::vector<SeekPoint>& points = index().points;
    const auto is_enough = [&] { return index().frames || (!points.empty() && points.back().frame > frame); };
    if (is_enough()) return;
    Stream stream(*source_, points.empty() ? first_ : points.back().part, format_);
    if (!points.empty()) stream.resume(points.back());
    stream.set_delay(delay_);
    stream.survey_into(points);
    for (std::vector<float> samples; !is_enough() && stream.position() <= frame; samples.clear()) {
      if (!stream.read(samples)) index().frames = stream.position();
    }
    SeekIndexCache::instance().note_size(*source_, points.capacity());
  }

  std::optional<SeekPoint> point_before(std::int64_t frame) {
    const std::scoped_lock lock(index().mutex);
    extend_index(frame);
    const std::vector<SeekPoint>& points = index().points;
    const auto after = std::ranges::upper_bound(points, frame, {}, &SeekPoint::frame);
    return after == points.begin() ? std::nullopt : std::optional(after[-1]);
  }

  const AudioSource* source_;
  Part first_;
  std::shared_ptr<SeekIndex> index_;
  std::optional<Stream> stream_;
  AudioFormat format_;
  int recorded_rate_ = 0;
  std::optional<std::int64_t> promised_;
  std::vector<float> first_samples_;  ///< Those that were decoded to learn the format.
  std::int64_t delay_ = 0, silence_left_ = 0;
  bool is_plain_pcm_ = false;
};

}  // namespace tensorlab::detail::ffmpeg
