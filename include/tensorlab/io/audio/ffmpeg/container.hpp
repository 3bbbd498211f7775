// One part of a file, opened by FFmpeg's demuxer. The demuxer sees those bytes and nothing else.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "tensorlab/io/audio/ffmpeg/library.hpp"
#include "tensorlab/io/audio/ffmpeg/parts.hpp"

namespace tensorlab::detail::ffmpeg {

class Container {
 public:
  /// `source` must outlive this.
  Container(const AudioSource& source, const Part& part)
      : part_(part), cursor_{&source, part.begin, part.end}, stated_size_(cursor_.size()) {
    const LogCapture log;
    // These two demuxers forget the length in the header if the size of the file does not bear it out.
    if (part.is("wav")) stated_size_ = INT64_MAX - 1;
    if (part.is("mp3")) stated_size_ = 0;
    constexpr int buffer_bytes = 1 << 12;
    auto* const buffer = static_cast<unsigned char*>(av_malloc(buffer_bytes));
    io_ = own(buffer == nullptr ? nullptr : avio_alloc_context(buffer, buffer_bytes, 0, this, read, nullptr, seek));
    // Otherwise they look for tags after the audio, and fail if its size is missing or wrong.
    if (part.is("wav,w64")) io_->seekable = 0;

    AVFormatContext* context = own(avformat_alloc_context()).release();
    context->pb = io_.get();
    context->protocol_whitelist = av_strdup("none");
    context->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); };
    opening_wav_ = part.is("wav") ? context : nullptr;
    AVDictionary* options = nullptr;
    if (part.is("flv")) av_dict_set(&options, "flv_full_metadata", "1", 0);  // for the size of the file
    // FFmpeg 4 takes the format without const.
    int status = avformat_open_input(&context, "", const_cast<AVInputFormat*>(part.format), &options);
    av_dict_free(&options);
    context_.reset(context);
    opening_wav_ = nullptr;
    io_->seekable = AVIO_SEEKABLE_NORMAL;
    if (status >= 0 && (context->ctx_flags & AVFMTCTX_NOHEADER) != 0 && !part.is("aac,loas,ac3,eac3,dts,amr")) {
      status = avformat_find_stream_info(context, nullptr);
    }
    cursor_.check();
    if (status < 0) {
      source.refuse("cannot read audio: the file is cut short or its header is damaged (",
                    log.error().empty() ? error_text(status) : log.error(), ')');
    }
    has_logged_error_ = !log.error().empty();
    choose_stream();
    find_video();
  }
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;

  [[nodiscard]] const Part& part() const { return part_; }
  [[nodiscard]] const AudioSource& source() const { return *cursor_.source; }
  [[nodiscard]] AVFormatContext* context() const { return context_.get(); }
  [[nodiscard]] AVStream* stream() const { return stream_; }
  void check() const { cursor_.check(); }
  [[nodiscard]] double seconds(std::int64_t timestamp) const { return seconds(timestamp, *stream_); }
  /// In seconds, once a packet was read. There may be none if the audio starts first.
  [[nodiscard]] std::optional<double> video_start() const { return video_start_; }
  [[nodiscard]] bool has_logged_error() const { return has_logged_error_; }
  void note_logged_error() { has_logged_error_ = true; }

  /// Replaces `packet` with the next one of the audio stream, and returns FFmpeg's status.
  int read(AVPacket& packet) {
    int status = 0;
    do {
      av_packet_unref(&packet);
      status = av_read_frame(context(), &packet);
      if (status >= 0 && awaited_video_ != nullptr) note_first_packet(packet);
    } while (status >= 0 && (packet.stream_index != stream_->index || packet.size == 0));
    check();
    return status;
  }

  /// The entry of the demuxer's index at or before `timestamp`.
  [[nodiscard]] const AVIndexEntry* index_entry(std::int64_t timestamp) const {
    const int at = av_index_search_timestamp(stream_, timestamp, AVSEEK_FLAG_BACKWARD | AVSEEK_FLAG_ANY);
#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(58, 78, 100)
    return avformat_index_get_entry(stream_, at);
#else
    return at < 0 ? nullptr : stream_->index_entries + at;
#endif
  }

 private:
  static int read(void* self, std::uint8_t* to, int count) {
    auto& container = *static_cast<Container*>(self);
    // Once it has the length, the demuxer searches the samples for S/PDIF, which takes longer than reading a short
    // file.
    const AVFormatContext* const wav = container.opening_wav_;
    if (wav != nullptr && wav->nb_streams > 0 && wav->streams[0]->duration > 0) return AVERROR_EOF;
    const std::int64_t got = container.cursor_.read(to, count);
    return got > 0 ? static_cast<int>(got) : AVERROR_EOF;
  }

  static std::int64_t seek(void* self, std::int64_t offset, int whence) {
    auto& container = *static_cast<Container*>(self);
    return whence == AVSEEK_SIZE ? container.stated_size_ : container.cursor_.seek(offset, whence & ~AVSEEK_FORCE);
  }

  /// The audio stream that a player would take: the first that is marked as the default, or else the first.
  void choose_stream() {
    const auto is_default = [](const AVStream* stream) { return (stream->disposition & AV_DISPOSITION_DEFAULT) != 0; };
    for (AVStream* const stream : std::span(context_->streams, context_->nb_streams)) {
      stream->discard = AVDISCARD_ALL;
      if (stream->codecpar->codec_type != AVMEDIA_TYPE_AUDIO) continue;
      if (stream_ == nullptr || (is_default(stream) && !is_default(stream_))) stream_ = stream;
    }
    if (stream_ == nullptr) source().refuse("has no audio stream");
    stream_->discard = AVDISCARD_DEFAULT;
  }

  static double seconds(std::int64_t timestamp, const AVStream& stream) {
    return static_cast<double>(timestamp) * av_q2d(stream.time_base);
  }

  void find_video() {
    for (AVStream* const stream : std::span(context_->streams, context_->nb_streams)) {
      const bool is_cover = (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
      if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO || is_cover) continue;
      if (stream->start_time != AV_NOPTS_VALUE) {
        video_start_ = seconds(stream->start_time, *stream);
      } else {
        awaited_video_ = stream;
        stream->discard = AVDISCARD_DEFAULT;
      }
      return;
    }
  }

  /// Where the header does not say when the video starts, its first packet does.
  void note_first_packet(const AVPacket& packet) {
    const bool is_video = packet.stream_index == awaited_video_->index;
    const std::int64_t timestamp = packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts;
    if (is_video && timestamp != AV_NOPTS_VALUE) video_start_ = seconds(timestamp, *awaited_video_);
    awaited_video_->discard = AVDISCARD_ALL;
    awaited_video_ = nullptr;
  }

  Part part_;
  AudioCursor cursor_;
  std::int64_t stated_size_;
  Handle<AVIOContext> io_;
  Handle<AVFormatContext> context_;
  AVStream* stream_ = nullptr;
  AVStream* awaited_video_ = nullptr;
  std::optional<double> video_start_;
  bool has_logged_error_ = false;
  const AVFormatContext* opening_wav_ = nullptr;
};

}  // namespace tensorlab::detail::ffmpeg
