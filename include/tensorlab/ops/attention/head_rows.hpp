// How kernels see queries, keys and values.
#pragma once

#include <cstdint>

#include "tensorlab/base/attributes.hpp"

namespace tensorlab::detail {

/// [batch, time, heads, depth] in place. A row of `depth` elements is adjacent, and `time_stride` is at least `depth`.
template <class T>
struct HeadRows {
  T* data;
  std::int64_t batch_stride, time_stride, head_stride;

  [[nodiscard]] TENSORLAB_HOST_DEVICE T* at(std::int64_t b, std::int64_t time, std::int64_t head) const {
    return data + b * batch_stride + time * time_stride + head * head_stride;
  }
};

}  // namespace tensorlab::detail
