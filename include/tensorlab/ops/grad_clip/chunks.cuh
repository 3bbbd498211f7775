// How blocks share out the chunks of a ParameterTable.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/ops/grad_clip/op.hpp"

namespace tensorlab::detail::gpu {

/// What `read()` gives, which only one thread of the block calls.
template <class Read>
__device__ auto read_once(const Read& read) {
  using Value = decltype(read());
  using Bits = std::array<std::uint32_t, sizeof(Value) / 4>;  // shared memory cannot hold a type with initialisers
  __shared__ Bits shared;
  __syncthreads();
  if (threadIdx.x == 0) shared = bits_as<Bits>(read());
  __syncthreads();
  return bits_as<Value>(shared);
}

/// Calls `f(entry, chunk, index)` for this block's chunks, and `enter(number)` before the first of each entry. The
/// chunks are adjacent, so the table is searched only once.
template <class T, class Enter, class F>
__device__ void for_each_chunk(const ParameterTable<T>& table, const Enter& enter, const F& f) {
  constexpr std::int64_t size = ParameterTable<T>::chunk_size;
  std::int64_t index = table.chunks * blockIdx.x / gridDim.x;
  const std::int64_t end = table.chunks * (blockIdx.x + 1) / gridDim.x;
  if (index == end) return;
  for (auto chunk = read_once([&] { return table.chunk(index); }); index < end; ++chunk.entry, chunk.offset = 0) {
    const ParameterEntry<T> entry = read_once([&] { return table.entries[chunk.entry]; });
    enter(chunk.entry);
    for (; index < end && chunk.offset < entry.count; ++index, chunk.offset += size) {
      chunk.count = math::smaller(entry.count - chunk.offset, size);
      f(entry, chunk, index);
    }
  }
}

template <class T, class F>
__device__ void for_each_chunk(const ParameterTable<T>& table, const F& f) {
  for_each_chunk(table, [](std::int64_t /*number*/) {}, f);
}

}  // namespace tensorlab::detail::gpu
