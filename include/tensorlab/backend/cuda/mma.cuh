// Tensor cores and asynchronous copies, for half and bf16. Kernels that use them must test TENSORLAB_HAS_MMA, and
// their launches `Context::has_mma`. Without it they trap, which shows a program whose files were built for
// different GPUs.
//
// A warp multiplies [16, 16] by [16, 8]. In every 8x8 part of an operand or a result, lane l holds columns 2 (l % 4)
// and 2 (l % 4) + 1 of row l / 4.
#pragma once

#include <cstdint>

#include "tensorlab/backend/cuda/elementwise.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define TENSORLAB_HAS_MMA 1
#else
#define TENSORLAB_HAS_MMA 0
#endif

namespace tensorlab::detail::gpu {

/// Four 8x8 parts, of two values for each lane. As a left operand they go down before they go across.
using Fragment = Pack<std::uint32_t, 4>;

/// [16, 8]: values 0 and 1 are in the lane's upper row, and 2 and 3 lie 8 rows below.
using Accumulator = float[4];

/// The row and the column of an accumulator's value `i` in this lane.
__device__ inline int accumulator_row(int i) { return lane_index() / 4 + i / 2 * 8; }
__device__ inline int accumulator_column(int i) { return lane_index() % 4 * 2 + i % 2; }

/// sum += left right, where `near` and `far` hold the right operand's first and last 8 rows.
template <class T>
__device__ __forceinline__ void mma(Accumulator& sum, const Fragment& left, std::uint32_t near, std::uint32_t far) {
  const auto& a = left.values;
#define TENSORLAB_MMA(type)                                                           \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(near), "r"(far))
  if constexpr (std::is_same_v<T, half>) {
    TENSORLAB_MMA("f16");
  } else {
    TENSORLAB_MMA("bf16");
  }
#undef TENSORLAB_MMA
}

/// Two values of T in one register.
template <class T>
__device__ __forceinline__ std::uint32_t pair_of(float first, float second) {
  std::uint32_t pair;
  if constexpr (std::is_same_v<T, half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

/// Two neighbouring results as the left operand of the next product.
template <class T>
__device__ __forceinline__ Fragment as_fragment(const Accumulator& left, const Accumulator& right) {
  return {{pair_of<T>(left[0], left[1]), pair_of<T>(left[2], left[3]), pair_of<T>(right[0], right[1]),
           pair_of<T>(right[2], right[3])}};
}

__device__ inline unsigned shared_address(const void* data) {
  return static_cast<unsigned>(__cvta_generic_to_shared(data));
}

/// Lanes 8 k to 8 k + 7 give the addresses of the rows of part k, in shared memory.
template <bool Transposes>
__device__ __forceinline__ Fragment load_fragment(const void* row) {
  Fragment parts;
  auto& r = parts.values;
#define TENSORLAB_LDMATRIX(form)                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                           \
               : "r"(shared_address(row))                                                 \
               : "memory")
  if constexpr (Transposes) {
    TENSORLAB_LDMATRIX(".trans");
  } else {
    TENSORLAB_LDMATRIX("");
  }
#undef TENSORLAB_LDMATRIX
  return parts;
}

/// Starts a copy of 8 or 16 bytes to shared memory. Unless `is_real`, it writes zeros and reads nothing.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* to, const void* from, bool is_real) {
  const std::size_t source = __cvta_generic_to_global(from);
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(source),
                 "r"(is_real ? 16 : 0)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared_address(to)), "l"(source),
                 "r"(is_real ? 8 : 0)
                 : "memory");
  }
}

/// Waits for the copies of all threads of the block. It is also a barrier.
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

}  // namespace tensorlab::detail::gpu
