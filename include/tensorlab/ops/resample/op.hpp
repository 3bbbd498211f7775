// Weighted sums of neighbours along one axis: average pools and interpolation, which are all separable.
#pragma once

#include <cstdint>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/ops/resample/cubic.hpp"

namespace tensorlab {
namespace op {

/// run(T* out, const T* in, ResamplePass): writes zeros where the result is not real
struct Resample {
  static constexpr auto numbers = detail::Numbers::floating;
};

/// The position of the largest element in each span of a Resampling.
struct SpanArgmax {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail {

/// The inputs of one output. Both ends never fall from one output to the next.
struct Span {
  std::int64_t begin, end;
  double first, second, third, others;  ///< Their weights.

  [[nodiscard]] TENSORLAB_HOST_DEVICE double weight(std::int64_t position) const {
    if (position < begin + 2) return position == begin ? first : second;
    return position == begin + 2 ? third : others;
  }
};

struct Resampling {
  enum class Kind : std::uint8_t { window, adaptive, nearest, nearest_exact, linear, cubic };
  Kind kind;
  std::int64_t size = 0;  ///< Of the window, or else of the result unless there is a scale.
  std::int64_t stride = 1, before = 0, after = 0;
  bool count_padding = true;
  double scale = 0;
  bool align_corners = false;
  std::int64_t overhang = 0;  ///< By which the last window may pass `after`. That part is never counted.

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t places(std::int64_t inputs) const {
    if (inputs == 0) return 0;
    if (kind == Kind::window) {
      const std::int64_t room = inputs + before + after + overhang - size;
      return room < 0 ? 0 : room / stride + 1;
    }
    return scale > 0 ? static_cast<std::int64_t>(static_cast<double>(inputs) * scale) : size;
  }

  [[nodiscard]] TENSORLAB_HOST_DEVICE Span span(std::int64_t place, std::int64_t inputs, std::int64_t outputs) const {
    if (kind == Kind::window) {
      const std::int64_t start = place * stride - before;
      const std::int64_t begin = math::larger<std::int64_t>(start, 0);
      const std::int64_t end = math::smaller(start + size, inputs);
      return even(begin, end, count_padding ? math::smaller(size, inputs + after - start) : end - begin);
    }
    if (kind == Kind::adaptive) {
      const std::int64_t begin = place * inputs / outputs;
      const std::int64_t end = ((place + 1) * inputs + outputs - 1) / outputs;
      return even(begin, end, end - begin);
    }
    const auto at = static_cast<double>(place);
    if (kind == Kind::nearest_exact) {
      return one(scale > 0 ? static_cast<std::int64_t>((at + 0.5) / scale) : (2 * place + 1) * inputs / (2 * outputs),
                 inputs);
    }
    if (kind == Kind::nearest || (kind == Kind::linear && inputs == outputs)) {
      return one(scale > 0 && inputs != outputs ? static_cast<std::int64_t>(at / scale) : place * inputs / outputs,
                 inputs);
    }
    const double step = scale > 0 ? 1 / scale : static_cast<double>(inputs) / static_cast<double>(outputs);
    const double source = align_corners ? at * static_cast<double>(inputs - 1) /
                                              static_cast<double>(math::larger<std::int64_t>(outputs - 1, 1))
                                        : (at + 0.5) * step - 0.5;
    return kind == Kind::cubic ? cubic(source, inputs) : linear(math::larger(source, 0.0), inputs);
  }

 private:
  TENSORLAB_HOST_DEVICE static Span even(std::int64_t begin, std::int64_t end, std::int64_t count) {
    const double weight = 1 / static_cast<double>(count);
    return {begin, end, weight, weight, weight, weight};
  }

  TENSORLAB_HOST_DEVICE static Span one(std::int64_t position, std::int64_t inputs) {
    return even(math::smaller(position, inputs - 1), math::smaller(position + 1, inputs), 1);
  }

  TENSORLAB_HOST_DEVICE static Span linear(double source, std::int64_t inputs) {
    const auto left = static_cast<std::int64_t>(source);
    if (left + 1 >= inputs) return one(left, inputs);
    const double beyond = source - static_cast<double>(left);
    return {left, left + 2, 1 - beyond, beyond, 0, 0};
  }

  /// The first and the last input also take the weights of the positions beyond them.
  TENSORLAB_HOST_DEVICE static Span cubic(double source, std::int64_t inputs) {
    const double left = math::floor(source);
    const auto [a, b, c, d] = cubic_weights<double>(source - left);
    Span span{static_cast<std::int64_t>(left) - 1, static_cast<std::int64_t>(left) + 3, a, b, c, d};
    while (span.begin < 0) span = {span.begin + 1, span.end, span.first + span.second, span.third, span.others, 0};
    span.end = math::smaller(span.end, inputs);
    if (span.end <= span.begin + 3) span.third += span.others;
    if (span.end <= span.begin + 2) span.second += span.third;
    if (span.end <= span.begin + 1) span.first += span.second;
    return span;
  }
};

/// From [outer, size, inner] to [outer, places, inner], or for the gradient the other way.
struct ResampleGeometry : AlongAxis {
  std::int64_t places;
  const std::int32_t* lengths;  ///< Of the forward input, if the axis is time.
  Resampling rule;
  bool backward = false;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t read() const { return backward ? places : size; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t written() const { return backward ? size : places; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t length(std::int64_t o) const {
    return lengths != nullptr ? lengths[o] : size;
  }

  /// Calls `f(position, weight)` for each term of the written position `at`, where the input has `inputs` real ones.
  template <class F>
  TENSORLAB_HOST_DEVICE void for_each_term(std::int64_t at, std::int64_t inputs, const F& f) const {
    const std::int64_t outputs = rule.places(inputs);
    if (at >= (backward ? inputs : outputs)) return;
    if (!backward) {
      const Span span = rule.span(at, inputs, outputs);
      for (std::int64_t k = span.begin; k < span.end; ++k) f(k, span.weight(k));
      return;
    }
    std::int64_t place = 0;
    for (std::int64_t high = outputs; place < high;) {
      const std::int64_t middle = (place + high) / 2;
      if (rule.span(middle, inputs, outputs).end <= at) {
        place = middle + 1;
      } else {
        high = middle;
      }
    }
    for (; place < outputs; ++place) {
      const Span span = rule.span(place, inputs, outputs);
      if (span.begin > at) return;
      f(place, span.weight(at));
    }
  }
};

/// Along one axis, or in the plane of that axis and the next.
struct ResamplePass : ResampleGeometry {
  ResampleGeometry next{};  ///< It has no places if there is one axis.

  [[nodiscard]] bool is_planar() const { return next.places > 0; }
  /// The second axis, in the direction of the first.
  [[nodiscard]] ResampleGeometry across() const {
    ResampleGeometry geometry = next;
    geometry.backward = backward;
    return geometry;
  }
  /// If the first axis grows, there is less to do across before it than after it.
  [[nodiscard]] bool grows() const { return written() > read(); }
};

/// The last NaN, or else the first of the largest; -1 where the result is not real.
template <class T>
struct SpanArgmax {
  std::int64_t* out;
  const T* in;
  ResampleGeometry geometry;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t n, Fault& /*fault*/) const {
    const std::int64_t row = n / geometry.inner;
    const std::int64_t o = row / geometry.places;
    const T* const line = in + o * geometry.size * geometry.inner + n % geometry.inner;
    std::int64_t winner = -1;
    Compute<T> best = 0;
    geometry.for_each_term(row % geometry.places, geometry.length(o), [&, this](std::int64_t k, double /*weight*/) {
      const auto value = convert<Compute<T>>(line[k * geometry.inner]);
      if (winner < 0 || value > best || math::is_nan(value)) winner = k, best = value;
    });
    out[n] = winner;
  }
};

template <class T>
struct KernelCalls<op::Resample, T> : Calls<void(T*, const T*, ResamplePass)> {};
template <class T>
struct KernelCalls<op::SpanArgmax, T> : Calls<IndexCall<SpanArgmax<T>>> {};

}  // namespace detail
}  // namespace tensorlab
