// Which of Cuda's kernels take an attention.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/base/cuda_tuning.hpp"
#include "tensorlab/ops/attention/key_parts.hpp"

namespace tensorlab::detail {

/// The tiles of the fused kernels, in rows of `depth` values of two bytes.
struct FusedTiles {
  static constexpr int rows = 64;    ///< Of queries, and of keys where a block keeps those.
  static constexpr int narrow = 32;  ///< The keys that backward scores at a time.
  static constexpr int skew = 8;     ///< Added to each row, so that 8 rows lie in different banks.
  static constexpr int deepest = 128;

  /// Heads are filled up with zeros to one of three sizes.
  static constexpr int depth_for(std::int64_t head) { return head <= 32 ? 32 : head <= 64 ? 64 : deepest; }

  /// The keys that forward scores at a time. With fewer, the largest kernel fits the 99 KiB of sm_86 and sm_89.
  static constexpr int forward_keys(int depth, bool relative) { return relative && depth == deepest ? narrow : rows; }

  // The bytes of shared memory in each kernel. Relative positions add a second tile of queries and a band of distances.
  static constexpr int forward_bytes(int depth, bool relative) {
    const int keys = forward_keys(depth, relative);
    return key_bytes + bytes(rows + 2 * keys + (relative ? 2 * rows + keys : 0), depth);
  }
  static constexpr int query_gradient_bytes(int depth, bool relative) {
    const int band = rows + narrow;
    return key_bytes + bytes(2 * rows + 2 * narrow, depth) +
           (relative ? bytes(rows + band, depth) + bytes(rows, band) : 0);
  }
  static constexpr int key_gradient_bytes(int depth, bool relative) {
    return key_bytes + bytes((relative ? 7 : 4) * rows, depth) + bytes(2 * rows, rows);
  }

 private:
  static constexpr int key_bytes = 16;  // of dropout
  static constexpr int bytes(int count, int width) { return 2 * count * (width + skew); }
};

/// Whether every row can be read in aligned pieces of `count` values.
template <class T>
bool has_pieces_of(int count, const HeadRows<T>& rows) {
  const auto place = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(rows.data) / sizeof(T));
  return (place | rows.batch_stride | rows.time_stride | rows.head_stride) % count == 0;
}

struct AttentionNeeds {
  bool gradient = false;
  bool bias_gradient = false;
};

/// `shared_bytes` is what a block may have, or 0 on a device without mma.sync. Only the fused path takes positions.
template <class T>
AttentionPath attention_path(const AttentionInputs<T>& in, const AttentionNeeds& needs, std::int64_t shared_bytes) {
  const bool relative = in.has_positions;
  if (has_few_queries(in) && !relative) return AttentionPath::few_queries;
  constexpr std::int64_t most = std::int64_t{1} << 30;  // the kernels count in 32 bits
  const std::int64_t longest = std::max(in.queries, in.keys);
  const int depth = FusedTiles::depth_for(std::max(in.depth, in.value_depth));
  const int needed =
      needs.gradient ? FusedTiles::key_gradient_bytes(depth, relative) : FusedTiles::forward_bytes(depth, relative);
  const bool fits =
      sizeof(T) == 2 && needed <= shared_bytes && !needs.bias_gradient &&
      std::max(in.depth, in.value_depth) <= FusedTiles::deepest && (in.depth | in.value_depth) % 4 == 0 &&
      in.queries >= gpu::tuning.fused_attention_queries && in.items() > 0 && in.keys > 0 && in.value_depth > 0 &&
      longest < most && in.items() < most / ceil_div(longest, FusedTiles::rows) &&
      std::ranges::all_of(in.operands(), [](const HeadRows<const T>& rows) { return has_pieces_of(4, rows); });
  return fits ? AttentionPath::fused : AttentionPath::tiled;
}

}  // namespace tensorlab::detail
