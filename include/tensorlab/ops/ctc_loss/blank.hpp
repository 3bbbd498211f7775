// The blank's class index, which the CTC loss and the decoders must be told.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensorlab/base/arguments.hpp"
#include "tensorlab/base/shape.hpp"

namespace tensorlab {

/// A class index that an options struct cannot leave out. Models put the blank first or last, and a wrong guess would
/// show only as poor accuracy.
class BlankIndex {
 public:
  template <detail::Number N>
  constexpr BlankIndex(N index) : index_(Integer(index)) {}

  template <class Never = void>
  constexpr BlankIndex() {
    constexpr bool given = !std::is_void_v<Never>;
    static_assert(given, "tensorlab: say which class is the blank, as in {.blank = 0}");
  }

  constexpr operator std::int64_t() const { return index_; }

 private:
  std::int64_t index_ = 0;
};

namespace detail {

template <class Caller>
std::int64_t missing_blank() {
  constexpr bool given = std::is_void_v<Caller>;
  static_assert(given, "tensorlab: say which class is the blank, as in {.blank = 0}");
  return 0;
}

inline void check_ctc_logits(const char* op, const Shape& logits, std::int64_t blank) {
  if (logits.rank() != 3 || logits[2] > std::numeric_limits<std::int32_t>::max()) {
    fail<ShapeError>(op, ": logits must be [batch, time, classes] with classes below 2^31, not ", logits);
  }
  if (blank < 0 || blank >= logits[2]) {
    fail<ShapeError>(op, ": the blank is ", blank, ", but logits ", logits, " have ", logits[2], " classes");
  }
}

}  // namespace detail
}  // namespace tensorlab
