// Refuses a module that holds a layer, a parameter or a buffer which its list leaves out.
//
// 1. The fields of an aggregate are counted at build time.
// 2. Each walk looks for registered state inside every module, and inside its unlisted std::vectors.
// 3. A parameter in any other container is refused by the first backward pass that reaches it; see `Listing`.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "tensorlab/base/activity.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/module/erased.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <sys/mman.h>
#endif

namespace tensorlab::detail {

/// Collects where a model's modules and their listed members lie, and compares that with the registry.
class ListCheck {
 public:
  struct Visitor {
    ListCheck& check;
    void operator()(const MemberInfo& member) const { check.add(member); }
  };

  ListCheck();
  ListCheck(const ListCheck&) = delete;
  ListCheck& operator=(const ListCheck&) = delete;
  ~ListCheck();

  void add(const MemberInfo& member);

  void finish();

 private:
  static constexpr std::uintptr_t word = sizeof(void*);

  struct Place {
    Extent extent;
    const void* object;
    const std::type_info* type;  ///< Null unless it is a module.
    int depth;
    bool is_listed;  ///< Whether all registered state in it counts as listed.
    std::size_t key_start, key_size;
  };

  static void for_each_entry(const Extent& extent, FunctionRef<void(std::uintptr_t, StateRegistry::Entry&)> f);

  void for_each_listed(FunctionRef<void(StateRegistry::Entry&)> f) const;

  /// Makes `is_member` answer for the module at `index`.
  void find_members(std::size_t index);

  [[nodiscard]] bool is_member(std::uintptr_t address) const;

  /// The bytes may be padding, or a counter that another thread writes.
  static std::uintptr_t read_word(const Place& module, std::uintptr_t address);

  /// A std::vector is three ascending pointers, and one of layers has state at its very start. No pointer is followed.
  void check_vectors(const Place& module) const;

  /// An int and the padding after it, which may keep the upper half of an old pointer, can look like an address.
  static bool is_mapped(std::uintptr_t address);

  /// Whether an unlisted member points into a part of the heap where state lies that no module has ever listed.
  bool may_own_unlisted(const Place& module);

  /// The whole registry is scanned only here, and once at most. Most models hold no pointer, and never get here.
  bool has_unlisted(const Extent& extent);

  /// An undefined tensor, such as an absent bias, needs no listing.
  void refuse(const Place& module, const StateRegistry::Entry& entry) const;

  std::vector<Place> places_;   // in the order of the walk
  std::vector<Place> members_;  // of the module that is being checked
  std::string keys_;            // of all modules, joined
  std::vector<std::uintptr_t> never_listed_;
  bool has_scanned_ = false;
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED ListCheck::ListCheck() {}

[[gnu::noinline]] TENSORLAB_COMPILED ListCheck::~ListCheck() {}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void ListCheck::add(const MemberInfo& member) {
  const bool is_module = member.kind == MemberKind::layer;
  places_.push_back({extent_of(member.object, member.bytes), member.object, is_module ? member.type : nullptr,
                     member.depth, member.tensor != nullptr || member.depth == member.excluded_depth, keys_.size(),
                     member.key.size()});
  if (is_module) keys_ += member.key;
  if (member.mode_marker != nullptr)
    places_.push_back({extent_of(member.mode_marker, 1), nullptr, nullptr, member.depth + 1, true, 0, 0});
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void ListCheck::finish() {
  const std::scoped_lock lock(StateRegistry::instance().mutex);
  for_each_listed([](StateRegistry::Entry& entry) { entry.was_listed = true; });
  Listing listing = Listing::listed;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const Place& module = places_[i];
    if (module.type == nullptr) continue;
    find_members(i);
    for_each_entry(module.extent, [&, this](std::uintptr_t address, StateRegistry::Entry& entry) {
      if (!is_member(address)) refuse(module, entry);
    });
    if (std::string_view(module.type->name()).starts_with("N9tensorlab") || module.extent.begin % word != 0) continue;
    check_vectors(module);
    if (listing == Listing::listed && may_own_unlisted(module)) listing = Listing::listed_beside_others;
  }
  for_each_listed([listing](StateRegistry::Entry& entry) {
    if (entry.tensor != nullptr && *entry.tensor && (*entry.tensor)->node) (*entry.tensor)->node->listing = listing;
  });
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void ListCheck::for_each_entry(
    const Extent& extent, FunctionRef<void(std::uintptr_t, StateRegistry::Entry&)> f) {
  auto& entries = StateRegistry::instance().entries;
  for (auto at = entries.lower_bound(extent.begin); at != entries.end() && at->first < extent.end; ++at)
    f(at->first, at->second);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void ListCheck::for_each_listed(
    FunctionRef<void(StateRegistry::Entry&)> f) const {
  for (const Place& place : places_) {
    if (place.is_listed)
      for_each_entry(place.extent, [f](std::uintptr_t /*address*/, StateRegistry::Entry& entry) { f(entry); });
  }
}

TENSORLAB_COMPILED void ListCheck::find_members(std::size_t index) {
  members_.clear();
  for (std::size_t i = index + 1; i < places_.size() && places_[i].depth > places_[index].depth; ++i) {
    if (places_[i].depth == places_[index].depth + 1) members_.push_back(places_[i]);
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED bool ListCheck::is_member(std::uintptr_t address) const {
  for (const Place& member : members_) {
    if (member.extent.contains(address)) return true;
  }
  return false;
}

[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] TENSORLAB_COMPILED std::uintptr_t
ListCheck::read_word(const Place& module, std::uintptr_t address) {
  using Word [[gnu::may_alias]] = std::uintptr_t;
  return static_cast<const Word*>(module.object)[(address - module.extent.begin) / word];
}

TENSORLAB_COMPILED void ListCheck::check_vectors(const Place& module) const {
  constexpr std::uintptr_t smallest_heap_block = 16;
  for (std::uintptr_t at = module.extent.begin; at + 3 * word <= module.extent.end; at += word) {
    if (is_member(at) || is_member(at + word) || is_member(at + 2 * word)) continue;
    const std::uintptr_t begin = read_word(module, at), end = read_word(module, at + word);
    const std::uintptr_t capacity = read_word(module, at + 2 * word);
    if (begin >= end || end > capacity || capacity - begin >= begin) continue;
    at += 2 * word;
    bool starts_with_state = false;
    for_each_entry({begin, std::min(end, begin + smallest_heap_block)},
                   [&](std::uintptr_t /*address*/, StateRegistry::Entry& /*entry*/) { starts_with_state = true; });
    if (!starts_with_state) continue;
    for_each_entry({begin, end}, [&, this](std::uintptr_t /*address*/, StateRegistry::Entry& entry) {
      if (!entry.was_listed) refuse(module, entry);
    });
  }
}

TENSORLAB_COMPILED bool ListCheck::is_mapped(std::uintptr_t address) {
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  unsigned char is_resident = 0;
  return ::mincore(std::bit_cast<void*>(address / page * page), 1, &is_resident) == 0 || errno != ENOMEM;
}

TENSORLAB_COMPILED bool ListCheck::may_own_unlisted(const Place& module) {
  constexpr std::uintptr_t nearby = 1 << 26, lowest_address = 1 << 22;
  for (std::uintptr_t at = module.extent.begin; at + word <= module.extent.end; at += word) {
    const std::uintptr_t pointer = is_member(at) ? 0 : read_word(module, at);
    if (pointer < lowest_address || pointer % word != 0 || module.extent.contains(pointer)) continue;
    if (has_unlisted({pointer - std::min(pointer, nearby), pointer + nearby}) && is_mapped(pointer)) return true;
  }
  return false;
}

TENSORLAB_COMPILED bool ListCheck::has_unlisted(const Extent& extent) {
  if (!std::exchange(has_scanned_, true)) {
    for_each_entry({0, UINTPTR_MAX}, [this](std::uintptr_t address, StateRegistry::Entry& entry) {
      if (!entry.was_listed) never_listed_.push_back(address);
    });
  }
  const auto next = std::lower_bound(never_listed_.begin(), never_listed_.end(), extent.begin);
  return next != never_listed_.end() && *next < extent.end;
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void ListCheck::refuse(const Place& module,
                                                                       const StateRegistry::Entry& entry) const {
  if (entry.tensor != nullptr && !*entry.tensor) return;
  const std::string_view key(keys_.data() + module.key_start, module.key_size);
  fail(short_name(*module.type), key.empty() ? "" : " at '", key, key.empty() ? "" : "'", ": it holds ",
       entry.tensor != nullptr
           ? message("a parameter or buffer ", (*entry.tensor)->shape, " that would never be trained or saved")
           : "a layer, such as Dropout, that set_training would never reach",
       "; add the member to TENSORLAB_MEMBERS, or to TENSORLAB_EXCLUDED");
}
#endif

}  // namespace tensorlab::detail
