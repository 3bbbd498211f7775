// Follows the Huffman codes of a sequential JPEG to where its picture ends. libjpeg-turbo only says that bytes are
// left, whether they are a camera's padding or a sign of damage.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/image/jpeg_segments.hpp"

namespace tensorlab::detail::image {

class HuffmanTable {
 public:
  /// A code with the value that follows it.
  struct Step {
    std::uint8_t bits = 0;
    std::uint8_t coefficients = no_code;  ///< How far it moves on in its block.
  };
  static constexpr std::uint8_t end_of_block = 128, no_code = 64;

  HuffmanTable() = default;
  /// `table` has the number of codes of each length, then their symbols.
  HuffmanTable(std::string_view table, bool is_ac) {
    unsigned code = 0;  // in the high bits of 16
    std::size_t next = 16;
    for (int length = 1; length <= 16; ++length) {
      for (int i = byte_at(table, length - 1); i > 0 && code < 1U << 16; --i, code += 1U << (16 - length)) {
        const int symbol = byte_at(table, next++), size = symbol & 15, zeros = symbol >> 4;
        const bool ends_block = is_ac && size == 0 && zeros != 15;
        const Step step{static_cast<std::uint8_t>(length + size),
                        static_cast<std::uint8_t>(ends_block ? end_of_block : zeros + 1)};
        if (length <= short_bits) {
          std::fill_n(&short_[code >> (16 - short_bits)], 1 << (short_bits - length), step);
        } else {
          if (long_.empty()) first_long_ = code;
          long_.insert(long_.end(), 1 << (16 - length), step);
        }
      }
    }
  }

  /// The step that the high bits of `window` start with.
  [[nodiscard]] Step find(std::uint64_t window) const {
    if (const Step step = short_[window >> (64 - short_bits)]; step.bits > 0) return step;
    const std::uint64_t at = (window >> 48) - first_long_;
    return at < long_.size() ? long_[at] : Step();
  }

 private:
  static constexpr int short_bits = 10;

  std::array<Step, 1 << short_bits> short_{};
  std::vector<Step> long_;
  unsigned first_long_ = 0;
};

struct BlockTables {
  const HuffmanTable* dc;
  const HuffmanTable* ac;
};

/// The bits between two markers.
class CodedBits {
 public:
  /// Drops the 0 after each 0xFF.
  explicit CodedBits(std::string_view coded) {
    for (std::size_t end = 0; !coded.empty(); coded.remove_prefix(std::min(end + 1, coded.size()))) {
      end = std::min(coded.find('\xFF'), coded.size() - 1) + 1;
      bytes_ += coded.substr(0, end);
    }
    size_ = 8 * bytes_.size();
    bytes_.append(most_block_bytes, '\xFF');
  }

  /// False if there are not so many whole and valid minimum coded units, each of these blocks.
  bool skip_units(std::span<const BlockTables> blocks, std::int64_t count) {
    for (; count > 0; --count) {
      for (const BlockTables& block : blocks) {
        if (!skip_block(block)) return false;
      }
    }
    return true;
  }

  /// Whether the rest of the current byte is ones, as it is after the last code.
  [[nodiscard]] bool is_padded() const {
    return position_ % 8 == 0 || (~bytes_[position_ / 8] & (0xFF >> position_ % 8)) == 0;
  }
  [[nodiscard]] std::string_view used() const { return std::string_view(bytes_).substr(0, bytes_used()); }
  [[nodiscard]] std::string_view unused() const {
    return std::string_view(bytes_).substr(0, size_ / 8).substr(bytes_used());
  }

 private:
  static constexpr std::size_t most_block_bytes = 65 * 4 + 8;

  [[nodiscard]] std::size_t bytes_used() const { return (position_ + 7) / 8; }

  /// The next bits, from the highest on.
  [[nodiscard]] std::uint64_t window() const {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes_.data() + position_ / 8, sizeof(word));
    return __builtin_bswap64(word) << position_ % 8;
  }

  bool skip_block(const BlockTables& block) {
    const HuffmanTable::Step first = block.dc->find(window());
    position_ += first.bits;
    int filled = 1;
    while (filled < 64) {
      const HuffmanTable::Step step = block.ac->find(window());
      position_ += step.bits;
      filled += step.coefficients;
    }
    return first.bits > 0 && position_ <= size_ && (filled == 64 || filled > HuffmanTable::end_of_block);
  }

  std::string bytes_;
  std::size_t size_ = 0;
  std::size_t position_ = 0;
};

}  // namespace tensorlab::detail::image
