// The control groups through which containers and schedulers limit this process.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::cpu {

/// Empty if there is no such file.
std::string read_system_file(const std::string& path);

/// The number that follows `key` on the line of the file that starts with it.
std::optional<std::int64_t> number_in(const std::string& path, std::string_view key = "");

/// Calls `f(folder, is_version_2)` for the process's group and each one above it, since all their limits apply.
void for_each_control_group(const std::string& root, std::string_view controller,
                            FunctionRef<void(const std::string&, bool)> f);

/// The threads that can be busy without being throttled, or INT_MAX where there is no CPU quota.
int cpu_quota(const std::string& root = "");

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED std::string read_system_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return {};
  std::string text(1 << 14, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  (void)std::fclose(file);
  return text;
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED std::optional<std::int64_t> number_in(const std::string& path,
                                                                                      std::string_view key) {
  const std::string text = message('\n', read_system_file(path));
  const char* const line = std::strstr(text.c_str(), message('\n', key).c_str());
  if (line == nullptr) return std::nullopt;
  const char* const rest = line + 1 + key.size();
  char* end = nullptr;
  const std::int64_t number = std::strtoll(rest, &end, 10);
  if (end == rest || end > rest + std::strcspn(rest, "\n")) return std::nullopt;
  return number;
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void for_each_control_group(
    const std::string& root, std::string_view controller, FunctionRef<void(const std::string&, bool)> f) {
  constexpr std::size_t none = std::string_view::npos;
  const std::string text = read_system_file(message(root, "/proc/self/cgroup"));
  const std::string_view lines = text;
  // A line is "3:cpu,cpuacct:/group" in version 1, and "0::/group" in version 2.
  for (std::size_t start = 0, end = 0; (end = lines.find('\n', start)) != none; start = end + 1) {
    const std::size_t first = lines.find(':', start) + 1, last = lines.find(':', first);
    if (last >= end) return;
    const std::string_view names(lines.data() + first, last - first);
    const bool is_version_2 = names.empty();
    if (!is_version_2 &&
        std::strstr(message(',', names, ',').c_str(), message(',', controller, ',').c_str()) == nullptr)
      continue;
    for (std::string_view group(lines.data() + last + 1, end - last - 1);; group = group.substr(0, group.rfind('/'))) {
      f(message(root, "/sys/fs/cgroup", is_version_2 ? "" : "/", is_version_2 ? "" : controller, group, '/'),
        is_version_2);
      if (group.find('/') == none) break;
    }
  }
}

[[gnu::cold]] TENSORLAB_COMPILED int cpu_quota(const std::string& root) {
  std::int64_t cores = INT_MAX;
  for_each_control_group(root, "cpu", [&](const std::string& folder, bool is_version_2) {
    const std::int64_t quota = number_in(message(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us")).value_or(0);
    const auto period = is_version_2 ? number_in(message(folder, "cpu.max"), message(quota, ' '))
                                     : number_in(message(folder, "cpu.cfs_period_us"));
    if (quota > 0 && period && *period > 0) cores = std::clamp<std::int64_t>(quota / *period, 1, cores);
  });
  return static_cast<int>(cores);
}
#endif

}  // namespace tensorlab::detail::cpu
