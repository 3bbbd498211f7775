// A few queries on Cpu. Packing the keys would cost more than the products, so they are read where they lie.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>
#include <vector>

#include "tensorlab/ops/attention/key_parts.hpp"
#include "tensorlab/ops/attention/weight_tile.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

inline constexpr int keys_at_a_time = 32;

/// out = keys [count, depth] x query [depth] * scale, for up to `keys_at_a_time` keys. It writes that many in any case.
template <class T, class Stored>
void dot_keys(T* out, const T* query, const Stored* keys, std::int64_t stride, std::int64_t count, std::int64_t depth,
              T scale) {
  // The last lanes of all keys are added at once. xsimd::haddp would do that, but xsimd 8 misorders it for AVX-512.
  constexpr int width = 4, kept = std::min<int>(4, lanes<T>);
  std::array<std::array<T, kept>, keys_at_a_time> folded{};
  for (int first = 0; first < std::min<std::int64_t>(count, keys_at_a_time); first += width) {
    std::array<const Stored*, width> rows;
    std::array<Vec<T>, width> sums;
    unroll<width>([&](auto j) TENSORLAB_INLINE_LAMBDA {
      rows[j] = keys + std::min<std::int64_t>(first + j, count - 1) * stride;
      sums[j] = Vec<T>(T(0));
    });
    for_each_vector<T>(depth, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> factor = load(query + k, extent);
      unroll<width>([&](auto j)
                        TENSORLAB_INLINE_LAMBDA { sums[j] = math::fma(factor, load(rows[j] + k, extent), sums[j]); });
    });
    unroll<width>([&](auto j) TENSORLAB_INLINE_LAMBDA {
      std::array<T, lanes<T>> values;
      store(values.data(), sums[j]);
      for (int apart = lanes<T> / 2; apart >= kept; apart /= 2) {
        for (int lane = 0; lane < apart; ++lane) values[lane] += values[lane + apart];
      }
      std::copy_n(values.begin(), kept, folded[first + j].begin());
    });
  }
  TENSORLAB_SIMD_LOOP
  for (int k = 0; k < keys_at_a_time; ++k) {
    T sum = 0;
    for (const T value : folded[k]) sum += value;
    out[k] = sum * scale;
  }
}

/// out [depth] = weights [count] x values [count, depth]
template <class T, class Stored>
void weigh_values(T* out, const T* weights, const Stored* values, std::int64_t stride, std::int64_t count,
                  std::int64_t depth) {
  const auto columns = [&]<int Vectors>(std::integral_constant<int, Vectors>, std::int64_t first,
                                        auto extent) TENSORLAB_INLINE_LAMBDA {
    std::array<Vec<T>, Vectors> sums;
    sums.fill(Vec<T>(T(0)));
    for (std::int64_t k = 0; k < count; ++k) {
      unroll<Vectors>([&](auto j) TENSORLAB_INLINE_LAMBDA {
        sums[j] = math::fma(Vec<T>(weights[k]), load(values + k * stride + first + j * lanes<T>, extent), sums[j]);
      });
    }
    unroll<Vectors>([&](auto j) TENSORLAB_INLINE_LAMBDA { store(out + first + j * lanes<T>, sums[j], extent); });
  };
  std::int64_t done = 0;
  for (; done + 4 * lanes<T> <= depth; done += 4 * lanes<T>) columns(std::integral_constant<int, 4>{}, done, Whole{});
  for_each_vector<T>(depth - done, [&](std::int64_t k, auto extent) TENSORLAB_INLINE_LAMBDA {
    columns(std::integral_constant<int, 1>{}, done + k, extent);
  });
}

/// `scores` has room for [pass.rows(), keys_in_part].
template <class T, class Stored>
void attend_to_part(const KeyParts<T>& pass, HeadRows<const Stored> key, HeadRows<const Stored> value, std::int64_t b,
                    std::int64_t key_head, std::int64_t part, T* scores) {
  const KeyRange keys = pass.keys_of(b, part);
  const std::int64_t count = keys.end - keys.begin, group = pass.group(), queries = pass.real_queries(b);
  const std::int64_t place = pass.place(b, key_head, part), rows = queries * group, depth = pass.value_depth;
  const auto each_row = [&](const auto& f) TENSORLAB_INLINE_LAMBDA {
    for (std::int64_t query = 0; query < queries; ++query) {
      for (std::int64_t member = 0; member < group; ++member)
        f(query * group + member, query, key_head * group + member);
    }
  };
  for (std::int64_t k = 0; k < count; k += keys_at_a_time) {
    const Stored* const first = key.at(b, keys.begin + k, key_head);
    each_row([&](std::int64_t row, std::int64_t query, std::int64_t head) TENSORLAB_INLINE_LAMBDA {
      dot_keys(scores + row * keys_in_part + k, pass.query.at(b, query, head), first, key.time_stride, count - k,
               pass.depth, pass.scale);
    });
  }
  each_row([&](std::int64_t row, std::int64_t query, std::int64_t head) {
    pass.sums[place + row] =
        SeenScores<T>::of(pass, b * pass.heads + head, query, scores + row * keys_in_part, keys).exponentiate();
  });
  const Stored* const values = value.at(b, keys.begin, key_head);
  T* const out = pass.outputs + place * depth;
  if constexpr (std::is_same_v<Stored, T>) {
    if (rows > 1 && depth % lanes<T> == 0) {  // a panel's last vector is read whole
      return multiply_block(RowsLeft<T>{scores, keys_in_part}, Panels<T>::row_major(values, value.time_stride),
                            {out, depth}, rows, depth, count);
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    weigh_values(out + row * depth, scores + row * keys_in_part, values, value.time_stride, count, depth);
  }
}

/// `row` counts the queries of all items.
template <class T>
void merge_parts(const KeyParts<T>& pass, std::int64_t row, T* weights) {
  const std::int64_t query = row % pass.queries, item = row / pass.queries, depth = pass.value_depth;
  const auto [first, step, count, whole] = pass.results(item / pass.heads, query, item % pass.heads);
  for (std::int64_t i = 0; i < count; ++i) weights[i] = whole.weight(pass.sums[first + i * step].largest);
  weigh_values(pass.output.at(item / pass.heads, query, item % pass.heads), weights, pass.outputs + first * depth,
               step * depth, count, depth);
  if (pass.log_sum_exp != nullptr) pass.log_sum_exp[row] = whole;
}

/// `key` and `value` take the place of those in `forward`.
template <class T, class Stored>
void attend_few_queries(const AttentionForward<T>& forward, HeadRows<const Stored> key, HeadRows<const Stored> value) {
  KeyParts<T> pass{forward};
  const auto sums = scratch<ScoreSum<T>>(pass.places());
  const auto outputs = scratch<T>(pass.places() * pass.value_depth);
  pass.sums = sums.data();
  pass.outputs = outputs.data();
  // Only parts that have keys are tasks, so that short rows of a long cache still spread over the threads.
  std::vector<std::int64_t> before(pass.batch + 1);
  for (std::int64_t b = 0; b < pass.batch; ++b) before[b + 1] = before[b] + pass.parts(b) * pass.key_heads;
  const std::int64_t cost =
      pass.rows() * std::min<std::int64_t>(pass.keys, keys_in_part) * (8 + (pass.depth + pass.value_depth) / 4);
  parallel_for(before.back(), cost, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    const auto scores = scratch<T>(pass.rows() * keys_in_part);
    for (std::int64_t task = begin, b = 0; task < end; ++task) {
      while (task >= before[b + 1]) ++b;
      attend_to_part(pass, key, value, b, (task - before[b]) % pass.key_heads, (task - before[b]) / pass.key_heads,
                     scores.data());
    }
  });
  const std::int64_t parts = ceil_div(before.back(), pass.batch * pass.key_heads);
  parallel_for(pass.items() * pass.queries, 64 + parts * 32, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    const auto weights = scratch<T>(pass.most_parts());
    for (std::int64_t row = begin; row < end; ++row) merge_parts(pass, row, weights.data());
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
