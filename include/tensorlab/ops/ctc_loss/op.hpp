// The CTC loss: its tags, geometry and the arithmetic that both back ends share.
//
// The states of an utterance with L labels come in L + 1 pairs: pair i is the blank before label i, and that label.
// The forward recursion holds probabilities as mantissa and exponent, so it needs no log and cannot underflow. It
// also notes what share of each sum came from which term. Occupancies then follow from those shares alone: the one
// unit of probability at the last frame is handed back frame by frame, in plain numbers from 0 to 1.
#pragma once

#include <cstdint>
#include <numbers>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/math.hpp"
#include "tensorlab/base/view.hpp"
#include "tensorlab/ops/loss/reduction.hpp"

namespace tensorlab {

namespace op {

struct CtcLoss {
  static constexpr auto numbers = detail::Numbers::floating;

  struct Geometry {
    Frames logits;  ///< [batch, time, classes]
    Frames labels;  ///< [batch, most labels]
    std::int64_t blank;
    Reduction reduction;
    bool zero_infinity;
    bool for_backward;
  };
  struct Bytes {
    std::int64_t saved;
    std::int64_t workspace;
  };
  template <class T>
  struct Arguments {
    Geometry geometry;
    const T* logits;
    Precise<T>* loss;
    std::int64_t* no_path_count;
    std::uint8_t* saved;
    std::uint8_t* workspace;
  };
  // bytes<T>(Geometry) -> Bytes
  // run(Arguments<T>, const Label* labels)
};

/// run(T* grad_logits, const Precise<T>* grad_loss, const T* logits, uint8_t* saved, CtcLoss::Geometry)
struct CtcLossBackward {
  static constexpr auto numbers = detail::Numbers::floating;
};

}  // namespace op

namespace detail::ctc {

using Geometry = op::CtcLoss::Geometry;

/// Lays arrays out one after another in a block of memory. Without a block it only counts bytes.
class Arena {
 public:
  explicit Arena(std::uint8_t* block = nullptr) : block_(block) {}

  template <class T>
  T* take(std::int64_t count) {
    T* const array = block_ != nullptr ? reinterpret_cast<T*>(block_ + bytes_) : nullptr;
    bytes_ += round_up(count * static_cast<std::int64_t>(sizeof(T)), 64);
    return array;
  }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  std::uint8_t* block_;
  std::int64_t bytes_ = 0;
};

/// A Layout is constructed from an Arena and the geometry, and takes its arrays there.
template <class Layout>
Layout laid_out(std::uint8_t* block, const Geometry& geometry) {
  Arena arena(block);
  return Layout(arena, geometry);
}

template <class Layout>
std::int64_t bytes_of(const Geometry& geometry) {
  Arena arena;
  [[maybe_unused]] const Layout layout(arena, geometry);
  return arena.bytes();
}

/// Checks a label before it is narrowed. A bad one is reported and read as the blank.
struct LabelCheck {
  std::int64_t classes;
  std::int64_t blank;
  Fault* fault;
  const char* out_of_range = "ctc_loss: label {} of utterance {} is {}, but the logits have {} classes";
  const char* is_blank = "ctc_loss: label {} of utterance {} is {}, which is the blank";

  template <class Label>
  TENSORLAB_HOST_DEVICE std::int32_t operator()(Label label, std::int64_t b, std::int64_t i) const {
    const auto value = static_cast<std::int64_t>(label);
    if (value >= 0 && value < classes && value != blank) return static_cast<std::int32_t>(value);
    fault->report(value == blank ? is_blank : out_of_range, i, b, value, classes);
    return static_cast<std::int32_t>(blank);
  }
};

/// mantissa * 2^exponent, with a mantissa of at least 1. An exponent of minus infinity means zero.
template <class V>
struct alignas(2 * sizeof(V)) Wide {
  V mantissa, exponent;
};

template <class P>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE Wide<P> wide_zero() {
  return {P(0), -math::infinity<P>};
}

/// A frame's log-softmax is (logit - largest) - log_sum. Kept apart, the two lose nothing to a large common offset.
template <class P>
struct alignas(2 * sizeof(P)) Normaliser {
  P largest, log_sum;

  TENSORLAB_ALSO_SIMD
  template <class V>
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V log_probability(V logit) const {
    return (logit - V(largest)) - V(log_sum);
  }

  TENSORLAB_ALSO_SIMD
  template <class V>
  [[nodiscard]] TENSORLAB_HOST_DEVICE TENSORLAB_INLINE Wide<V> probability(V logit) const {
    const V bits = log_probability(logit) * V(std::numbers::log2e_v<P>);
    const V whole = math::floor(bits);
    // For a logit of minus infinity the fraction is NaN, which `larger` drops.
    return {math::exp2(math::larger(bits - whole, V(0))), whole};
  }
};

/// a + b. `share` gets a / (a + b), or 0 if both are zero.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE Wide<V> add(const Wide<V>& a, const Wide<V>& b, V& share) {
  using Bits = math::ExponentBits<V>;
  const V exponent = math::larger(a.exponent, b.exponent);
  const V first = a.mantissa * Bits::power_of_two(a.exponent - exponent);
  const V sum = first + b.mantissa * Bits::power_of_two(b.exponent - exponent);
  share = first / math::larger(sum, V(1));
  return {sum, exponent};
}

/// a * b, with its mantissa below 2.
TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE Wide<V> multiply(const Wide<V>& a, const Wide<V>& b) {
  using Bits = math::ExponentBits<V>;
  const V product = a.mantissa * b.mantissa;
  const V carry = Bits::exponent(product);
  return {product * Bits::power_of_two(-carry), a.exponent + b.exponent + carry};
}

/// Of all that enters a pair's blank and its label in one frame, the share that was in that state already.
template <class V>
struct alignas(2 * sizeof(V)) Shares {
  V blank, label;
};

/// Takes a pair through one frame. `before` is the previous pair's label, which may skip the blank if they differ.
TENSORLAB_ALSO_SIMD
template <class V, class Condition>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE Shares<V> advance(Wide<V>& blank, Wide<V>& label, const Wide<V>& before,
                                                         Condition differs, const Wide<V>& blank_probability,
                                                         const Wide<V>& label_probability) {
  Shares<V> shares;
  const Wide<V> into_blank = add(blank, before, shares.blank);
  const Wide<V> from_earlier{math::where(differs, into_blank.mantissa, blank.mantissa),
                             math::where(differs, into_blank.exponent, blank.exponent)};
  label = multiply(add(label, from_earlier, shares.label), label_probability);
  blank = multiply(into_blank, blank_probability);
  return shares;
}

/// Takes a pair's occupancies back through that frame. Returns what goes to the previous pair's label.
TENSORLAB_ALSO_SIMD
template <class V, class Condition>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V retreat(V& blank, V& label, Condition differs, const Shares<V>& shares) {
  const V entered = label * (V(1) - shares.label);
  const V through_blank = blank + math::where(differs, entered, V(0));
  label = label * shares.label;
  blank = through_blank * shares.blank + math::where(differs, V(0), entered);
  return through_blank * (V(1) - shares.blank);
}

template <class P>
struct Outcome {
  P loss;
  /// The loss's factor in the result. It is 0 without a path and NaN for NaN logits, and is then the gradient too.
  P weight;

  [[nodiscard]] TENSORLAB_HOST_DEVICE bool has_gradient() const { return weight > 0; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE bool has_no_path() const { return weight == 0; }
  /// What it adds to a sum or a mean.
  [[nodiscard]] TENSORLAB_HOST_DEVICE P term() const { return has_no_path() ? loss : loss * weight; }
};

/// `total` is the probability of all paths of utterance b.
template <class P>
TENSORLAB_HOST_DEVICE Outcome<P> outcome_of(const Wide<P>& total, bool saw_nan, const Geometry& geometry,
                                            std::int64_t b) {
  if (saw_nan) return {std::numeric_limits<P>::quiet_NaN(), std::numeric_limits<P>::quiet_NaN()};
  if (total.exponent == -math::infinity<P>) return {geometry.zero_infinity ? P(0) : math::infinity<P>, 0};
  const double loss = -(math::log(static_cast<double>(total.mantissa)) + total.exponent * std::numbers::ln2);
  std::int64_t terms = geometry.reduction == Reduction::batchmean ? geometry.logits.batch : 1;
  if (geometry.reduction == Reduction::mean) {
    terms = geometry.logits.batch * math::larger<std::int64_t>(geometry.labels.length(b), 1);
  }
  return {static_cast<P>(math::larger(loss, 0.0)), 1 / static_cast<P>(terms)};
}

}  // namespace detail::ctc

namespace detail {

/// What the kernel's `bytes` gives. The prebuilt libraries define it.
template <class T, class Backend>
TENSORLAB_SHARED op::CtcLoss::Bytes prebuilt_ctc_bytes(const op::CtcLoss::Geometry& geometry);

template <class T, class... Label>
Calls<void(op::CtcLoss::Arguments<T>, const Label*)...> ctc_calls(Types<Label...> /*labels*/);

template <class T>
struct KernelCalls<op::CtcLoss, T> : Calls<decltype(ctc_calls<T>(IntegerTypes{}))> {};
template <class T>
struct KernelCalls<op::CtcLossBackward, T>
    : Calls<void(T*, const Precise<T>*, const T*, std::uint8_t*, op::CtcLoss::Geometry)> {};

}  // namespace detail
}  // namespace tensorlab
