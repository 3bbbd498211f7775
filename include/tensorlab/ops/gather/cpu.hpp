// Gather, scatter and selection on Cpu.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "tensorlab/backend/cpu/core_kernels.hpp"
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
      const W* const line = source + offset_in_block(at.strides, o, 0, 0);
      W* const out = picked + o * at.count;
      const std::int64_t last = std::min(at.count, end - o * at.count);
      std::int64_t j = std::max<std::int64_t>(0, begin - o * at.count);
      // Adjacent indices go eight at a time, until one is out of range.
      for (; at.index_strides[1] == 1 && at.strides[1] == 1 && j + 8 <= last; j += 8) {
        if (!pick_eight(out + j, line, at.index + o * at.index_strides[0] + j, at.size)) break;
      }
      for (; j < last; ++j) {
        const std::int64_t k = at.position(o, j, 0, fault);
        out[j] = k < 0 ? filler : line[k * at.strides[1]];
      }
    }
  });
}

template <class W>
void gather_words(W* picked, const W* source, const Indexing& given, W filler, Fault& fault) {
  if (given.inner == 1) return gather_elements(picked, source, given, filler, fault);
  parallel_for(given.outer * given.count, 2 * given.inner, [&](std::int64_t begin, std::int64_t end) {
    const Indexing at = given;
    const bool whole_rows = at.index_strides[2] == 0 && at.inner > 1 && at.strides[2] == 1;
    const auto element = [&](std::int64_t o, std::int64_t j, std::int64_t i) {
      const std::int64_t k = at.position(o, j, i, fault);
      return k < 0 ? filler : source[offset_in_block(at.strides, o, k, i)];
    };
    W* row = picked + begin * at.inner;
    for (std::int64_t o = begin / at.count; o * at.count < end; ++o) {
      const std::int64_t last = std::min(at.count, end - o * at.count);
      std::int64_t j = std::max<std::int64_t>(begin - o * at.count, 0);
      for (; j < last; ++j, row += at.inner) {
        if (!whole_rows) {
          for (std::int64_t i = 0; i < at.inner; ++i) row[i] = element(o, j, i);
        } else if (const std::int64_t k = at.position(o, j, 0, fault); k >= 0) {
          copy_bytes(row, source + offset_in_block(at.strides, o, k, 0), at.inner * sizeof(W));
        } else {
          fill_run(row, at.inner, filler);
        }
      }
    }
  });
}

struct Replace {
  template <class W>
  W operator()(const W& /*old*/, const W& value) const {
    return value;
  }
};

/// target = f(target, picked) at each index. Threads own columns, so they never meet and the order is fixed.
template <class T, class F>
void scatter(T* target, const T* picked, const Indexing& given, const BlockStrides& picked_strides, F f, Fault& fault) {
  // Wide tiles keep each thread's accesses adjacent, so there are only as many as give every thread one.
  const std::int64_t wanted = ceil_div(get_num_threads(), given.outer);
  const std::int64_t tile = round_up(ceil_div(given.inner, wanted), 64);
  const std::int64_t tiles = ceil_div(given.inner, tile);
  const std::int64_t cost = 2 * given.count * std::min(tile, given.inner);
  parallel_for(given.outer * tiles, cost, [&](std::int64_t begin, std::int64_t end) {
    const Indexing at = given;
    const BlockStrides steps = picked_strides;
    const bool whole_rows = at.index_strides[2] == 0 && at.inner > 1 && at.strides[2] == 1 && steps[2] <= 1;
    const auto element = [&](std::int64_t o, std::int64_t j, std::int64_t i) {
      const std::int64_t k = at.position(o, j, i, fault);
      if (k < 0) return;
      T& old = target[offset_in_block(at.strides, o, k, i)];
      old = f(old, picked[offset_in_block(steps, o, j, i)]);
    };
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t o = task / tiles;
      const std::int64_t first = task % tiles * tile;
      const std::int64_t last = std::min(at.inner, first + tile);
      std::int64_t j = 0;
      for (; at.inner == 1 && j < at.count; ++j) element(o, j, 0);
      for (; j < at.count; ++j) {
        if (!whole_rows) {
          for (std::int64_t i = first; i < last; ++i) element(o, j, i);
        } else if (const std::int64_t k = at.position(o, j, 0, fault); k >= 0) {
          T* const old = target + offset_in_block(at.strides, o, k, 0);
          const T* const row = picked + offset_in_block(steps, o, j, 0);
          if (steps[2] == 0) {
            const T value = *row;
            for (std::int64_t i = first; i < last; ++i) old[i] = f(old[i], value);
          } else if constexpr (std::is_same_v<F, Replace>) {
            std::memcpy(old + first, row + first, (last - first) * sizeof(T));
          } else {
            TENSORLAB_SIMD_LOOP
            for (std::int64_t i = first; i < last; ++i) old[i] = f(old[i], row[i]);
          }
        }
      }
    }
  });
}

/// Branches on a mask are mispredicted, so each position is stored, and then kept or written over.
inline void true_positions(std::int64_t* positions, const bool* mask, std::int64_t count) {
  constexpr std::int64_t most_chunks = 64;
  const std::int64_t chunk = ceil_div(count, most_chunks);
  const auto for_chunks = [&](const auto& f) {
    parallel_for(most_chunks, chunk, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t c = begin; c < end; ++c) f(c, c * chunk, std::min(count, (c + 1) * chunk));
    });
  };
  std::array<std::int64_t, most_chunks + 1> starts{};
  for_chunks([&](std::int64_t c, std::int64_t first, std::int64_t last) {
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(mask);
    std::int64_t found = 0;
    for (std::int64_t i = first; i < last; ++i) found += bytes[i];
    starts[c + 1] = found;
  });
  for (std::int64_t c = 0; c < most_chunks; ++c) starts[c + 1] += starts[c];
  for_chunks([&](std::int64_t c, std::int64_t i, std::int64_t /*last*/) {
    for (std::int64_t n = starts[c], full = starts[c + 1]; n < full; n += mask[i++] ? 1 : 0) positions[n] = i;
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
    detail::cpu::scatter(target, picked, at, at.picked_strides(), op::Add{}, *context.fault());
  }
};

template <>
struct Kernel<op::ScatterReduce, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, T* target, const T* picked, const detail::Indexing& at, detail::Combine f) {
    using Kind = detail::Combine::Kind;
    const auto run_with = [&](auto each) {
      detail::cpu::scatter(target, picked, at, at.picked_strides(), each, *context.fault());
    };
    // A kind that the compiler knows leaves no branch in the loop.
    if (f.kind == Kind::product) run_with(op::Mul{});
    if (f.kind == Kind::largest) run_with([](T old, T term) { return detail::Combine{Kind::largest}(old, term); });
    if (f.kind == Kind::smallest) run_with([](T old, T term) { return detail::Combine{Kind::smallest}(old, term); });
  }
};

template <>
struct Kernel<op::Scatter, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, T* target, const T* picked, const detail::Indexing& at,
                  const detail::BlockStrides& picked_strides) {
    using namespace detail;
    cpu::scatter(as_words(target), as_words(picked), at, picked_strides, cpu::Replace{}, *context.fault());
  }
};

template <>
struct Kernel<op::Nonzero, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, std::int64_t* positions, const T* mask, std::int64_t count) {
    detail::cpu::true_positions(positions, mask, count);
  }
};

}  // namespace tensorlab
