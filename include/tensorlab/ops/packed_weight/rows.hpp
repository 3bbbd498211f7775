// How linear layers, convolutions and embeddings find and use a packed weight. Only programs that pack one compile its
// kernels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "tensorlab/ops/activation/op.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"

namespace tensorlab::detail {

template <class T, class Device>
inline constexpr bool may_be_packed = std::is_same_v<Tensor<T, Device>, Tensor<float, Cpu>>;

/// The rows of a packed weight from `first` on.
struct PackedRows {
  std::shared_ptr<const PackedWeight> weight;
  std::int64_t first = 0;

  explicit operator bool() const { return weight != nullptr; }
};

/// Empty unless `view` shows whole rows of a packed weight, in the way that `wanted` says.
PackedRows find_packed_rows(const Handle& view, const WeightLayout& wanted);

/// `rows.weight->multiply`, which also zeroes the padding.
void multiply_packed(const PackedRows& rows, PackedProduct product);

/// Rows [indices, inputs] of a packed table. It is null unless the table is packed and all indices count from its
/// start.
Handle look_up_packed(const Handle& table, const std::int64_t* indices, std::int64_t count);

inline PackedRows find_packed_matrix(const Handle& matrix) {
  return matrix->storage->is_packed
             ? find_packed_rows(matrix, {.outputs = matrix->shape[0], .inputs = matrix->shape[1]})
             : PackedRows();
}

inline Fusion fusion_of(Activation activation) {
  return {activation == Activation::relu ? FusedActivation::relu : FusedActivation::none};
}

/// Profilers see it as a kernel of `Op`.
template <class Op>
void launch_packed(const PackedRows& rows, const PackedProduct& product) {
  const auto sums = static_cast<double>(product.geometry.output.rows() * product.rows());
  const RunningKernel running(kernel_label<Op, float, Cpu>,
                              2 * sums * static_cast<double>(rows.weight->layout.row_size()));
  multiply_packed(rows, product);
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED PackedRows find_packed_rows(const Handle& view, const WeightLayout& wanted) {
  std::shared_ptr<const PackedWeight> weight = packed_weight_of(view->storage);
  if (!weight) return {};
  const WeightLayout& held = weight->layout;
  const bool fits = held.height == wanted.height && held.width == wanted.width && held.inputs == wanted.inputs &&
                    held.groups == wanted.groups && (held.groups == 1 || held.outputs == wanted.outputs) &&
                    (!held.halves_time || (wanted.halves_time && held.outputs == wanted.outputs)) &&
                    view->offset % held.row_size() == 0 &&
                    same_layout(view->shape, view->strides, contiguous_strides(view->shape));
  return fits ? PackedRows{std::move(weight), view->offset / held.row_size()} : PackedRows();
}

[[gnu::noinline]] TENSORLAB_COMPILED void multiply_packed(const PackedRows& rows, PackedProduct product) {
  if (product.geometry.output.numel() == 0) return;
  product.first_row = rows.first;
  rows.weight->multiply(product);
  cpu::fill_padding(product.output, product.geometry.output);
}

[[gnu::noinline]] TENSORLAB_COMPILED Handle look_up_packed(const Handle& table, const std::int64_t* indices,
                                                           std::int64_t count) {
  const PackedRows rows = find_packed_matrix(table);
  const auto is_inside = [&](std::int64_t index) { return index >= 0 && index < table->shape[0]; };
  if (!rows || !std::all_of(indices, indices + count, is_inside)) return nullptr;
  const std::int64_t size = table->shape[1];
  const Tensor<float> result = allocate<float, Cpu>({count, size});
  cpu::parallel_for(count, size, [&, out = result.data()](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) rows.weight->get_row(rows.first + indices[i], out + i * size, nullptr);
  });
  return result.handle();
}
#endif

}  // namespace tensorlab::detail
