// The segments of a JPEG file, for what libjpeg-turbo does not tell.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace tensorlab::detail::image {

inline constexpr std::uint8_t jpeg_baseline = 0xC0, jpeg_extended = 0xC1, jpeg_huffman_tables = 0xC4, jpeg_end = 0xD9,
                              jpeg_scan = 0xDA, jpeg_restart_interval = 0xDD, jpeg_app0 = 0xE0, jpeg_app1 = 0xE1;

/// 0 past the end.
inline int byte_at(std::string_view bytes, std::size_t i) {
  return i < bytes.size() ? static_cast<std::uint8_t>(bytes[i]) : 0;
}
inline int word_at(std::string_view bytes, std::size_t i) { return byte_at(bytes, i) << 8 | byte_at(bytes, i + 1); }

inline bool is_restart_marker(int marker) { return marker >= 0xD0 && marker <= 0xD7; }

struct JpegSegment {
  std::uint8_t marker;
  std::string_view payload;
};

/// Takes the next segment off `rest`, passing over coded pixels and stray bytes. Its marker is 0 if there is none.
inline JpegSegment take_segment(std::string_view& rest) {
  for (std::size_t at = rest.find('\xFF'); at != std::string_view::npos; at = rest.find('\xFF', at + 1)) {
    const auto marker = static_cast<std::uint8_t>(byte_at(rest, at + 1));
    if (marker == jpeg_end) return {marker, {}};
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD8);
    if (!has_length) continue;
    const std::size_t size = std::max(word_at(rest, at + 2), 2);
    if (at + 2 + size > rest.size()) break;
    return {marker, std::exchange(rest, rest.substr(at + 2 + size)).substr(at + 4, size - 2)};
  }
  return {0, {}};
}

/// Takes the coded pixels before the next marker off `rest`. In them, 0xFF is followed by 0.
inline std::string_view take_coded_bytes(std::string_view& rest) {
  std::size_t end = rest.find('\xFF');
  while (end < rest.size() - 1 && rest[end + 1] == 0) end = rest.find('\xFF', end + 2);
  end = std::min(end, rest.size());
  return std::exchange(rest, rest.substr(end)).substr(0, end);
}

/// Takes a restart marker off `rest`, without the fill bytes before it. Empty if something else comes next.
inline std::string_view take_restart_marker(std::string_view& rest) {
  const std::size_t at = rest.find_first_not_of('\xFF');
  if (at == 0 || !is_restart_marker(byte_at(rest, at))) return {};
  return std::exchange(rest, rest.substr(at + 1)).substr(at - 1, 2);
}

/// A block that the disk or the network has lost often reads as zeros.
inline bool has_blank_run(std::string_view coded) {
  constexpr std::array<char, 48> zeros{};
  return coded.find(zeros.data(), 0, zeros.size()) != std::string_view::npos;
}

inline bool first_scan_has_blank_run(std::string_view bytes) {
  for (std::uint8_t marker = 0; marker != jpeg_scan;) {
    marker = take_segment(bytes).marker;
    if (marker == 0 || marker == jpeg_end) return false;
  }
  while (!has_blank_run(take_coded_bytes(bytes))) {
    if (take_restart_marker(bytes).empty()) return false;
  }
  return true;
}

}  // namespace tensorlab::detail::image
