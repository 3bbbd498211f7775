// When Cuda kernels can read the rows of heads 16 bytes at a time.
#pragma once

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/ops/attention/head_rows.hpp"

namespace tensorlab::detail::gpu {

template <class T>
bool has_whole_packs(const HeadRows<T>& rows, std::int64_t depth) {
  return aligned_for_packs(rows.data) &&
         (rows.batch_stride | rows.time_stride | rows.head_stride | depth) % pack_size<T> == 0;
}

}  // namespace tensorlab::detail::gpu
