// Copying what a module holds beside its weights: its mode, its options, its plain fields and what was
// put on it, such as hooks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensorlab/nn/module/fields.hpp"
#include "tensorlab/nn/module/parametrization.hpp"

namespace tensorlab::detail {

/// Whether a structured binding takes M apart into these fields: it has no base, no built-in array and no further
/// field.
template <class M, std::size_t... I>
constexpr bool binds_to(std::index_sequence<I...> /*fields*/) {
  return requires { M(FieldProbe<M, (void(I), Accepts::any)>{}...); } &&
         !requires { M{FieldProbe<M, (void(I), Accepts::any)>{}..., {}}; };
}

/// References to the fields of an aggregate, or to none if they cannot be named.
template <class M>
auto fields_of([[maybe_unused]] M& module) {
  using Plain = std::remove_const_t<M>;
  constexpr std::size_t count = count_fields<Plain>();
#define TENSORLAB_TIE(number, ...)        \
  else if constexpr (count == (number)) { \
    auto& [__VA_ARGS__] = module;         \
    return std::tie(__VA_ARGS__);         \
  }
  // clang-format off
  constexpr bool binds = std::is_move_assignable_v<Plain> && binds_to<Plain>(std::make_index_sequence<count>{});
  if constexpr (!binds || count == 0 || count > 24) return std::tuple();
  TENSORLAB_TIE(1, a)
  TENSORLAB_TIE(2, a, b)
  TENSORLAB_TIE(3, a, b, c)
  TENSORLAB_TIE(4, a, b, c, d)
  TENSORLAB_TIE(5, a, b, c, d, e)
  TENSORLAB_TIE(6, a, b, c, d, e, f)
  TENSORLAB_TIE(7, a, b, c, d, e, f, g)
  TENSORLAB_TIE(8, a, b, c, d, e, f, g, h)
  TENSORLAB_TIE(9, a, b, c, d, e, f, g, h, i)
  TENSORLAB_TIE(10, a, b, c, d, e, f, g, h, i, j)
  TENSORLAB_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  TENSORLAB_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  TENSORLAB_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  TENSORLAB_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  TENSORLAB_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  TENSORLAB_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  TENSORLAB_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  TENSORLAB_TIE(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  TENSORLAB_TIE(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  TENSORLAB_TIE(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  TENSORLAB_TIE(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  TENSORLAB_TIE(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  TENSORLAB_TIE(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  TENSORLAB_TIE(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  // clang-format on
#undef TENSORLAB_TIE
}

/// Whether assignment gives a copy that stands by itself. A pointer, a view or a function might refer to the original.
template <class Field>
constexpr bool is_value() {
  if constexpr (std::is_const_v<Field> || std::is_pointer_v<Field> || std::ranges::borrowed_range<Field> ||
                !std::is_same_v<std::unwrap_reference_t<Field>, Field> || HasMembers<Field>) {
    return false;
  } else if constexpr (requires { typename Field::mapped_type; }) {
    return is_value<typename Field::mapped_type>();
  } else if constexpr (requires(Field& owner) {
                         typename Field::value_type;
                         owner.swap(owner);
                       }) {
    return is_value<typename Field::value_type>();
  } else {
    return std::is_trivially_copyable_v<Field> && std::is_copy_assignable_v<Field>;
  }
}

template <class M>
void copy_fields(M& target, const M& source);

/// Leaves what it cannot copy safely, and the members that are modules themselves.
template <class Field>
void copy_setting([[maybe_unused]] Field& target, [[maybe_unused]] const std::type_identity_t<Field>& source) {
  if constexpr (std::is_const_v<Field> || HasMembers<Field> || is_stateful<Field>()) {
    return;
  } else if constexpr (requires { requires std::is_same_v<Field, TensorOf<Field>>; }) {
    target = source.defined() ? source.detach().clone() : Field();
  } else if constexpr (is_value<Field>()) {
    target = source;
  } else if constexpr (std::is_class_v<Field> && std::is_aggregate_v<Field> && !std::ranges::range<Field>) {
    copy_fields(target, source);
  }
}

template <class M>
void copy_fields(M& target, const M& source) {
  [[maybe_unused]] const auto to = fields_of(target);
  [[maybe_unused]] const auto from = fields_of(source);
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (copy_setting(std::get<I>(to), std::get<I>(from)), ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(to)>>{});
}

template <class M>
void copy_own_settings([[maybe_unused]] M& target, [[maybe_unused]] const M& source) {
  using Own = typename Unhooked<M>::Type;
  if constexpr (!std::is_same_v<Own, M>) copy_own_settings<Own>(target, source);
  if constexpr (std::is_aggregate_v<M>) copy_fields(target, source);
  if constexpr (requires { requires std::is_same_v<decltype(M::hooks), HookSlot>; }) target.hooks = source.hooks;
  if constexpr (requires { requires std::is_same_v<decltype(M::parametrization), ParametrizationSlot>; }) {
    // The target now shares these tensors, until its caller gives it copies of all.
    const Parametrization* const added = source.parametrization.current.get();
    if (added != nullptr || target.parametrization.current) {
      static_cast<TensorOf<decltype(M::weight)>&>(target.weight) = source.weight;
      target.parametrization.current.reset(added != nullptr ? added->copy() : nullptr);
    }
  }
  if constexpr (requires { target.options = source.options; }) copy_setting(target.options, source.options);
  if constexpr (requires { target.training = source.training; }) target.training = source.training;
}

}  // namespace tensorlab::detail
