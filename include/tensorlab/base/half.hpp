// The two 16-bit floating-point types. They only store: arithmetic on them is done in float.
#pragma once

#include <cstdint>
#include <cstring>

#include "tensorlab/base/attributes.hpp"

namespace tensorlab {
namespace detail {

/// std::bit_cast, for device code too.
template <class To, class From>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

// The host conversions have no branches, so that loops over them vectorise.
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE std::uint16_t float_to_half_bits(float value) {
#if defined(__CUDA_ARCH__)
  std::uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const auto word = bits_as<std::uint32_t>(value);
  const std::uint32_t magnitude = word & 0x7fffffffU;
  // A float near 0.5 has half's subnormal spacing, so adding 0.5 lets the hardware round.
  const std::uint32_t subnormal = bits_as<std::uint32_t>(bits_as<float>(magnitude) + 0.5F) - 0x3f000000U;
  const std::uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  const std::uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
  const std::uint32_t beyond = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  return static_cast<std::uint16_t>(((word >> 16) & 0x8000U) | (magnitude < (143U << 23) ? finite : beyond));
#endif
}

TENSORLAB_HOST_DEVICE TENSORLAB_INLINE float half_bits_to_float(std::uint16_t bits) {
#if defined(__CUDA_ARCH__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  const std::uint32_t magnitude = bits & 0x7fffU;
  const auto subnormal = bits_as<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
  return bits_as<float>(((bits & 0x8000U) << 16) | (magnitude < 0x400U ? subnormal : normal));
#endif
}

TENSORLAB_HOST_DEVICE TENSORLAB_INLINE std::uint16_t float_to_bf16_bits(float value) {
  const auto word = bits_as<std::uint32_t>(value);
  const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
  return static_cast<std::uint16_t>(is_nan ? 0x7fc0U : (word + 0x7fffU + ((word >> 16) & 1U)) >> 16);
}

}  // namespace detail

/// IEEE binary16. Converts from float by rounding to nearest even.
struct half {
  std::uint16_t bits;

  half() = default;
  TENSORLAB_HOST_DEVICE half(float value) : bits(detail::float_to_half_bits(value)) {}
  TENSORLAB_HOST_DEVICE operator float() const { return detail::half_bits_to_float(bits); }
};

/// bfloat16: float's range with 8 bits of precision. Converts from float by rounding to nearest even.
struct bf16 {
  std::uint16_t bits;

  bf16() = default;
  TENSORLAB_HOST_DEVICE bf16(float value) : bits(detail::float_to_bf16_bits(value)) {}
  TENSORLAB_HOST_DEVICE operator float() const { return detail::bits_as<float>(std::uint32_t{bits} << 16); }
};

}  // namespace tensorlab
