// Attention on Cuda. The front has chosen among its kernels with `attention_path`.
#pragma once

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/attention/few_queries.cuh"
#include "tensorlab/ops/attention/fused/launch.cuh"
#include "tensorlab/ops/attention/tiled.cuh"

namespace tensorlab {

template <>
struct Kernel<op::Attention, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::AttentionForward<T>& pass) {
    if (pass.path == detail::AttentionPath::few_queries) return attend_few_queries(context, pass);
    if constexpr (sizeof(T) == 2) {
      if (pass.path == detail::AttentionPath::fused) return detail::gpu::fused::run(context, pass);
    }
    attend_tiled(context, pass);
  }

  template <class T>
  static void run(CudaContext& context, const detail::AttentionBackward<T>& pass) {
    attend_tiled(context, pass);
  }

  template <class T>
  static void run(CudaContext& context, const detail::FusedAttentionBackward<T>& pass) {
    detail::gpu::fused::run(context, pass);
  }
};

}  // namespace tensorlab
