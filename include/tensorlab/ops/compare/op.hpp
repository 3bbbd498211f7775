// The tags and functors of comparisons, logic and `where`.
#pragma once

#include <cstdint>

#include "tensorlab/ops/elementwise/op.hpp"

namespace tensorlab {
namespace op {

struct Compare {
  static constexpr auto numbers = detail::Numbers::ordered;
};

struct Logical {
  static constexpr auto numbers = detail::Numbers::logical;
};

struct Where {
  static constexpr const char* name = "where";
  static constexpr auto numbers = detail::Numbers::ordered;
};

}  // namespace op

namespace detail {

/// The answer for each way in which two numbers can stand. One kernel then serves all six comparisons.
struct Relation {
  bool less, equal, greater, unordered;

  template <class V>
  TENSORLAB_HOST_DEVICE bool operator()(V a, V b) const {
    const bool below = a < b;
    const bool same = a == b;
    const bool above = b < a;
    return (below & less) | (same & equal) | (above & greater) | (!(below | same | above) & unordered);
  }
  [[nodiscard]] Relation mirrored() const { return {greater, equal, less, unordered}; }
};

template <class T>
struct RelationTo {
  Relation relation;
  Compute<T> scalar;
  bool of_magnitude = false;

  TENSORLAB_HOST_DEVICE bool operator()(Compute<T> x) const {
    if constexpr (is_floating<T>) x = of_magnitude ? math::fabs(x) : x;
    return relation(x, scalar);
  }
};

/// The answer for each number of true operands.
struct TruthTable {
  bool none, one, both;

  TENSORLAB_HOST_DEVICE bool operator()(bool a, bool b = false) const {
    return (a & b & both) | ((a ^ b) & one) | (!(a | b) & none);
  }
};

struct Choose {
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b, bool condition) const {
    return condition ? a : b;
  }
};

/// x where the condition is `keep`, else a constant.
template <class T>
struct KeepWhere {
  bool keep;
  Compute<T> otherwise;

  TENSORLAB_HOST_DEVICE Compute<T> operator()(Compute<T> x, bool condition) const {
    return condition == keep ? x : otherwise;
  }
};

template <class T>
struct KernelCalls<op::Compare, T> : Calls<MapCall<Relation, bool, T, T>, MapCall<RelationTo<T>, bool, T>> {};
template <class T>
struct KernelCalls<op::Logical, T> : Calls<MapCall<TruthTable, T, T>, MapCall<TruthTable, T, T, T>> {};
template <class T>
struct KernelCalls<op::Where, T> : Calls<MapCall<Choose, T, T, T, bool>, MapCall<KeepWhere<T>, T, T, bool>> {};

}  // namespace detail
}  // namespace tensorlab
