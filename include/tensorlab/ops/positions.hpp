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

/// [..., features] for `positions` [..., 1], or if those are undefined, for the first `length` that the options name.
/// It is in double, which keeps the angle right at large positions.
template <class Device>
Tensor<double, Device> sinusoids(const Tensor<double, Device>& positions, std::int64_t length, std::int64_t features,
                                 const SinusoidOptions& options) {
  if (features % 2 != 0 || !(options.base > 0)) {
    fail<ShapeError>("sinusoidal_positions: ", features, " features must be even, and the base ", options.base,
                     " above 0");
  }
  Shape shape = positions.defined() ? positions.shape() : Shape{length, 1};
  shape.back() = features;
  auto table = allocate<double, Device>(shape);
  const auto terms = allocate<double, Device>({2 * features + length});
  launch<op::Positions, double, Device>(terms.numel(), SinusoidTerms{terms.data(), features, options});
  map_into<op::Positions>(table, Sinusoid{}, terms.slice(0, 0, features), terms.slice(0, features, 2 * features),
                          positions.defined() ? positions : terms.slice(0, 2 * features).unsqueeze(1));
  return table;
}

inline void check_can_rotate(const Shape& x) {
  if (x.rank() < 3 || x.back() % 2 != 0) {
    fail<ShapeError>("rotary_embedding: input ", x, " is not [batch, time, ..., an even depth]");
  }
}

/// Turns any number of operands [batch, time, ..., depth] by the same angles.
template <class T, class Device>
class Rotation {
 public:
  /// `table` is the sinusoids [time, depth] or [batch, time, depth].
  Rotation(const Tensor<Precise<T>, Device>& table, bool interleaved)
      : sine_(table.slice(-1, 0, to_end, 2).contiguous()),
        cosine_(table.slice(-1, 1, to_end, 2).contiguous()),
        interleaved_(interleaved) {}

  template <Operand X>
  Like<X> operator()(const X& x) const {
    auto result = turn(values_of(x).detach(), 1);
    const auto map = [*this](const Tensor<T, Device>& values, Direction direction) {
      return this->turn(values, direction == Direction::forward ? 1 : -1);
    };
    attach_gradient("rotary_embedding", result, LinearMap{map}, values_of(x));
    return rewrap<X>(std::move(result), lengths_of(x));
  }

 private:
  [[nodiscard]] Tensor<T, Device> turn(const Tensor<T, Device>& x, double direction) const {
    const std::int64_t pairs = sine_.size(-1);
    Shape shape = sine_.shape();
    for (int axis = 3; axis < x.dim(); ++axis) shape.insert(shape.rank() - 1, 1);
    const auto sine = sine_.reshape(shape), cosine = cosine_.reshape(shape);
    const auto part = [this, pairs](const Tensor<T, Device>& whole, std::int64_t which) {
      return interleaved_ ? whole.slice(-1, which, 2 * pairs, 2) : whole.slice(-1, which * pairs, (which + 1) * pairs);
    };
    auto result = allocate<T, Device>(x.shape());
    map_into<op::Positions>(part(result, 0), Rotate{-direction}, part(x, 0), part(x, 1), sine, cosine);
    map_into<op::Positions>(part(result, 1), Rotate{direction}, part(x, 1), part(x, 0), sine, cosine);
    return result;
  }

  Tensor<Precise<T>, Device> sine_, cosine_;
  bool interleaved_;
};

template <class T, class Device, Operand P>
constexpr bool gate_positions() {
  constexpr bool is_whole_number = is_integer<DtypeOf<P>>;
  static_assert(is_whole_number, "tensorlab: positions must have an integer dtype");
  if constexpr (is_whole_number) return gate<op::Positions, T, Device, Like<P, T>>();
  return false;
}

}  // namespace detail

/// [length, features]: for each position p, sin and cos in turn of p / base^(2i / features).
template <class T = float, class Device = Cpu>
Tensor<T, Device> sinusoidal_positions(Integer length, Integer features, const SinusoidOptions& options = {}) {
  if constexpr (gate<op::Positions, T, Device>())
    return cast<T>(detail::sinusoids<Device>({}, length, features, options));
  return {};
}

/// Integers [...] -> [..., features]: the rows of that table at `positions`, such as those of `nn::KvCache`.
template <class T = float, Operand P>
Like<P, T> sinusoidal_positions(const P& positions, Integer features, const SinusoidOptions& options = {}) {
  if constexpr (detail::gate_positions<T, DeviceOf<P>, P>()) {
    return detail::lift(positions, [&](const TensorOf<P>& rows) {
      auto at = cast<double>(rows).unsqueeze(-1);
      if (options.step != 1 || options.offset != 0) at = at * options.step + options.offset;
      return cast<T>(detail::sinusoids(at, 0, features, options));
    });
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
    detail::check_can_rotate(x.shape());
    const auto table =
        sinusoidal_positions<Precise<T>, Device>(x.size(1), x.size(-1), {options.offset, 1, options.base});
    return detail::Rotation<T, Device>(table, options.interleaved)(x);
  }
  return {};
}

/// The same for frames that stand at the integer `positions` [batch, time] or [time], plus the offset.
template <Operand X, Operand P>
Like<X> rotary_embedding(const X& x, HeadLayout layout, const P& positions, const RotaryOptions& options = {}) {
  using T = DtypeOf<X>;
  if constexpr (detail::gate_positions<T, DeviceOf<X>, P>()) {
    const auto frames = detail::from_layout("rotary_embedding", x, layout);
    detail::check_can_rotate(frames.shape());
    const Shape& given = positions.shape();
    if (given != Shape{frames.size(1)} && given != Shape{1, frames.size(1)} &&
        given != Shape{x.size(0), frames.size(1)}) {
      detail::fail<ShapeError>("rotary_embedding: the positions ", given, " are not [batch, time] or [time] for ",
                               x.shape());
    }
    const auto table =
        sinusoidal_positions<Precise<T>>(detail::values_of(positions), x.size(-1), {options.offset, 1, options.base});
    return detail::from_layout("rotary_embedding", detail::Rotation<T, DeviceOf<X>>(table, options.interleaved)(frames),
                               layout);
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
  const auto map = [shifted, shape = x.shape()](const Tensor<T, Device>& grad, detail::Direction direction) {
    if (direction == detail::Direction::forward) return shifted(detail::packed(grad));
    auto whole = detail::filled<T, Device>(shape, T(0));
    launch<op::Copy, T, Device>(shifted(whole).output(), grad.input());
    return whole;
  };
  attach_gradient("relative_shift", result, detail::LinearMap{map}, x);
  return result;
}

}  // namespace tensorlab
