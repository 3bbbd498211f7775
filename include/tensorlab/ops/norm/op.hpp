// The tag and arithmetic of the Euclidean norm.
#pragma once

#include "tensorlab/ops/reduce/op.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Float>
struct NormReducer {
  /// A type of its own, by which a kernel tells a partial sum from an element that it must still square.
  struct State {
    Float squares;
  };
  using Out = T;

  TENSORLAB_HOST_DEVICE static State identity() { return {0}; }
  TENSORLAB_HOST_DEVICE static State take(T value, std::int64_t /*index*/) {
    const auto x = convert<Compute<T>>(value);
    return {x * x};
  }
  TENSORLAB_HOST_DEVICE State operator()(State a, State b) const { return {a.squares + b.squares}; }
  TENSORLAB_HOST_DEVICE static Out finish(State total, std::int64_t /*count*/) {
    return convert<T>(math::sqrt(total.squares));
  }
};

}  // namespace detail

namespace op {

struct Norm {
  static constexpr const char* name = "norm";
  static constexpr auto numbers = detail::Numbers::floating;
  template <class T>
  using Result = T;
  template <class T, class Float>
  using Reducer = detail::NormReducer<T, Float>;
};

}  // namespace op
}  // namespace tensorlab
