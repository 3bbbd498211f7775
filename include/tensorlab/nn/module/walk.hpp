// Going through all that a module lists, by name.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

#include "tensorlab/nn/parameter.hpp"

namespace tensorlab::detail {

/// Takes the first name off a list that has commas between them.
[[gnu::noinline]] inline std::string_view take_name(std::string_view& names) {
  names.remove_prefix(std::min(names.find_first_not_of(", "), names.size()));
  const std::string_view name = names.substr(0, names.find_first_of(", "));
  names.remove_prefix(name.size());
  return name;
}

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

[[gnu::noinline]] inline std::string join_key(const std::string& prefix, std::string_view name) {
  return prefix.empty() ? std::string(name) : message(prefix, '.', name);
}

class ListCheck;

/// Calls `f(key, x)` for every module, parameter and buffer in `member`, parents first. It is instantiated for each
/// member and each `f`, and `cold` makes that quick.
template <class M, class F>
[[gnu::cold]] void walk_members(M& member, const std::string& key, F& f) {
  if constexpr (StateTensor<M>) {
    if (member.defined()) f(key, member);
  } else if constexpr (HasMembers<M>) {
    f(key, member);
    member.for_each_member([&](std::string_view name, auto& child) { walk_members(child, join_key(key, name), f); });
  } else if constexpr (requires { typename M::mapped_type; }) {
    for (auto& [name, child] : member) walk_members(child, join_key(key, message(name)), f);
  } else if constexpr (std::ranges::range<M>) {
    std::int64_t index = 0;
    for (auto& child : member) walk_members(child, join_key(key, message(index++)), f);
  } else if constexpr (requires { static_cast<bool>(member), *member; }) {
    if (member) walk_members(*member, key, f);
  } else if constexpr (std::is_same_v<F, ListCheck>) {  // which every walk starts with, so the error comes once
    constexpr bool is_module = HasMembers<M>;           // asserting the concept itself would print its whole definition
    static_assert(is_module,
                  "tensorlab: a module needs TENSORLAB_MEMBERS(...), and lists only modules, "
                  "nn::Parameter, nn::Buffer, and vectors, arrays or optionals of them");
  }
}

}  // namespace tensorlab::detail
