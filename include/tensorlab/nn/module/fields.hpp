// What the compiler can tell of a module's fields. It can count those of an aggregate, by trying to initialise them.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "tensorlab/nn/module/walk.hpp"

namespace tensorlab::detail {

/// Types<...> for a list that a macro wrote, and void for one written by hand.
template <class M>
using ListedTypes = decltype(std::declval<M&>().for_each_member(ListTypes{}));

template <class M>
concept HasExcluded = requires(M& module) { module.for_each_excluded(AnyMember{}); };

/// It must be complete, too.
template <class M>
concept MutableClass = std::is_class_v<M> && !std::is_const_v<M> && requires { sizeof(M); };

template <class M>
inline constexpr std::size_t element_count = 1;
template <class M, std::size_t Size>
inline constexpr std::size_t element_count<M[Size]> = Size * element_count<M>;  // NOLINT(*-avoid-c-arrays)

template <int Depth, class... Members>
constexpr std::size_t count_stateful(Types<Members...> /*list*/);

/// Whether M is known to own weights or a training mode. `Depth` ends the search in a module that holds its own kind.
template <class M, int Depth = 6>
constexpr bool is_stateful() {
  if constexpr (Depth == 0 || !MutableClass<M>) {  // NOLINT(bugprone-branch-clone): it must come before the probes
    return false;
  } else if constexpr (StateTensor<M>) {
    return true;
  } else if constexpr (HasMembers<M>) {
    if constexpr (requires(M& module) { module.training = true; }) {
      return true;
    } else if constexpr (std::is_void_v<ListedTypes<M>>) {
      return !std::is_copy_constructible_v<M>;
    } else {
      return count_stateful<Depth - 1>(ListedTypes<M>{}) > 0;
    }
  } else if constexpr (requires { typename M::mapped_type; }) {
    return is_stateful<typename M::mapped_type, Depth - 1>();
  } else if constexpr (requires(M& pointer) {
                         typename M::element_type;
                         pointer.reset();
                         pointer.get();
                       }) {
    return is_stateful<typename M::element_type, Depth - 1>();
  } else if constexpr (requires(M& owner) {
                         typename M::value_type;
                         owner.swap(owner);
                       }) {
    return is_stateful<typename M::value_type, Depth - 1>();
  } else {
    return false;
  }
}

/// Each element of a built-in array counts, as it does in an initialiser.
template <int Depth, class... Members>
constexpr std::size_t count_stateful(Types<Members...> /*list*/) {
  return (std::size_t{0} + ... +
          (is_stateful<std::remove_all_extents_t<Members>, Depth>() ? element_count<Members> : 0));
}

enum class Accepts : std::uint8_t { any, stateful, none };

/// Initialises a field of M. It refuses M's bases, whose own fields then take their place.
template <class M, Accepts Wanted>
struct FieldProbe {
  template <class Field>
    requires(!std::is_base_of_v<Field, M> &&
             (Wanted == Accepts::any || (Wanted == Accepts::stateful && is_stateful<Field>())))
  operator Field() const&& {
    __builtin_unreachable();
  }
};

template <class M, std::size_t Place, Accepts Wanted, std::size_t... I>
constexpr bool initialises(std::index_sequence<I...> /*fields*/) {
  return requires { M{FieldProbe<M, (I == Place ? Wanted : Accepts::any)>{}...}; };
}

/// From above, so that no field is left to a default that it may not have. Fields past the limit go uncounted.
template <class M, std::size_t Count = std::min<std::size_t>(sizeof(M), 32)>
constexpr std::size_t count_fields() {
  if constexpr (Count == 0) {
    return 0;
  } else if constexpr (initialises<M, 0, Accepts::any>(std::make_index_sequence<Count>{})) {
    return Count;
  } else {
    return count_fields<M, Count - 1>();
  }
}

template <class M, std::size_t Place, class Fields>
constexpr bool is_stateful_field() {
  // A type such as std::any takes every probe.
  if constexpr (initialises<M, Place, Accepts::stateful>(Fields{}))
    return !initialises<M, Place, Accepts::none>(Fields{});
  return false;
}

template <class M, std::size_t... I>
constexpr int count_stateful_fields(std::index_sequence<I...> /*fields*/) {
  return (0 + ... + (is_stateful_field<M, I, std::index_sequence<I...>>() ? 1 : 0));
}

/// False only if M is certain to have more stateful fields than its lists name. A reference, which owns nothing,
/// would take a probe too; a struct that has one cannot be assigned.
template <class M>
constexpr bool lists_may_be_whole() {
  if constexpr (std::is_aggregate_v<M> && std::is_move_assignable_v<M> && !std::is_void_v<ListedTypes<M>>) {
    std::size_t named = count_stateful<6>(ListedTypes<M>{});
    if constexpr (HasExcluded<M>)
      named += count_stateful<6>(decltype(std::declval<M&>().for_each_excluded(ListTypes{})){});
    return std::cmp_less_equal(count_stateful_fields<M>(std::make_index_sequence<count_fields<M>()>{}), named);
  } else {
    return true;
  }
}

}  // namespace tensorlab::detail
