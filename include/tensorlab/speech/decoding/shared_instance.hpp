// Lets searches that differ only in their weights share what is slow to prepare.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace tensorlab::detail {

/// A `T(arguments...)`. While somebody holds one whose `is_for(arguments...)` is true, it is that one. Nothing is kept
/// alive here.
template <class T, class... Arguments>
std::shared_ptr<const T> shared_instance(const Arguments&... arguments) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<const T>> instances;
  {
    const std::scoped_lock lock(mutex);
    std::erase_if(instances, [](const auto& instance) { return instance.expired(); });
    for (const auto& instance : instances) {
      if (auto held = instance.lock(); held && held->is_for(arguments...)) return held;
    }
  }
  auto made = std::make_shared<const T>(arguments...);
  const std::scoped_lock lock(mutex);
  instances.push_back(made);
  return made;
}

}  // namespace tensorlab::detail
