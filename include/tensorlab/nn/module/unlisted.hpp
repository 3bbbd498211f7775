// Refuses a module that holds a layer, a parameter or a buffer which its list leaves out.
//
// 1. The fields of an aggregate are counted at build time.
// 2. Each walk looks for registered state inside every module, and inside its unlisted std::vectors.
// 3. A parameter in any other container is refused by the first backward pass that reaches it; see `Listing`.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "tensorlab/base/activity.hpp"
#include "tensorlab/nn/module/fields.hpp"

namespace tensorlab::detail {

/// Collects where a model's modules and their listed members lie, and compares that with the registry.
class ListCheck {
 public:
  template <class M>
  [[gnu::cold]] void operator()(const std::string& key, M& member) {
    if constexpr (StateTensor<M>) {
      listed_.push_back(extent(member));
    } else {
      constexpr bool is_whole = lists_may_be_whole<M>();
      static_assert(is_whole,
                    "tensorlab: this module has a layer, parameter or buffer that TENSORLAB_MEMBERS leaves out; "
                    "list it there, or in TENSORLAB_EXCLUDED");
      Module found{&typeid(M), key, &member, extent(member), {}};
      member.for_each_member([&](std::string_view /*name*/, auto& child) { found.members.push_back(extent(child)); });
      if constexpr (requires { member.mode_marker; })
        found.members.push_back(listed_.emplace_back(extent_of(&member.mode_marker, 1)));
      if constexpr (HasExcluded<M>) {
        member.for_each_excluded([&, this]<class Child>(std::string_view name, Child& child) {
          found.members.push_back(this->listed_.emplace_back(extent(child)));
          if constexpr (is_stateful<Child>()) walk_members(child, join_key(key, name), *this);
        });
      }
      modules_.push_back(std::move(found));
    }
  }

  [[gnu::cold, gnu::noinline]] void finish() {
    const std::scoped_lock lock(StateRegistry::instance().mutex);
    for (const Extent& extent : listed_) {
      for (auto& [address, entry] : entries_in(extent)) entry.was_listed = true;
    }
    std::vector<std::uintptr_t> never_listed;
    for (const auto& [address, entry] : StateRegistry::instance().entries) {
      if (!entry.was_listed) never_listed.push_back(address);
    }
    Listing listing = Listing::listed;
    for (const Module& module : modules_) {
      for (const auto& [address, entry] : entries_in(module.extent)) {
        if (!module.lists(address)) refuse(module, entry);
      }
      if (never_listed.empty() || module.is_built_in() || module.extent.begin % word != 0) continue;
      check_vectors(module);
      if (may_own_any(module, never_listed)) listing = Listing::listed_beside_others;
    }
    for (const Extent& extent : listed_) {
      for (const auto& [address, entry] : entries_in(extent)) {
        if (entry.tensor != nullptr && *entry.tensor && (*entry.tensor)->node) (*entry.tensor)->node->listing = listing;
      }
    }
  }

 private:
  using Entries = decltype(StateRegistry::entries);
  static constexpr std::uintptr_t word = sizeof(void*);

  struct Module {
    const std::type_info* type;
    std::string key;
    const void* object;
    Extent extent;
    std::vector<Extent> members;

    [[nodiscard]] bool is_built_in() const { return std::string_view(type->name()).starts_with("N9tensorlab"); }
    [[nodiscard]] bool lists(std::uintptr_t address) const {
      return std::ranges::any_of(members, [=](const Extent& member) { return member.contains(address); });
    }
  };

  template <class Object>
  static Extent extent(const Object& object) {
    // An empty class may share its address with a neighbour.
    return extent_of(std::addressof(object), std::is_empty_v<Object> ? 0 : sizeof(Object));
  }

  static std::ranges::subrange<Entries::iterator> entries_in(const Extent& extent) {
    Entries& entries = StateRegistry::instance().entries;
    return {entries.lower_bound(extent.begin), entries.lower_bound(extent.end)};
  }

  /// The bytes may be padding, or a counter that another thread writes.
  [[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] static std::uintptr_t read_word(
      const Module& module, std::uintptr_t address) {
    using Word [[gnu::may_alias]] = std::uintptr_t;
    return static_cast<const Word*>(module.object)[(address - module.extent.begin) / word];
  }

  /// A std::vector is three ascending pointers, and one of layers has state at its very start. No pointer is followed.
  static void check_vectors(const Module& module) {
    constexpr std::uintptr_t smallest_heap_block = 16;
    for (std::uintptr_t at = module.extent.begin; at + 3 * word <= module.extent.end; at += word) {
      if (module.lists(at) || module.lists(at + word) || module.lists(at + 2 * word)) continue;
      const std::array pointers{read_word(module, at), read_word(module, at + word), read_word(module, at + 2 * word)};
      if (!std::ranges::is_sorted(pointers) || pointers[2] - pointers[0] >= pointers[0] || pointers[0] == pointers[1])
        continue;
      at += 2 * word;
      if (entries_in({pointers[0], std::min(pointers[1], pointers[0] + smallest_heap_block)}).empty()) continue;
      for (const auto& [address, entry] : entries_in({pointers[0], pointers[1]})) {
        if (!entry.was_listed) refuse(module, entry);
      }
    }
  }

  /// Whether an unlisted member points into the part of the heap where one of these sorted addresses lies.
  static bool may_own_any(const Module& module, const std::vector<std::uintptr_t>& addresses) {
    constexpr std::uintptr_t nearby = 1 << 26, lowest_address = 1 << 22;
    for (std::uintptr_t at = module.extent.begin; at + word <= module.extent.end; at += word) {
      const std::uintptr_t pointer = module.lists(at) ? 0 : read_word(module, at);
      if (pointer < lowest_address || pointer % word != 0 || module.extent.contains(pointer)) continue;
      const auto next = std::ranges::lower_bound(addresses, pointer - std::min(pointer, nearby));
      if (next != addresses.end() && *next < pointer + nearby) return true;
    }
    return false;
  }

  /// An undefined tensor, such as an absent bias, needs no listing.
  static void refuse(const Module& module, const StateRegistry::Entry& entry) {
    if (entry.tensor != nullptr && !*entry.tensor) return;
    fail(short_name(*module.type), module.key.empty() ? "" : message(" at '", module.key, '\''), ": it holds ",
         entry.tensor != nullptr
             ? message("a parameter or buffer ", (*entry.tensor)->shape, " that would never be trained or saved")
             : "a layer, such as Dropout, that set_training would never reach",
         "; add the member to TENSORLAB_MEMBERS, or to TENSORLAB_EXCLUDED");
  }

  std::vector<Module> modules_;
  std::vector<Extent> listed_;
};

}  // namespace tensorlab::detail
