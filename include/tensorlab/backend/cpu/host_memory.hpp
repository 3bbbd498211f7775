// How much more memory this process can take before the kernel kills it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "tensorlab/backend/cpu/control_groups.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::cpu {

/// Free memory and swap, within the limits of the process's control groups, as containers and Slurm set them. Cached
/// files count as free.
std::int64_t available_host_bytes(const std::string& root = "");

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED std::int64_t available_host_bytes(const std::string& root) {
  const std::string info = message(root, "/proc/meminfo");
  const auto free_kb = number_in(info, "MemAvailable:");
  std::int64_t available = free_kb ? 1024 * (*free_kb + number_in(info, "SwapFree:").value_or(0)) : INT64_MAX / 2;

  for_each_control_group(root, "memory", [&](const std::string& folder, bool is_version_2) {
    const auto limit = number_in(message(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes"));
    if (!limit || *limit > INT64_MAX / 2) return;
    std::int64_t used =
        number_in(message(folder, is_version_2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
    for (const char* cached : {"inactive_file ", "active_file "}) {
      used -= number_in(message(folder, "memory.stat"), message(is_version_2 ? "" : "total_", cached)).value_or(0);
    }
    available = std::min(available, *limit - std::max<std::int64_t>(used, 0));
  });
  return std::max<std::int64_t>(available, 0);
}
#endif

}  // namespace tensorlab::detail::cpu
