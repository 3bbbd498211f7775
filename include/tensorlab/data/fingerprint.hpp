// Tells whether two processes have the same pipeline and data.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>

#include "tensorlab/data/collate.hpp"
#include "tensorlab/data/cursor.hpp"

namespace tensorlab::detail {

/// Of the numbers, tensors and strings in x, as far as tuples and ranges show them.
template <class X>
void add_to_fingerprint([[maybe_unused]] std::uint64_t& bits, [[maybe_unused]] const X& x) {
  if constexpr (PaddedOperand<X>) {
    add_to_fingerprint(bits, x.values(AlreadyMasked{}));
  } else if constexpr (Operand<X>) {
    if (!x.defined()) return;
    const auto dense = packed(x.detach());
    add_to_fingerprint(
        bits, std::string_view(reinterpret_cast<const char*>(dense.data()), dense.numel() * sizeof(DtypeOf<X>)));
  } else if constexpr (std::is_arithmetic_v<X> || std::is_same_v<X, std::string_view> ||
                       std::is_same_v<X, std::string>) {
    bits = mixed_bits(bits, std::hash<X>()(x));
  } else if constexpr (TupleLike<X>) {
    (void)for_each_index_of<X>(
        [&](auto index) { return add_to_fingerprint(bits, std::get<decltype(index)::value>(x)), 0; });
  } else if constexpr (requires { x.native(); }) {
    add_to_fingerprint(bits, x.native());
  } else if constexpr (std::ranges::forward_range<const X>) {
    for (const auto& item : x) add_to_fingerprint(bits, item);
  }
}

/// Of the first batch under seed 0: where it comes from, the sizes of the sources, and what it holds.
template <class Batch>
std::uint64_t fingerprint_of(const OpenCursor<Batch>& open, int threads) try {
  const AsWorker as_worker;
  Workers workers(threads);
  SavedState start;
  const CursorPointer<Batch> cursor = open({mixed_bits(0, 0), 0, &workers, {}}, start);
  const auto promised = cursor->next();
  if (!promised) return 0;
  std::uint64_t bits = promised->key;
  add_to_fingerprint(bits, cursor->saved());
  add_to_fingerprint(bits, promised->get().value());
  return bits;
} catch (const std::exception&) {
  return 1;  // reading throws it again, in its turn
}

}  // namespace tensorlab::detail
