// Sinusoidal, rotary and relative positions.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "tensorlab/ops/attention/layout.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab {
namespace op {

struct Positions {
  static constexpr const char* name = "positions";
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

struct SinusoidOptions {
  std::int64_t offset = 0;  ///< The position of row 0.
  std::int64_t step = 1;    ///< From one row to the next.
  double base = 10000;
};

struct RotaryOptions {
  std::int64_t offset = 0;  ///< The position of frame 0.
  double base = 10000;
  bool interleaved = false;  ///< Pair neighbouring features, as GPT-J does, not the two halves, as GPT-NeoX does.
};

namespace detail {

/// Fills [features] rates, [features] phases and then the positions. A cosine is a sine that is a quarter turn ahead.
struct SinusoidTerms {
  double* out;
  std::int64_t features;
  SinusoidOptions options;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    if (i < features) {
      out[i] = std::pow(options.base, -static_cast<double>(i - i % 2) / static_cast<double>(features));
    } else if (i < 2 * features) {
      out[i] = static_cast<double>(i % 2) * (std::numbers::pi / 2);
    } else {
      out[i] = static_cast<double>(options.offset) +
               static_cast<double>(i - 2 * features) * static_cast<double>(options.step);
    }
  }
};

struct Sinusoid {
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V rate, V phase, V position) const {
    return math::sin(position * rate + phase);
  }
};

struct Rotate {
  double direction;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V own, V other, V sine, V cosine) const {
    return own * cosine + V(direction) * other * sine;
  }
};

template <class T>
struct KernelCalls<op::Positions, T>
    : Calls<MapCall<Rotate, T, T, T, Precise<T>, Precise<T>>,
            CallsIf<std::is_same_v<T, double>, IndexCall<SinusoidTerms>, MapCall<Sinusoid, T, T, T, T>>> {};

}  // namespace detail

/// [length, features]: for each position p, sin and cos in turn of p / base^(2i / features).
template <class T = float, class Device = Cpu>
Tensor<T, Device> sinusoidal_positions(Integer length, Integer features, const SinusoidOptions& options = {}) {
  if constexpr (gate<op::Positions, T, Device>()) {
    if (features % 2 != 0 || !(options.base > 0)) {
      detail::fail<ShapeError>("sinusoidal_positions: ", features, " features must be even, and the base ",
                               options.base, " above 0");
    }
    // In double, which keeps the angle right at large positions.
    const auto table = detail::allocate<double, Device>({length, features});
    const auto terms = detail::allocate<double, Device>({2 * features + length});
    launch<op::Positions, double, Device>(terms.numel(), detail::SinusoidTerms{terms.data(), features, options});
    detail::map_into<op::Positions>(table, detail::Sinusoid{}, terms.slice(0, 0, features),
                                    terms.slice(0, features, 2 * features),
                                    terms.slice(0, 2 * features, terms.numel()).unsqueeze(1));
    return cast<T>(table);
  }
  return {};
}

/// Turns pairs of features of x [batch, time, ..., depth], or [batch, heads, time, depth] for HeadLayout::heads_first,
/// by angles that grow with time, so that the product of a query and a key depends only on their distance.
template <Operand X>
Like<X> rotary_embedding(const X& x, HeadLayout layout, const RotaryOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  if constexpr (gate<op::Positions, T, Device>()) {
    if (layout == HeadLayout::heads_first) {
      const auto swapped = detail::from_layout("rotary_embedding", x, layout);
      return detail::from_layout("rotary_embedding", rotary_embedding(swapped, HeadLayout::time_first, options),
                                 layout);
    }
    if (x.dim() < 3 || x.size(-1) % 2 != 0) {
      detail::fail<ShapeError>("rotary_embedding: input ", x.shape(), " is not [batch, time, ..., an even depth]");
    }
    const std::int64_t pairs = x.size(-1) / 2;
    Shape shape{x.size(1), pairs};
    while (shape.rank() < x.dim() - 1) shape.insert(1, 1);
    const auto table =
        sinusoidal_positions<Precise<T>, Device>(x.size(1), 2 * pairs, {options.offset, 1, options.base});
    const auto sine = table.slice(1, 0, 2 * pairs, 2).contiguous().reshape(shape);
    const auto cosine = table.slice(1, 1, 2 * pairs, 2).contiguous().reshape(shape);
    const auto rotate = [=](const TensorOf<X>& values, double direction) {
      const auto part = [&](const TensorOf<X>& whole, std::int64_t which) {
        return options.interleaved ? whole.slice(-1, which, 2 * pairs, 2)
                                   : whole.slice(-1, which * pairs, (which + 1) * pairs);
      };
      auto result = detail::allocate<T, Device>(values.shape());
      detail::map_into<op::Positions>(part(result, 0), detail::Rotate{-direction}, part(values, 0), part(values, 1),
                                      sine, cosine);
      detail::map_into<op::Positions>(part(result, 1), detail::Rotate{direction}, part(values, 1), part(values, 0),
                                      sine, cosine);
      return result;
    };
    auto result = rotate(detail::values_of(x).detach(), 1);
    attach_gradient(
        "rotary_embedding", result, [rotate](const TensorOf<X>& grad) { return rotate(grad, -1); },
        detail::values_of(x));
    return detail::rewrap<X>(std::move(result), detail::lengths_of(x));
  }
  return {};
}

/// The layout may be left out where time can only be axis 1: for a Padded, and for a Tensor [batch, time, depth].
template <Operand X>
Like<X> rotary_embedding(const X& x, const RotaryOptions& options = {}) {
  if (!PaddedOperand<X> && x.dim() > 3) {
    detail::fail<ShapeError>("rotary_embedding: name the layout of ", x.shape(),
                             ": HeadLayout::heads_first for PyTorch's [batch, heads, time, depth], or "
                             "HeadLayout::time_first");
  }
  return rotary_embedding(x, HeadLayout::time_first, options);
}

/// Turns scores by distance into scores by key, as a view. x is [..., queries, queries + keys - 1], where column c is
/// for a key that lies c - (queries - 1) after the query; the result is [..., queries, keys].
template <class T, class Device>
Tensor<T, Device> relative_shift(const Tensor<T, Device>& x) {
  if (x.dim() < 2 || x.size(-1) + 1 < x.size(-2)) {
    detail::fail<ShapeError>("relative_shift: ", x.shape(), " is not [..., queries, queries + keys - 1]");
  }
  const auto shifted = [](const Tensor<T, Device>& whole) {
    const int row = whole.dim() - 2;
    Shape sizes = whole.shape();
    Shape steps = whole.strides();
    sizes.back() -= sizes[row] - 1;
    steps[row] = sizes[row] > 1 ? steps[row] - steps.back() : 0;
    return detail::alias(whole, sizes, steps, sizes.numel() > 0 ? (sizes[row] - 1) * steps.back() : 0);
  };
  auto result = shifted(x.stride(-2) >= x.stride(-1) ? x : detail::packed(x));
  const auto backward = [shifted, shape = x.shape()](const Tensor<T, Device>& grad) {
    auto whole = detail::filled<T, Device>(shape, T(0));
    launch<op::Copy, T, Device>(shifted(whole).output(), grad.input());
    return whole;
  };
  attach_gradient("relative_shift", result, backward, x);
  return result;
}

}  // namespace tensorlab
