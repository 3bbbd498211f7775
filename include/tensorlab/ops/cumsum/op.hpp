// Cumsum's tag and options. It shares the kernels of ops/scan/.
#pragma once

#include "tensorlab/base/built_in_ops.hpp"

namespace tensorlab {

struct CumsumOptions {
  bool exclusive = false;  ///< An element's sum leaves the element itself out.
  bool reverse = false;    ///< Sum from the end; over time, from each utterance's last real frame.
};

namespace op {

/// run(T* out, const T* in, RaggedAxis, CumsumOptions): writes zeros where the axis is not real
struct Cumsum {
  static constexpr auto numbers = detail::Numbers::wide;
};

}  // namespace op
}  // namespace tensorlab
