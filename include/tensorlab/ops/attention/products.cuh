// The matrix products of attention on Cuda, on operands that stay where they are.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensorlab/backend/cuda/elementwise.cuh"
#include "tensorlab/backend/cuda/gemm.cuh"
#include "tensorlab/ops/attention/op.hpp"

namespace tensorlab::detail::gpu {

/// Buffers are [items, rows, stride], over the `width` keys from `first_key` on. The items are whole utterances'.
struct ScoreTile {
  std::int64_t first_item, items, first_query, rows, first_key, width, stride;
};

/// Sizes or strides for the utterance, the key head, and the query head within its group.
using HeadAxes = std::array<std::int64_t, 3>;

/// A matrix for each head.
template <class T>
struct HeadMatrices {
  T* data;
  std::int64_t row_stride;
  HeadAxes strides;
  bool is_transposed = false;

  [[nodiscard]] HeadMatrices transposed() const { return {data, row_stride, strides, true}; }

  [[nodiscard]] TENSORLAB_HOST_DEVICE T* at(const HeadAxes& index) const {
    return data + index[0] * strides[0] + index[1] * strides[1] + index[2] * strides[2];
  }

  [[nodiscard]] auto along(int axis, const HeadAxes& first) const {
    const Matrices<std::remove_const_t<T>> matrices{at(first), row_stride, 1, strides[axis]};
    return is_transposed ? matrices.transposed() : matrices;
  }

  /// cuBLAS cannot see the addresses in an array, and takes them to be aligned.
  [[nodiscard]] bool suits_address_arrays() const {
    return aligned_for_packs(data) && (row_stride | strides[0] | strides[1] | strides[2]) % pack_size<T> == 0 &&
           row_stride <= largest_library_size;
  }
};

TENSORLAB_HOST_DEVICE inline HeadAxes head_index(std::int64_t n, const HeadAxes& counts) {
  return {n / counts[2] / counts[1], n / counts[2] % counts[1], n % counts[2]};
}

template <class Out, class T>
struct ListAddresses {
  void** addresses;
  HeadMatrices<Out> target;
  HeadMatrices<const T> left, right;
  HeadAxes counts;

  __device__ void operator()(std::int64_t n) const {
    const std::int64_t count = counts[0] * counts[1] * counts[2];
    const HeadAxes index = head_index(n, counts);
    addresses[n] = const_cast<T*>(left.at(index));
    addresses[count + n] = const_cast<T*>(right.at(index));
    addresses[2 * count + n] = target.at(index);
  }
};

/// The three products between a tile's buffers and the rows that it covers.
template <class T>
struct TileProducts {
  using R = Precise<T>;
  Context& context;
  const Blas& blas;
  const AttentionInputs<T>& in;
  const ScoreTile& tile;

  /// buffer = by_query by_key^T
  void into_buffer(R* buffer, const HeadRows<const T>& by_query, const HeadRows<const T>& by_key,
                   std::int64_t depth) const {
    multiply(scores(buffer), queries(by_query), keys(by_key).transposed(), {tile.rows, tile.width, depth}, false);
  }

  /// by_query = buffer by_key
  void into_queries(const HeadRows<T>& by_query, const T* buffer, const HeadRows<const T>& by_key,
                    std::int64_t depth) const {
    multiply(queries(by_query), scores(buffer), keys(by_key), {tile.rows, depth, tile.width}, false);
  }

  /// by_key += buffer^T by_query. The heads of a group add to the same rows, so they take turns.
  void add_to_keys(const HeadRows<R>& by_key, const T* buffer, const HeadRows<const T>& by_query,
                   std::int64_t depth) const {
    HeadMatrices<const T> left = scores(buffer).transposed(), right = queries(by_query);
    for (std::int64_t member = 0; member < in.group(); ++member) {
      multiply(keys(by_key), left, right, {tile.width, depth, tile.rows}, true);
      left.data += left.strides[2];
      right.data += right.strides[2];
    }
  }

 private:
  struct Sizes {
    std::int64_t rows, columns, depth;
  };

  template <class U>
  [[nodiscard]] HeadMatrices<U> scores(U* buffer) const {
    const std::int64_t area = tile.rows * tile.stride;
    return {buffer, tile.stride, {in.heads * area, in.group() * area, area}};
  }
  template <class U>
  [[nodiscard]] HeadMatrices<U> queries(const HeadRows<U>& rows) const {
    return {rows.at(tile.first_item / in.heads, tile.first_query, 0),
            rows.time_stride,
            {rows.batch_stride, in.group() * rows.head_stride, rows.head_stride}};
  }
  template <class U>
  [[nodiscard]] HeadMatrices<U> keys(const HeadRows<U>& rows) const {
    return {rows.at(tile.first_item / in.heads, tile.first_key, 0),
            rows.time_stride,
            {rows.batch_stride, rows.head_stride, 0}};
  }

  /// A strided batch of cuBLAS has one axis. More go as an array of addresses, or else as a loop of such batches.
  template <class Out>
  void multiply(const HeadMatrices<Out>& target, const HeadMatrices<const T>& left, const HeadMatrices<const T>& right,
                const Sizes& sizes, bool into_keys) const {
    HeadAxes counts{tile.items / in.heads, in.key_heads, into_keys ? 1 : in.group()};
    const std::int64_t count = counts[0] * counts[1] * counts[2];
    const auto axis = static_cast<int>(std::max_element(counts.begin(), counts.end()) - counts.begin());
    const auto target_at = [&](const HeadAxes& first) {
      return ProductTarget<Out>{target.at(first), target.row_stride, target.strides[axis], into_keys};
    };
    const auto product_at = [&](const HeadAxes& first, std::int64_t batch) {
      return Product<T>{
          nullptr, left.along(axis, first), right.along(axis, first), sizes.rows, sizes.columns, sizes.depth, batch};
    };
    if (count > counts[axis] && count <= largest_library_size && target.suits_address_arrays() &&
        left.suits_address_arrays() && right.suits_address_arrays()) {
      const auto addresses = context.scratch<void*>(3 * count);
      for_each_index(context, count, ListAddresses<Out, T>{addresses.data(), target, left, right, counts});
      return blas.multiply_each(target_at({}), product_at({}, count), addresses.data());
    }
    const std::int64_t batch = std::exchange(counts[axis], 1);
    for (std::int64_t n = 0; n < count / batch; ++n) {
      blas.multiply(target_at(head_index(n, counts)), product_at(head_index(n, counts), batch));
    }
  }
};

}  // namespace tensorlab::detail::gpu
