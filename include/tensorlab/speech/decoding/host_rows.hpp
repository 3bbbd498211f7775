// Utterances one by one on the host: out of a batch, and over the threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "tensorlab/core/placement.hpp"

namespace tensorlab::detail {

/// Each row's real frames. On Cuda it waits for the device.
template <class T, class Device>
std::vector<Tensor<float>> host_rows(const Padded<T, Device>& batch) {
  const Padded<float> host = to<Cpu>(cast<float>(batch.detach()));
  std::vector<Tensor<float>> rows;
  for (const std::int32_t length : host.lengths().to_vector()) {
    rows.push_back(host.values().select(0, std::ssize(rows)).slice(0, 0, length));
  }
  return rows;
}

/// Calls `f(i)` for each i below `count`. Threads take one item at a time, since utterances differ much in cost.
template <class F>
void for_each_item(std::size_t count, const F& f) {
  std::atomic<std::size_t> next{0};
  const auto threads = static_cast<int>(std::clamp<std::size_t>(count, 1, get_num_threads()));
  cpu::parallel_parts(threads, threads, [&](int, std::int64_t, std::int64_t) {
    for (std::size_t i = next++; i < count; i = next++) f(i);
  });
}

}  // namespace tensorlab::detail
