// Refuses an option that is outside its limits.
#pragma once

#include <string_view>
#include <type_traits>

#include "tensorlab/base/error.hpp"

namespace tensorlab::detail {

/// RangeCheck{"Whisper"}("d_model", 0, 2, 8192) throws "Whisper: d_model is 0, outside 2 to 8192". NaN is outside.
struct RangeCheck {
  std::string_view owner;

  template <class Number>
  void operator()(const char* name, Number value, std::type_identity_t<Number> lowest,
                  std::type_identity_t<Number> highest) const {
    if (!(value >= lowest && value <= highest))
      fail(owner, ": ", name, " is ", value, ", outside ", lowest, " to ", highest);
  }
};

}  // namespace tensorlab::detail
