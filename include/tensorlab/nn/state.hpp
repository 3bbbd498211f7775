// Copying a module's weights: into another module, or into a new one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/module.hpp"
#include "tensorlab/nn/module/settings.hpp"

namespace tensorlab {
namespace detail {

/// One name in a module: a tied tensor has several.
struct StateEntry {
  std::type_index type;  ///< Of the Tensor, or of the module.
  const void* member;
  Handle tensor;  ///< Null for a module.
};

using StateEntries = std::map<std::string, StateEntry>;

/// Adds `member` if it is a parameter or a buffer.
TENSORLAB_ON_DEMAND
void add_entry(StateEntries& entries, const MemberInfo& member);

template <Members Wanted = Members::listed, class Module>
StateEntries tensor_entries(const Module& module) {
  StateEntries entries;
  walk_erased(module, [&](const MemberInfo& member) {
    if (Wanted == Members::all || !member.is_excluded()) add_entry(entries, member);
  });
  return entries;
}

TENSORLAB_ON_DEMAND
void check_same_keys(const char* op, const StateEntries& target, const StateEntries& source);

/// One tensor cannot take two values.
TENSORLAB_ON_DEMAND
void check_ties(const StateEntries& target, const StateEntries& source);

/// Copies into those of the target's tensors whose type is Tensor<T, Device>.
template <class T, class Device, class Source>
void copy_entries(const StateEntries& target, const Source& source, TensorNumbers& written) {
  auto copy = [&]<class Member>(const std::string& key, Member& member) {
    if constexpr (StateTensor<Member>) {
      const StateEntry& entry = target.at(key);
      if (entry.type != typeid(Tensor<T, Device>) || !written.add(entry.tensor)) return;
      Tensor<T, Device>(entry.tensor).copy_(cast<T>(to<Device>(member)));
    }
  };
  walk(source, copy);
}

/// Copies the settings of each layer, and the whole of one that has nothing else, such as Dropout. It returns how
/// the layers of the two differ, if they do.
template <class Module>
std::string copy_settings(Module& target, const Module& source) {
  std::string difference;
  StateEntries originals;
  auto note = [&]<class Member>(const std::string& key, Member& member) {
    originals.emplace(key, StateEntry{typeid(Member), &member, nullptr});
  };
  walk<Members::all>(source, note);
  auto copy = [&]<class Member>(const std::string& key, Member& member) {
    const auto found = originals.find(key);
    if (found == originals.end() || found->second.type != typeid(Member)) {
      if (difference.empty()) difference = message("the source has no such layer as '", key, "'");
      return;
    }
    [[maybe_unused]] const auto& original = *static_cast<const Member*>(found->second.member);
    if constexpr (std::is_nothrow_copy_assignable_v<Member>) {
      if (tensor_entries<Members::all>(original).empty()) member = original;
    }
    if constexpr (!StateTensor<Member>) copy_own_settings(member, original);
    originals.erase(found);
  };
  walk<Members::all>(target, copy);
  if (!difference.empty() || originals.empty()) return difference;
  return message("the target has no layer '", originals.begin()->first, "'");
}

#if !defined(TENSORLAB_PREBUILT)
template <class>
void add_entry(StateEntries& entries, const MemberInfo& member) {
  if (member.tensor != nullptr) entries.emplace(member.key, StateEntry{*member.type, member.object, *member.tensor});
}

template <class>
void check_same_keys(const char* op, const StateEntries& target, const StateEntries& source) {
  for (const auto& [key, entry] : target) {
    const auto found = source.find(key);
    if (found == source.end()) fail(op, ": the source has no '", key, "'");
    if (const Shape& given = found->second.tensor->shape; given != entry.tensor->shape) {
      fail<ShapeError>(op, ": '", key, "' is ", entry.tensor->shape, " in the target, but ", given, " in the source");
    }
  }
  for (const auto& [key, entry] : source) {
    if (!target.contains(key)) fail(op, ": the target has no '", key, "'");
  }
}

template <class>
void check_ties(const StateEntries& target, const StateEntries& source) {
  std::map<Handle, std::string> first_names;
  for (const auto& [key, entry] : target) {
    const std::string& first = first_names.emplace(entry.tensor, key).first->second;
    if (source.at(first).tensor != source.at(key).tensor) {
      fail("copy_state: '", first, "' and '", key, "' are tied in the target, but not in the source");
    }
  }
}
#endif

}  // namespace detail

namespace nn {

/// Copies each parameter and buffer of `source` into the one with its key in `target`, across dtypes and devices. It
/// writes in place, so optimizers keep their hold. If keys or shapes differ, it throws before it writes anything.
template <class Target, class Source>
void copy_state(Target& target, const Source& source) {
  const detail::StateEntries targets = detail::tensor_entries(target);
  const detail::StateEntries sources = detail::tensor_entries(source);
  detail::check_same_keys("copy_state", targets, sources);
  detail::check_ties(targets, sources);

  const NoGrad no_grad;
  detail::TensorNumbers written;
  for_each_tensor(target, [&]<class Member>(const std::string& /*key*/, const Member& tensor) {
    if (written.find(tensor.handle()) >= 0) return;
    detail::copy_entries<DtypeOf<Member>, DeviceOf<Member>>(targets, source, written);
  });
}

/// A deep copy, with the ties, the frozen parameters, the modes, the hooks, the adapters and the excluded members of
/// `module`, and without its gradients. C++ cannot copy a struct of move-only members, so the copy is made out of
/// `blank`, a module that was constructed like the first: `clone(linear, {32, 5})`. Plain data is copied where the
/// compiler can name it: in a struct without constructors, bases, built-in arrays, const members or references. Any
/// other module with weights takes its `options` and `training` from `module`, and the rest from `blank`.
template <class Module>
[[nodiscard]] Module clone(const Module& module, std::type_identity_t<Module> blank) {
  const detail::StateEntries sources = detail::tensor_entries<detail::Members::all>(module);
  // First, since it gives the blank the keys of adapters and weight norms. A missing key says more than a layer does.
  const std::string difference = detail::copy_settings(blank, module);
  detail::check_same_keys("clone", detail::tensor_entries<detail::Members::all>(blank), sources);
  if (!difference.empty()) detail::fail("clone: ", difference);

  detail::TensorNumbers numbers;
  std::vector<detail::Handle> copies;
  auto replace = [&]<class Member>(const std::string& key, Member& member) {
    if constexpr (detail::StateTensor<Member>) {
      const TensorOf<Member> original(sources.at(key).tensor);
      if (numbers.add(original.handle())) copies.push_back(original.detach().clone().handle());
      const detail::Handle& copy = copies[numbers.find(original.handle())];
      detail::mark_as_state(*copy, dtype_name<DtypeOf<Member>>());
      static_cast<TensorOf<Member>&>(member) = TensorOf<Member>(copy);
      if constexpr (is_differentiable<DtypeOf<Member>>) member.requires_grad_(original.requires_grad());
    }
  };
  detail::walk<detail::Members::all>(blank, replace);
  return blank;
}

/// The same for a module whose constructor needs no arguments, or for one Parameter or Buffer.
template <class Module>
[[nodiscard]] Module clone(const Module& module) {
  constexpr bool constructible = std::is_default_constructible_v<Module>;
  static_assert(constructible,
                "tensorlab: this module's constructor has arguments; use nn::clone(module, {arguments})");
  if constexpr (detail::StateTensor<Module>) {
    return module.defined() ? clone(module, Module(module.detach())) : Module();
  } else if constexpr (constructible) {
    return clone(module, Module());
  } else {
    __builtin_unreachable();
  }
}

}  // namespace nn
}  // namespace tensorlab
