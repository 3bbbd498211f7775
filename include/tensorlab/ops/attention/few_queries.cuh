// A few queries on Cuda. A block takes one part of the keys, and reads its row's length on the device.
#pragma once

#include <cstdint>

#include "tensorlab/ops/attention/key_parts.hpp"
#include "tensorlab/ops/attention/packs.cuh"
#include "tensorlab/ops/reduce/lines.cuh"

namespace tensorlab::detail::gpu {

/// One block's work. A team of neighbouring threads reads a key or a value, N elements in each access.
template <class T, int N>
class KeyPartBlock {
  using R = Precise<T>;
  static constexpr int team = 8;

 public:
  static constexpr int most_rows = 4;  ///< A warp takes the softmax of each.
  static constexpr int threads = most_rows * warp_threads;

  struct Shared {
    R weights[most_rows][keys_in_part];
    R of_warp[threads / warp_threads][most_rows][team * N];
  };

  TENSORLAB_HOST_DEVICE static std::int64_t row_tiles(const KeyParts<T>& pass) {
    return (pass.rows() + most_rows - 1) / most_rows;
  }

  /// The first parts of all utterances come first, since later ones may lie past their lengths.
  __device__ KeyPartBlock(const KeyParts<T>& pass, Shared& shared, std::int64_t task)
      : pass_(pass), shared_(shared), group_(pass.group()) {
    const auto take = [&](std::int64_t size) {
      const std::int64_t rest = quotient(task, size), index = task - rest * size;
      task = rest;
      return index;
    };
    first_row_ = take(row_tiles(pass)) * most_rows;
    key_head_ = take(pass.key_heads);
    b_ = take(pass.batch);
    keys_ = pass.keys_of(b_, task);
    rows_ = static_cast<int>(math::smaller<std::int64_t>(pass.real_queries(b_) * group_ - first_row_, most_rows));
    place_ = pass.place(b_, key_head_, task) + first_row_;
  }

  __device__ void run() const {
    if (rows_ <= 0 || keys_.begin >= keys_.end) return;
    multiply_keys();
    __syncthreads();
    if (warp_index() < rows_) exponentiate(warp_index());
    __syncthreads();
    for (std::int64_t column = 0; column < pass_.value_depth; column += team * N) weigh_values(column);
  }

 private:
  static constexpr int teams = threads / team;
  static constexpr int turns = keys_in_part / teams;

  __device__ static int member() { return static_cast<int>(threadIdx.x) % team; }
  /// This team's key, counted from the start of the part.
  __device__ static int key_in(int turn) { return turn * teams + static_cast<int>(threadIdx.x) / team; }

  __device__ std::int64_t query_of(int row) const { return quotient(first_row_ + row, group_); }
  __device__ std::int64_t head_of(int row) const { return (key_head_ - query_of(row)) * group_ + first_row_ + row; }

  /// This thread's elements of its team's keys or values. All loads are under way before the first is used.
  __device__ void load_rows(Pack<T, N> (&packs)[turns], const HeadRows<const T>& rows, std::int64_t column) const {
    const T* const first = rows.at(b_, keys_.begin, key_head_) + column;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const bool is_real = key_in(turn) < keys_.end - keys_.begin;
      packs[turn] = is_real ? load_pack<N>(first + key_in(turn) * rows.time_stride) : Pack<T, N>{};
    }
  }

  __device__ void multiply_keys() const {
    R sums[most_rows][turns] = {};
    for (std::int64_t column = member() * N; column < pass_.depth; column += team * N) {
      Pack<T, N> keys[turns];
      load_rows(keys, pass_.key, column);
#pragma unroll
      for (int row = 0; row < most_rows; ++row) {
        if (row >= rows_) continue;
        const Pack<T, N> query = load_pack<N>(pass_.query.at(b_, query_of(row), head_of(row)) + column);
#pragma unroll
        for (int n = 0; n < turns * N; ++n) {
          sums[row][n / N] += convert<R>(query.values[n % N]) * convert<R>(keys[n / N].values[n % N]);
        }
      }
    }
#pragma unroll
    for (int row = 0; row < most_rows; ++row) {
      if (row >= rows_) continue;
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        const R product = fold_team<team>(sums[row][turn], [](R a, R b) { return a + b; });
        if (member() == 0) shared_.weights[row][key_in(turn)] = product;
      }
    }
  }

  __device__ void exponentiate(int row) const {
    const std::int64_t query = query_of(row), first = keys_.begin;
    const KeyRange seen = pass_.seen(b_, query, query + 1);
    const T* const bias = pass_.bias_row(b_ * pass_.heads + head_of(row), query);
    const R scale = pass_.scale;
    R* const scores = shared_.weights[row];
    const TeamLine<warp_threads> line{row, 0, keys_in_part, 1};
    const auto score = [&](std::int64_t at) {
      if (first + at < seen.begin || first + at >= seen.end) return scores[at] = -math::infinity<R>;
      return scores[at] = math::fma(scores[at], scale, bias != nullptr ? convert<R>(bias[first + at]) : R(0));
    };
    const R largest = line.fold(R(-math::infinity<R>), score, [](R a, R b) { return math::larger(b, a); });
    const R total = line.template sum<R>(
        [&](std::int64_t at) { return scores[at] = math::exp(scores[at] - score_shift(largest)); });
    if (line.leads()) pass_.sums[place_ + row] = {largest, total};
  }

  /// For team * N columns from `first` on.
  __device__ void weigh_values(std::int64_t first) const {
    Pack<T, N> values[turns] = {};
    if (first + member() * N < pass_.value_depth) load_rows(values, pass_.value, first + member() * N);
#pragma unroll 1
    for (int row = 0; row < rows_; ++row) {
#pragma unroll
      for (int n = 0; n < N; ++n) {
        R sum = 0;
#pragma unroll
        for (int turn = 0; turn < turns; ++turn) {
          sum += shared_.weights[row][key_in(turn)] * convert<R>(values[turn].values[n]);
        }
#pragma unroll
        for (int distance = team; distance < warp_threads; distance *= 2) sum += __shfl_xor_sync(~0U, sum, distance);
        if (threadIdx.x % warp_threads < team) shared_.of_warp[warp_index()][row][member() * N + n] = sum;
      }
    }
    __syncthreads();
    for (int i = static_cast<int>(threadIdx.x); i < rows_ * team * N; i += threads) {
      const int row = i / (team * N), column = i % (team * N);
      R sum = 0;
      for (const auto& of_warp : shared_.of_warp) sum += of_warp[row][column];
      if (first + column < pass_.value_depth) pass_.outputs[(place_ + row) * pass_.value_depth + first + column] = sum;
    }
    __syncthreads();
  }

  const KeyParts<T>& pass_;
  Shared& shared_;
  std::int64_t group_, first_row_, key_head_, b_, place_;
  KeyRange keys_;
  int rows_;
};

template <class T, int N>
__global__ void __launch_bounds__(KeyPartBlock<T, N>::threads, 2)
    key_parts_kernel(const TENSORLAB_GRID_CONSTANT KeyParts<T> pass, std::int64_t tasks) {
  __shared__ typename KeyPartBlock<T, N>::Shared shared;
  for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x) KeyPartBlock<T, N>(pass, shared, task).run();
}

/// For each element of the output.
template <class T>
struct MergeKeyParts {
  KeyParts<T> pass;

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t row = quotient(n, pass.value_depth), column = n - row * pass.value_depth;
    const std::int64_t item = quotient(row, pass.queries), query = row - item * pass.queries;
    const std::int64_t b = quotient(item, pass.heads), head = item - b * pass.heads;
    const auto results = pass.results(b, query, head);
    Precise<T> sum = 0;
    for (std::int64_t i = 0, at = results.first; i < results.count; ++i, at += results.step) {
      sum += results.whole.weight(pass.sums[at].largest) * pass.outputs[at * pass.value_depth + column];
    }
    pass.output.at(b, query, head)[column] = convert<T>(sum);
    if (column == 0 && pass.log_sum_exp != nullptr) pass.log_sum_exp[row] = results.whole;
  }
};

template <class T>
void attend_few_queries(Context& context, const AttentionForward<T>& forward) {
  using Block = KeyPartBlock<T, 1>;
  KeyParts<T> pass{forward};
  const auto sums = context.scratch<ScoreSum<Precise<T>>>(pass.places());
  const auto outputs = context.scratch<Precise<T>>(pass.places() * pass.value_depth);
  pass.sums = sums.data();
  pass.outputs = outputs.data();
  const bool in_packs = has_whole_packs(pass.query, pass.depth) && has_whole_packs(pass.key, pass.depth) &&
                        has_whole_packs(pass.value, pass.value_depth);
  const auto kernel = in_packs ? key_parts_kernel<T, pack_size<T>> : key_parts_kernel<T, 1>;
  const std::int64_t tasks = pass.most_parts() * pass.batch * pass.key_heads * Block::row_tiles(pass);
  kernel<<<blocks_for(context, tasks, 1), Block::threads, 0, context.stream()>>>(pass, tasks);
  for_each_index(context, pass.items() * pass.queries * pass.value_depth, MergeKeyParts<T>{pass});
}

}  // namespace tensorlab::detail::gpu
