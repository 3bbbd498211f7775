// The tag of counting integers.
#pragma once

#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"

namespace tensorlab {
namespace op {

/// run(std::int64_t* counts, bins, const std::int64_t* values, count): `counts` holds zeros, and each value is a bin.
/// The front widens the values, so all dtypes share one kernel.
struct Bincount {
  static constexpr auto numbers = detail::Numbers::integer;
};

}  // namespace op

namespace detail {

template <class T>
struct KernelCalls<op::Bincount, T> : Calls<void(std::int64_t*, std::int64_t, const std::int64_t*, std::int64_t)> {};

}  // namespace detail
}  // namespace tensorlab
