// The tag and passes that change a key/value cache. Each change is planned on the device, row by row, and then copied.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/ops/attention/head_rows.hpp"

namespace tensorlab {
namespace op {
/// run(batch, plan) for each of the plans below, and run(CopyFrames<T>)
struct KvCache {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// What a cache knows of one row.
struct CacheRow {
  std::int32_t length;
  std::int32_t start;   ///< The length before the last frames were appended.
  std::int32_t origin;  ///< Rows of one origin hold the same, so reordering copies nothing between them.
};

struct RowChange {
  CacheRow next;
  std::int32_t source;  ///< The row to read.
  std::int32_t frames;  ///< To copy.
};

/// Attention needs the lengths and the starts as arrays, so the state is [3, batch].
struct CacheRows {
  std::int32_t* state;
  RowChange* changes;
  std::int64_t batch;

  [[nodiscard]] TENSORLAB_HOST_DEVICE CacheRow operator[](std::int64_t b) const {
    return {state[b], state[batch + b], state[2 * batch + b]};
  }

  TENSORLAB_HOST_DEVICE void commit(std::int64_t b) const {
    state[b] = changes[b].next.length;
    state[batch + b] = changes[b].next.start;
    state[2 * batch + b] = changes[b].next.origin;
  }
};

/// A row that has no room stays as it is.
struct PlanAppend {
  CacheRows rows;
  const std::int32_t* lengths;  ///< Of the new frames; null if all `time` are real.
  std::int64_t time, capacity;
  const char* problem;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, Fault& fault) const {
    const std::int32_t held = rows[b].length, row = static_cast<std::int32_t>(b);
    const std::int64_t given = lengths != nullptr ? lengths[b] : time;
    if (given > capacity - held) fault.report(problem, b, held + given, capacity);
    const auto frames = static_cast<std::int32_t>(given > capacity - held ? 0 : given);
    rows.changes[b] = {{held + frames, held, row}, row, frames};
  }
};

struct PlanReorder {
  CacheRows rows;
  const std::int64_t* indices;
  const char* problem = "KvCache: reorder got the index {} for a batch of {}";

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, Fault& fault) const {
    const bool is_row = indices[b] >= 0 && indices[b] < rows.batch;
    if (!is_row) fault.report(problem, indices[b], rows.batch);
    const auto source = static_cast<std::int32_t>(is_row ? indices[b] : b);
    const CacheRow from = rows[source], to = rows[b];
    // A shorter row brings its zeros along.
    rows.changes[b] = {from, source, from.origin == to.origin ? 0 : math::larger(from.length, to.length)};
  }
};

struct PlanReset {
  CacheRows rows;
  const bool* chosen;  ///< Null for all rows.

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, Fault& /*fault*/) const {
    const bool resets = chosen == nullptr || chosen[b];
    rows.changes[b] = {resets ? CacheRow{0, 0, -1} : rows[b], static_cast<std::int32_t>(b),
                       resets ? rows[b].length : 0};
  }
};

enum class FrameCopy : std::uint8_t {
  append,    ///< To each row's start.
  gather,    ///< From each row's source, into a buffer. Only this one leaves the state as it is.
  overwrite  ///< From that buffer, or zeros if `from` is null.
};

/// Copies the planned frames of keys and values. A line is the keys or the values of one head of one row.
template <class T>
struct CopyFrames {
  FrameCopy kind;
  CacheRows rows;
  std::int64_t heads, most_frames, depth;
  std::array<HeadRows<T>, 2> to;
  std::array<HeadRows<const T>, 2> from;

  struct Line {
    T* to;
    const T* from;
    std::int64_t to_stride, from_stride, frames;
  };

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t lines() const { return rows.batch * heads * 2; }

  [[nodiscard]] TENSORLAB_HOST_DEVICE Line line(std::int64_t n) const {
    const std::int64_t b = n / 2 / heads, head = n / 2 % heads;
    const RowChange change = rows.changes[b];
    if (change.frames == 0) return {};
    const HeadRows<T> target = n % 2 == 0 ? to[0] : to[1];
    const HeadRows<const T> source = n % 2 == 0 ? from[0] : from[1];
    return {target.at(b, kind == FrameCopy::append ? change.next.start : 0, head),
            source.data != nullptr ? source.at(kind == FrameCopy::gather ? change.source : b, 0, head) : nullptr,
            target.time_stride, source.time_stride, change.frames};
  }

  /// To be called once for each line.
  TENSORLAB_HOST_DEVICE void finish(std::int64_t n) const {
    if (kind != FrameCopy::gather && n % (2 * heads) == 0) rows.commit(n / 2 / heads);
  }
};

template <class T>
struct KernelCalls<op::KvCache, T>
    : Calls<void(CopyFrames<T>),
            CallsIf<std::is_same_v<T, float>, IndexCall<PlanAppend>, IndexCall<PlanReorder>, IndexCall<PlanReset>>> {};

}  // namespace detail
}  // namespace tensorlab
