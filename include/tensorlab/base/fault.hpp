// How a kernel reports bad data, such as a label out of range, without stopping the device.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {

/// Holds the first fault that kernels reported. Cpu throws it when the op ends; Cuda at the next wait for the device.
struct Fault {
  int raised = 0;                        ///< Internal.
  const char* text = nullptr;            ///< Internal.
  std::array<std::int64_t, 4> values{};  ///< Internal.

  /// `pattern` is a string literal of the host, handed to the kernel as an argument. Each {} stands for a value.
  TENSORLAB_HOST_DEVICE void report(const char* pattern, std::int64_t a, std::int64_t b = 0, std::int64_t c = 0,
                                    std::int64_t d = 0) {
#if defined(__CUDA_ARCH__)
    if (atomicExch(&raised, 1) != 0) return;
#else
    if (__atomic_exchange_n(&raised, 1, __ATOMIC_RELAXED) != 0) return;
#endif
    text = pattern;
    values = {a, b, c, d};
  }

  /// Internal.
  void throw_if_raised() const {
    if (raised != 0) raise();
  }

 private:
  [[noreturn]] void raise() const;
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void Fault::raise() const {
  std::string filled;
  std::string_view rest = text;
  for (const std::int64_t value : values) {
    const std::size_t at = rest.find("{}");
    if (at == std::string_view::npos) break;
    detail::append_text(filled, rest.substr(0, at));
    detail::append(filled, value);
    rest.remove_prefix(at + 2);
  }
  detail::fail(filled, rest);
}
#endif

}  // namespace tensorlab
