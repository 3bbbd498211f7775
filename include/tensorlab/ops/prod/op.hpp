// The tag and arithmetic of the product of elements.
#pragma once

#include "tensorlab/ops/reduce/op.hpp"

namespace tensorlab {
namespace detail {

/// Floats are multiplied in `Float`. Integers wrap.
template <class T, class Float>
struct ProductReducer {
  using State = std::conditional_t<std::is_integral_v<T>, std::uint64_t, Float>;
  using Out = SumDtype<T>;

  TENSORLAB_HOST_DEVICE static State identity() { return 1; }
  TENSORLAB_HOST_DEVICE static State take(T value, std::int64_t /*index*/) { return convert<State>(value); }
  TENSORLAB_HOST_DEVICE State operator()(State a, State b) const { return a * b; }
  TENSORLAB_HOST_DEVICE static Out finish(State total, std::int64_t /*count*/) { return convert<Out>(total); }
};

}  // namespace detail

namespace op {

struct Prod {
  static constexpr const char* name = "prod";
  static constexpr auto numbers = detail::Numbers::wide;
  template <class T>
  using Result = detail::SumDtype<T>;
  template <class T, class Float>
  using Reducer = detail::ProductReducer<T, Float>;
};

}  // namespace op
}  // namespace tensorlab
