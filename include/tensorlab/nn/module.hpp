// Modules are plain structs that list their members. Saving, loading and optimizers all walk that list.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <unordered_set>
#include <utility>

#include "tensorlab/nn/module/walk.hpp"
// After it, so that the compiler prints a short chain of includes before a rejection.
#include "tensorlab/nn/module/unlisted.hpp"
#include "tensorlab/nn/parameter.hpp"

#define TENSORLAB_MEMBER_LIST(function, ...)                                                        \
  template <class TensorlabVisitor>                                                                 \
  void function(TensorlabVisitor&& tensorlab_visitor) {                                             \
    ::tensorlab::detail::visit_members(tensorlab_visitor, #__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                                                 \
  template <class = void>                                                                           \
  auto function(::tensorlab::detail::ListTypes) {                                                   \
    return ::tensorlab::detail::types_of(__VA_ARGS__);                                              \
  }

/// Lists a module's layers, parameters and buffers, and vectors, arrays, maps or optionals of them, inherited ones too.
/// Leaving one out is an error; plain data needs no listing. The names become the keys of a weights file. To name them
/// otherwise, write `for_each_member(f)` by hand, calling `f("name", member)`.
#define TENSORLAB_MEMBERS(...) TENSORLAB_MEMBER_LIST(for_each_member, __VA_ARGS__)

/// Lists members that are left out on purpose, such as a teacher model. They are not trained, saved, loaded or switched
/// between modes with the module that holds them.
#define TENSORLAB_EXCLUDED(...) TENSORLAB_MEMBER_LIST(for_each_excluded, __VA_ARGS__)

namespace tensorlab {
namespace detail {

/// Calls `f(key, x)` for every module, parameter and buffer in `module`, parents first, once its lists are found whole.
template <class M, class F>
void walk(M& module, const std::string& key, F& f) {
  ListCheck check;
  walk_members(module, key, check);
  check.finish();
  walk_members(module, key, f);
}

/// Visits each tensor once, even if it is tied. `for_each_member` need not have a const twin: a const module's
/// tensors are handed on as const.
template <bool OnlyParameters, class M, class F>
void walk_tensors(M& module, F& f) {
  std::unordered_set<const TensorData*> seen;
  auto visit = [&]<class Member>(const std::string& key, Member& member) {
    if constexpr (OnlyParameters ? ParameterTensor<Member> : StateTensor<Member>) {
      using Given = std::conditional_t<std::is_const_v<M>, const Member, Member>;
      if (seen.insert(member.handle().get()).second) f(key, static_cast<Given&>(member));
    }
  };
  walk(const_cast<std::remove_const_t<M>&>(module), "", visit);
}

}  // namespace detail

namespace nn {

/// Calls `f(key, parameter)` with keys such as "cnn.conv.0.weight". A tied parameter comes once.
template <class Module, class F>
void for_each_parameter(Module& module, F&& f) {
  detail::walk_tensors<true>(module, f);
}

/// The same for parameters and buffers: all that a weights file holds.
template <class Module, class F>
void for_each_tensor(Module& module, F&& f) {
  detail::walk_tensors<false>(module, f);
}

/// Sets the `bool training` of every module that has one. Modules start in training mode.
template <class Module>
void set_training(Module& module, bool training) {
  constexpr bool can_change = !std::is_const_v<Module>;
  static_assert(can_change, "tensorlab: set_training changes the model, so it must not be const");
  auto visit = [training](const std::string& /*key*/, auto& member) {
    if constexpr (requires { member.training = training; }) {
      if (member.training != training) detail::HostState::note_mode_change(&member.training);
      member.training = training;
    }
  };
  detail::walk(const_cast<std::remove_const_t<Module>&>(module), "", visit);
}

/// The elements of all parameters, frozen ones included. A tied one counts once.
template <class Module>
std::int64_t count_parameters(const Module& module) {
  std::int64_t count = 0;
  for_each_parameter(module, [&](const std::string& /*key*/, const auto& parameter) { count += parameter.numel(); });
  return count;
}

/// Freezes or thaws every parameter of a module. A frozen one gets no gradient, and optimizers leave it alone.
template <class Module>
void requires_grad_(const Module& module, bool wanted = true) {
  for_each_parameter(module,
                     [=](const std::string& /*key*/, const auto& parameter) { parameter.requires_grad_(wanted); });
}

/// Forgets the gradient of every parameter.
template <class Module>
void zero_grad(const Module& module) {
  for_each_parameter(module, [](const std::string& /*key*/, const auto& parameter) { parameter.zero_grad(); });
}

}  // namespace nn
}  // namespace tensorlab
