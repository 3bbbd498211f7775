// The flags by which the library's messages name its options.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "tensorlab/base/option_name.hpp"

namespace tensorlab::detail::cli {

inline std::map<std::string_view, std::string_view>& flags_of_fields() {
  static std::map<std::string_view, std::string_view> flags;
  return flags;
}

/// Gives the flag for each field that a message passes to `option_name`. Call it where the flags are added, with
/// literals.
inline void name_fields(std::initializer_list<std::pair<const std::string_view, std::string_view>> fields_and_flags) {
  flags_of_fields().insert(fields_and_flags);
}

/// "--batch" for "BatchOptions::size", or with a value "--batch 4".
inline std::string format_as_flag(std::string_view field, std::string_view value) {
  const auto found = flags_of_fields().find(field);
  if (found == flags_of_fields().end()) return format_as_field(field, value);
  return std::string(found->second).append(value.empty() ? "" : " ").append(value);
}

}  // namespace tensorlab::detail::cli
