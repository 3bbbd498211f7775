// Masks of random runs along an axis, as SpecAugment and wav2vec2 use them.
#pragma once

#include <cmath>
#include <cstdint>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/ops/random.hpp"

namespace tensorlab {
namespace op {

struct RandomSpans {
  static constexpr auto numbers = detail::Numbers::logical;
};

}  // namespace op

/// A row of n positions gets `rate * n` spans, rounded up or down at random, but at least `count`. They may overlap.
struct RandomSpansOptions {
  std::int64_t count = 1;
  double rate = 0;
  std::int64_t min_width = 0;  ///< Each width from this to `max_width` is as likely.
  std::int64_t max_width = 0;
  double max_share = 1;  ///< No span is wider than this share of its row.
};

namespace detail {

struct SpanMask {
  bool* out;
  const float* draws;  ///< For each row: one for the count, then a width and a start for each span.
  std::int64_t draws_in_row;
  Frames rows;
  RandomSpansOptions options;

  /// A uniform draw as a whole number below `count`.
  TENSORLAB_HOST_DEVICE static std::int64_t below(float draw, std::int64_t count) {
    return static_cast<std::int64_t>(static_cast<double>(draw) * static_cast<double>(count));
  }

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const std::int64_t b = i / rows.time, position = i - b * rows.time, length = rows.length(b);
    const float* const draw = draws + b * draws_in_row;
    // Apart from the draw, so that no compiler fuses the two and rounds otherwise than another.
    const auto by_rate = static_cast<float>(options.rate * static_cast<double>(length));
    const auto drawn = static_cast<std::int64_t>(static_cast<double>(by_rate) + draw[0]);
    const std::int64_t count = math::larger(drawn, options.count);
    const std::int64_t widest =
        math::smaller(options.max_width, static_cast<std::int64_t>(options.max_share * static_cast<double>(length)));
    const std::int64_t narrowest = math::smaller(options.min_width, widest);
    bool covered = false;
    for (std::int64_t span = 0; span < count; ++span) {
      const std::int64_t width = narrowest + below(draw[1 + 2 * span], widest - narrowest + 1);
      const std::int64_t start = below(draw[2 + 2 * span], length - width + 1);
      covered = covered || (position >= start && position < start + width);
    }
    out[i] = covered;
  }
};

template <class T>
struct KernelCalls<op::RandomSpans, T> : Calls<IndexCall<SpanMask>> {};

}  // namespace detail

/// A mask that broadcasts to x [batch, ...], and is true in random spans along `axis`, other ones for each row. Along
/// the time of a Padded they lie within each row's length. It is the same on every device.
template <Operand X>
Tensor<bool, DeviceOf<X>> random_spans(const X& x, Axis axis, const RandomSpansOptions& options) {
  using Device = DeviceOf<X>;
  if constexpr (gate<op::RandomSpans, bool, Device>()) {
    axis = detail::wrap_axis("random_spans", axis, x.shape());
    if (axis == 0) detail::fail<ShapeError>("random_spans: axis 0 of ", x.shape(), " is the batch");
    if (options.count < 0 || options.min_width < 0 || options.max_width < options.min_width) {
      detail::fail("random_spans: count (", options.count, ") and min_width (", options.min_width,
                   ") must be at least 0, and max_width (", options.max_width, ") at least min_width");
    }
    if (!(options.rate >= 0 && options.rate <= 1 && options.max_share >= 0 && options.max_share <= 1)) {
      detail::fail("random_spans: rate (", options.rate, ") and max_share (", options.max_share, ") must be 0 to 1");
    }
    const std::int64_t size = x.size(axis);
    const auto most = std::max(options.count, static_cast<std::int64_t>(options.rate * static_cast<double>(size)) + 2);
    const auto draws = rand<float, Device>({x.size(0), 1 + 2 * most});
    Shape shape = x.shape();
    for (int other = 1; other < shape.rank(); ++other) shape[other] = other == axis ? size : 1;
    auto mask = detail::allocate<bool, Device>(shape);
    const Frames rows{.batch = x.size(0), .time = size, .lengths = axis == 1 ? detail::lengths_of(x).data() : nullptr};
    launch<op::RandomSpans, bool, Device>(mask.numel(),
                                          detail::SpanMask{mask.data(), draws.data(), draws.size(1), rows, options});
    return mask;
  }
  return {};
}

}  // namespace tensorlab
