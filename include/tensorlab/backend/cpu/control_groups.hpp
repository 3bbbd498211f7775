// The control groups through which containers and schedulers limit this process.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "tensorlab/base/error.hpp"

namespace tensorlab::detail::cpu {

/// Empty if there is no such file.
[[gnu::cold]] inline std::string read_system_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return {};
  std::string text(1 << 14, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  (void)std::fclose(file);
  return text;
}

/// What follows `key` on the line that starts with it.
[[gnu::cold]] inline std::optional<std::string> rest_of_line(const std::string& text, const std::string& key) {
  const std::size_t at = message('\n', text).find(message('\n', key));
  if (at == std::string::npos) return std::nullopt;
  return text.substr(at + key.size(), text.find('\n', at) - at - key.size());
}

[[gnu::cold]] inline std::optional<std::int64_t> number_in(const std::string& path, const std::string& key = "") {
  const std::string rest = rest_of_line(read_system_file(path), key).value_or("");
  char* end = nullptr;
  const std::int64_t number = std::strtoll(rest.c_str(), &end, 10);
  return end != rest.c_str() ? std::optional(number) : std::nullopt;
}

/// Calls `f(folder, is_version_2)` for the process's group and each one above it, since all their limits apply.
template <class F>
[[gnu::cold]] void for_each_control_group(const std::string& root, const std::string& controller, const F& f) {
  const std::string lines = read_system_file(message(root, "/proc/self/cgroup"));
  // A line is "3:cpu,cpuacct:/group" in version 1, and "0::/group" in version 2.
  for (std::size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::size_t first = lines.find(':', start) + 1, last = lines.find(':', first);
    if (last >= end) return;
    const std::string names = lines.substr(first, last - first);
    if (!names.empty() && message(',', names, ',').find(message(',', controller, ',')) == std::string::npos) continue;
    for (std::string group = lines.substr(last + 1, end - last - 1);; group.resize(group.rfind('/'))) {
      f(message(root, "/sys/fs/cgroup", names.empty() ? "" : "/" + controller, group, '/'), names.empty());
      if (group.find('/') == std::string::npos) break;
    }
  }
}

/// The threads that can be busy without being throttled, or INT_MAX where there is no CPU quota.
[[gnu::cold]] inline int cpu_quota(const std::string& root = "") {
  std::int64_t cores = INT_MAX;
  for_each_control_group(root, "cpu", [&](const std::string& folder, bool is_version_2) {
    const std::int64_t quota = number_in(folder + (is_version_2 ? "cpu.max" : "cpu.cfs_quota_us")).value_or(0);
    const auto period =
        is_version_2 ? number_in(folder + "cpu.max", message(quota, ' ')) : number_in(folder + "cpu.cfs_period_us");
    if (quota > 0 && period && *period > 0) cores = std::clamp<std::int64_t>(quota / *period, 1, cores);
  });
  return static_cast<int>(cores);
}

}  // namespace tensorlab::detail::cpu
