// Attention for a few queries, as in decoding, whose time goes into reading the keys and values. Those are split into
// parts, and each part is read once for all the queries and heads that share it. The parts' results are then merged.
#pragma once

#include <cstdint>

#include "tensorlab/base/shape.hpp"
#include "tensorlab/ops/attention/op.hpp"

namespace tensorlab::detail {

inline constexpr std::int64_t most_few_queries = 8;
inline constexpr int keys_in_part = 128;

template <class T>
bool has_few_queries(const AttentionInputs<T>& in) {
  return in.queries <= most_few_queries && !in.has_dropout;
}

/// The rows of a key head are its queries, and within each query the heads of its group.
template <class T>
struct KeyParts : AttentionForward<T> {
  using R = Precise<T>;
  ScoreSum<R>* sums = nullptr;  ///< [places()]
  R* outputs = nullptr;         ///< [places(), value_depth], not yet divided by the sums.

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t rows() const { return this->queries * this->group(); }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t most_parts() const { return parts_of(KeyRange{0, this->keys}); }
  [[nodiscard]] std::int64_t places() const { return this->batch * this->key_heads * most_parts() * rows(); }

  /// The parts cover only the keys that utterance b's queries see.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t parts(std::int64_t b) const {
    return parts_of(this->seen(b, 0, this->queries));
  }
  [[nodiscard]] TENSORLAB_HOST_DEVICE KeyRange keys_of(std::int64_t b, std::int64_t part) const {
    const KeyRange all = this->seen(b, 0, this->queries);
    return {all.begin + part * keys_in_part, math::smaller(all.begin + (part + 1) * keys_in_part, all.end)};
  }

  /// That of a part's first row.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t place(std::int64_t b, std::int64_t key_head,
                                                         std::int64_t part) const {
    return ((b * this->key_heads + key_head) * most_parts() + part) * rows();
  }

  /// The results of one query and head. Each weighs `whole.weight(sums[place].largest)`.
  struct Results {
    std::int64_t first, step, count;
    LogSumExp<R> whole;
  };

  [[nodiscard]] TENSORLAB_HOST_DEVICE Results results(std::int64_t b, std::int64_t time, std::int64_t head) const {
    const std::int64_t group = this->group();
    const std::int64_t first = place(b, head / group, 0) + time * group + head % group, step = rows();
    const std::int64_t count = time < this->real_queries(b) ? parts(b) : 0;
    ScoreSum<R> all{-math::infinity<R>, 0};
    for (std::int64_t i = 0; i < count; ++i) all.largest = math::larger(sums[first + i * step].largest, all.largest);
    for (std::int64_t i = 0; i < count; ++i) {
      const ScoreSum<R> sum = sums[first + i * step];
      all.total += sum.total * math::exp(sum.largest - score_shift(all.largest));
    }
    return {first, step, count, LogSumExp<R>::of(all)};
  }

 private:
  TENSORLAB_HOST_DEVICE static std::int64_t parts_of(KeyRange range) {
    return (range.end - range.begin + keys_in_part - 1) / keys_in_part;
  }
};

}  // namespace tensorlab::detail
