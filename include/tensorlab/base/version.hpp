// The release that these headers belong to. CMake reads it from here.
#pragma once

#define TENSORLAB_VERSION_MAJOR 1
#define TENSORLAB_VERSION_MINOR 0
#define TENSORLAB_VERSION_PATCH 0

#include <string>

#include "tensorlab/base/error.hpp"

namespace tensorlab {

/// The release, such as "1.0.0". TENSORLAB_VERSION_MAJOR, _MINOR and _PATCH have its parts for `#if`.
inline std::string version() {
  return detail::message(TENSORLAB_VERSION_MAJOR, '.', TENSORLAB_VERSION_MINOR, '.', TENSORLAB_VERSION_PATCH);
}

}  // namespace tensorlab
