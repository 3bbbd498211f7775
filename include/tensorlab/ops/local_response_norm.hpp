// Local response normalisation across channels.
#pragma once

#include <cstdint>

#include "tensorlab/ops/math.hpp"
#include "tensorlab/ops/resample/along.hpp"

namespace tensorlab {

struct LocalResponseNormOptions {
  double alpha = 1e-4;
  double beta = 0.75;
  double k = 1;
};

namespace detail {

/// Takes x and the mean of the squares around it.
struct DampByNeighbours {
  static constexpr const char* name = "local_response_norm";
  static constexpr auto numbers = Numbers::precise;
  LocalResponseNormOptions options;
  TENSORLAB_BINARY_MEMBERS(a* damping(b), grad* damping(b),
                           grad* a* damping(b) * V(-options.alpha * options.beta) / base(b))

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V base(V squares) const {
    return V(options.k) + V(options.alpha) * squares;
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V damping(V squares) const {
    return math::exp(V(-options.beta) * math::log(base(squares)));
  }
};

}  // namespace detail

/// x / (k + alpha * mean of the squares of `size` neighbouring channels)^beta, on the last axis. TensorFlow's alpha is
/// for the sum, so multiply it by `size`, which is 2 * depth_radius + 1.
template <Operand X>
Like<X> local_response_norm(const X& x, Integer size, const LocalResponseNormOptions& options = {}) {
  if constexpr (gate<op::Resample, DtypeOf<X>, DeviceOf<X>>()) {
    constexpr const char* name = "local_response_norm";
    if (size < 1 || size > std::numeric_limits<std::int32_t>::max()) {
      detail::fail<ShapeError>(name, ": the size must be from 1 to below 2^31, not ", size);
    }
    const auto wide = cast<Precise<DtypeOf<X>>>(x);
    const auto squares = detail::resample(name, square(wide), detail::free_axis(name, x, -1),
                                          {detail::Resampling::Kind::window, size, 1, size / 2, (size - 1) / 2});
    const detail::DampByNeighbours damp{options};
    return cast<DtypeOf<X>>(detail::pointwise<detail::DampByNeighbours>(name, damp, damp, wide, squares));
  }
  return {};
}

}  // namespace tensorlab
