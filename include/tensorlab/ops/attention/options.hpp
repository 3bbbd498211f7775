// The options of attention, and the checks of those and of its shapes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tensorlab/base/arguments.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/shape.hpp"
#include "tensorlab/ops/attention/op.hpp"

namespace tensorlab {

/// Which keys a query sees: those that every given limit allows. Work on the others is skipped.
struct AttentionWindow {
  bool causal = false;                         ///< No key after the query.
  OptionalInteger left = std::nullopt;         ///< At most this many keys before the query.
  OptionalInteger right = std::nullopt;        ///< And after it.
  OptionalInteger chunk = std::nullopt;        ///< No key after the query's own chunk of this size.
  OptionalInteger left_chunks = std::nullopt;  ///< At most this many chunks before that one.
};

struct AttentionOptions {
  AttentionWindow window = {};
  double dropout_p = 0;                        ///< On the weights. It always applies, so pass 0 for evaluation.
  std::optional<double> scale = std::nullopt;  ///< 1 / sqrt(depth) by default.
  std::int64_t query_offset = 0;               ///< The first query's position among the keys, as with cached keys.
  bool enable_gqa = false;  ///< Lets groups of neighbouring query heads share one head of keys and values.
};

namespace detail {

KeyWindow checked_window(const char* op, const AttentionOptions& options);

void check_attention_shapes(const char* op, const Shape& query, const Shape& key, const Shape& value, bool enable_gqa);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED KeyWindow checked_window(const char* op, const AttentionOptions& options) {
  const auto limit = [&](const char* name, std::optional<std::int64_t> value, std::int64_t least) {
    if (value && *value < least) fail(op, ": ", name, " must be at least ", least, ", not ", *value);
    return std::min(value.value_or(KeyWindow::unlimited), KeyWindow::unlimited);
  };
  const AttentionWindow& window = options.window;
  if (window.left_chunks && !window.chunk) fail(op, ": left_chunks needs a chunk size");
  if (!(options.dropout_p >= 0 && options.dropout_p <= 1)) {
    fail(op, ": dropout_p must be from 0 to 1, not ", options.dropout_p);
  }
  const std::int64_t right = limit("right", window.right, 0);
  return {limit("query_offset", options.query_offset, 0), limit("left", window.left, 0), window.causal ? 0 : right,
          window.chunk ? limit("chunk", window.chunk, 1) : 0, limit("left_chunks", window.left_chunks, 0)};
}

TENSORLAB_COMPILED void check_attention_shapes(const char* op, const Shape& query, const Shape& key, const Shape& value,
                                               bool enable_gqa) {
  const bool fits = query.rank() == 4 && key.rank() == 4 && value.rank() == 4 && query[3] > 0 &&
                    (key[2] == query[2] || (key[2] > 0 && query[2] % key[2] == 0)) &&
                    key == Shape{query[0], key[1], key[2], query[3]} &&
                    value == Shape{query[0], key[1], key[2], value[3]};
  if (!fits) {
    fail<ShapeError>(op, ": query ", query, ", key ", key, " and value ", value,
                     " do not fit together as [batch, time, heads, depth]");
  }
  if (key[2] != query[2] && key[2] != 1 && !enable_gqa) {
    fail<ShapeError>(op, ": the query has ", query[2], " heads and the key ", key[2],
                     "; for grouped queries, pass .enable_gqa = true");
  }
}
#endif

}  // namespace detail
}  // namespace tensorlab
