// Modules are plain structs that list their members. Saving, loading and optimizers all walk that list.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_set>
#include <utility>

#include "tensorlab/core/placement.hpp"

/// Lists a module's layers, parameters and buffers, and vectors, arrays, maps or optionals of them. Their names become
/// the keys of a weights file. To name them otherwise, write `for_each_member(f)` by hand, calling `f("name", member)`.
#define TENSORLAB_MEMBERS(...)                                                                      \
  template <class TensorlabVisitor>                                                                 \
  void for_each_member(TensorlabVisitor&& tensorlab_visitor) {                                      \
    ::tensorlab::detail::visit_members(tensorlab_visitor, #__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }

namespace tensorlab {
namespace nn {

/// Saved with a module, but not trained. Move-only, so that copying a layer cannot tie two by accident.
template <class T = float, class Device = Cpu>
class Buffer : public Tensor<T, Device> {
 public:
  /// Undefined, and then left out of the module's list.
  Buffer() = default;
  /// Shares the elements of `values`, unless they are not dense.
  Buffer(const Tensor<T, Device>& values) : Tensor<T, Device>(detail::packed_dense(values).detach()) {
    detail::Storage& storage = *this->handle()->storage;
    if (storage.foreign || (storage.entry && storage.entry->use() != detail::MemoryUse::activations)) return;
    storage.list_as(detail::MemoryUse::weights, this->shape(), dtype_name<T>());
  }
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&&) noexcept = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() = default;
};

/// A trained weight: a leaf that collects a gradient, unless it is frozen with `requires_grad_(false)`.
template <class T = float, class Device = Cpu>
class Parameter : public Buffer<T, Device> {
 public:
  Parameter() = default;
  Parameter(const Tensor<T, Device>& values) : Buffer<T, Device>(values) { this->requires_grad_(); }

  /// Once it has values, it takes new ones in place, so that optimizers and ties keep their hold.
  template <std::same_as<Tensor<T, Device>> Values>
  Parameter& operator=(const Values& values) {
    if (!this->defined()) {
      *this = Parameter(values);
      return *this;
    }
    if (this->shape() != values.shape()) {
      detail::fail<ShapeError>("Parameter: ", this->shape(), " cannot take the values ", values.shape(),
                               "; assign a new nn::Parameter, before any optimizer is made");
    }
    const NoGrad no_grad;
    this->copy_(values);
    return *this;
  }

  /// Makes this the same weight as `other`. It is then stepped and saved once, under the first of its names.
  void tie_to(const Parameter& other) {
    if (this->defined() && this->shape() != other.shape()) {
      detail::fail<ShapeError>("tie_to: a parameter ", this->shape(), " cannot be tied to ", other.shape());
    }
    static_cast<Tensor<T, Device>&>(*this) = other;
  }
};

}  // namespace nn

namespace detail {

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

template <class M>
concept StateTensor = Operand<M> && std::is_base_of_v<nn::Buffer<DtypeOf<M>, DeviceOf<M>>, M>;

template <class M>
concept ParameterTensor = StateTensor<M> && std::is_base_of_v<nn::Parameter<DtypeOf<M>, DeviceOf<M>>, M>;

[[gnu::noinline]] inline std::string join_key(const std::string& prefix, std::string_view name) {
  return prefix.empty() ? std::string(name) : message(prefix, '.', name);
}

/// Calls `f(key, x)` for every module, parameter and buffer in `member`, parents first. It is instantiated for each
/// member and each `f`, and `cold` makes that quick.
template <class M, class F>
[[gnu::cold]] void walk(M& member, const std::string& key, F& f) {
  if constexpr (StateTensor<M>) {
    if (member.defined()) f(key, member);
  } else if constexpr (HasMembers<M>) {
    f(key, member);
    member.for_each_member([&](std::string_view name, auto& child) { walk(child, join_key(key, name), f); });
  } else if constexpr (requires { typename M::mapped_type; }) {
    for (auto& [name, child] : member) walk(child, join_key(key, message(name)), f);
  } else if constexpr (std::ranges::range<M>) {
    std::int64_t index = 0;
    for (auto& child : member) walk(child, join_key(key, message(index++)), f);
  } else if constexpr (requires { static_cast<bool>(member), *member; }) {
    if (member) walk(*member, key, f);
  } else {
    constexpr bool is_module = HasMembers<M>;  // asserting the concept itself would print its whole definition
    static_assert(is_module,
                  "tensorlab: a module needs TENSORLAB_MEMBERS(...), and lists only modules, "
                  "nn::Parameter, nn::Buffer, and vectors, arrays or optionals of them");
  }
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
