// FFmpeg's headers, handles and log.
#pragma once

#if !__has_include(<libavformat/avformat.h>) || !__has_include(<libavcodec/avcodec.h>)
#error "TENSORLAB_WITH_FFMPEG needs FFmpeg: apt install libavformat-dev libavcodec-dev, or conda install ffmpeg"
#endif

#include <array>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/crc.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/opt.h>
}

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::ffmpeg {

struct Free {
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVCodecContext* context) const { avcodec_free_context(&context); }
  void operator()(AVCodecParserContext* parser) const { av_parser_close(parser); }
  void operator()(AVFormatContext* context) const { avformat_close_input(&context); }
  void operator()(AVIOContext* context) const {
    av_free(context->buffer);
    avio_context_free(&context);
  }
};

template <class T>
using Handle = std::unique_ptr<T, Free>;

template <class T>
Handle<T> own(T* allocated) {
  if (allocated == nullptr) fail<OutOfMemory>("audio: FFmpeg is out of memory");
  return Handle<T>(allocated);
}

inline std::string error_text(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(code, text.data(), text.size());
  return text.data();
}

/// Of a frame, a codec's context or its parameters.
template <class T>
int channels_of(const T& described) {
#if LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 28, 100)
  return described.ch_layout.nb_channels;
#else
  return described.channels;
#endif
}

inline bool is_pcm(AVCodecID codec) { return codec >= AV_CODEC_ID_PCM_S16LE && codec < AV_CODEC_ID_ADPCM_IMA_QT; }

inline std::string_view bytes_of(const AVPacket& packet) {
  return {reinterpret_cast<const char*>(packet.data), static_cast<std::size_t>(packet.size)};
}

/// While one lives, FFmpeg prints nothing on this thread, and the first error that it logs is kept here.
class LogCapture {
 public:
  LogCapture() : outer_(std::exchange(current(), this)) {}
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { current() = outer_; }

  [[nodiscard]] std::string_view error() const { return error_.data(); }

  static void receive(void* context, int level, const char* format, std::va_list arguments) {
    LogCapture* const capture = current();
    if (capture == nullptr) return av_log_default_callback(context, level, format, arguments);
    if ((level & 0xFF) > AV_LOG_ERROR || capture->error_[0] != '\0') return;
    (void)std::vsnprintf(capture->error_.data(), capture->error_.size(), format, arguments);
    for (char& letter : capture->error_) letter = letter < ' ' || letter > '~' ? '\0' : letter;
  }

 private:
  TENSORLAB_SHARED static LogCapture*& current() {
    static thread_local LogCapture* capture = nullptr;
    return capture;
  }

  LogCapture* outer_;
  std::array<char, 128> error_{};
};

/// FFmpeg has one callback for a process. This one is set before `main`, so a program that sets its own keeps it.
TENSORLAB_SHARED inline const bool log_is_routed = (av_log_set_callback(LogCapture::receive), true);

}  // namespace tensorlab::detail::ffmpeg
