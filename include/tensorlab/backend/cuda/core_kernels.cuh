// Cuda kernels of the ops in core_ops.hpp.
#pragma once

#include "tensorlab/backend/core_ops.hpp"
#include "tensorlab/backend/cuda/transpose.cuh"
#include "tensorlab/base/registry.hpp"

namespace tensorlab {
namespace detail::gpu {

template <class W>
struct Constant {
  W value;
  __device__ W operator()() const { return value; }
};

template <class To>
struct ConvertTo {
  template <class From>
  __device__ To operator()(From value) const {
    return convert<To>(value);
  }
};

template <class T>
void copy_elements(Context& context, const View<T>& out, const View<const T>& in) {
  const Loop<2> loop(out.shape, {&out.strides, &in.strides});
  if (copy_transposed(context, loop, as_words(out.data), as_words(in.data))) return;
  map_loop(context, loop, ConvertTo<Word<sizeof(T)>>{}, as_words(out.data), as_words(in.data));
}

template <class W>
__global__ void mask_kernel(W* data, Frames frames, W value) {
  const std::int64_t utterance_size = frames.time * frames.frame_size();
  for (std::int64_t b = blockIdx.y; b < frames.batch; b += gridDim.y) {
    const std::int64_t first = frames.length(b) * frames.frame_size();
    for (std::int64_t i = first + thread_index(); i < utterance_size; i += thread_count()) {
      data[b * utterance_size + i] = value;
    }
  }
}

template <class W>
void fill_padding_with(Context& context, W* data, const Frames& frames, W value) {
  const auto rows = static_cast<unsigned>(std::min<std::int64_t>(frames.batch, 1024));
  const dim3 grid(ceil_div(blocks_for(context, frames.numel(), 8 * block_threads), rows), rows);
  mask_kernel<<<grid, block_threads, 0, context.stream()>>>(data, frames, value);
}

template <class T>
void fill_padding(Context& context, T* data, const Frames& frames, T value = T(0)) {
  if (frames.lengths == nullptr || frames.numel() == 0) return;
  using W = Word<sizeof(T)>;
  constexpr int n = pack_size<T>;
  if (frames.frame_size() % n != 0 || !aligned_for_packs(data))
    return fill_padding_with(context, as_words(data), frames, bits_as<W>(value));
  using Wide = Pack<std::uint32_t, 4>;
  std::array<W, n> repeated;
  repeated.fill(bits_as<W>(value));
  fill_padding_with(context, reinterpret_cast<Wide*>(data),
                    {frames.batch, frames.time, 1, frames.frame_size() / n, frames.lengths}, bits_as<Wide>(repeated));
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Fill, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const View<T>& out, T value) {
    using W = detail::Word<sizeof(T)>;
    detail::gpu::map_loop(context, detail::Loop<1>(out.shape, {&out.strides}),
                          detail::gpu::Constant<W>{detail::bits_as<W>(value)}, detail::as_words(out.data));
  }
};

template <>
struct Kernel<op::Copy, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const View<T>& out, const View<const T>& in) {
    detail::gpu::copy_elements(context, out, in);
  }

  template <class T>
  static void run(CudaContext& context, const View<T>& out, const View<const T>& in, const View<T>& other_out,
                  const View<const T>& other_in) {
    run<T>(context, out, in);
    run<T>(context, other_out, other_in);
  }
};

template <>
struct Kernel<op::Cast, backend::Cuda> {
  template <class T, class U>
  static void run(CudaContext& context, U* out, const T* in, std::int64_t count) {
    using namespace detail;
    gpu::map_flat(context, count, gpu::ConvertTo<Plain<U>>{}, plain(out), plain(in));
  }
};

template <>
struct Kernel<op::Mask, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, T* data, const Frames& frames, T value) {
    detail::gpu::fill_padding(context, data, frames, value);
  }
};

template <>
struct Kernel<op::Accumulate, backend::Cuda> : detail::AccumulateKernel {};

}  // namespace tensorlab
