// The Cpu kernel of op::Recurrent. Each thread takes some utterances of one direction through all their steps, so
// threads never wait for each other. The weights are packed once.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "tensorlab/backend/cpu/micro_kernel.hpp"
#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/recurrent/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T, class Extent>
struct UnitVector {
  std::int64_t hidden;
  std::int64_t unit;
  Extent extent;

  TENSORLAB_INLINE Vec<T> get(const T* data, int slot) const { return load(data + slot * hidden + unit, extent); }
  TENSORLAB_INLINE Vec<T> get_or_zero(const T* data) const { return data != nullptr ? get(data, 0) : Vec<T>(T(0)); }
  TENSORLAB_INLINE void set(T* data, int slot, Vec<T> value) const {
    store(data + slot * hidden + unit, value, extent);
  }
};

template <class T, class F>
void for_each_unit_vector(std::int64_t hidden, const F& f) {
  for_each_vector<T>(hidden,
                     [&](std::int64_t unit, auto extent) { f(UnitVector<T, decltype(extent)>{hidden, unit, extent}); });
}

/// The right operand of many small products.
template <class T>
class PackedRight {
 public:
  explicit PackedRight(const Product<T>& product)
      : panels_(scratch<T>(round_up(product.columns, width) * product.depth)) {
    parallel_for(ceil_div(product.columns, width), width * product.depth,
                 [&, this](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t j = begin * width; j < end * width; j += width) {
                     pack_panel(panels_.data() + j * product.depth, product.right.from(0, j), product.depth,
                                product.columns - j);
                   }
                 });
  }

  /// Reads the panels once, in the order of memory.
  void multiply(const Product<T>& product) const {
    constexpr std::int64_t block_depth = 256;
    for (std::int64_t j = 0; j < product.columns; j += width) {
      for (std::int64_t k = 0; k < product.depth; k += block_depth) {
        multiply_block(StridedLeft<T>{product.left.data + k, product.left.row_stride, 1},
                       Panels<T>::packed(panels_.data() + j * product.depth + k * width, product.depth),
                       {product.out + j, product.columns, k > 0}, product.rows, std::min(width, product.columns - j),
                       std::min(block_depth, product.depth - k));
      }
    }
  }

 private:
  static constexpr std::int64_t width = panel_width<T>;
  Scratch<T> panels_;
};

/// `strands` go from the longest to the shortest, so those still busy at any step come first.
template <class T, class Pass>
void run_strands(Context& context, const Pass& pass, const std::vector<Strand>& strands,
                 const PackedRight<T>* weights) {
  using Cell = typename Pass::Cell;
  const std::int64_t hidden = pass.frames.channels;
  const RecurrentScratch<Cell, T> scratch(context, std::ssize(strands), hidden);
  const cell::Buffers<T> buffers = scratch.buffers();
  const auto busy = [&](std::int64_t step) {
    return std::ranges::partition_point(strands, [&](Strand s) { return pass.frames.length(s.b) > step; }) -
           strands.begin();
  };
  const auto multiply = [&](int phase, std::int64_t step) {
    weights[phase].multiply(phase_product<Pass>(buffers, phase, pass.weight[0], hidden, busy(step), 1));
  };
  const auto update = [&](auto phase, std::int64_t step) {
    for (const Strand& strand : std::span(strands).first(busy(step))) {
      const auto row = pass.row(buffers, strand, step);
      for_each_unit_vector<T>(hidden, [&](const auto& at) { Cell::template step<decltype(phase)::value>(row, at); });
    }
  };
  for (const Strand& strand : strands) {
    for_each_unit_vector<T>(hidden, [&](const auto& at) { pass.begin(pass.buffers_of(buffers, strand), strand, at); });
  }
  for_each_phase<Pass>(pass.frames.length(strands[0].b), multiply, update);
  for (const Strand& strand : strands) {
    for_each_unit_vector<T>(hidden, [&](const auto& at) { pass.end(pass.buffers_of(buffers, strand), strand, at); });
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Recurrent, backend::Cpu> {
  using dtypes = Types<float, double>;

  template <class T, class Pass>
  static void run(CpuContext& context, const Pass& pass) {
    using namespace detail;
    using Cell = typename Pass::Cell;
    const Frames& frames = pass.frames;
    const std::int64_t hidden = frames.channels;
    if (frames.batch == 0) return;
    std::vector<cpu::PackedRight<T>> weights;
    weights.reserve(pass.directions * Cell::phases);
    for (std::int64_t i = 0; i < pass.directions * Cell::phases; ++i) {
      weights.emplace_back(phase_product<Pass, T>({}, i % Cell::phases, pass.weight[i / Cell::phases], hidden, 0, 1));
    }
    std::vector<std::int64_t> order(frames.batch);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::int64_t b) { return std::pair(-frames.length(b), b); });

    const int parts = cpu::parts_for(pass.directions * frames.batch, frames.time * Cell::gates * hidden * hidden / 8);
    const std::int64_t shares = std::max<std::int64_t>(1, parts / pass.directions);
    const std::int64_t tasks = shares * pass.directions;
    cpu::parallel_parts(std::min<int>(parts, tasks), tasks, [&](int, std::int64_t begin, std::int64_t end) {
      const cpu::FlushSubnormals flush;
      for (std::int64_t task = begin; task < end; ++task) {
        std::vector<Strand> strands;
        for (std::int64_t i = task % shares; i < frames.batch; i += shares) {
          strands.push_back({task / shares, order[i], i / shares});
        }
        cpu::run_strands(context, pass, strands, &weights[task / shares * Cell::phases]);
      }
    });
  }
};

}  // namespace tensorlab
