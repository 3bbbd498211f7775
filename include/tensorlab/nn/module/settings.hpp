// Copying what a module holds beside its weights: its mode, its options and its plain fields.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensorlab/nn/module/fields.hpp"

namespace tensorlab::detail {

/// Whether a copy of such a field stands by itself. A pointer or a function might refer to the module that it is in.
template <class Field>
constexpr bool is_setting() {
  if constexpr (
      std::is_pointer_v<Field> || HasMembers<Field> || is_stateful<Field>() ||
      requires { typename Field::element_type; } || requires(Field& function) { function.target_type(); }) {
    return false;
  } else if constexpr (requires { typename Field::mapped_type; }) {
    return std::is_copy_assignable_v<Field> && is_setting<typename Field::mapped_type>();
  } else if constexpr (requires { typename Field::allocator_type; }) {
    return std::is_copy_assignable_v<Field> && is_setting<typename Field::value_type>();
  } else {
    return std::is_copy_assignable_v<Field>;
  }
}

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
  if constexpr (count == 0 || count > 24 || !binds_to<Plain>(std::make_index_sequence<count>{})) return std::tuple();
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

/// Leaves out the members that are modules themselves.
template <class M>
void copy_own_settings([[maybe_unused]] M& target, [[maybe_unused]] const M& source) {
  const auto copy = []<class Field>([[maybe_unused]] Field& to, [[maybe_unused]] const Field& from) {
    if constexpr (is_setting<Field>()) to = from;
  };
  if constexpr (std::is_aggregate_v<M>) {
    [[maybe_unused]] const auto to = fields_of(target);
    [[maybe_unused]] const auto from = fields_of(source);
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (copy(std::get<I>(to), std::get<I>(from)), ...);
    }(std::make_index_sequence<std::tuple_size_v<decltype(to)>>{});
  }
  if constexpr (requires { target.options = source.options; }) copy(target.options, source.options);
  if constexpr (requires { target.training = source.training; }) target.training = source.training;
}

}  // namespace tensorlab::detail
