// The diagonals of matrices.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tensorlab/ops/reduce.hpp"

namespace tensorlab {
namespace detail {

/// No two elements of a diagonal share memory, so it takes its gradient as a slice does.
class DiagonalRule {
 public:
  [[gnu::noinline]] DiagonalRule(const Shape& shape, std::int64_t offset, int rows, int columns)
      : rows_(rows), columns_(columns) {
    offset = std::clamp(offset, -shape[rows], shape[columns]);
    first_row_ = std::max<std::int64_t>(-offset, 0);
    first_column_ = std::max<std::int64_t>(offset, 0);
    sizes_ = merged(shape, std::min(shape[rows] - first_row_, shape[columns] - first_column_));
  }

  bool operator()(Region& region) const {
    const std::int64_t down = region.strides[rows_], across = region.strides[columns_];
    if (sizes_.numel() > 0) region.offset += first_row_ * down + first_column_ * across;
    region.strides = merged(region.strides, down + across);
    return true;
  }

  [[nodiscard]] const Shape& sizes() const { return sizes_; }

 private:
  [[nodiscard]] Shape merged(Shape values, std::int64_t last) const {
    values.erase(std::max(rows_, columns_));
    values.erase(std::min(rows_, columns_));
    values.push_back(last);
    return values;
  }

  int rows_, columns_;
  std::int64_t first_row_, first_column_;
  Shape sizes_;
};

}  // namespace detail

/// A view of the diagonal of `axis1` and `axis2`, which are replaced by one axis at the end. An `offset` above 0 is
/// above the main diagonal. For a batch of matrices, pass the axes -2 and -1.
template <Operand X>
Like<X> diagonal(const X& x, Integer offset = 0, Axis axis1 = 0, Axis axis2 = 1) {
  const int rows = detail::free_axis("diagonal", x, axis1), columns = detail::free_axis("diagonal", x, axis2);
  if (rows == columns) detail::fail<ShapeError>("diagonal: ", axis1, " and ", axis2, " are one axis of ", x.shape());
  const detail::DiagonalRule rule(x.shape(), offset, rows, columns);
  const TensorOf<X>& values = detail::values_of(x);
  detail::Region region{values.strides()};
  rule(region);
  auto result = detail::alias(values, rule.sizes(), region.strides, region.offset);
  detail::attach_view("diagonal", result, values, rule);
  return detail::rewrap<X>(std::move(result), detail::lengths_of(x));
}

/// Square matrices along `axis1` and `axis2` of the result, with the last axis of x on a diagonal and zeros elsewhere.
template <Operand X>
Like<X> diag_embed(const X& x, Integer offset = 0, Axis axis1 = -2, Axis axis2 = -1) {
  using T = DtypeOf<X>;
  if constexpr (gate<op::Copy, T, DeviceOf<X>>()) {
    const std::int64_t size = x.size(detail::free_axis("diag_embed", x, -1));
    const int rows = detail::free_axis("diag_embed", x, axis1, 1);
    const int columns = detail::free_axis("diag_embed", x, axis2, 1);
    if (rows == columns) detail::fail<ShapeError>("diag_embed: ", axis1, " and ", axis2, " are one axis");
    constexpr std::int64_t largest = std::int64_t{1} << 32;
    if (offset < -largest || offset > largest) detail::fail<ShapeError>("diag_embed: offset ", offset, " is too large");
    const std::int64_t side = size + (offset < 0 ? -offset : +offset);
    Shape shape = x.shape();
    shape.erase(x.dim() - 1);
    shape.insert(std::min(rows, columns), side);
    shape.insert(std::max(rows, columns), side);
    auto result = zeros<T, DeviceOf<X>>(shape);
    launch<op::Copy, T, DeviceOf<X>>(diagonal(result, offset, rows, columns).output(), detail::values_of(x).input());
    const auto backward = [=](const TensorOf<X>& grad) { return diagonal(grad, offset, rows, columns); };
    attach_gradient("diag_embed", result, backward, detail::values_of(x));
    detail::set_second_order(result.handle(), detail::SecondOrder::composed);
    return detail::rewrap<X>(std::move(result), detail::lengths_of(x));
  }
  return {};
}

/// Of a vector, the matrix that has it on a diagonal. Of a matrix, a copy of that diagonal.
template <class T, class Device>
Tensor<T, Device> diag(const Tensor<T, Device>& x, Integer offset = 0) {
  if (x.dim() != 1 && x.dim() != 2) detail::fail<ShapeError>("diag: ", x.shape(), " is neither a vector nor a matrix");
  return x.dim() == 1 ? diag_embed(x, offset) : diagonal(x, offset).clone();
}

/// The sum of a matrix's main diagonal. Integers give int64.
template <class T, class Device>
Tensor<detail::SumDtype<T>, Device> trace(const Tensor<T, Device>& x) {
  if (x.dim() != 2) {
    detail::fail<ShapeError>("trace: ", x.shape(), " is not a matrix; for a batch, sum diagonal(x, 0, -2, -1)");
  }
  return sum(diagonal(x));
}

}  // namespace tensorlab
