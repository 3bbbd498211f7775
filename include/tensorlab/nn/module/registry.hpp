// Where the parameters, buffers and dropout layers of the program lie. C++20 cannot name the members of a class that
// has a constructor, so this is how one that was left out of its module's list is found.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <type_traits>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/graph.hpp"

namespace tensorlab::detail {

/// The bytes of an object.
struct Extent {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool contains(std::uintptr_t address) const { return address >= begin && address < end; }
};

inline Extent extent_of(const void* object, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(object);
  return {begin, begin + bytes};
}

struct StateRegistry {
  struct Entry {
    const Handle* tensor;  ///< Null for a layer that has a training mode and no weights.
    bool was_listed = false;
  };

  std::mutex mutex;
  std::map<std::uintptr_t, Entry> entries;

  /// Never destroyed, since a model may be a global.
  TENSORLAB_SHARED static StateRegistry& instance();

  static void add(void* object, const Handle* tensor);

  static void remove(void* object);
};

/// As the member `mode_marker`, it registers a layer that has a training mode and no weights.
struct ModeMarker {
  constexpr ModeMarker() noexcept {
    if (!std::is_constant_evaluated()) StateRegistry::add(this, nullptr);
  }
  constexpr ModeMarker(const ModeMarker& /*other*/) noexcept : ModeMarker() {}
  constexpr ModeMarker& operator=(const ModeMarker& /*other*/) noexcept = default;
  constexpr ~ModeMarker() {
    if (!std::is_constant_evaluated()) StateRegistry::remove(this);
  }
};

/// Tells a new parameter's leaf whether a container may hold it. One on the stack is in none.
void note_place(const Handle& parameter);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED StateRegistry& StateRegistry::instance() {
  static auto* const registry = new StateRegistry;
  return *registry;
}

[[gnu::noinline]] TENSORLAB_COMPILED void StateRegistry::add(void* object, const Handle* tensor) {
  const std::scoped_lock lock(instance().mutex);
  instance().entries[reinterpret_cast<std::uintptr_t>(object)] = {tensor};
}

[[gnu::noinline]] TENSORLAB_COMPILED void StateRegistry::remove(void* object) {
  const std::scoped_lock lock(instance().mutex);
  instance().entries.erase(reinterpret_cast<std::uintptr_t>(object));
}

inline Extent stack_of_this_thread() {
  void* base = nullptr;
  std::size_t bytes = 0;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  pthread_attr_getstack(&attributes, &base, &bytes);
  pthread_attr_destroy(&attributes);
  return extent_of(base, bytes);
}

[[gnu::noinline]] TENSORLAB_COMPILED void note_place(const Handle& parameter) {
  if (!parameter || !parameter->node || parameter->node->listing > Listing::never_listed) return;
  static thread_local const Extent stack = stack_of_this_thread();
  const bool is_local = stack.contains(reinterpret_cast<std::uintptr_t>(&parameter));
  parameter->node->listing = is_local ? Listing::unchecked : Listing::never_listed;
}
#endif

}  // namespace tensorlab::detail
