// The types of the tensors in a module, as far as its lists tell them to the compiler.
#pragma once

#include <type_traits>
#include <typeinfo>
#include <utility>

#include "tensorlab/nn/module/erased.hpp"

namespace tensorlab::detail {

/// Stands for the tensors of a list that does not give its types.
struct UnknownTensors {};

template <class M>
using MemberTypesOf = decltype(std::declval<M&>().tensorlab_member_types());

template <class M>
concept GivesMemberTypes = std::is_same_v<typename MemberTypesOf<M>::Pointer, typename Unhooked<M>::Type*>;

template <class... Found>
constexpr auto merge_types(Types<Found...> found, Types<> /*more*/) {
  return found;
}

template <class... Found, class Next, class... Rest>
constexpr auto merge_types(Types<Found...> found, Types<Next, Rest...> /*more*/) {
  if constexpr (Types<Found...>::template contains<Next>) {
    return merge_types(found, Types<Rest...>{});
  } else {
    return merge_types(Types<Found..., Next>{}, Types<Rest...>{});
  }
}

template <class M, int Depth>
constexpr auto tensor_types();

template <int Depth>
constexpr auto tensor_types_among(Types<> none) {
  return none;
}

template <int Depth, class First, class... Rest>
constexpr auto tensor_types_among(Types<First, Rest...> /*members*/) {
  return merge_types(tensor_types<First, Depth>(), tensor_types_among<Depth>(Types<Rest...>{}));
}

/// Each type once. It has the cases of `walk_members`. `Depth` ends the search in a module that holds its own kind.
template <class M, int Depth>
constexpr auto tensor_types() {
  if constexpr (Depth == 0 || std::is_const_v<M>) {  // NOLINT(bugprone-branch-clone): it must come before the probes
    return Types<UnknownTensors>{};
  } else if constexpr (StateTensor<M>) {
    // The erased walk cannot tell a user's subclass from its base.
    using Own = Types<nn::Parameter<DtypeOf<M>, DeviceOf<M>>, nn::Buffer<DtypeOf<M>, DeviceOf<M>>>;
    return Types<std::conditional_t<Own::template contains<M>, M, UnknownTensors>>{};
  } else if constexpr (HasMembers<M>) {
    if constexpr (GivesMemberTypes<M>) {
      return tensor_types_among<Depth - 1>(typename MemberTypesOf<M>::List{});
    } else {
      return Types<UnknownTensors>{};
    }
  } else if constexpr (requires { typename M::mapped_type; }) {
    return tensor_types<typename M::mapped_type, Depth - 1>();
  } else if constexpr (std::ranges::range<M>) {
    return tensor_types<std::remove_reference_t<std::ranges::range_reference_t<M>>, Depth - 1>();
  } else if constexpr (requires(M& member) { static_cast<bool>(member), *member; }) {
    return tensor_types<std::remove_reference_t<decltype(*std::declval<M&>())>, Depth - 1>();
  } else {
    return Types<UnknownTensors>{};
  }
}

template <class M>
using TensorTypes = decltype(tensor_types<M, 16>());

/// Hands the listed tensors of an erased walk to `f(key, tensor)`, with their types.
template <class F, class List>
struct TensorDispatch;

template <class F, class... Tensors>
struct TensorDispatch<F, Types<Tensors...>> {
  F& f;

  void operator()(const MemberInfo& member) const {
    if (member.tensor != nullptr && !member.is_excluded() && !(pass_as<Tensors>(member) || ...))
      fail("the type of ", member.key, " is not among those in its module's TENSORLAB_MEMBER_TYPES");
  }

  template <class X>
  [[nodiscard]] bool pass_as(const MemberInfo& member) const {
    const bool matches =
        (member.kind == MemberKind::parameter) == ParameterTensor<X> && *member.type == typeid(TensorOf<X>);
    if (matches) f(member.key, *const_cast<X*>(static_cast<const X*>(member.object)));
    return matches;
  }
};

}  // namespace tensorlab::detail
