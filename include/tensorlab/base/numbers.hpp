// Numbers as people read them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

/// "12,288".
std::string with_commas(std::int64_t number);

/// `value` with so many digits after the point.
std::string fixed(double value, int digits);

/// "403 MB", "1.21 GFLOP": three digits, in powers of 1,000.
std::string with_prefix(double value, const char* unit);

inline std::string bytes_text(std::int64_t bytes) { return with_prefix(static_cast<double>(bytes), "B"); }

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::string with_commas(std::int64_t number) {
  std::string text = std::to_string(number);
  for (std::ptrdiff_t at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, 1, ',');
  return text;
}

[[gnu::noinline]] TENSORLAB_COMPILED std::string fixed(double value, int digits) {
  std::string text(std::snprintf(nullptr, 0, "%.*f", digits, value), '\0');
  std::snprintf(text.data(), text.size() + 1, "%.*f", digits, value);
  return text;
}

[[gnu::cold]] TENSORLAB_COMPILED std::string with_prefix(double value, const char* unit) {
  const char* prefix = " kMGTPE";
  for (; value >= 999.5 && prefix[1] != '\0'; ++prefix) value /= 1000;
  if (*prefix == ' ') return message(fixed(value, 0), ' ', unit);
  return message(fixed(value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2), ' ', *prefix, unit);
}
#endif

}  // namespace tensorlab::detail
