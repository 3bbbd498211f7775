// The projected sinusoids of relative attention, which depend only on the length and on the weight.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "tensorlab/nn/linear.hpp"

namespace tensorlab::detail {

/// Keeps the longest table that a packed projection has made, since a shorter one is a part of it. Threads may share
/// it.
class PositionCache {
 public:
  /// `project()`, which has `count` rows for the distances from `farthest` down.
  template <class T, class Device, class Project>
  Tensor<T, Device> operator()(const nn::Linear<T, Device>& projection, std::int64_t farthest, std::int64_t count,
                               const Project& project) const {
    if constexpr (may_be_packed<T, Device>) {
      if (state_ && count <= most_rows && is_constant(projection)) {
        const std::shared_ptr<Storage>& weight = projection.weight.handle()->storage;
        const std::uint64_t version = weight->version;
        std::unique_lock lock(state_->mutex);
        const bool is_valid = state_->weight.lock() == weight && state_->version == version;
        const std::int64_t first = state_->farthest - farthest, held = is_valid ? state_->table.size(0) : -1;
        if (first >= 0 && first + count <= held) return state_->table.slice(0, first, first + count);
        lock.unlock();
        Tensor<float> table = project();
        lock.lock();
        if (count > held) {
          state_->table = table;
          state_->farthest = farthest;
          state_->weight = weight;
          state_->version = version;
        }
        return table;
      }
    }
    return project();
  }

 private:
  /// That is 40 s for Parakeet, and 4 MB for each of its layers.
  static constexpr std::int64_t most_rows = 1024;

  struct State {
    std::mutex mutex;
    Tensor<float> table;
    std::int64_t farthest = 0;
    std::weak_ptr<Storage> weight;
    std::uint64_t version = 0;
  };

  static bool is_constant(const nn::Linear<float>& layer) {
    return layer.weight.defined() && !layer.bias.defined() && !layer.hooks.list && !layer.parametrization.current &&
           !needs_gradient(layer.weight) && is_only_packed(*layer.weight.handle()->storage);
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tensorlab::detail
