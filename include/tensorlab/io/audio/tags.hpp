// Passes over the ID3 and APE tags that taggers put around audio of any format. Cover art in them can pass for audio.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tensorlab/io/audio/source.hpp"

namespace tensorlab::detail {

/// `count` bytes from `offset`, or as many as there are.
inline std::uint64_t little_endian(std::string_view bytes, std::size_t offset, std::size_t count) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < count && offset + i < bytes.size(); ++i) {
    value |= std::uint64_t{static_cast<std::uint8_t>(bytes[offset + i])} << (8 * i);
  }
  return value;
}

inline std::int64_t skip_tags(const AudioSource& source, std::int64_t offset) {
  for (;;) {
    const std::string head = source.peek(offset, 32);
    if (head.starts_with("ID3") && head.size() >= 10 && head[3] >= 2 && head[3] <= 4) {
      std::int64_t size = 0;
      for (int i = 6; i < 10; ++i) size = size << 7 | (head[i] & 0x7F);
      offset += size + ((head[5] & 0x10) != 0 ? 20 : 10);
    } else if (head.starts_with("APETAGEX") && head.size() == 32) {
      offset += 32 + ((head[23] & 0x20) != 0 ? static_cast<std::int64_t>(little_endian(head, 12, 4)) : 0);
    } else if (head.starts_with("TAG") && offset > 0) {
      offset += 128;
    } else {
      return offset;
    }
  }
}

inline std::int64_t end_before_tags(const AudioSource& source, std::int64_t begin) {
  std::int64_t end = source.size();
  if (end - begin > 128 && source.peek(end - 128, 3) == "TAG") end -= 128;
  const std::string footer = source.peek(end - 32, 32);
  if (!footer.starts_with("APETAGEX")) return end;
  const auto size = static_cast<std::int64_t>(little_endian(footer, 12, 4)) + ((footer[23] & 0x80) != 0 ? 32 : 0);
  return size < end - begin ? end - size : end;
}

}  // namespace tensorlab::detail
