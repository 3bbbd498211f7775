// What registering a hook returns.
#pragma once

#include <memory>
#include <utility>

namespace tensorlab {

/// Removes a hook on request. Dropping the handle leaves the hook in place, as in PyTorch.
class HookHandle {
 public:
  HookHandle() = default;
  /// Internal: the hook's owner holds the flag, and skips the hook once it is false.
  explicit HookHandle(std::weak_ptr<bool> is_active) : is_active_(std::move(is_active)) {}

  /// The hook is not called again. It is safe to call this twice, or after the tensor or layer is gone.
  void remove() const {
    if (const auto flag = is_active_.lock()) *flag = false;
  }

 private:
  std::weak_ptr<bool> is_active_;
};

}  // namespace tensorlab
