// The audio packets of one part of a file, and whether it ended as it should.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tensorlab/io/audio/ffmpeg/container.hpp"
#include "tensorlab/io/audio/ffmpeg/timeline.hpp"
#include "tensorlab/io/audio/sound_file.hpp"

namespace tensorlab::detail::ffmpeg {

/// Where a packet lies in its part.
struct PacketPlace {
  std::int64_t offset = -1;
  std::int64_t timestamp = 0;
};

class Demuxer {
 public:
  Demuxer(const AudioSource& source, const Part& part) : container_(source, part), ending_(part.ending) {
    const AVStream& stream = *container_.stream();
    kind_ = part.is("mp3")        ? Kind::mp3
            : part.is("matroska") ? Kind::matroska
            : part.is("wav")      ? Kind::wav
                                  : Kind::other;
    // In the other formats, a duration is an estimate or is checked by other means.
    if (stream.duration > 0 && part.is("mp3,flac,wav,aiff,au,nistsphere,mov,ogg,ape,tta,wv"))
      promised_ = stream.duration;
    if (is_pcm(codec().codec_id) && part.is("wav,w64,aiff,caf,au,nistsphere")) locate_pcm();
    if (part.is("mov")) {
      const AVIndexEntry* const last = container_.index_entry(INT64_MAX);
      if (last != nullptr && last->pos + last->size > part.end - part.begin) ending_ = Ending::cut;
    }
  }

  [[nodiscard]] const Container& container() const { return container_; }
  [[nodiscard]] const Part& part() const { return container_.part(); }
  [[nodiscard]] const AVCodecParameters& codec() const { return *container_.stream()->codecpar; }
  [[nodiscard]] bool is_plain_pcm() const { return frame_bytes_ > 0; }
  [[nodiscard]] bool is_mp3() const { return kind_ == Kind::mp3; }

  /// The length in the header, with the encoder's delay and padding if the format counts those.
  [[nodiscard]] std::optional<std::int64_t> promised_frames(int sample_rate) const {
    if (is_plain_pcm()) return (pcm_end_ - pcm_begin_) / frame_bytes_;
    if (promised_) return to_frames(*promised_, sample_rate);
    const std::int64_t duration = container_.context()->duration;
    return duration > 0 ? std::optional(av_rescale(duration, sample_rate, AV_TIME_BASE)) : std::nullopt;
  }

  [[nodiscard]] std::int64_t to_frames(std::int64_t timestamp, int sample_rate) const {
    return av_rescale_q(timestamp, container_.stream()->time_base, {1, sample_rate});
  }

  /// After the last packet.
  [[nodiscard]] Ending ending() const { return ending_; }
  /// After the last packet: where another part may start.
  [[nodiscard]] std::optional<std::int64_t> rest() const {
    return part().is("ogg") && ending_ == Ending::whole ? std::optional(part().end) : rest_;
  }
  /// Whether the packets so far fill the length in the header.
  [[nodiscard]] bool kept_promise() const { return promised_ && reached_ >= *promised_; }

  /// Replaces `packet` with the next one, or returns false at the end.
  bool read(AVPacket& packet) {
    if (is_plain_pcm()) return read_pcm(packet);
    const LogCapture log;
    const int status = container_.read(packet);
    if (!log.error().empty()) container_.note_logged_error();
    // These demuxers go on after damage, and tell only the log.
    if (!log.error().empty() && part().is("matroska,asf") && !log.error().starts_with("File is broken, keyframes")) {
      return stop(status >= 0 ? Ending::damaged : kept_duration() ? Ending::whole : Ending::cut);
    }
    if (status < 0) {
      const bool is_at_end = status == AVERROR_EOF || avio_feof(container_.context()->pb) != 0;
      if (!is_at_end) return stop(Ending::damaged);
      if (status != AVERROR_EOF || is_short() || ends_within_packet()) return stop(Ending::cut);
      if (part().is("flv") && is_cut_flv(container_, reached_)) return stop(Ending::cut);
      return stop(part().is("avi") ? ending_of_avi(container_, reached_) : Ending::whole);
    }
    // Some writers count the byte that pads a chunk of an odd size as data.
    if (kind_ == Kind::wav && packet.size == 1 && codec().block_align > 1 && kept_promise()) return false;
    if (is_mp3() && !is_mp3_audio(packet)) return false;
    // The last block of a WAV without a size is always shorter than was asked for.
    if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0 && (kind_ != Kind::wav || promised_)) {
      return stop(container_.context()->pb->eof_reached != 0 ? Ending::cut : Ending::damaged);
    }
    if (kind_ == Kind::matroska && codec().codec_id == AV_CODEC_ID_OPUS) rescale_opus_padding(packet);
    if (packet.pts != AV_NOPTS_VALUE) reached_ = av_sat_add64(packet.pts, packet.duration);
    if (packet.pos >= 0) last_offset_ = packet.pos;
    return true;
  }

  /// Moves to that frame of plain PCM or to its end, and returns which that is.
  std::int64_t seek_pcm(std::int64_t frame) {
    frame = std::min(frame, (pcm_end_ - pcm_begin_) / frame_bytes_);
    pcm_position_ = pcm_begin_ + frame * frame_bytes_;
    return frame;
  }

  /// What `seek` needs to come back to this packet or to one before it.
  [[nodiscard]] PacketPlace place_of(const AVPacket& packet) const {
    // Matroska is entered at a cluster.
    const AVIndexEntry* const entry = kind_ == Kind::matroska ? container_.index_entry(packet.pts) : nullptr;
    return entry != nullptr ? PacketPlace{entry->pos, entry->timestamp} : PacketPlace{packet.pos, packet.pts};
  }

  bool seek(const PacketPlace& place) {
    const LogCapture log;
    AVStream* const stream = container_.stream();
    if (part().is("ogg,mpegts,mpeg"))
      return av_seek_frame(container_.context(), -1, place.offset, AVSEEK_FLAG_BYTE) >= 0;
    // Without an entry, these would read all that comes before.
    if (part().is("mp3,aac,loas,ac3,eac3,dts,amr,matroska")) {
      av_add_index_entry(stream, place.offset, place.timestamp, 0, 0, AVINDEX_KEYFRAME);
    }
    return av_seek_frame(container_.context(), stream->index, place.timestamp, AVSEEK_FLAG_BACKWARD) >= 0;
  }

 private:
  enum class Kind : std::uint8_t { mp3, matroska, wav, other };

  bool stop(Ending ending) {
    ending_ = ending_ == Ending::whole ? ending : ending_;
    return false;
  }

  /// The demuxer counts it at the rate in the header, but the decoder at 48 kHz.
  void rescale_opus_padding(AVPacket& packet) const {
    for (const AVPacketSideData& side : std::span(packet.side_data, packet.side_data_elems)) {
      if (side.type != AV_PKT_DATA_SKIP_SAMPLES || side.size < 8 || codec().sample_rate <= 0) continue;
      AV_WL32(side.data + 4, av_rescale(AV_RL32(side.data + 4), 48000, codec().sample_rate));
    }
  }

  /// Matroska has a duration only for all streams together.
  [[nodiscard]] bool has_duration() const {
    return kind_ == Kind::matroska && container_.context()->nb_streams == 1 && container_.context()->duration > 0;
  }
  [[nodiscard]] bool kept_duration() const {
    constexpr int slack = AV_TIME_BASE / 8;  // the last packet may have no duration
    return has_duration() && to_frames(reached_, AV_TIME_BASE) >= container_.context()->duration - slack;
  }

  [[nodiscard]] bool is_short() const {
    if (has_duration()) return !kept_duration();
    if (!promised_ || part().is("mov,ogg")) return false;
    // Encoders disagree on whether the frame that describes an MP3 counts, and headers of blocks count as samples in a
    // compressed WAV.
    const std::int64_t slack = is_mp3() ? last_duration_ : kind_ == Kind::wav ? *promised_ / 20 : 0;
    return reached_ + slack < *promised_;
  }

  /// At the end. The demuxer of MPEG-TS drops a partial packet without a word.
  [[nodiscard]] bool ends_within_packet() const {
    const std::int64_t size = part().end - part().begin;
    std::int64_t packet_size = 0;
    if (!part().is("mpegts") || last_offset_ < 0) return false;
    av_opt_get_int(container_.context(), "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &packet_size);
    if (packet_size <= 0 || size % packet_size == 0) return false;
    return (size - last_offset_) % packet_size != 0;  // a capture may also start within a packet
  }

  /// Otherwise the part ends here: at a tag, junk, a cut frame or the next file.
  bool is_mp3_audio(const AVPacket& packet) {
    std::string_view bytes = bytes_of(packet);
    const bool has_header = mp3_format_bits(bytes) != 0;
    const bool is_first = last_duration_ == 0 && packet.pos == 0;
    if (!has_header || (is_mp3_info_frame(bytes) && !is_first)) {
      rest_ = part().begin + packet.pos;
      const bool is_cut_header = packet.size < 4 && bytes.starts_with('\xFF');
      return stop(is_short() || is_cut_header ? Ending::cut : Ending::whole);
    }
    if (part().begin + packet.pos + packet.size >= part().end && take_mp3_frames(bytes, 1) == 0) {
      return stop(Ending::cut);
    }
    last_duration_ = packet.duration;
    return true;
  }

  /// The samples are read here and not by the demuxer, which would search them for other encodings, and would stop at
  /// a size that the recorder had not brought up to date.
  void locate_pcm() {
    const AudioSource& source = container_.source();
    const AVStream& stream = *container_.stream();
    frame_bytes_ = av_get_bits_per_sample(codec().codec_id) / 8 * channels_of(codec());
    if (frame_bytes_ <= 0) return;
    pcm_position_ = pcm_begin_ = std::min(part().end, part().begin + avio_tell(container_.context()->pb));
    pcm_end_ = part().end;
    std::int64_t size = std::min(promised_.value_or(0), (INT64_MAX - 1) / frame_bytes_) * frame_bytes_;
    if (part().is("caf")) size = std::min(stream.nb_frames, (INT64_MAX - 1) / frame_bytes_) * frame_bytes_;
    if (part().is("w64")) size = static_cast<std::int64_t>(little_endian(source.peek(pcm_begin_ - 8, 8), 0, 8) - 24);
    promised_.reset();
    if (size > pcm_end_ - pcm_begin_) {
      if (!is_placeholder_size(size)) ending_ = Ending::cut;
    } else if (size >= 0 && !audio_goes_on(pcm_begin_ + size)) {
      pcm_end_ = pcm_begin_ + size;
    }
  }

  /// Whether more samples follow those that the header counts, rather than metadata or another file.
  bool audio_goes_on(std::int64_t end) {
    const std::int64_t left = part().end - end;
    if (left == 0) return false;
    if (kind_ != Kind::wav) return end == pcm_begin_;
    const std::string next = container_.source().peek(end, 9);
    // A chunk of an odd size should be followed by one byte more.
    for (std::size_t pad = 0; pad <= static_cast<std::size_t>((end - pcm_begin_) % 2); ++pad) {
      const std::string_view name = std::string_view(next).substr(pad, 4);
      if (name == "RIFF") rest_ = end + static_cast<std::int64_t>(pad);
      const bool is_text = std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
      const auto chunk_size = static_cast<std::int64_t>(little_endian(next, pad + 4, 4));
      if (rest_ || name.starts_with("ID3") || name.starts_with("TAG") || name == "APET") return false;
      if (is_text && next.size() >= pad + 8 && chunk_size <= left) return false;
    }
    constexpr std::int64_t most_padding = 4096;
    return end == pcm_begin_ || left > most_padding;
  }

  bool read_pcm(AVPacket& packet) {
    const std::int64_t frames = std::min((pcm_end_ - pcm_position_) / frame_bytes_, 1 + (1 << 14) / frame_bytes_);
    if (frames == 0) return false;
    av_packet_unref(&packet);
    if (av_new_packet(&packet, static_cast<int>(frames * frame_bytes_)) < 0) own<AVPacket>(nullptr);
    const AudioSource& source = container_.source();
    const std::int64_t got = source.read_at(pcm_position_, reinterpret_cast<char*>(packet.data), packet.size);
    if (got < 0) fail_with_errno(source.name(), "read", static_cast<int>(-got));
    pcm_position_ += got;
    return got == packet.size || stop(Ending::cut);
  }

  Container container_;
  Kind kind_ = Kind::other;
  Ending ending_;
  std::optional<std::int64_t> rest_;
  std::int64_t last_offset_ = -1;
  // These three are in the stream's time base.
  std::optional<std::int64_t> promised_;
  std::int64_t reached_ = 0;
  std::int64_t last_duration_ = 0;
  std::int64_t frame_bytes_ = 0, pcm_begin_ = 0, pcm_end_ = 0, pcm_position_ = 0;
};

}  // namespace tensorlab::detail::ffmpeg
