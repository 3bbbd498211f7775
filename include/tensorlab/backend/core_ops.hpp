// The few ops that Tensor and Padded themselves need.
#pragma once

#include <cstdint>
#include <utility>

#include "tensorlab/backend/portable.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/view.hpp"

namespace tensorlab {
namespace op {

// `only_stores` marks ops that need no bf16 hardware.

/// run(View<T> out, T value)
struct Fill {
  static constexpr auto numbers = detail::Numbers::all;
  static constexpr bool only_stores = true;
};

/// run(View<T> out, View<const T> in), both of one shape
/// run(out, in, other_out, other_in): two such copies, whose outputs may lie between each other
struct Copy {
  static constexpr auto numbers = detail::Numbers::all;
  static constexpr bool only_stores = true;
};

/// run(U* out, const T* in, count), for any dtype U
struct Cast {
  static constexpr auto numbers = detail::Numbers::all;
  static constexpr bool only_stores = true;
};

/// run(View<T> out, View<const T> in): out += in
/// run(View<T> out, View<const T> in, Unscale, bool adds): out = Unscale(in), or out += Unscale(in)
struct Accumulate {
  static constexpr auto numbers = detail::Numbers::differentiable;
  static constexpr bool only_stores = true;
};

/// run(T* data, Frames, T value): writes `value` to the padding, and touches nothing else
struct Mask {
  static constexpr auto numbers = detail::Numbers::all;
  static constexpr bool only_stores = true;
};

/// Calls a rule, such as those below, for each utterance.
struct Lengths {
  static constexpr auto numbers = detail::Numbers::integer;
};

}  // namespace op

namespace detail {

struct Plus {
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return a + b;
  }
};

/// Divides by a loss scale. An overflow becomes NaN, which no clipping can turn into a finite gradient.
struct Unscale {
  const double* on_device;  ///< The scale; null if it is `on_host`.
  double on_host;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V scaled) const {
    return scaled / V(on_device != nullptr ? *on_device : on_host) + scaled * V(0);
  }
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V sum, V scaled) const {
    return sum + (*this)(scaled);
  }
};

/// Casts lengths to int32. The check comes first, so that a huge value cannot wrap into range.
template <class T>
struct CheckedLengths {
  std::int32_t* out;
  const T* in;
  std::int64_t time;
  const char* problem = "Padded: utterance {} has length {}, but the batch holds 0 to {} frames";

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t b, Fault& fault) const {
    const auto length = convert<std::int64_t>(in[b]);
    const std::int64_t clamped = length < 0 ? 0 : (length > time ? time : length);
    if (clamped != length) fault.report(problem, b, length, time);
    out[b] = static_cast<std::int32_t>(clamped);
  }
};

struct EqualLengths {
  const std::int32_t* a;
  const std::int32_t* b;
  const char* problem =
      "Padded: two operands need equal lengths, but utterance {} has {} frames and {}; see match_lengths";

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t row, Fault& fault) const {
    if (a[row] != b[row]) fault.report(problem, row, a[row], b[row]);
  }
};

/// The kernel of op::Accumulate on any back end that has `map_elements`.
struct AccumulateKernel {
  template <class T, class Context>
  static void run(Context& context, const View<T>& out, const View<const T>& in) {
    map_elements(context, std::true_type{}, Plus{}, out, View<const T>{out.data, out.shape, out.strides}, in);
  }

  template <class T, class Context>
  static void run(Context& context, const View<T>& out, const View<const T>& in, const Unscale& rule, bool adds) {
    if (!adds) return map_elements(context, std::true_type{}, rule, out, in);
    map_elements(context, std::true_type{}, rule, out, View<const T>{out.data, out.shape, out.strides}, in);
  }
};

template <class T, class... U>
Calls<void(U*, const T*, std::int64_t)...> casts_to(Types<U...> /*targets*/);

template <class T>
struct KernelCalls<op::Fill, T> : Calls<void(View<T>, T)> {};
template <class T>
struct KernelCalls<op::Copy, T>
    : Calls<void(View<T>, View<const T>), void(View<T>, View<const T>, View<T>, View<const T>)> {};
template <class T>
struct KernelCalls<op::Cast, T> : Calls<decltype(casts_to<T>(AllTypes{}))> {};
template <class T>
struct KernelCalls<op::Accumulate, T>
    : Calls<void(View<T>, View<const T>), void(View<T>, View<const T>, Unscale, bool)> {};
template <class T>
struct KernelCalls<op::Mask, T> : Calls<void(T*, Frames, T)> {};
template <class T>
struct KernelCalls<op::Lengths, T>
    : Calls<IndexCall<CheckedLengths<T>>, CallsIf<std::is_same_v<T, std::int32_t>, IndexCall<EqualLengths>>> {};

}  // namespace detail
}  // namespace tensorlab
