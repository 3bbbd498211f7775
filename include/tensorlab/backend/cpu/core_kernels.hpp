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

/// out[i * out_stride + j] = in[j * in_stride + i], for i below `rows` and j below `columns`.
template <class W>
void transpose_tile(W* out, std::int64_t out_stride, const W* in, std::int64_t in_stride, std::int64_t rows,
                    std::int64_t columns) {
  const std::int64_t square_rows = rows / 4 * 4, square_columns = columns / 4 * 4;
  // Sixteen rows of the input at a time: more would evict each other if their stride is a power of two.
  for (std::int64_t first = 0; first < square_columns; first += 16) {
    for (std::int64_t i = 0; i < square_rows; i += 4) {
      for (std::int64_t j = first; j < std::min(first + 16, square_columns); j += 4) {
        transpose_square(out + i * out_stride + j, out_stride, in + j * in_stride + i, in_stride);
      }
    }
  }
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = i < square_rows ? square_columns : 0; j < columns; ++j) {
      out[i * out_stride + j] = in[j * in_stride + i];
    }
  }
}

/// For an output whose elements are adjacent along axis 0, and an input whose elements are adjacent along `axis`. It
/// goes tile by tile, so that each cache line of either is fetched once.
template <class W>
void copy_transposed(const Loop<2>& loop, int axis, W* out, const W* in) {
  constexpr std::int64_t tile = 64;
  Loop<2> tiles = loop;
  for (const int cut : {0, axis}) {
    tiles.sizes[cut] = ceil_div(loop.sizes[cut], tile);
    tiles.count = tiles.count / loop.sizes[cut] * tiles.sizes[cut];
    for (std::int64_t& stride : tiles.strides[cut]) stride *= tile;
  }
  std::int64_t inner_tiles = 1;
  for (int inner = 0; inner < axis; ++inner) inner_tiles *= tiles.sizes[inner];
  parallel_for(tiles.count, loop.count / tiles.count, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const auto offsets = tiles.offsets(task);
      const std::int64_t row = task / inner_tiles % tiles.sizes[axis] * tile, column = task % tiles.sizes[0] * tile;
      transpose_tile(out + offsets[0], loop.strides[axis][0], in + offsets[1], loop.strides[0][1],
                     std::min(tile, loop.sizes[axis] - row), std::min(tile, loop.sizes[0] - column));
    }
  });
}

/// A short run is copied in line, since calling memcpy would take as long as the copy.
TENSORLAB_INLINE void copy_bytes(void* out, const void* in, std::size_t size) {
  constexpr std::size_t piece = sizeof(Vec<float>);
  if (size < piece || size > 1024) {
    std::memcpy(out, in, size);
    return;
  }
  for (std::size_t done = 0; done < size; done += piece) {
    const std::size_t at = std::min(done, size - piece);  // the last piece may overlap the one before
    std::memcpy(static_cast<char*>(out) + at, static_cast<const char*>(in) + at, piece);
  }
}

template <class W>
void copy_words(const Loop<2>& loop, W* out, const W* in) {
  const auto step = loop.strides[0];
  for (int axis = 1; step[0] == 1 && step[1] > 1 && axis < loop.rank && loop.count > 0; ++axis) {
    const bool fills_a_tile = loop.sizes[0] * loop.sizes[axis] >= 64;
    if (loop.strides[axis][1] == 1 && fills_a_tile) return copy_transposed(loop, axis, out, in);
  }
  for_each_run(loop, [&](const auto& offsets, std::int64_t length) {
    if (step[0] == 1 && step[1] == 1) {
      copy_bytes(out + offsets[0], in + offsets[1], length * sizeof(W));
    } else {
      for (std::int64_t i = 0; i < length; ++i) out[offsets[0] + i * step[0]] = in[offsets[1] + i * step[1]];
    }
  });
}

/// Copies with equally many rows go row by row together, so that outputs between each other are written in order.
template <class W>
void copy_both(const Loop<2>& loop, W* out, const W* in, const Loop<2>& other, W* other_out, const W* other_in) {
  const auto has_rows = [](const Loop<2>& each) {
    return each.count > 0 && each.rank == 2 && each.strides[0][0] == 1 && each.strides[0][1] == 1;
  };
  const std::int64_t rows = loop.sizes[1];
  if (!has_rows(loop) || !has_rows(other) || other.sizes[1] != rows || rows < 8 * std::int64_t{get_num_threads()}) {
    copy_words(loop, out, in);
    copy_words(other, other_out, other_in);
    return;
  }
  parallel_for(rows, loop.sizes[0] + other.sizes[0], [&](std::int64_t begin, std::int64_t end) {
    const auto step = loop.strides[1], other_step = other.strides[1];
    const std::size_t size = loop.sizes[0] * sizeof(W), other_size = other.sizes[0] * sizeof(W);
    for (std::int64_t row = begin; row < end; ++row) {
      copy_bytes(out + row * step[0], in + row * step[1], size);
      copy_bytes(other_out + row * other_step[0], other_in + row * other_step[1], other_size);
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

  template <class T>
  static void run(CpuContext& /*context*/, const View<T>& out, const View<const T>& in, const View<T>& other_out,
                  const View<const T>& other_in) {
    using namespace detail;
    cpu::copy_both(Loop<2>(out.shape, {&out.strides, &in.strides}), as_words(out.data), as_words(in.data),
                   Loop<2>(other_out.shape, {&other_out.strides, &other_in.strides}), as_words(other_out.data),
                   as_words(other_in.data));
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
      if constexpr (cpu::converts_half && (std::is_same_v<Types<T, U>, Types<float, half>> ||
                                           std::is_same_v<Types<T, U>, Types<half, float>>)) {
        for (; begin + cpu::lanes<float> <= end; begin += cpu::lanes<float>)
          cpu::store(out + begin, cpu::load(in + begin));
      }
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
