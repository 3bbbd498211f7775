// Moving, narrowing, splitting and repeating axes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tensorlab/ops/rearrange.hpp"

namespace tensorlab {

/// A view with each axis of `source` at the place that `destination` names. The others keep their order.
template <Operand X>
Like<X> movedim(const X& x, const Axes& source, const Axes& destination) {
  const Shape &from = source.list(), &to = destination.list();
  if (from.rank() != to.rank()) detail::fail<ShapeError>("movedim: ", from, " and ", to, " differ in length");
  if (from.empty()) return x;
  const detail::AxisSet moved = detail::checked_axes("movedim", source, x.shape(), PaddedOperand<X>);
  const detail::AxisSet taken = detail::checked_axes("movedim", destination, x.shape(), PaddedOperand<X>);
  if (x.dim() == 0) return x;
  Shape axes = x.shape();
  for (int i = 0; i < from.rank(); ++i) axes[static_cast<int>(to[i])] = from[i];
  for (int place = 0, next = 0; place < x.dim(); ++place) {
    if (detail::has_axis(taken, place)) continue;
    while (detail::has_axis(moved, next)) ++next;
    axes[place] = next++;
  }
  return x.permute(axes);
}

/// A view of `length` elements along `axis` from `start` on, which may count from the end. Unlike `slice`, it throws
/// if they are not all there.
template <Operand X>
Like<X> narrow(const X& x, Axis axis, Integer start, Integer length) {
  const std::int64_t size = x.size(detail::free_axis("narrow", x, axis));
  const std::int64_t first = start < 0 ? start + size : +start;
  if (first < 0 || length < 0 || length > size - first) {
    detail::fail<ShapeError>("narrow: a length of ", length, " from ", start, " does not fit axis ", axis, " of ",
                             x.shape());
  }
  return x.slice(axis, first, first + length);
}

/// A view with `axis` split into `sizes`, of which one may be -1.
template <Operand X>
Like<X> unflatten(const X& x, Axis axis, const Shape& sizes) {
  const int place = detail::free_axis("unflatten", x, axis);
  Shape parts = sizes;
  const int unknown = static_cast<int>(std::find(sizes.begin(), sizes.end(), -1) - sizes.begin());
  if (unknown < sizes.rank()) parts[unknown] = 1;
  const std::int64_t known = detail::checked_bytes("unflatten", parts, 1);
  if (unknown < sizes.rank() && known > 0) parts[unknown] = x.size(place) / known;
  if (sizes.empty() || parts.numel() != x.size(place) || (unknown < sizes.rank() && known == 0)) {
    detail::fail<ShapeError>("unflatten: axis ", axis, " of ", x.shape(), " cannot be split into ", sizes);
  }
  Shape shape = x.shape();
  shape.erase(place);
  for (int i = 0; i < parts.rank(); ++i) shape.insert(place + i, parts[i]);
  return x.reshape(shape);
}

/// `repeat`, where too few `repeats` count for the last axes.
template <class T, class Device>
Tensor<T, Device> tile(const Tensor<T, Device>& x, Shape repeats) {
  detail::checked_bytes("tile", repeats, 1);
  while (repeats.rank() < x.dim()) repeats.insert(0, 1);
  return repeat(x, repeats);
}

/// The order of the axes of `meshgrid`: that of its arguments, or with the first two swapped, as for x and y in an
/// image.
enum class MeshIndexing : std::uint8_t { ij, xy };

struct MeshgridOptions {
  MeshIndexing indexing = MeshIndexing::ij;
};

/// For vectors [n1], [n2] and so on, views [n1, n2, ...] in which each runs along its own axis:
/// `auto [rows, columns] = meshgrid(a, b)`, or `meshgrid({a, b}, {.indexing = MeshIndexing::xy})`.
template <class T, class Device>
[[nodiscard]] std::vector<Tensor<T, Device>> meshgrid(const std::vector<Tensor<T, Device>>& vectors,
                                                      MeshgridOptions options = {}) {
  const bool swaps = options.indexing == MeshIndexing::xy && vectors.size() > 1;
  Shape shape;
  for (const auto& vector : vectors) {
    if (vector.dim() > 1) detail::fail<ShapeError>("meshgrid: ", vector.shape(), " is not a vector");
    shape.push_back(vector.numel());
  }
  if (swaps) std::swap(shape[0], shape[1]);
  std::vector<Tensor<T, Device>> grids;
  for (int i = 0; i < shape.rank(); ++i) {
    const int axis = swaps && i < 2 ? 1 - i : i;
    grids.push_back(broadcast_to(vectors[i].reshape(detail::along(shape.rank(), axis, shape[axis])), shape));
  }
  return grids;
}

template <class T, class Device, std::size_t Count>
[[nodiscard]] std::array<Tensor<T, Device>, Count> meshgrid(
    const Tensor<T, Device> (&vectors)[Count],  // NOLINT(*-avoid-c-arrays): braces then give the count
    MeshgridOptions options = {}) {
  std::array<Tensor<T, Device>, Count> grids;
  std::ranges::move(meshgrid(std::vector<Tensor<T, Device>>(vectors, vectors + Count), options), grids.begin());
  return grids;
}

template <class T, class Device, Operand... Rest>
[[nodiscard]] std::array<Tensor<T, Device>, 1 + sizeof...(Rest)> meshgrid(const Tensor<T, Device>& first,
                                                                          const Rest&... rest) {
  if constexpr (gate<op::Copy, T, Device, Rest...>()) return meshgrid<T, Device, 1 + sizeof...(Rest)>({first, rest...});
  return {};
}

}  // namespace tensorlab
