// The algorithms that NVIDIA's libraries have chosen.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::gpu {

/// Remembers the choices for the most recently used shapes. Speech batches come in many, so it has a bound.
template <class Key, class Plan>
class PlanCache {
 public:
  TENSORLAB_SHARED static PlanCache& instance() {
    static auto* const cache = new PlanCache;
    return *cache;
  }

  /// `choose()` runs without the lock.
  template <class Choose>
  Plan find_or_add(const Key& key, const Choose& choose) {
    if (std::optional<Plan> found = find(key)) return *found;
    const Plan plan = choose();
    add(key, plan);
    return plan;
  }

  void add(const Key& key, const Plan& plan) {
    const std::scoped_lock lock(mutex_);
    if (recent_.size() >= generation_size) older_ = std::exchange(recent_, {});
    recent_.insert_or_assign(key, plan);
  }

 private:
  std::optional<Plan> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = recent_.find(key); found != recent_.end())
      return std::optional<Plan>(std::in_place, found->second);
    if (auto node = older_.extract(key))
      return std::optional<Plan>(std::in_place, recent_.insert(std::move(node)).position->second);
    return std::nullopt;
  }

  static constexpr std::size_t generation_size = 8192;
  std::mutex mutex_;
  std::map<Key, Plan> recent_;
  std::map<Key, Plan> older_;
};

}  // namespace tensorlab::detail::gpu
