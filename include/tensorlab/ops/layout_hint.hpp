// What an error adds when its input seems to be laid out as in PyTorch.
#pragma once

#include <cstdint>
#include <string>

#include "tensorlab/base/shape.hpp"

namespace tensorlab::detail {

/// The end of a message about an `input` whose last axis does not have `channels`. It is empty unless axis 1 has them.
[[gnu::cold, gnu::noinline]] inline std::string layout_hint(const Shape& input, std::int64_t channels) {
  std::string hint;
  if (input.rank() < 3 || input[1] != channels || input.back() == channels) return hint;
  append_text(hint, "; channels go last, so if they are on axis 1, pass x.permute({0");
  for (int axis = 2; axis < input.rank(); ++axis) append_number(hint, ", %d", axis);
  append_text(hint, ", 1})");
  return hint;
}

}  // namespace tensorlab::detail
