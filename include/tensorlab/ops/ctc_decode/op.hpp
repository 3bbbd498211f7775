// Greedy CTC decoding: its tag, and the rule that both back ends share.
#pragma once

#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace op {

/// run(int64* labels [batch, time], int32* lengths [batch], const T* logits, Frames, blank)
struct CtcGreedyDecode {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail::ctc {

/// Repeats merge before blanks are removed. The first frame counts as following a blank.
TENSORLAB_HOST_DEVICE inline bool starts_label(std::int64_t best, std::int64_t previous, std::int64_t blank) {
  return best != blank && best != previous;
}

}  // namespace detail::ctc

namespace detail {

template <class T>
struct KernelCalls<op::CtcGreedyDecode, T> : Calls<void(std::int64_t*, std::int32_t*, const T*, Frames, std::int64_t)> {
};

}  // namespace detail
}  // namespace tensorlab
