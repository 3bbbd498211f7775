// What kernels get in place of tensors: non-owning descriptions of memory.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/shape.hpp"

namespace tensorlab {

/// Strided elements in a device's memory. Strides count elements.
template <class T>
struct View {
  T* data = nullptr;
  Shape shape;
  Shape strides;
};

/// Internal, for a back end: a contiguous [batch, time, width, channels] block. With `lengths`, only the first
/// lengths[b] frames of utterance b are real.
struct Frames {
  std::int64_t batch = 0;
  std::int64_t time = 0;
  std::int64_t width = 1;
  std::int64_t channels = 1;
  const std::int32_t* lengths = nullptr;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t length(std::int64_t b) const {
    return lengths != nullptr ? lengths[b] : time;
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t frame_size() const { return width * channels; }
  /// Rows of `channels` elements, padding included.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t rows() const { return batch * time * width; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t numel() const { return rows() * channels; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t real_rows() const {
    if (lengths == nullptr) return rows();
    std::int64_t frames = 0;
    for (std::int64_t b = 0; b < batch; ++b) frames += lengths[b];
    return frames * width;
  }
};

namespace detail {

/// A contiguous [outer, size, inner] block, for ops that work along its middle axis.
struct AlongAxis {
  std::int64_t outer = 0;
  std::int64_t size = 0;
  std::int64_t inner = 0;
};

inline AlongAxis along_axis(const Shape& shape, int axis) {
  return {.outer = shape.product(0, axis), .size = shape[axis], .inner = shape.product(axis + 1, shape.rank())};
}

/// The index space of N operands of one shape, with as many axes merged as their strides allow. Axis 0 is the one
/// along which the first operand moves fastest.
template <int N>
struct Loop {
  using Offsets = std::array<std::int64_t, N>;

  std::int64_t count = 0;
  int rank = 0;
  std::array<std::int64_t, max_rank> sizes{};
  std::array<Offsets, max_rank> strides{};

  [[gnu::noinline]] Loop(const Shape& shape, const std::array<const Shape*, N>& operand_strides)
      : count(shape.numel()) {
    const Shape order = axes_by_stride(*operand_strides[0]);
    for (int i = shape.rank() - 1; i >= 0; --i) {
      const auto axis = static_cast<int>(order[i]);
      if (shape[axis] == 1) continue;
      bool continues = rank > 0;
      for (int k = 0; k < N; ++k) {
        strides[rank][k] = (*operand_strides[k])[axis];
        continues = continues && strides[rank][k] == strides[rank - 1][k] * sizes[rank - 1];
      }
      if (continues) {
        sizes[rank - 1] *= shape[axis];
      } else {
        sizes[rank++] = shape[axis];
      }
    }
    if (rank == 0) {
      sizes[rank++] = 1;
      strides[0].fill(1);
    }
  }

  template <class Index>
  [[nodiscard]] TENSORLAB_HOST_DEVICE Offsets offsets(Index index) const {
    Offsets result{};
#if defined(__CUDA_ARCH__)
#pragma unroll 1  // unrolled, this loop is most of what nvcc spends on an elementwise op
#endif
    for (int axis = 0; axis < rank; ++axis) {
      const Index rest = axis + 1 < rank ? index / static_cast<Index>(sizes[axis]) : 0;
      const auto position = static_cast<std::int64_t>(index - rest * static_cast<Index>(sizes[axis]));
      for (int k = 0; k < N; ++k) result[k] += position * strides[axis][k];
      index = rest;
    }
    return result;
  }
};

/// Any dtype of this size. Data movement is instantiated for these, not for each dtype.
template <int Size>
struct [[gnu::may_alias]] alignas(Size > 8 ? 8 : Size) Word {
  using Unit = std::conditional_t<Size == 1, std::uint8_t, std::conditional_t<Size == 2, std::uint16_t, std::uint32_t>>;
  std::array<Unit, Size / sizeof(Unit)> units;
};

template <class T>
auto* as_words(T* data) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Word<sizeof(T)>, Word<sizeof(T)>>*>(data);
}

}  // namespace detail
}  // namespace tensorlab
