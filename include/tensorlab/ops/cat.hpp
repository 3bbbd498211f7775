// Joining tensors along an axis, and cutting them apart.
#pragma once

#include <array>
#include <initializer_list>
#include <vector>

#include "tensorlab/core/operand.hpp"

namespace tensorlab {
namespace detail {

/// Hands each input its slice of the gradient.
template <class T, class Device>
class CatNode final : public TypedNode<T, Device> {
 public:
  CatNode(const Shape& result, int axis, std::vector<std::int64_t> edges)
      : TypedNode<T, Device>("cat", result, false), axis_(axis), edges_(std::move(edges)) {
    this->second_order = SecondOrder::composed;
  }

  void apply(Handle gradient, std::span<Handle> results) override {
    const Tensor<T, Device> grad(std::move(gradient));
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = grad.slice(axis_, edges_[i], edges_[i + 1]).handle();
  }

 private:
  int axis_;
  std::vector<std::int64_t> edges_;
};

template <Operand X>
bool has_placeholder(const std::vector<X>& parts) {
  bool has_empty = false, has_more_axes = false;
  for (const X& part : parts) {
    has_empty = has_empty || part.shape() == Shape{0};
    has_more_axes = has_more_axes || part.dim() > 1;
  }
  return has_empty && has_more_axes;
}

}  // namespace detail

/// Joins `parts` along `axis`; their other sizes must agree. Padded parts need equal lengths and an axis from 2 on. A
/// part of shape [0] joins anything, so a loop can start from `empty({0})`.
template <Operand X>
Like<X> cat(const std::vector<X>& parts, Axis axis = 0) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Copy, T, Device>()) {
    if (parts.empty()) detail::fail<ShapeError>("cat: there is nothing to join");
    if (detail::has_placeholder(parts)) {
      std::vector<Like<X>> others;
      for (const X& part : parts) {
        if (part.shape() != Shape{0}) others.push_back(part);
      }
      return cat(others, axis);
    }
    axis = detail::free_axis("cat", parts[0], axis);
    Shape shape = parts[0].shape();
    std::vector<std::int64_t> edges{0};
    for (const X& part : parts) {
      if (part.dim() == shape.rank()) shape[axis] = part.size(axis);
      if (part.shape() != shape) {
        detail::fail<ShapeError>("cat: ", parts[0].shape(), " and ", part.shape(), " differ outside axis ", axis);
      }
      if constexpr (PaddedOperand<X>) detail::check_equal_lengths("cat", parts[0].lengths(), part.lengths());
      edges.push_back(edges.back() + shape[axis]);
    }
    shape[axis] = edges.back();
    auto result = detail::allocate<T, Device>(shape);
    const auto out = [&](std::size_t i) { return result.slice(axis, edges[i], edges[i + 1]).output(); };
    const auto in = [&](std::size_t i) { return detail::values_of(parts[i]).input(); };
    for (std::size_t i = 1; i < parts.size(); i += 2) launch<op::Copy, T, Device>(out(i - 1), in(i - 1), out(i), in(i));
    if (parts.size() % 2 != 0) launch<op::Copy, T, Device>(out(parts.size() - 1), in(parts.size() - 1));
    if constexpr (is_differentiable<T>) {
      if (std::ranges::any_of(parts, needs_gradient<X>)) {
        auto& node = result.handle()->node;
        node.reset(new detail::CatNode<T, Device>(shape, axis, std::move(edges)), &detail::Node::destroy);
        for (const X& part : parts) node->inputs.push_back(detail::values_of(part).handle()->node);
      }
    }
    return detail::rewrap<X>(std::move(result), detail::lengths_of(parts[0]));
  }
  return {};
}

/// Joins `parts` of one shape along a new axis.
template <Operand X>
Like<X> stack(const std::vector<X>& parts, Axis axis = 0) {
  if (parts.empty()) detail::fail<ShapeError>("stack: there is nothing to join");
  axis = detail::free_axis("stack", parts[0], axis, 1);
  std::vector<Like<X>> raised;
  raised.reserve(parts.size());
  for (const X& part : parts) {
    if (part.shape() != parts[0].shape())
      detail::fail<ShapeError>("stack: ", parts[0].shape(), " and ", part.shape(), " differ");
    raised.push_back(part.unsqueeze(axis));
  }
  return cat(raised, axis);
}

/// The same for a list in braces, which may mix tensors and parameters.
template <class T, class Device>
Tensor<T, Device> cat(std::initializer_list<Tensor<T, Device>> parts, Axis axis = 0) {
  return cat(std::vector(parts), axis);
}

template <class T, class Device>
Padded<T, Device> cat(std::initializer_list<Padded<T, Device>> parts, Axis axis = 0) {
  return cat(std::vector(parts), axis);
}

/// The same for a list in braces.
template <class T, class Device>
Tensor<T, Device> stack(std::initializer_list<Tensor<T, Device>> parts, Axis axis = 0) {
  return stack(std::vector(parts), axis);
}

template <class T, class Device>
Padded<T, Device> stack(std::initializer_list<Padded<T, Device>> parts, Axis axis = 0) {
  return stack(std::vector(parts), axis);
}

/// Views of x along `axis` with the given sizes, which must add up to its own.
template <Operand X>
[[nodiscard]] std::vector<Like<X>> split_with_sizes(const X& x, const std::vector<std::int64_t>& sizes, Axis axis = 0) {
  axis = detail::free_axis("split", x, axis);
  std::vector<Like<X>> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.size(axis) - start) {
      detail::fail<ShapeError>("split: a part of size ", size, " at ", start, " does not fit axis ", axis, " of ",
                               x.shape());
    }
    parts.push_back(x.slice(axis, start, start + size));
    start += size;
  }
  if (start != x.size(axis))
    detail::fail<ShapeError>("split: the sizes add up to ", start, ", not to axis ", axis, " of ", x.shape());
  return parts;
}

/// Views of x along `axis`, each of `size` but the last, which may be shorter.
template <Operand X>
[[nodiscard]] std::vector<Like<X>> split(const X& x, Integer size, Axis axis = 0) {
  if (size < 1) detail::fail<ShapeError>("split: the size must be positive, but is ", size);
  const std::int64_t extent = x.size(detail::free_axis("split", x, axis));
  std::vector<std::int64_t> sizes(extent / size, size);
  if (extent % size != 0 || extent == 0) sizes.push_back(extent % size);
  return split_with_sizes(x, sizes, axis);
}

/// The views of x at each index of `axis`, which is removed.
template <Operand X>
[[nodiscard]] std::vector<Like<X>> unbind(const X& x, Axis axis = 0) {
  axis = detail::free_axis("unbind", x, axis);
  std::vector<Like<X>> parts;
  parts.reserve(x.size(axis));
  for (std::int64_t i = 0; i < x.size(axis); ++i) parts.push_back(x.select(axis, i));
  return parts;
}

/// `split` into at most `chunks` parts.
template <Operand X>
[[nodiscard]] std::vector<Like<X>> chunk(const X& x, Integer chunks, Axis axis = 0) {
  if (chunks < 1) detail::fail<ShapeError>("chunk: the number of chunks must be positive, but is ", chunks);
  const std::int64_t extent = x.size(detail::free_axis("chunk", x, axis));
  return extent == 0 ? split_with_sizes(x, std::vector<std::int64_t>(chunks), axis)
                     : split(x, (extent - 1) / chunks + 1, axis);
}

/// Exactly `Count` equal parts, for `auto [query, key, value] = chunk<3>(x, -1)`.
template <std::size_t Count, Operand X>
[[nodiscard]] std::array<Like<X>, Count> chunk(const X& x, Axis axis = 0) {
  const std::int64_t size = x.size(detail::free_axis("chunk", x, axis)) / std::int64_t{Count};
  std::array<Like<X>, Count> parts;
  std::ranges::move(split_with_sizes(x, std::vector(Count, size), axis), parts.begin());
  return parts;
}

}  // namespace tensorlab
