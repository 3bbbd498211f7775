// Distances between all pairs of points.
#pragma once

#include <algorithm>
#include <tuple>
#include <utility>

#include "tensorlab/ops/cdist/op.hpp"
#include "tensorlab/ops/einsum/labelled.hpp"
#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/nan_to_num.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/cdist/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/cdist/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

// Points are [batch, count, features].

inline bool distances_use_products(const Shape& a, const Shape& b, double p) {
  return p == 2 && std::min(a[1], b[1]) >= 8 && a[2] >= 16;
}

/// Moving both sets to the origin changes no distance, and keeps their products small.
template <class T, class Device>
std::pair<Tensor<T, Device>, Tensor<T, Device>> centred_points(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  const auto centre = nan_to_num(mean(b, 1, {.keepdim = true}), {.posinf = 0, .neginf = 0});
  return {a - centre, b - centre};
}

/// The gradient of `a`, outside the graph.
template <class T, class Device>
Tensor<T, Device> distance_gradient(const Tensor<T, Device>& a, const Tensor<T, Device>& b,
                                    const Tensor<T, Device>& distances, const Tensor<T, Device>& grad, double p) {
  auto result = allocate<T, Device>(a.shape());
  const DistancePass<T> pass{result.data(), a.size(0), a.size(1), a.size(2), b.size(1), p};
  launch<op::Cdist, T, Device>(
      DistanceGradient<T>{pass, packed(a).data(), packed(b).data(), packed(distances).data(), packed(grad).data()});
  return result;
}

template <class T, class Device>
void attach_distance_gradient(const Tensor<T, Device>& result, const Tensor<T, Device>& a, const Tensor<T, Device>& b,
                              double p) {
  using Values = Tensor<T, Device>;
  if (ends_without_gradient("cdist", result, a, b)) return;
  const auto backward = [p, for_a = a.requires_grad(), for_b = b.requires_grad(), first = Saved("cdist", a),
                         second = Saved("cdist", b), distances = Saved("cdist", result)](const Values& grad) {
    const auto flipped = [](const Values& x) { return x.transpose(1, 2); };
    if (!distances_use_products(first->shape(), second->shape(), p)) {
      return std::tuple(for_a ? distance_gradient(*first, *second, *distances, grad, p) : Values(),
                        for_b ? distance_gradient(*second, *first, flipped(*distances), flipped(grad), p) : Values());
    }
    const auto [x, y] = centred_points(*first, *second);
    const Values weights = where(*distances == 0, 0, grad / *distances);
    return std::tuple(for_a ? x * sum(weights, 2).unsqueeze(2) - batched_product(weights, y) : Values(),
                      for_b ? y * sum(weights, 1).unsqueeze(2) - batched_product(flipped(weights), x) : Values());
  };
  attach_gradient("cdist", result, backward, a, b);
}

template <class T, class Device>
Tensor<T, Device> batched_distances(const Tensor<T, Device>& a, const Tensor<T, Device>& b, double p) {
  const bool estimates = distances_use_products(a.shape(), b.shape(), p);
  Tensor<T, Device> result;
  if (estimates) {
    const auto [x, y] = centred_points(a.detach(), b.detach());
    result = batched_product(x, y.transpose(1, 2));
    map_into<EstimatedDistance>(result, EstimatedDistance{}, result, sum(square(x), 2).unsqueeze(2),
                                sum(square(y), 2).unsqueeze(1));
  } else {
    result = allocate<T, Device>({a.size(0), a.size(1), b.size(1)});
  }
  const DistancePass<T> pass{result.data(), a.size(0), a.size(1), b.size(1), a.size(2), p, estimates};
  launch<op::Cdist, T, Device>(Distances<T>{pass, packed(a).data(), packed(b.detach().transpose(1, 2)).data()});
  attach_distance_gradient(result, a, b, p);
  return result;
}

template <class T, class Device>
Tensor<T, Device> broadcast_distances(const Tensor<T, Device>& a, const Tensor<T, Device>& b, double p) {
  using Points = contraction::Labelled<T, Device>;
  const int rank = std::max(a.dim(), b.dim());
  const int features = rank;
  // The labels are the result's axes.
  const auto labelled = [&](const Tensor<T, Device>& x, int points) {
    Shape labels{points, features};
    while (labels.rank() < x.dim()) labels.insert(0, rank - 1 - labels.rank());
    return Points::of(x, labels);
  };
  const auto measure = [p](const auto& x, const auto& y) { return batched_distances(x, y, p); };
  return contraction::with_matrices(labelled(a, rank - 2), labelled(b, rank - 1), contraction::label_bit(features),
                                    measure)
      .arranged(contraction::first_labels(rank));
}

}  // namespace detail

/// [..., rows, features] and [..., columns, features] -> [..., rows, columns]: the `p`-norm of the difference of each
/// pair of points, for a `p` from 0 to INFINITY. Leading axes broadcast, and memory stays in proportion to the operands
/// and the result. Euclidean distances come from a matrix product, but those of close points from their differences, so
/// equal points are exactly 0 apart, and get no gradient from that. `a` may be Padded.
template <Operand A, Operand B>
Like<A> cdist(const A& a, const B& b, Real p = 2) {
  using T = DtypeOf<A>;
  if constexpr (detail::check_is_tensor<B>()) {
    if constexpr (gate<op::Matmul, T, DeviceOf<A>, B>()) {
      if (!(p >= 0)) detail::fail("cdist: p must be at least 0, but is ", p);
      bool fits = a.dim() >= 2 && b.dim() >= 2 && a.size(-1) == b.size(-1);
      for (int axis = -3; fits && -axis <= std::min(a.dim(), b.dim()); --axis) {
        fits = a.size(axis) == b.size(axis) || a.size(axis) == 1 || b.size(axis) == 1;
      }
      if (!fits) {
        detail::fail<ShapeError>(
            "cdist: ", a.shape(), " and ", b.shape(),
            " are not [..., points, features] with equal features and leading axes that broadcast");
      }
      auto result =
          cast<T>(detail::broadcast_distances(cast<Precise<T>>(detail::as_tensor(a)), cast<Precise<T>>(b), p));
      if constexpr (PaddedOperand<A>) {
        if (a.dim() < 3 || !detail::keeps_frames(a, result.shape())) {
          detail::fail<ShapeError>("cdist: the distances of the Padded ", a.shape(), " from ", b.shape(),
                                   " do not keep its batch and time; use values()");
        }
        return a.with_values(std::move(result));
      } else {
        return result;
      }
    }
  }
  return {};
}

}  // namespace tensorlab
