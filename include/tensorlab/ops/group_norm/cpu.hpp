// Group norm's sums on Cpu. Vectors run along the channels, so that the input is read in the order of memory.
#pragma once

#include <algorithm>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/group_norm/moments.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Adds `Rows` rows of a block, from number `row` on.
template <int Rows, class T>
TENSORLAB_INLINE void add_rows(T* origins, T* offsets, T* squares, const T* block, std::int64_t row,
                               std::int64_t channels) {
  const Vec<T> before(static_cast<T>(row)), share(1 / static_cast<T>(row + Rows));
  for_each_vector<T>(channels, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
    Vec<T> origin = load(origins + c, extent), offset = load(offsets + c, extent), total = load(squares + c, extent);
    Vec<T> sum(0), sum_of_squares(0);
    unroll<Rows>([&](auto i) TENSORLAB_INLINE_LAMBDA {
      const Vec<T> value = load(block + (row + i) * channels + c, extent) - origin;
      sum += value;
      sum_of_squares = math::fma(value, value, sum_of_squares);
    });
    add_to_moments(offset, total, sum, sum_of_squares, before, share);
    move_origin(origin, offset, origin + offset);
    store(origins + c, origin, extent);
    store(offsets + c, offset, extent);
    store(squares + c, total, extent);
  });
}

template <class T>
void sum_block(const BlockMoments<T>& pass, std::int64_t block) {
  const std::int64_t channels = pass.frames.channels, rows = pass.real_rows(block);
  const T* const first = pass.input + pass.first_element(block);
  T* const means = pass.means + block * channels;
  T* const squares = pass.squares + block * channels;
  T* const offsets = pass.counts + block * channels;  // until the counts are written
  std::copy_n(first, channels, means);
  std::fill_n(offsets, channels, T(0));
  std::fill_n(squares, channels, T(0));
  std::int64_t row = 0;
  for (; row + 8 <= rows; row += 8) add_rows<8>(means, offsets, squares, first, row, channels);
  for (; row < rows; ++row) add_rows<1>(means, offsets, squares, first, row, channels);
  std::fill_n(pass.counts + block * channels, channels, static_cast<T>(rows));
}

template <class T>
void sum_block(const BlockGradients<T>& pass, std::int64_t block) {
  const std::int64_t channels = pass.frames.channels, rows = pass.real_rows(block);
  const T* const means = pass.means + block / pass.blocks * channels;
  T* const totals = pass.totals + block * channels;
  T* const products = pass.products + block * channels;
  std::fill_n(totals, channels, T(0));
  std::fill_n(products, channels, T(0));
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* const x = pass.input + pass.first_element(block) + row * channels;
    const T* const grad = pass.grad + pass.first_element(block) + row * channels;
    for_each_vector<T>(channels, [=](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
      Vec<T> total = load(totals + c, extent), product = load(products + c, extent);
      BlockGradients<T>::add(total, product, load(x + c, extent), load(means + c, extent), load(grad + c, extent));
      store(totals + c, total, extent);
      store(products + c, product, extent);
    });
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<detail::GroupNormMoments, backend::Cpu> {
  template <class T, class Pass>
  static void run(CpuContext& /*context*/, const Pass& pass) {
    const std::int64_t cost = pass.block_rows * pass.frames.channels;
    detail::cpu::parallel_for(pass.frames.batch * pass.blocks, cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t block = begin; block < end; ++block) detail::cpu::sum_block(pass, block);
    });
  }
};

}  // namespace tensorlab
