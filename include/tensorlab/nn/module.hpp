// Modules are plain structs that list their members. Saving, loading and optimizers all walk that list.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/module/walk.hpp"
// After it, so that the compiler prints a short chain of includes before a rejection.
#include "tensorlab/nn/module/erased.hpp"
#include "tensorlab/nn/module/tensor_types.hpp"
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

/// Internal: beside a `for_each_member` that is written by hand, it spares each visitor of tensors a walk of its own.
#define TENSORLAB_MEMBER_TYPES(...)                                               \
  template <class = void>                                                         \
  auto tensorlab_member_types() {                                                 \
    return ::tensorlab::detail::member_types_of(this __VA_OPT__(, ) __VA_ARGS__); \
  }

/// Lists a module's layers, parameters and buffers, and vectors, arrays, maps or optionals of them, inherited ones too.
/// Leaving one out is an error; plain data needs no listing. The names become the keys of a weights file. To name them
/// otherwise, write `for_each_member(f)` by hand, calling `f("name", member)`.
#define TENSORLAB_MEMBERS(...) TENSORLAB_MEMBER_LIST(for_each_member, __VA_ARGS__) TENSORLAB_MEMBER_TYPES(__VA_ARGS__)

/// Lists members that are left out on purpose, such as a teacher model. They are not trained, saved, loaded or switched
/// between modes with the module that holds them.
#define TENSORLAB_EXCLUDED(...) TENSORLAB_MEMBER_LIST(for_each_excluded, __VA_ARGS__)

namespace tensorlab {
namespace detail {

// The functions that start a walk are neither cold nor inlined, since g++ optimises all that follows a call of a cold
// function for size, a user's loops included.

/// Throws unless the lists of `module` are whole. `for_each_member` need not have a const twin, hence the casts here.
template <class M>
[[gnu::noinline]] void check_lists(const M& module) {
  ListCheck check;
  const ListCheck::Visitor add{check};
  ErasedWalk walker(add);
  walk_members(const_cast<M&>(module), walker);
  check.finish();
}

/// Shows `visit` every member of `module`, parents first, once its lists are found whole.
template <class M>
[[gnu::noinline]] void walk_erased(const M& module, MemberVisitor visit) {
  check_lists(module);
  ErasedWalk walker(visit);
  walk_members(const_cast<M&>(module), walker);
}

/// Which members a walk visits. A clone needs the excluded ones too.
enum class Members : std::uint8_t { listed, all };

template <class F, Members Wanted>
struct TypedWalk {
  F& f;
  KeyPath key;

  template <class M>
  void enter([[maybe_unused]] M& member) {
    if constexpr (StateTensor<M>) {
      if (member.defined()) f(key.text(), member);
    } else if constexpr (HasMembers<M>) {
      f(key.text(), member);
    }
  }

  template <class M>
    requires(Wanted == Members::all && HasMembers<M> && HasExcluded<M>)
  void leave(M& member) {
    member.for_each_excluded([this]<class Child>(std::string_view name, [[maybe_unused]] Child& child) {
      const std::size_t parent = this->key.push(name);
      if constexpr (is_stateful<Child>()) walk_members(child, *this);
      this->key.pop(parent);
    });
  }
};

/// Calls `f(key, x)` for every module, parameter and buffer in `module`, parents first, once its lists are found whole.
/// It is compiled again for each `f`, so it is only for those that need the types, as to pass a kernel's gate.
template <Members Wanted = Members::listed, class M, class F>
[[gnu::noinline]] void walk(const M& module, F& f) {
  check_lists(module);
  TypedWalk<F, Wanted> walker{f, {}};
  walk_members(const_cast<M&>(module), walker);
}

/// Numbers tensors in the order in which they first come.
class TensorNumbers {
 public:
  TensorNumbers();
  TensorNumbers(const TensorNumbers&) = delete;
  TensorNumbers& operator=(const TensorNumbers&) = delete;
  ~TensorNumbers();

  /// Whether it is new.
  bool add(const Handle& tensor);

  /// -1 for one that was never added.
  [[nodiscard]] std::int64_t find(const Handle& tensor) const;

 private:
  std::unordered_map<const TensorData*, std::size_t> numbers_;
};

/// Passes each tensor on once, even if it is tied. A const module's tensors are handed on as const.
template <class F, bool OnlyParameters, bool IsConst>
struct TensorFilter {
  F& f;
  TensorNumbers seen;

  template <class M>
  void operator()([[maybe_unused]] const std::string& key, [[maybe_unused]] M& member) {
    if constexpr (OnlyParameters ? ParameterTensor<M> : StateTensor<M>) {
      using Given = std::conditional_t<IsConst, const M, M>;
      if (seen.add(member.handle())) f(key, static_cast<Given&>(member));
    }
  }
};

/// Where the lists give the tensors' types, all visitors share the erased walk, and `f` is compiled only for those
/// types.
template <bool OnlyParameters, class M, class F>
[[gnu::noinline]] void walk_tensors(M& module, F& f) {
  using Tensors = TensorTypes<std::remove_const_t<M>>;
  using Filter = TensorFilter<F, OnlyParameters, std::is_const_v<M>>;
  Filter filter{f, {}};
  if constexpr (Tensors::template contains<UnknownTensors>) {
    walk(module, filter);
  } else {
    walk_erased(module, TensorDispatch<Filter, Tensors>{filter});
  }
}

struct ModeSetter {
  bool training;

  void operator()(const MemberInfo& member) const {
    if (member.set_training != nullptr && !member.is_excluded()) member.set_training(member.object, training);
  }
};

struct ParameterCounter {
  std::int64_t& count;
  TensorNumbers& seen;

  void operator()(const MemberInfo& member) const {
    if (member.kind == MemberKind::parameter && !member.is_excluded() && seen.add(*member.tensor))
      count += (*member.tensor)->shape.numel();
  }
};

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED TensorNumbers::TensorNumbers() {}

[[gnu::noinline]] TENSORLAB_COMPILED TensorNumbers::~TensorNumbers() {}

[[gnu::noinline]] TENSORLAB_COMPILED bool TensorNumbers::add(const Handle& tensor) {
  return numbers_.insert({tensor.get(), numbers_.size()}).second;
}

[[gnu::noinline]] TENSORLAB_COMPILED std::int64_t TensorNumbers::find(const Handle& tensor) const {
  const auto found = numbers_.find(tensor.get());
  return found == numbers_.end() ? -1 : static_cast<std::int64_t>(found->second);
}
#endif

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
  detail::walk_erased(module, detail::ModeSetter{training});
}

/// The elements of all parameters, frozen ones included. A tied one counts once.
template <class Module>
std::int64_t count_parameters(const Module& module) {
  std::int64_t count = 0;
  detail::TensorNumbers seen;
  detail::walk_erased(module, detail::ParameterCounter{count, seen});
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
