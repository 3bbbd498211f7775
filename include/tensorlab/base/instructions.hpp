// The instructions that this file is compiled for, against those that the processor has, and whether it is
// optimised.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

#include "tensorlab/base/problem.hpp"

// X(bit, the compiler's macro, the name)
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
#define TENSORLAB_EACH_INSTRUCTION_SET(X) \
  X(0, __SSE4_2__, "sse4.2")              \
  X(1, __AVX__, "avx")                    \
  X(2, __AVX2__, "avx2")                  \
  X(3, __FMA__, "fma")                    \
  X(4, __FMA4__, "fma4")                  \
  X(5, __BMI__, "bmi")                    \
  X(6, __BMI2__, "bmi2")                  \
  X(7, __AVX512F__, "avx512f")            \
  X(8, __AVX512BW__, "avx512bw")          \
  X(9, __AVX512DQ__, "avx512dq")          \
  X(10, __AVX512VL__, "avx512vl")         \
  X(11, __AVX512VBMI__, "avx512vbmi")     \
  X(12, __AVX512VBMI2__, "avx512vbmi2")   \
  X(13, __AVX512VNNI__, "avx512vnni")     \
  X(14, __GFNI__, "gfni")
#else
#define TENSORLAB_EACH_INSTRUCTION_SET(X)
#endif

namespace tensorlab::detail {

/// A bit for each set.
using Instructions = unsigned;

// A macro that is not defined stays its own name.
#define TENSORLAB_IS_ONE(macro) (#macro[0] == '1')
#define TENSORLAB_IF_COMPILED(bit, macro, name) | (TENSORLAB_IS_ONE(macro) ? 1U << (bit) : 0U)
#define TENSORLAB_IF_PRESENT(bit, macro, name) | (__builtin_cpu_supports(name) ? 1U << (bit) : 0U)

/// Each file has its own.
static constexpr Instructions compiled_instructions = 0U TENSORLAB_EACH_INSTRUCTION_SET(TENSORLAB_IF_COMPILED);

#if defined(__OPTIMIZE__)
static constexpr bool compiled_with_optimisation = true;
#else
static constexpr bool compiled_with_optimisation = false;
#endif

/// Those of the kernel library that was loaded, which defines it.
Instructions prebuilt_instructions();

inline Instructions present_instructions() { return 0U TENSORLAB_EACH_INSTRUCTION_SET(TENSORLAB_IF_PRESENT); }

/// "sse4.2 avx avx2".
[[gnu::cold]] inline std::string instruction_names([[maybe_unused]] Instructions sets) {
  std::string names;
#define TENSORLAB_APPEND(bit, macro, name) \
  if ((sets >> (bit) & 1U) != 0) append_text(names, " " name);
  TENSORLAB_EACH_INSTRUCTION_SET(TENSORLAB_APPEND)
#undef TENSORLAB_APPEND
  return names.empty() ? "none" : names.substr(1);
}

#define TENSORLAB_LACKS_CAUSE "This program was built for instructions that this processor lacks:"
#define TENSORLAB_LACKS_REMEDY                                                                          \
  "Rebuild it on this machine, or for an older processor with a flag such as -march=x86-64-v2 (CMake: " \
  "-DTENSORLAB_MARCH=x86-64-v2)."

inline Problem lacking_instructions(Instructions lacking) {
  return {message(TENSORLAB_LACKS_CAUSE " ", instruction_names(lacking), '.'), TENSORLAB_LACKS_REMEDY};
}

/// Those that the kernels would be faster with.
inline Instructions unused_instructions(Instructions compiled, Instructions present) {
  constexpr Instructions avx2 = 1U << 2, fma = 1U << 3, avx512f = 1U << 7;
  return present & ~compiled & (avx2 | fma | avx512f);
}

[[gnu::cold]] inline Problem unused_instructions_problem(Instructions unused) {
  return {message("This program was built without instructions that this processor has (", instruction_names(unused),
                  "), so it is slower on the CPU than it could be."),
          "Rebuild it with -march=native (CMake: -DTENSORLAB_MARCH=native), or set TENSORLAB_NO_CPU_WARNING=1."};
}

inline void warn_once_of_unused_instructions(Instructions compiled) {
  [[maybe_unused]] static const bool warned = [=] {
    const Instructions unused = unused_instructions(compiled, present_instructions());
    if (unused == 0 || is_switched_on("TENSORLAB_NO_CPU_WARNING")) return false;
    return std::fprintf(stderr, "tensorlab: %s\n", unused_instructions_problem(unused).string().c_str()) > 0;
  }();
}

inline void warn_once_of_no_optimisation() {
  [[maybe_unused]] static const bool warned =
      !is_switched_on("TENSORLAB_NO_CPU_WARNING") &&
      std::fputs(
          "tensorlab: This program was built without optimisation, so it is many times slower on the CPU than it could "
          "be. Rebuild it with -O2 (CMake: -DCMAKE_BUILD_TYPE=Release), or set TENSORLAB_NO_CPU_WARNING=1.\n",
          stderr) >= 0;
}

#if defined(__x86_64__) && !defined(__CUDA_ARCH__) && !defined(TENSORLAB_NO_CPU_CHECK)
/// Runs before the program's own initialisers. It calls no inline function, since any of them could hold such an
/// instruction. There is nobody to catch an exception yet, so this is the one place where the library exits.
__attribute__((constructor(101), target("arch=x86-64,no-sse3,no-bmi,no-bmi2"))) static void refuse_lacking_processor() {
  __builtin_cpu_init();
  const Instructions lacking = compiled_instructions & ~(0U TENSORLAB_EACH_INSTRUCTION_SET(TENSORLAB_IF_PRESENT));
  if (lacking == 0) return;
  std::fputs("tensorlab: " TENSORLAB_LACKS_CAUSE, stderr);
#define TENSORLAB_PRINT(bit, macro, name) std::fputs((lacking >> (bit) & 1U) != 0 ? " " name : "", stderr);
  TENSORLAB_EACH_INSTRUCTION_SET(TENSORLAB_PRINT)
#undef TENSORLAB_PRINT
  std::fputs(". " TENSORLAB_LACKS_REMEDY "\n", stderr);
  ::_exit(1);
}
#endif

}  // namespace tensorlab::detail

#undef TENSORLAB_EACH_INSTRUCTION_SET
#undef TENSORLAB_IS_ONE
#undef TENSORLAB_IF_COMPILED
#undef TENSORLAB_IF_PRESENT
#undef TENSORLAB_LACKS_CAUSE
#undef TENSORLAB_LACKS_REMEDY
