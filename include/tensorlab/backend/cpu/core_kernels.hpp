// Cpu kernels of the ops in core_ops.hpp.
#pragma once

#include <algorithm>
#include <cstring>

#include "tensorlab/backend/core_ops.hpp"
#include "tensorlab/backend/cpu/vector_map.hpp"
#include "tensorlab/base/registry.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class W>
void fill_run(W* out, std::int64_t count, W value) {
  if (value.units == W{}.units) {
    std::memset(out, 0, count * sizeof(W));
  } else {
    for (std::int64_t i = 0; i < count; ++i) out[i] = value;
  }
}

template <class W>
void fill_words(const Loop<1>& loop, W* out, W value) {
  const std::int64_t step = loop.strides[0][0];
  for_each_run(loop, [&](const auto& offsets, std::int64_t length) {
    if (step == 1) return fill_run(out + offsets[0], length, value);
    for (std::int64_t i = 0; i < length; ++i) out[offsets[0] + i * step] = value;
  });
}

template <class W>
void copy_words(const Loop<2>& loop, W* out, const W* in) {
  const auto step = loop.strides[0];
  for_each_run(loop, [&](const auto& offsets, std::int64_t length) {
    if (step[0] == 1 && step[1] == 1) {
      std::memcpy(out + offsets[0], in + offsets[1], length * sizeof(W));
    } else {
      for (std::int64_t i = 0; i < length; ++i) out[offsets[0] + i * step[0]] = in[offsets[1] + i * step[1]];
    }
  });
}

template <class W>
void mask_words(W* data, const Frames& frames, W value) {
  const std::int64_t padding = frames.numel() - frames.real_rows() * frames.channels;
  if (padding == 0) return;
  parallel_for(frames.batch, padding / frames.batch, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t b = begin; b < end; ++b) {
      const std::int64_t length = frames.length(b);
      fill_run(data + (b * frames.time + length) * frames.frame_size(), (frames.time - length) * frames.frame_size(),
               value);
    }
  });
}

template <class T>
void fill_padding(T* data, const Frames& frames, T value = T(0)) {
  mask_words(as_words(data), frames, bits_as<Word<sizeof(T)>>(value));
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Fill, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const View<T>& out, T value) {
    using namespace detail;
    cpu::fill_words(Loop<1>(out.shape, {&out.strides}), as_words(out.data), bits_as<Word<sizeof(T)>>(value));
  }
};

template <>
struct Kernel<op::Copy, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const View<T>& out, const View<const T>& in) {
    using namespace detail;
    cpu::copy_words(Loop<2>(out.shape, {&out.strides, &in.strides}), as_words(out.data), as_words(in.data));
  }
};

template <>
struct Kernel<op::Cast, backend::Cpu> {
  template <class T, class U>
  static void run(CpuContext& /*context*/, U* out, const T* in, std::int64_t count) {
    using namespace detail;
    cpu::parallel_for(count, 1, [out, in](std::int64_t begin, std::int64_t end) {
      Plain<U>* const to = plain(out);
      const Plain<T>* const from = plain(in);
      TENSORLAB_SIMD_LOOP
      for (std::int64_t i = begin; i < end; ++i) to[i] = convert<Plain<U>>(from[i]);
    });
  }
};

template <>
struct Kernel<op::Mask, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* data, const Frames& frames, T value) {
    detail::cpu::fill_padding(data, frames, value);
  }
};

template <>
struct Kernel<op::Accumulate, backend::Cpu> : detail::AccumulateKernel {};

}  // namespace tensorlab
