// Gather, scatter-add and selection on Cpu.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cpu/core_kernels.hpp"
#include "tensorlab/ops/elementwise/op.hpp"
#include "tensorlab/ops/gather/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Gives false, and stops, at an index that is out of range.
template <class W>
TENSORLAB_INLINE bool pick_eight(W* out, const W* line, const std::int64_t* index, std::uint64_t size) {
  bool valid = true;
  unroll<8>([&](auto n) TENSORLAB_INLINE_LAMBDA {
    valid = valid && static_cast<std::uint64_t>(index[n]) < size;
    if (valid) out[n] = line[index[n]];
  });
  return valid;
}

/// Along the last axis, where a row of the block is a single element.
template <class W>
void gather_elements(W* picked, const W* source, const Indexing& given, W filler, Fault& fault) {
  parallel_for(given.outer * given.count, 2, [&](std::int64_t begin, std::int64_t end) {
    const Indexing at = given;
    for (std::int64_t o = begin / at.count; o * at.count < end; ++o) {
      const W* const line = source + o * at.size;
      W* const out = picked + o * at.count;
      const std::int64_t last = std::min(at.count, end - o * at.count);
      std::int64_t j = std::max<std::int64_t>(0, begin - o * at.count);
      // Adjacent indices go eight at a time, until one is out of range.
      for (; at.index_strides[1] == 1 && j + 8 <= last; j += 8) {
        if (!pick_eight(out + j, line, at.index + o * at.index_strides[0] + j, at.size)) break;
      }
      for (; j < last; ++j) {
        const std::int64_t k = at.position(o, j, 0, fault);
        out[j] = k < 0 ? filler : line[k];
      }
    }
  });
}

template <class W>
void gather_words(W* picked, const W* source, const Indexing& given, W filler, Fault& fault) {
  if (given.inner == 1) return gather_elements(picked, source, given, filler, fault);
  parallel_for(given.outer * given.count, 2 * given.inner, [&](std::int64_t begin, std::int64_t end) {
    const Indexing at = given;
    const bool whole_rows = at.index_strides[2] == 0 && at.inner > 0;
    std::int64_t o = begin / at.count;
    std::int64_t j = begin % at.count;
    for (W* row = picked + begin * at.inner; begin < end; ++begin, row += at.inner) {
      if (!whole_rows) {
        for (std::int64_t i = 0; i < at.inner; ++i) {
          const std::int64_t k = at.position(o, j, i, fault);
          row[i] = k < 0 ? filler : source[(o * at.size + k) * at.inner + i];
        }
      } else if (const std::int64_t k = at.position(o, j, 0, fault); k >= 0) {
        copy_bytes(row, source + (o * at.size + k) * at.inner, at.inner * sizeof(W));
      } else {
        fill_run(row, at.inner, filler);
      }
      if (++j == at.count) j = 0, ++o;
    }
  });
}

/// Threads own columns, so they never meet and the order of each sum is fixed.
template <class T>
void scatter_add(T* target, const T* picked, const Indexing& given, Fault& fault) {
  constexpr std::int64_t tile = 128;
  const std::int64_t tiles = ceil_div(given.inner, tile);
  const std::int64_t cost = 2 * given.count * std::min(tile, given.inner);
  parallel_for(given.outer * tiles, cost, [&](std::int64_t begin, std::int64_t end) {
    const Indexing at = given;
    const op::Add add;
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t o = task / tiles;
      const std::int64_t first = task % tiles * tile;
      const std::int64_t last = std::min(at.inner, first + tile);
      for (std::int64_t j = 0; j < at.count; ++j) {
        const T* const row = picked + (o * at.count + j) * at.inner;
        if (at.index_strides[2] != 0) {
          for (std::int64_t i = first; i < last; ++i) {
            const std::int64_t k = at.position(o, j, i, fault);
            if (k < 0) continue;
            T& sum = target[(o * at.size + k) * at.inner + i];
            sum = add(sum, row[i]);
          }
        } else if (const std::int64_t k = at.position(o, j, 0, fault); k >= 0) {
          T* const sums = target + (o * at.size + k) * at.inner;
          TENSORLAB_SIMD_LOOP
          for (std::int64_t i = first; i < last; ++i) sums[i] = add(sums[i], row[i]);
        }
      }
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Gather, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, T* picked, const T* source, const detail::Indexing& at, T filler) {
    using namespace detail;
    cpu::gather_words(as_words(picked), as_words(source), at, bits_as<Word<sizeof(T)>>(filler), *context.fault());
  }
};

template <>
struct Kernel<op::ScatterAdd, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, T* target, const T* picked, const detail::Indexing& at) {
    detail::cpu::scatter_add(target, picked, at, *context.fault());
  }
};

template <>
struct Kernel<op::Nonzero, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, std::int64_t* positions, const T* mask, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      if (mask[i]) *positions++ = i;
    }
  }
};

}  // namespace tensorlab
