// The Cpu kernel of op::Recurrent. Each thread takes some utterances of one direction through all their steps, so
// threads never wait for each other. Only a few utterances under large weights have threads share each product instead.
// The weights are packed once.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "tensorlab/backend/cpu/packed_matrix.hpp"
#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"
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

/// The weight of one phase and direction.
template <class T>
class StepWeight {
 public:
  /// `parts` threads share the columns of each product. `whole` is the direction's weight, if it came packed.
  StepWeight(const Product<T>& product, int parts, const PackedWeight* whole, std::int64_t first_row)
      : matrix_(product.right, product.depth, whole != nullptr ? 0 : product.columns),
        parts_(parts),
        whole_(whole),
        first_row_(first_row) {}

  /// Reads the panels once. Every other step starts from the last, with those that the step before left in the cache.
  [[gnu::noinline]] void multiply(const Product<T>& product, std::int64_t step) const {
    if constexpr (std::is_same_v<T, float>) {
      if (whole_ != nullptr) {
        PackedProduct packed{{{1, product.rows, 1, product.depth}, {1, product.rows, 1, product.columns}}};
        packed.output = product.out;
        packed.input = product.left.data;
        packed.first_row = first_row_;
        packed.starts_at_end = step % 2 != 0;
        return whole_->multiply(packed);
      }
    }
    constexpr std::int64_t width = panel_width<T>;
    parallel_parts(
        parts_, ceil_div(product.columns, width), [&, this](int /*part*/, std::int64_t begin, std::int64_t end) {
          const FlushSubnormals flush;
          for (std::int64_t i = begin; i < end; ++i) {
            const std::int64_t column = (step % 2 == 0 ? i : begin + end - 1 - i) * width;
            matrix_.multiply(product.out + column, product.columns, {product.left.data, product.left.row_stride},
                             product.rows, column, std::min(width, product.columns - column));
          }
        });
  }

 private:
  PackedMatrix<T> matrix_;
  int parts_;
  const PackedWeight* whole_;
  std::int64_t first_row_;
};

/// The utterances from the longest to the shortest. Those of equal length keep their order.
[[gnu::noinline]] inline std::vector<std::int64_t> longest_first(const Frames& frames) {
  std::vector<std::int64_t> order(frames.batch);
  for (std::int64_t b = 0; b < frames.batch; ++b) order[b] = (frames.time - frames.length(b)) * frames.batch + b;
  // std::sort would be compiled again in every file, for a list as short as a batch.
  std::qsort(order.data(), order.size(), sizeof(std::int64_t), [](const void* a, const void* b) {
    const std::int64_t difference = *static_cast<const std::int64_t*>(a) - *static_cast<const std::int64_t*>(b);
    return difference < 0 ? -1 : static_cast<int>(difference > 0);
  });
  for (std::int64_t& key : order) key %= frames.batch;
  return order;
}

/// The part of the kernel that is the same for every cell and both passes. It calls `make_weight(direction,
/// phase, parts)`, and has each thread call `run` with its strands, the longest first, and the weights of their
/// direction.
template <class T>
[[gnu::noinline]] void share_strands(const Frames& frames, std::int64_t directions, int gates, int phases,
                                     FunctionRef<StepWeight<T>(std::int64_t, int, int)> make_weight,
                                     FunctionRef<void(std::span<const Strand>, const StepWeight<T>*)> run) {
  // Weights that overflow a core's cache take longer to read than to multiply by a few rows. Then each thread reads
  // only its own columns.
  const std::int64_t size = gates * frames.channels * frames.channels;
  const std::int64_t threads = get_num_threads();
  const bool by_columns = size * sizeof(T) >= (2 << 20) && threads > directions && frames.batch <= 16 &&
                          directions * frames.batch < 8 * threads;
  std::vector<StepWeight<T>> weights;
  weights.reserve(directions * phases);
  for (std::int64_t i = 0; i < directions * phases; ++i) {
    weights.push_back(make_weight(i / phases, i % phases, by_columns ? parts_for(size, 1) : 1));
  }
  const std::vector<std::int64_t> order = longest_first(frames);

  const int parts = by_columns ? 1 : parts_for(directions * frames.batch, frames.time * size / 8);
  const std::int64_t shares = std::max<std::int64_t>(1, parts / directions);
  const std::int64_t tasks = shares * directions;
  parallel_parts(std::min<int>(parts, tasks), tasks, [&](int, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    const auto strands = scratch<Strand>(ceil_div(frames.batch, shares));
    for (std::int64_t task = begin; task < end; ++task) {
      std::size_t count = 0;
      for (std::int64_t i = task % shares; i < frames.batch; i += shares) {
        strands.data()[count++] = {task / shares, order[i], i / shares};
      }
      run({strands.data(), count}, &weights[task / shares * phases]);
    }
  });
}

/// How many strands are still busy at `step`. They go from the longest to the shortest, so those come first.
[[gnu::noinline]] inline std::int64_t count_busy(std::span<const Strand> strands, const Frames& frames,
                                                 std::int64_t step) {
  std::int64_t count = std::ssize(strands);
  while (count > 0 && frames.length(strands[count - 1].b) <= step) --count;
  return count;
}

template <class T, class Pass>
void run_strands(Context& context, const Pass& pass, std::span<const Strand> strands, const StepWeight<T>* weights) {
  using Cell = typename Pass::Cell;
  const std::int64_t hidden = pass.frames.channels;
  const RecurrentScratch<Cell, T> scratch(context, std::ssize(strands), hidden);
  const cell::Buffers<T> buffers = scratch.buffers();
  const auto multiply = [&](int phase, std::int64_t step) {
    weights[phase].multiply(
        phase_product<Pass>(buffers, phase, pass.weight[0], hidden, count_busy(strands, pass.frames, step), 1), step);
  };
  const auto update = [&](auto phase, std::int64_t step) {
    for (const Strand& strand : strands.first(count_busy(strands, pass.frames, step))) {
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
  template <class T, class Pass>
  static void run(CpuContext& context, const Pass& pass) {
    using namespace detail;
    using Cell = typename Pass::Cell;
    if (pass.frames.batch == 0) return;
    cpu::share_strands<T>(
        pass.frames, pass.directions, Cell::gates, Cell::phases,
        [&](std::int64_t direction, int phase, int parts) {
          const std::int64_t hidden = pass.frames.channels;
          return cpu::StepWeight<T>(phase_product<Pass, T>({}, phase, pass.weight[direction], hidden, 0, 1), parts,
                                    pass.packed[direction], Cell::first_gate(phase) * hidden);
        },
        [&](std::span<const Strand> strands, const cpu::StepWeight<T>* weights) {
          cpu::run_strands(context, pass, strands, weights);
        });
  }
};

}  // namespace tensorlab
