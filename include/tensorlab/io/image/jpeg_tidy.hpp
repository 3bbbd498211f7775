// Removes the harmless faults that cameras leave in a JPEG file. libjpeg-turbo reports only a file's first warning, so
// one of those would hide any damage after it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/image/jpeg_codes.hpp"
#include "tensorlab/io/image/pixels.hpp"

namespace tensorlab::detail::image {

class JpegTidier {
 public:
  /// `defaults` is a file with the standard Huffman tables, which the frames of webcams leave out.
  JpegTidier(std::string_view defaults, const io::ImageOptions& options) : options_(options) {
    for (JpegSegment segment{}; (segment = take_segment(defaults)).marker != 0 && segment.marker != jpeg_scan;) {
      if (segment.marker == jpeg_huffman_tables) read_tables(segment.payload);
    }
  }

  /// The file without stray bytes, with a known JFIF version, and with the usual parameters in sequential scans.
  /// Thumbnails before the picture, and videos after it, have ends of their own that do not count.
  std::string tidy(std::string_view bytes) && {
    for (rest_ = bytes;;) {
      const auto [marker, payload] = take_segment(rest_);
      if (marker == 0) refuse(options_, "damaged JPEG: it is cut short");
      tidy_ += {'\xFF', static_cast<char>(marker)};
      if (marker == jpeg_end) return std::move(tidy_);
      const std::size_t size = payload.size() + 2, start = tidy_.size() + 2;
      tidy_.append({static_cast<char>(size >> 8), static_cast<char>(size)}).append(payload);
      if (marker == jpeg_app0 && payload.starts_with("JFIF") && payload.size() > 5) tidy_[start + 5] = 1;
      if (marker == jpeg_baseline || marker == jpeg_extended) frame_ = payload;
      if (marker == jpeg_huffman_tables) read_tables(payload);
      if (marker == jpeg_restart_interval) restart_interval_ = word_at(payload, 0);
      if (marker == jpeg_scan) frame_.empty() ? copy_scan() : copy_sequential_scan(payload);
    }
  }

 private:
  struct Layout {
    std::vector<BlockTables> blocks;  ///< Of one minimum coded unit.
    std::int64_t units = 0;
  };

  [[noreturn]] void refuse_scan() const {
    refuse(options_, "damaged JPEG: its coded pixels do not fit the size of the picture");
  }

  void read_tables(std::string_view payload) {
    constexpr std::size_t header = 17, most_symbols = 256;
    while (payload.size() >= header) {
      std::size_t symbols = 0;
      for (std::size_t length = 1; length < header; ++length) symbols += byte_at(payload, length);
      if (symbols > most_symbols || header + symbols > payload.size()) refuse_scan();
      const bool is_ac = (byte_at(payload, 0) & 0x10) != 0;
      (is_ac ? ac_ : dc_)[byte_at(payload, 0) & 3] = HuffmanTable(payload.substr(1, header - 1 + symbols), is_ac);
      payload.remove_prefix(header + symbols);
    }
  }

  [[nodiscard]] Layout layout_of(std::string_view scan) const {
    constexpr std::size_t first_component = 6, most_blocks = 10;
    const auto across = [this](std::size_t at) { return byte_at(frame_, at + 1) >> 4; };
    const auto down = [this](std::size_t at) { return byte_at(frame_, at + 1) & 15; };
    const auto cover = [](std::int64_t size, std::int64_t step) { return (size + step - 1) / step; };
    const std::int64_t height = word_at(frame_, 1), width = word_at(frame_, 3), components = byte_at(scan, 0);
    std::vector<std::size_t> unused;  // some cameras give all components one id
    std::int64_t unit_width = 8, unit_height = 8;
    for (std::size_t at = first_component; at < frame_.size(); at += 3) {
      unused.push_back(at);
      unit_width = std::max<std::int64_t>(unit_width, 8L * across(at));
      unit_height = std::max<std::int64_t>(unit_height, 8L * down(at));
    }
    Layout layout{{}, cover(width, unit_width) * cover(height, unit_height)};
    for (std::int64_t i = 0; i < components; ++i) {
      const int id = byte_at(scan, 1 + 2 * i), tables = byte_at(scan, 2 + 2 * i);
      const auto found = std::ranges::find(unused, id, [this](std::size_t at) { return byte_at(frame_, at); });
      if (found == unused.end()) refuse_scan();
      const std::size_t at = *found;
      unused.erase(found);
      // A scan of one component goes block by block.
      if (components == 1) layout.units = cover(width * across(at), unit_width) * cover(height * down(at), unit_height);
      layout.blocks.insert(layout.blocks.end(), components == 1 ? 1 : across(at) * down(at),
                           {&dc_[tables >> 4 & 3], &ac_[tables & 3]});
    }
    if (layout.blocks.empty() || layout.blocks.size() > most_blocks) refuse_scan();
    return layout;
  }

  void copy_scan() {
    for (std::string_view marker = " "; !marker.empty();) {
      tidy_ += take_coded_bytes(rest_);
      tidy_ += marker = take_restart_marker(rest_);
    }
  }

  void copy_sequential_scan(std::string_view scan) {
    const Layout layout = layout_of(scan);
    tidy_.replace(tidy_.size() - 3, 3, {0, 63, 0});  // all coefficients, with all their bits
    // Zeros can stand for a flat area. With other tables they would be blocks whose 63 coefficients are all equal.
    const bool may_be_blank = std::ranges::all_of(layout.blocks, [](const BlockTables& block) {
      return block.ac->find(0).coefficients == HuffmanTable::end_of_block;
    });
    for (std::int64_t left = layout.units; left > 0;) {
      const std::int64_t units = restart_interval_ > 0 ? std::min(restart_interval_, left) : left;
      CodedBits bits(take_coded_bytes(rest_));
      if (!bits.skip_units(layout.blocks, units) || is_leftover(bits, layout.blocks)) refuse_scan();
      if (!may_be_blank && has_blank_run(bits.used())) refuse(options_, "damaged JPEG: a part of it is zeros");
      for (const char byte : bits.used()) tidy_.append(1, byte).append(byte == '\xFF' ? 1 : 0, '\0');
      left -= units;
      if (left > 0) tidy_ += take_restart_marker(rest_);
    }
  }

  /// Whether the bytes after the last unit belong to the picture. Damage makes the decoder find blocks that are not
  /// there, so it ends early, and what remains are the true last units.
  static bool is_leftover(CodedBits bits, std::span<const BlockTables> blocks) {
    constexpr std::size_t few = 8;
    const std::string_view used = bits.used(), unused = bits.unused();
    if (unused.empty()) return false;
    if (unused.find_first_not_of(unused[0]) == std::string_view::npos) {
      return used.ends_with(std::string(few, unused[0]));  // padding, unless it covers the end of the picture too
    }
    if (unused.size() > few && !bits.is_padded()) return true;
    while (bits.skip_units(blocks, 1)) {
      if (bits.unused().empty() && bits.is_padded()) return true;
    }
    return false;
  }

  const io::ImageOptions& options_;
  std::string_view rest_;
  std::string tidy_ = "\xFF\xD8";
  std::string_view frame_;  // if it is sequential
  std::int64_t restart_interval_ = 0;
  std::array<HuffmanTable, 4> dc_;
  std::array<HuffmanTable, 4> ac_;
};

}  // namespace tensorlab::detail::image
