// One walk that hides the types of a module's members. All that needs no kernel is written over it, and compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/nn/module/fields.hpp"
#include "tensorlab/nn/module/hook_slot.hpp"

namespace tensorlab::detail {

enum class MemberKind : std::uint8_t {
  layer,  ///< Or any other module.
  parameter,
  buffer,
  other  ///< A container, an undefined tensor, or an excluded member that has no state.
};

/// A member of any type, while a walk is at it.
struct MemberInfo {
  const std::string& key;
  const void* object;
  std::size_t bytes;  ///< 0 for an empty class, which may share its address with a neighbour.
  int depth;
  int excluded_depth;  ///< Of the nearest member of a TENSORLAB_EXCLUDED that it is, or is within; -1 if there is none.
  MemberKind kind = MemberKind::other;
  const std::type_info* type = nullptr;  ///< Of the module, or of the plain Tensor.
  const Handle* tensor = nullptr;        ///< Of a parameter or a buffer.
  const void* mode_marker = nullptr;
  void (*set_training)(const void* object, bool training) = nullptr;  ///< Null unless it has a mode.

  [[nodiscard]] bool is_excluded() const { return excluded_depth >= 0; }
};

using MemberVisitor = FunctionRef<void(const MemberInfo&)>;

/// The walker that shows every member to a MemberVisitor, the excluded ones too.
class ErasedWalk {
 public:
  explicit ErasedWalk(MemberVisitor visit) : visit_(visit) {}

  template <class M>
  void enter(M& member) {
    MemberInfo seen = describe(member);
    if constexpr (StateTensor<M>) {
      if (member.defined()) {
        seen.kind = ParameterTensor<M> ? MemberKind::parameter : MemberKind::buffer;
        seen.type = &typeid(TensorOf<M>);
        seen.tensor = &member.handle();
      }
    } else if constexpr (HasMembers<M>) {
      using Own = typename Unhooked<M>::Type;
      constexpr bool is_whole = lists_may_be_whole<Own>();
      static_assert(is_whole,
                    "tensorlab: this module has a layer, parameter or buffer that TENSORLAB_MEMBERS leaves out; "
                    "list it there, or in TENSORLAB_EXCLUDED");
      seen.kind = MemberKind::layer;
      seen.type = &typeid(Own);
      if constexpr (requires { member.mode_marker; }) seen.mode_marker = &member.mode_marker;
      if constexpr (requires(bool training) { member.training = training; }) seen.set_training = &set_training<M>;
    }
    visit_(seen);
    ++depth_;
  }

  template <class M>
  void leave([[maybe_unused]] M& member) {
    if constexpr (HasMembers<M> && HasExcluded<M>) {
      const Setting excluded(excluded_depth_, depth_);
      member.for_each_excluded([this]<class Child>(std::string_view name, Child& child) {
        const std::size_t parent = this->key.push(name);
        if constexpr (is_stateful<Child>()) {
          walk_members(child, *this);
        } else {
          this->visit_(this->describe(child));
        }
        this->key.pop(parent);
      });
    }
    --depth_;
  }

  KeyPath key;

 private:
  template <class M>
  MemberInfo describe(const M& member) const {
    return {key.text(), std::addressof(member), std::is_empty_v<M> ? 0 : sizeof(M), depth_, excluded_depth_};
  }

  template <class M>
  static void set_training(const void* object, bool training) {
    M& layer = *const_cast<M*>(static_cast<const M*>(object));
    if (layer.training != training) HostObserver::note_mode_change(&layer.training);
    layer.training = training;
  }

  MemberVisitor visit_;
  int depth_ = 0;
  int excluded_depth_ = -1;
};

}  // namespace tensorlab::detail
