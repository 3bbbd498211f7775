// Going through all that a module lists, by name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/parameter.hpp"

namespace tensorlab::detail {

/// Takes the first name off a list that has commas between them.
std::string_view take_name(std::string_view& names);

template <class F, class... Members>
void visit_members([[maybe_unused]] F& f, [[maybe_unused]] std::string_view names, Members&... members) {
  (f(take_name(names), members), ...);
}

struct AnyMember {
  template <class Member>
  void operator()(std::string_view /*name*/, Member& /*member*/) const {}
};

template <class M>
concept HasMembers = requires(M& module) { module.for_each_member(AnyMember{}); };

/// In place of a visitor, it asks a list that a macro wrote for the types of its members.
struct ListTypes : AnyMember {};

template <class... Members>
Types<std::remove_cv_t<Members>...> types_of(Members&... /*members*/) {
  return {};
}

/// The types of the members that a class lists. `This` points to that class, since a subclass may list others.
template <class This, class... Members>
struct MemberTypes {
  using Pointer = This;
  using List = Types<Members...>;
};

template <class This, class... Members>
MemberTypes<This, Members...> member_types_of(This /*owner*/, Members&... /*members*/) {
  return {};
}

std::string join_key(const std::string& prefix, std::string_view name);

/// The key of the member that a walk has reached, such as "layers.0.weight".
class KeyPath {
 public:
  [[nodiscard]] const std::string& text() const { return text_; }

  /// Each of these gives what `pop` needs to take the name off again.
  std::size_t push(std::string_view name);
  template <class Name>
  [[gnu::noinline]] std::size_t push_element(const Name& name) {
    return push(message(name));
  }

  void pop(std::size_t size);

 private:
  std::string text_;
};

class ErasedWalk;

/// Calls `walker.enter(x)` for `member` and for all that it lists, parents first, and any `walker.leave(x)` after the
/// members of x. It is instantiated for each member and each walker, and `cold` makes that quick.
template <class M, class Walker>
[[gnu::cold, gnu::noinline]] void walk_members(M& member, Walker& walker) {
  [[maybe_unused]] KeyPath& key = walker.key;
  walker.enter(member);
  if constexpr (StateTensor<M>) {
    // It has no members.
  } else if constexpr (HasMembers<M>) {
    member.for_each_member([&](std::string_view name, auto& child) {
      const std::size_t parent = key.push(name);
      walk_members(child, walker);
      key.pop(parent);
    });
  } else if constexpr (requires { typename M::mapped_type; }) {
    for (auto& [name, child] : member) {
      const std::size_t parent = key.push_element(name);
      walk_members(child, walker);
      key.pop(parent);
    }
  } else if constexpr (std::ranges::range<M>) {
    std::int64_t index = 0;
    for (auto& child : member) {
      const std::size_t parent = key.push_element(index++);
      walk_members(child, walker);
      key.pop(parent);
    }
  } else if constexpr (requires { static_cast<bool>(member), *member; }) {
    if (member) walk_members(*member, walker);
  } else if constexpr (std::is_same_v<Walker, ErasedWalk>) {  // which every walk starts with, so the error comes once
    constexpr bool is_module = HasMembers<M>;  // asserting the concept itself would print its whole definition
    static_assert(is_module,
                  "tensorlab: a module needs TENSORLAB_MEMBERS(...), and lists only modules, "
                  "nn::Parameter, nn::Buffer, and vectors, arrays or optionals of them");
  }
  if constexpr (requires { walker.leave(member); }) walker.leave(member);
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED std::string_view take_name(std::string_view& names) {
  names.remove_prefix(std::min(names.find_first_not_of(", "), names.size()));
  const std::string_view name = names.substr(0, names.find_first_of(", "));
  names.remove_prefix(name.size());
  return name;
}

[[gnu::noinline]] TENSORLAB_COMPILED std::string join_key(const std::string& prefix, std::string_view name) {
  return prefix.empty() ? std::string(name) : message(prefix, '.', name);
}

[[gnu::noinline]] TENSORLAB_COMPILED std::size_t KeyPath::push(std::string_view name) {
  const std::size_t size = text_.size();
  if (size > 0) text_ += '.';
  text_ += name;
  return size;
}

[[gnu::noinline]] TENSORLAB_COMPILED void KeyPath::pop(std::size_t size) { text_.resize(size); }
#endif

}  // namespace tensorlab::detail
