// The instructions that multiply bytes. Each lane of 32 bits takes four bytes of the weight and four of the input.
//
//   weight_offset       is added to each byte of the weight, for instructions that take one side unsigned
//   start(low, high)    a lane's first value, which undoes that offset, from the sums of the two halves of the input
//   add(sum, w, x)      one step
//   total(sum)          the lane's sum as int32
#pragma once

#include <cstdint>

#include "tensorlab/backend/cpu/simd.hpp"

#if defined(__aarch64__)
#include <sys/auxv.h>
#elif defined(__AVX2__)
#include <cpuid.h>
#endif

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

using Int32s = xsimd::batch<std::int32_t, Vec<float>::arch_type>;

/// What VNNI does, for any processor.
struct PortableDot {
  static constexpr int weight_offset = 128;

  static bool is_present() { return true; }
  static std::int32_t start(std::int32_t low, std::int32_t high) { return -weight_offset * (low + high); }
  TENSORLAB_INLINE static Int32s add(Int32s sum, Int32s weights, Int32s inputs) {
    unroll<4>([&](auto i) TENSORLAB_INLINE_LAMBDA {
      sum += ((weights >> 8 * i) & Int32s(255)) * ((inputs << (24 - 8 * i)) >> 24);
    });
    return sum;
  }
  TENSORLAB_INLINE static Int32s total(Int32s sum) { return sum; }
};

#if defined(__AVX2__) && (defined(__AVX512BW__) || !defined(__AVX512F__))
#define TENSORLAB_HAS_X86_DOTS

/// vpmaddubsw, whose sums stay in two halves of 16 bits for a whole block. That takes half the multiplications of
/// widening at each step. int8_blocks.hpp says why nothing saturates. The sums may wrap on the way, but not at the end.
struct PairDot {
  static constexpr int weight_offset = 128;

  static bool is_present() { return true; }
  static std::int32_t start(std::int32_t low, std::int32_t high) {
    const auto half_of = [](std::int32_t sum) { return static_cast<std::uint32_t>(-weight_offset * sum) & 0xffffU; };
    return static_cast<std::int32_t>(half_of(low) | half_of(high) << 16);
  }
  TENSORLAB_INLINE static Int32s add(Int32s sum, Int32s weights, Int32s inputs) {
#if defined(__AVX512F__)
    sum = _mm512_add_epi16(sum, _mm512_maddubs_epi16(weights, inputs));
#else
    sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, inputs));
#endif
    keep_in_order(sum);
    return sum;
  }
  TENSORLAB_INLINE static Int32s total(Int32s sum) {
#if defined(__AVX512F__)
    return _mm512_madd_epi16(sum, _mm512_set1_epi16(1));
#else
    return _mm256_madd_epi16(sum, _mm256_set1_epi16(1));
#endif
  }
};

/// It is written in assembly, so that a build for processors without it can still choose it at run time.
struct VnniDot : PortableDot {
#if defined(__AVX512F__)
  static bool is_present() { return __builtin_cpu_supports("avx512vnni") != 0; }
#else
  static bool is_present() {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & 1U << 4) != 0;  // AVX-VNNI
  }
#endif
  TENSORLAB_INLINE static Int32s add(Int32s sum, Int32s weights, Int32s inputs) {
#if defined(__AVX512F__)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.data) : "v"(weights.data), "v"(inputs.data));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.data) : "x"(weights.data), "x"(inputs.data));
#endif
    return sum;
  }
};
#endif

#if defined(__aarch64__)
/// Arm's `sdot sum.4s, weights.16b, inputs.16b`, for the same reason. It is encoded by hand, since the assembler
/// refuses its name in a build for Armv8.0.
struct ArmDot {
  static constexpr int weight_offset = 0;

  static bool is_present() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
  static std::int32_t start(std::int32_t /*low*/, std::int32_t /*high*/) { return 0; }
  TENSORLAB_INLINE static Int32s add(Int32s sum, Int32s weights, Int32s inputs) {
    asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
        ".set .Ltensorlab_v\\n, \\n\n\t"
        ".endr\n\t"
        ".inst 0x4e809400 | .Ltensorlab_%0 | (.Ltensorlab_%1 << 5) | (.Ltensorlab_%2 << 16)"
        : "+w"(sum.data)
        : "w"(weights.data), "w"(inputs.data));
    return sum;
  }
  TENSORLAB_INLINE static Int32s total(Int32s sum) { return sum; }
};
#endif

/// The fastest first.
#if defined(TENSORLAB_HAS_X86_DOTS)
using Int8Dots = Types<VnniDot, PairDot, PortableDot>;
#undef TENSORLAB_HAS_X86_DOTS
#elif defined(__aarch64__)
using Int8Dots = Types<ArmDot, PortableDot>;
#else
using Int8Dots = Types<PortableDot>;
#endif

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
