// Finds MP3 frames among other bytes. FFmpeg's demuxer passes tags and junk on as audio, and misses the encoder's delay
// unless it is opened exactly at the first frame.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensorlab/io/audio/ffmpeg/library.hpp"
#include "tensorlab/io/audio/source.hpp"

namespace tensorlab::detail::ffmpeg {

inline constexpr std::int64_t most_junk_bytes = 1 << 20;

/// The bits of a frame's header that give its version, layer, rate and whether it is mono; 0 if it is no header.
inline int mp3_format_bits(std::string_view bytes) {
  if (bytes.size() < 4) return 0;
  const auto byte = [&](int i) { return static_cast<std::uint8_t>(bytes[i]); };
  if (byte(0) != 0xFF || byte(1) < 0xE0 || (byte(1) & 6) == 0 || byte(2) >= 0xF0 || byte(2) < 0x10) return 0;
  return (byte(1) & 0xFE) << 8 | (byte(2) & 0x0C) | (byte(3) >= 0xC0 ? 1 : 0);
}

/// Whether this is the frame without audio in which an encoder describes a file.
inline bool is_mp3_info_frame(std::string_view bytes) {
  if (mp3_format_bits(bytes) == 0 || bytes.size() < 40) return false;
  const std::string_view mark = bytes.substr(std::min<std::size_t>(bytes.find_first_not_of('\0', 6), 36), 4);
  return mark == "Xing" || mark == "Info" || mark == "VBRI";
}

/// The number of whole frames of one format, up to `most`, that `bytes` start with. They are removed.
inline int take_mp3_frames(std::string_view& bytes, int most) {
  const Handle<AVCodecParserContext> parser = own(av_parser_init(AV_CODEC_ID_MP3));
  const Handle<AVCodecContext> context = own(avcodec_alloc_context3(nullptr));
  const int format = mp3_format_bits(bytes);
  int count = 0;
  for (; count < most && format != 0 && mp3_format_bits(bytes) == format; ++count) {
    constexpr std::size_t longest_frame = 2881;
    std::string padded(bytes.substr(0, longest_frame));
    const int size = static_cast<int>(padded.size());
    padded.resize(size + AV_INPUT_BUFFER_PADDING_SIZE);
    std::uint8_t* frame = nullptr;
    int frame_size = 0;
    av_parser_parse2(parser.get(), context.get(), &frame, &frame_size,
                     reinterpret_cast<const std::uint8_t*>(padded.data()), size, AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0);
    if (frame_size == 0) break;
    bytes.remove_prefix(frame_size);
  }
  return count;
}

/// Other bytes pass for one or two frames by chance, but not for six, nor for two that end exactly with the file.
inline bool starts_mp3(std::string_view bytes, bool reaches_end) {
  if (mp3_format_bits(bytes) == 0) return false;
  if (is_mp3_info_frame(bytes)) return true;
  // Loud PCM and tables repeat their bytes, and would pass for any number.
  if (bytes.substr(4, 32).find(bytes.substr(0, 2)) != std::string_view::npos) return false;
  const int count = take_mp3_frames(bytes, 6);
  return count == 6 || (count >= 2 && reaches_end && bytes.empty());
}

inline constexpr std::int64_t mp3_start_bytes = 1 << 14;

/// The offset of the first frame, if no more than `most_junk_bytes` come before it.
inline std::optional<std::int64_t> find_mp3(const AudioSource& source, std::int64_t begin, std::int64_t end) {
  for (std::int64_t offset = begin; offset < end && offset <= begin + most_junk_bytes; offset += mp3_start_bytes) {
    const std::string bytes = source.peek(offset, std::min(end - offset, 2 * mp3_start_bytes));
    for (std::size_t at = bytes.find('\xFF'); at < mp3_start_bytes; at = bytes.find('\xFF', at + 1)) {
      if (starts_mp3(std::string_view(bytes).substr(at), offset + std::ssize(bytes) == end)) return offset + at;
    }
  }
  return std::nullopt;
}

}  // namespace tensorlab::detail::ffmpeg
