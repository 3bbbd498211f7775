// Rearrangements along one axis, as a rule from a position of the result to one of the input. Over the time of a
// Padded the rule sees each utterance's own length.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "tensorlab/ops/gather/picks.hpp"
#include "tensorlab/ops/ranges.hpp"
#include "tensorlab/ops/reduce/ragged_axis.hpp"

namespace tensorlab::detail {

struct Remap {
  /// The first four are PadMode.
  enum class Kind : std::uint8_t { constant, reflect, replicate, circular, flip, repeat_each };
  Kind kind;
  std::int64_t before = 0;  ///< For repeat_each, the number of repeats.
  std::int64_t after = 0;

  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t places(std::int64_t size) const {
    if (size == 0 && kind != Kind::constant) return 0;
    return kind == Kind::repeat_each ? size * before : math::larger<std::int64_t>(size + before + after, 0);
  }

  /// Out of range where the result takes the filler.
  [[nodiscard]] TENSORLAB_HOST_DEVICE std::int64_t source(std::int64_t place, std::int64_t size) const {
    const std::int64_t at = place - before;
    switch (kind) {
      case Kind::reflect: {
        const std::int64_t period = math::larger<std::int64_t>(2 * (size - 1), 1);
        const std::int64_t phase = (at < 0 ? -at : at) % period;
        return math::smaller(phase, period - phase);
      }
      case Kind::replicate:
        return math::smaller(math::larger<std::int64_t>(at, 0), size - 1);
      case Kind::circular:
        return (at % size + size) % size;
      case Kind::flip:
        return size - 1 - place;
      case Kind::repeat_each:
        return place / before;
      default:
        return at < size ? at : -1;
    }
  }
};

struct RemapSources {
  static constexpr auto numbers = Numbers::integer;
  std::int64_t* out;  ///< [batch or 1, count]
  std::int64_t count;
  std::int64_t size;
  const std::int32_t* lengths;
  Remap rule;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t i, Fault& /*fault*/) const {
    const std::int64_t length = lengths != nullptr ? lengths[i / count] : size;
    const std::int64_t place = i % count;
    out[i] = length > 0 && place < rule.places(length) ? rule.source(place, length) : -1;
  }
};

template <class T>
struct KernelCalls<RemapSources, T> : Calls<CallsIf<std::is_same_v<T, std::int64_t>, IndexCall<RemapSources>>> {};

template <Operand X>
Like<X> remap(const char* op, const X& x, int axis, const Remap& rule, DtypeOf<X> filler = DtypeOf<X>(0)) {
  using Device = DeviceOf<X>;
  axis = working_axis(op, axis, x.shape(), PaddedOperand<X>);
  const bool by_utterance = PaddedOperand<X> && axis == 1;
  const std::int64_t count = rule.places(x.size(axis));
  if (by_utterance && count > std::numeric_limits<std::int32_t>::max()) {
    fail<ShapeError>(op, ": the Padded ", x.shape(), " would get ", count, " frames; they must stay below 2^31");
  }
  Shape shape = along(x.dim(), axis, count);
  if (by_utterance) shape[0] = x.size(0);
  const auto sources = allocate<std::int64_t, Device>(shape);
  auto lengths = lengths_of(x);
  launch<RemapSources, std::int64_t, Device>(
      sources.numel(),
      RemapSources{sources.data(), count, x.size(axis), by_utterance ? lengths.data() : nullptr, rule});
  auto result = Picks<Device>({op}, x.shape(), axis, sources).take(values_of(x), filler);
  if (by_utterance && count != x.size(1)) lengths = mapped_lengths(lengths, rule);
  if constexpr (PaddedOperand<X>) {
    if (rule.kind == Remap::Kind::constant) result = masked(std::move(result), lengths);
  }
  return rewrap<X>(std::move(result), lengths);
}

}  // namespace tensorlab::detail
