// How a message names an option that its reader should change.
#pragma once

#include <string>
#include <string_view>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail {

/// "BatchOptions::size", or with a value "BatchOptions::size = 4".
inline std::string format_as_field(std::string_view field, std::string_view value) {
  return std::string(field).append(value.empty() ? "" : " = ").append(value);
}

/// A program whose users know the options by other names, such as flags, replaces this before it starts any thread.
/// It must pass a name that it does not know on to `format_as_field`.
TENSORLAB_SHARED inline std::string (*format_option)(std::string_view field, std::string_view value) = format_as_field;

/// A part of a message. The name is chosen here, since a finished message also holds paths and transcripts, which
/// must not be rewritten. What is stored in a file uses `field` itself.
inline std::string option_name(std::string_view field, std::string_view value = {}) {
  return format_option(field, value);
}

}  // namespace tensorlab::detail
