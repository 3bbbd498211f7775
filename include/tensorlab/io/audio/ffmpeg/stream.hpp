// Decodes a file from a given point on, through all its parts.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tensorlab/io/audio/ffmpeg/codec.hpp"
#include "tensorlab/io/audio/ffmpeg/demuxer.hpp"
#include "tensorlab/io/audio/ffmpeg/index.hpp"
#include "tensorlab/io/audio/ffmpeg/timeline.hpp"

namespace tensorlab::detail::ffmpeg {

/// The caller holds a LogCapture.
class Stream {
 public:
  /// `source` must outlive this. Without a format, it takes that of the first samples.
  Stream(const AudioSource& source, const Part& part, AudioFormat format = {})
      : source_(&source), format_(format), packet_(own(av_packet_alloc())) {
    open(part);
  }

  [[nodiscard]] AudioFormat format() const { return format_; }
  [[nodiscard]] const Demuxer& demuxer() const { return *demuxer_; }
  /// The frame that `read` gives next.
  [[nodiscard]] std::int64_t position() const { return position_; }
  [[nodiscard]] bool truncated() const { return truncated_; }
  /// The timestamp of the first samples that it gave, if they had one.
  [[nodiscard]] std::int64_t first_timestamp() const { return first_timestamp_; }

  /// From now on it serves only to find seek points, which it appends to `points`. Where the size of a packet's audio
  /// is known without decoding it, `read` gives no samples.
  void survey_into(std::vector<SeekPoint>& points) { points_ = &points; }

  /// The frames of silence that the caller puts first, which count in the times of messages.
  void set_delay(std::int64_t frames) { delay_ = frames; }

  /// Of a new stream on the point's part.
  void resume(const SeekPoint& point) {
    position_ = last_point_ = point.frame;
    if (point.warm_up_packets == 0) return;
    const auto find_packet = [&] {
      while (demuxer_->read(*packet_) && packet_->pos <= point.offset) {
        if (packet_->pos == point.offset) return true;
      }
      return false;
    };
    // Some demuxers overshoot.
    if (!demuxer_->seek(point.earlier) || !find_packet()) {
      demuxer_ = std::make_unique<Demuxer>(*source_, point.part);
      if (!find_packet()) source_->refuse("changed while it was being read");
    }
    for (int i = 0; i < point.warm_up_packets && (i == 0 || demuxer_->read(*packet_)); ++i) {
      note_place();
      decode_in_time([](const AVFrame&) {});
    }
  }

  /// Plain PCM needs no seek points. Returns the new position.
  std::int64_t seek_pcm(std::int64_t frame) { return position_ = demuxer_->seek_pcm(frame); }

  /// Appends the frames of one more packet, or returns false at the end.
  bool read(std::vector<float>& out) {
    if (has_ended_) return false;
    const std::size_t before = out.size();
    if (!demuxer_->read(*packet_)) {
      end_part(demuxer_->ending(), out);
    } else if (timeline_.has_hole_before(*packet_, demuxer_->container())) {
      end_part(Ending::damaged, out);
    } else if (skip_packet()) {
      plan_seek_point();
    } else if (decode_packet(out)) {
      if (!demuxer_->is_plain_pcm()) plan_seek_point();
    } else {
      // A packet that does not decode shows a cut if it is the last.
      const bool is_last = !demuxer_->read(*packet_) && demuxer_->ending() != Ending::damaged;
      end_part(is_last ? Ending::cut : Ending::damaged, out);
    }
    return !has_ended_ || out.size() > before;
  }

 private:
  void open(const Part& part) {
    demuxer_ = std::make_unique<Demuxer>(*source_, part);
    codec_.emplace(demuxer_->container());
    const AVCodecID codec = demuxer_->codec().codec_id;
    is_mov_ = part.is("mov");
    is_ogg_vorbis_ = part.is("ogg") && codec == AV_CODEC_ID_VORBIS;
    first_page_frames_ = 0;
    is_amr_ = codec == AV_CODEC_ID_AMR_NB || codec == AV_CODEC_ID_AMR_WB;
    has_long_memory_ = !is_pcm(codec) && codec != AV_CODEC_ID_MP3 && codec != AV_CODEC_ID_VORBIS &&
                       codec != AV_CODEC_ID_FLAC && codec != AV_CODEC_ID_ALAC;
    warm_up_.clear();
    timeline_ = {};
    place_ = earlier_ = {};
    mp3_bits_ = 0;
    last_point_ = position_;
  }

  [[noreturn]] void refuse_as_damaged() const {
    const double seconds = static_cast<double>(delay_ + position_) / std::max(1, format_.sample_rate);
    source_->refuse("damaged audio at ", std::round(seconds * 100) / 100, " s");
  }

  /// Frames of MP3 with the same header are equally long.
  bool skip_packet() {
    if (points_ == nullptr || !demuxer_->is_mp3() || converter_ || packet_->side_data_elems > 0) return false;
    const int bits = mp3_format_bits(bytes_of(*packet_));
    if (std::exchange(mp3_bits_, bits) != bits) return false;
    const std::int64_t frames = demuxer_->to_frames(packet_->duration, format_.sample_rate);
    if (frames != last_packet_frames_) return false;
    position_ += frames;
    return true;
  }

  template <class Use>
  int decode_in_time(const Use& use) {
    double seconds = 0;
    const int status = codec_->decode(packet_.get(), [&](AVFrame& frame) {
      seconds += static_cast<double>(frame.nb_samples) / std::max(1, frame.sample_rate);
      use(frame);
    });
    timeline_.add(*packet_, seconds, demuxer_->container());
    return status;
  }

  bool decode_packet(std::vector<float>& out) {
    // FFmpeg's decoders of AMR refuse the short frames that stand for a pause.
    if (is_amr_ && packet_->size <= 6) {
      if (format_.channels == 0) format_ = {demuxer_->codec().sample_rate, 1};
      out.resize(out.size() + format_.sample_rate / 50 * format_.channels);
      position_ += format_.sample_rate / 50;
      return true;
    }
    const std::int64_t before = position_;
    const int status = decode_in_time([&](AVFrame& frame) {
      if (is_mov_) trim_mp4_padding(frame);
      if (is_ogg_vorbis_) trim_first_page(frame);
      take(frame, out);
    });
    if (status == AVERROR(ENOMEM)) own<AVFrame>(nullptr);
    last_packet_frames_ = position_ - before;
    return status >= 0;
  }

  /// MP4 marks the encoder's padding by giving the last packet a shorter duration.
  void trim_mp4_padding(AVFrame& frame) const {
    const AVIndexEntry* const last = demuxer_->container().index_entry(INT64_MAX);
    if (last == nullptr || last->pos != packet_->pos || packet_->duration <= 0) return;
    frame.nb_samples = static_cast<int>(
        std::min<std::int64_t>(frame.nb_samples, demuxer_->to_frames(packet_->duration, frame.sample_rate)));
  }

  /// FFmpeg leaves the padding in a Vorbis file that has only one page of audio.
  void trim_first_page(AVFrame& frame) {
    if (first_page_frames_ == 0) first_page_ = packet_->pos;
    if (packet_->pos != first_page_) return;
    const std::int64_t left = demuxer_->promised_frames(frame.sample_rate).value_or(INT64_MAX) - first_page_frames_;
    if (left >= 0 && left < frame.nb_samples) frame.nb_samples = static_cast<int>(left);
    first_page_frames_ += frame.nb_samples;
  }

  void take(const AVFrame& frame, std::vector<float>& out) {
    const AudioFormat format{frame.sample_rate, channels_of(frame)};
    if (format.sample_rate <= 0 || format.channels <= 0) refuse_as_damaged();
    if (format_.channels == 0) format_ = format;
    if (position_ == 0) first_timestamp_ = frame.pts;
    if (converter_ && converter_->from() != format) flush_converter(out);
    const std::size_t before = out.size();
    if (format == format_) {
      append_frame(frame, out);
    } else {
      if (!is_sample_rate(format.sample_rate) || !is_sample_rate(format_.sample_rate)) refuse_as_damaged();
      if (!converter_) converter_.emplace(format, format_);
      std::vector<float> samples;
      append_frame(frame, samples);
      converter_->push(samples, false, out);
    }
    position_ += static_cast<std::int64_t>(out.size() - before) / format_.channels;
  }

  void flush_converter(std::vector<float>& out) {
    const std::size_t before = out.size();
    converter_->push({}, true, out);
    converter_.reset();
    position_ += static_cast<std::int64_t>(out.size() - before) / format_.channels;
  }

  void end_part(Ending ending, std::vector<float>& out) {
    codec_->decode(nullptr, [&](const AVFrame& frame) { take(frame, out); });
    if (converter_) flush_converter(out);
    if (ending == Ending::damaged) refuse_as_damaged();
    if (ending == Ending::incomplete) source_->refuse("damaged audio: some of what its index lists is missing");
    const std::optional<std::int64_t> rest = demuxer_->rest();
    std::optional<Part> next = rest && *rest < source_->size() ? find_part(*source_, *rest) : std::nullopt;
    if (!next || !next->is(allowed_formats)) {
      truncated_ = ending == Ending::cut;
      has_ended_ = true;
      return;
    }
    // More frames after junk are another file only if something shows that. Otherwise the junk has replaced audio.
    const bool is_join = !demuxer_->is_mp3() || demuxer_->kept_promise() || skip_tags(*source_, *rest) > *rest ||
                         is_mp3_info_frame(source_->peek(next->begin, 64));
    if (ending == Ending::cut || !is_join || next->begin <= demuxer_->part().begin) refuse_as_damaged();
    if (next->is("ogg")) find_end_of_ogg(*source_, *next);
    open(*next);
    if (points_ != nullptr) points_->push_back({position_, *next, {}, 0, 0});
  }

  /// Says whether the packet is the first at its offset, which Ogg and Matroska share among several.
  bool note_place() {
    if (packet_->pos <= last_offset_ && place_.offset >= 0) return false;
    if (packet_->pos < 0 || packet_->pts == AV_NOPTS_VALUE) return false;
    last_offset_ = packet_->pos;
    earlier_ = std::exchange(place_, demuxer_->place_of(*packet_));
    return earlier_.offset >= 0;
  }

  /// A decoder's output depends on the packets before. MP3 and Vorbis forget them within a fraction of a second, but
  /// AAC and Opus never quite do, if only through their noise generators. So a decoder of those is replaced at each
  /// seek point, by one that has seen just the second before it, also when the whole file is read.
  void plan_seek_point() {
    if (points_ == nullptr && !has_long_memory_) return;
    const std::int64_t second = format_.sample_rate;
    const bool can_start = note_place() && (packet_->flags & AV_PKT_FLAG_KEY) != 0;
    if (converter_) return warm_up_.clear();
    if (warm_up_.empty()) {
      if (!can_start || second == 0 || position_ - last_point_ < (has_long_memory_ ? 9 : 3) * second) return;
      planned_ = {position_, demuxer_->part(), earlier_, packet_->pos, 0};
    }
    warm_up_.push_back(own(av_packet_clone(packet_.get())));
    constexpr std::size_t fewest_packets = 4, most_packets = 1000;
    if (warm_up_.size() < most_packets && (warm_up_.size() < fewest_packets || position_ - planned_.frame < second))
      return;
    planned_.frame = last_point_ = position_;
    planned_.warm_up_packets = static_cast<int>(warm_up_.size());
    if (points_ != nullptr) points_->push_back(planned_);
    if (has_long_memory_) {
      codec_.emplace(demuxer_->container());
      for (const Handle<AVPacket>& packet : warm_up_) codec_->decode(packet.get(), [](const AVFrame&) {});
    }
    warm_up_.clear();
  }

  const AudioSource* source_;
  AudioFormat format_;
  Handle<AVPacket> packet_;
  std::unique_ptr<Demuxer> demuxer_;
  std::optional<Codec> codec_;
  std::optional<FormatConverter> converter_;
  Timeline timeline_;
  std::int64_t position_ = 0, delay_ = 0, first_timestamp_ = AV_NOPTS_VALUE;
  std::int64_t first_page_ = 0, first_page_frames_ = 0;
  bool is_mov_ = false, is_amr_ = false, is_ogg_vorbis_ = false, has_long_memory_ = false;
  bool has_ended_ = false, truncated_ = false;

  std::vector<SeekPoint>* points_ = nullptr;
  std::vector<Handle<AVPacket>> warm_up_;
  SeekPoint planned_;
  PacketPlace place_, earlier_;
  std::int64_t last_offset_ = 0, last_point_ = 0, last_packet_frames_ = 0;
  int mp3_bits_ = 0;
};

}  // namespace tensorlab::detail::ffmpeg
