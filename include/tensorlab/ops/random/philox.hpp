// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits as a pure function of a key and a counter.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/base/attributes.hpp"

namespace tensorlab::detail {

struct WideProduct {
  TENSORLAB_HOST_DEVICE std::uint64_t operator()(std::uint64_t word, std::uint32_t factor) const {
    return std::uint64_t{static_cast<std::uint32_t>(word)} * factor;
  }
};

// W is std::uint64_t or a vector of them, of which only the low 32 bits count. These functions have no local of type
// W, since nvcc refuses vector locals in host-and-device code.

TENSORLAB_ALSO_SIMD
template <class W>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void philox_round(std::array<W, 4>& words, W first_product, W second_product,
                                                         std::uint64_t first_key, std::uint64_t second_key) {
  words[0] = (second_product >> 32) ^ words[1] ^ W(first_key);
  words[1] = second_product;
  words[2] = (first_product >> 32) ^ words[3] ^ W(second_key);
  words[3] = first_product;
}

/// Sets `words` from the counter (block, draw). `product` multiplies 32 bits by 32 into 64.
TENSORLAB_ALSO_SIMD
template <class W, class Product>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE void philox(std::array<W, 4>& words, std::uint64_t key, std::uint64_t draw,
                                                   W block, Product product) {
  words[0] = block;
  words[1] = block >> 32;
  words[2] = W(draw);
  words[3] = W(draw >> 32);
  TENSORLAB_UNROLL_16
  for (std::uint64_t round = 0; round < 10; ++round) {
    philox_round(words, product(words[0], 0xD2511F53U), product(words[2], 0xCD9E8D57U), key + round * 0x9E3779B9U,
                 (key >> 32) + round * 0xBB67AE85U);
  }
}

/// The four words of one block.
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE std::array<std::uint32_t, 4> philox_words(std::uint64_t key, std::uint64_t draw,
                                                                                 std::uint64_t block) {
  std::array<std::uint64_t, 4> words;
  philox(words, key, draw, block, WideProduct{});
  const auto low = [&](int k) { return static_cast<std::uint32_t>(words[k]); };
  return {low(0), low(1), low(2), low(3)};
}

}  // namespace tensorlab::detail
