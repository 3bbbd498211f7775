// The CRC-32C checksum, with the processor's instruction where there is one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "tensorlab/base/attributes.hpp"

#if defined(__SSE4_2__)
#include <nmmintrin.h>
#endif

namespace tensorlab::detail {
inline namespace TENSORLAB_ISA {

/// `previous` is the checksum of the bytes that came before.
inline std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous = 0) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; byte < remainders.size(); ++byte) {
      std::uint32_t value = byte;
      for (int bit = 0; bit < 8; ++bit) value = (value >> 1) ^ ((value & 1) * 0x82F63B78U);
      remainders[byte] = value;
    }
    return remainders;
  }();
  std::uint32_t crc = ~previous;
#if defined(__SSE4_2__)
  for (std::uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    crc = static_cast<std::uint32_t>(_mm_crc32_u64(crc, word));
  }
#endif
  for (const char byte : bytes) crc = (crc >> 8) ^ table[(crc ^ static_cast<unsigned char>(byte)) & 0xFF];
  return ~crc;
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail
