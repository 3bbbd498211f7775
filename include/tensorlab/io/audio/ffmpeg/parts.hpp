// Finds the format of a file, and the parts of one that was joined from several. Each part gets a demuxer of its own,
// since FFmpeg neither trims the encoder's delay at a join nor follows an Ogg file into another format.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tensorlab/io/audio/ffmpeg/library.hpp"
#include "tensorlab/io/audio/ffmpeg/mp3.hpp"
#include "tensorlab/io/audio/tags.hpp"

namespace tensorlab::detail::ffmpeg {

/// The demuxers that may run. None of them opens another file or an address, as those of playlists do.
inline constexpr const char* allowed_formats =
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,ircam,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,rm,shn,sox,tak,tta,voc,w64,wav,wv";

/// `incomplete` is damage at an unknown place.
enum class Ending : std::uint8_t { whole, cut, damaged, incomplete };

struct Part {
  const AVInputFormat* format = nullptr;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  Ending ending = Ending::whole;  ///< As far as is known before it is read.

  /// `names` has commas between them.
  [[nodiscard]] bool is(const char* names) const {
    const std::string_view all = format->name;
    return av_match_name(std::string(all.substr(0, all.find(','))).c_str(), names) != 0;
  }
};

/// FFmpeg skips bad and missing Ogg pages, and does not tell whether the last is whole. This ends the part at the first
/// such place, or where the next file of a chain starts.
inline void find_end_of_ogg(const AudioSource& source, Part& part) {
  constexpr std::size_t header_bytes = 27, flags_at = 5, serial_at = 14, number_at = 18, checksum_at = 22;
  constexpr int first_page = 2, last_page = 4;
  std::map<std::uint64_t, std::uint64_t> next_numbers;  // of the streams that have not ended
  std::int64_t offset = part.begin;
  for (bool is_past_start = false; offset < part.end;) {
    std::string page = source.peek(offset, header_bytes + 255);
    if (is_past_start && next_numbers.empty()) break;
    std::size_t size = header_bytes + little_endian(page, header_bytes - 1, 1);
    for (std::size_t i = header_bytes, stop = size; i < stop; ++i) size += little_endian(page, i, 1);
    page = source.peek(offset, std::min<std::int64_t>(size, part.end - offset));
    if (page.size() < size && page.find("OggS", 1) == std::string::npos) break;
    const std::uint64_t flags = little_endian(page, flags_at, 1), serial = little_endian(page, serial_at, 4);
    const std::uint64_t number = little_endian(page, number_at, 4), checksum = little_endian(page, checksum_at, 4);
    if ((flags & first_page) != 0 && is_past_start && page.starts_with("OggS")) {
      next_numbers.clear();  // a radio station starts the next track without ending the last
      break;
    }
    page.resize(size);
    page.replace(checksum_at, 4, 4, '\0');
    const std::uint32_t actual =
        av_crc(av_crc_get_table(AV_CRC_32_IEEE), 0, reinterpret_cast<const std::uint8_t*>(page.data()), size);
    // Whoever tunes in to a stream gets its headers, and then pages with later numbers.
    const auto expected = next_numbers.find(serial);
    const bool is_in_order = expected == next_numbers.end() || expected->second == 0 || expected->second == number;
    if (__builtin_bswap32(actual) != checksum || !is_in_order) {
      part.ending = Ending::damaged;
      break;
    }
    is_past_start = (flags & first_page) == 0;
    next_numbers[serial] = little_endian(page, 6, 8) == 0 ? 0 : number + 1;
    if ((flags & last_page) != 0) next_numbers.erase(serial);
    offset += static_cast<std::int64_t>(size);
  }
  // Live recorders and segmenters do not mark the last page, so only a partial page shows a cut.
  if (part.ending == Ending::whole && !next_numbers.empty() && offset < part.end) part.ending = Ending::cut;
  part.end = offset;
}

inline const AVInputFormat* probe(std::string bytes, int least_score) {
  const int size = static_cast<int>(bytes.size());
  bytes.resize(size + AVPROBE_PADDING_SIZE);
  AVProbeData data{"", reinterpret_cast<unsigned char*>(bytes.data()), size, nullptr};
  int score = 0;
  const AVInputFormat* const format = av_probe_input_format3(&data, 1, &score);
  return score >= least_score ? format : nullptr;
}

/// The audio at `offset`, after any tags. Only MP3 may have junk in front. `find_end_of_ogg` is left to the caller.
inline std::optional<Part> find_part(const AudioSource& source, std::int64_t offset) {
  const LogCapture log;
  Part part{.format = nullptr, .begin = skip_tags(source, offset), .end = source.size()};
  // Most formats have a signature, and probing takes time in proportion to the bytes.
  part.format = probe(source.peek(part.begin, 48), AVPROBE_SCORE_MAX - 1);
  if (part.format != nullptr && !part.is("flac,ogg,aac")) return part;
  const std::int64_t untagged_end = end_before_tags(source, part.begin);
  if (part.format == nullptr && !starts_mp3(source.peek(part.begin, mp3_start_bytes), false)) {
    for (std::int64_t size = 1 << 11; part.format == nullptr && size <= 1 << 17; size *= 8) {
      const bool is_all = part.begin + size >= part.end;
      part.format = probe(source.peek(part.begin, size), AVPROBE_SCORE_RETRY + (is_all ? 0 : 1));
      if (is_all) break;
    }
  }
  if (part.format == nullptr || part.is("mp3") || !part.is(allowed_formats)) {
    if (const std::optional<std::int64_t> first = find_mp3(source, part.begin, untagged_end)) {
      return Part{av_find_input_format("mp3"), *first, untagged_end};
    }
  }
  if (part.format == nullptr || part.is("mp3")) return std::nullopt;
  if (part.is("flac,ogg,aac")) part.end = untagged_end;
  return part;
}

inline Part first_part(const AudioSource& source) {
  const std::optional<Part> part = find_part(source, 0);
  if (!part) source.refuse("cannot read audio: it is not in a known audio format");
  if (part->is(allowed_formats)) return *part;
  if (part->is("hls,dash,concat,imf,sdp")) {
    source.refuse("cannot read audio: it is a playlist (", part->format->name, "); name the recordings themselves");
  }
  source.refuse("cannot read audio: its format is ", part->format->name, ", which is not one of the audio formats");
}

}  // namespace tensorlab::detail::ffmpeg
