// Batch normalisation, for any back end that has `channel_pass` and `for_each_index`.
#pragma once

#include <array>
#include <cmath>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/ops/activation/op.hpp"

namespace tensorlab {
namespace op {
struct BatchNorm {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

/// The map y = (x - mean) * scale + shift of each channel, as four rows of one array.
template <class A>
struct NormTable {
  static constexpr std::int64_t rows = 4;
  A* mean;
  A* scale;
  A* shift;
  A* inverse_deviation;

  NormTable(A* data, std::int64_t channels)
      : mean(data),
        scale(data != nullptr ? data + channels : nullptr),
        shift(data != nullptr ? data + 2 * channels : nullptr),
        inverse_deviation(data != nullptr ? data + 3 * channels : nullptr) {}
};

/// Replaces `count` numbers in the device's memory by their sums over all ranks. Null for a layer that works alone.
using SumOverRanks = void (*)(double* sums, std::int64_t count);

/// Two sums for each channel, then the number of values in each. Null `data` stands for none.
struct SharedSums {
  double* data;
  std::int64_t channels;

  [[nodiscard]] std::int64_t size() const { return 2 * channels + 1; }
  [[nodiscard]] TENSORLAB_HOST_DEVICE double count() const { return data[2 * channels]; }
  TENSORLAB_HOST_DEVICE void set(std::int64_t c, double first, double second, double count) const {
    data[2 * c] = first;
    data[2 * c + 1] = second;
    if (c == 0) data[2 * channels] = count;
  }
};

/// Parameters and running statistics may be null, except that evaluation needs the latter.
template <class T>
struct BatchNormForward {
  using A = Precise<T>;
  Frames frames;
  T* output;
  NormTable<A> table;
  const T* input;
  const A* weight;
  const A* bias;
  A* running_mean;
  A* running_variance;
  bool training;
  double momentum;
  double eps;
  Activation activation;
  SumOverRanks sum_over_ranks;

  TENSORLAB_HOST_DEVICE void set_channel(std::int64_t c, double mean, double variance) const {
    const double inverse = 1 / std::sqrt(variance + eps);
    table.mean[c] = static_cast<A>(mean);
    table.scale[c] = static_cast<A>(weight != nullptr ? weight[c] * inverse : inverse);
    table.shift[c] = bias != nullptr ? bias[c] : A(0);
    table.inverse_deviation[c] = static_cast<A>(inverse);
  }
};

/// The last step of the forward pass, from a table that is filled.
template <class T>
struct BatchNormMap {
  Frames frames;
  T* output;
  NormTable<Precise<T>> table;
  const T* input;
  Activation activation;
};

template <class T>
struct BatchNormBackward {
  using A = Precise<T>;
  Frames frames;
  T* grad_input;  ///< May be null, or `grad_output`.
  A* grad_weight;
  A* grad_bias;
  const T* grad_output;
  const T* input;
  NormTable<A> table;
  bool training;
  Activation activation;
  SumOverRanks sum_over_ranks;
};

namespace batch_norm_steps {

// Sums are taken about a pivot among the channel's own values, so that a large mean cannot cancel the variance away.
// The pivot is the median of three, since one value alone may be an outlier.
template <class T>
struct ChoosePivot {
  BatchNormForward<T> pass;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t c) const {
    using A = Precise<T>;
    const Frames& frames = pass.frames;
    std::int64_t b = 0;
    while (b < frames.batch && frames.length(b) * frames.width == 0) ++b;
    A pivot = 0;
    if (b < frames.batch) {
      const T* const column = pass.input + b * frames.time * frames.frame_size() + c;
      const std::int64_t rows = frames.length(b) * frames.width;
      const A x = column[rows * 5 / 17 * frames.channels];
      const A y = column[rows * 9 / 19 * frames.channels];
      const A z = column[rows * 17 / 23 * frames.channels];
      pivot = (x < y) == (y < z) ? y : (y < x) == (x < z) ? x : z;
    }
    pass.table.mean[c] = pivot;
  }
};

struct SumMoments {
  static constexpr int constants = 1;
  static constexpr int sums = 2;
  static constexpr bool writes = false;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V operator()(const std::array<V, 1>& pivot, std::array<V, 2>& total,
                                                      V x) const {
    x -= pivot[0];
    total[0] += x;
    total[1] = math::fma(x, x, total[1]);
    return x;
  }
};

template <class T>
struct UseBatchStatistics {
  BatchNormForward<T> pass;
  SharedSums shared;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t c, const std::array<double, 2>& total) const {
    const auto count = static_cast<double>(pass.frames.real_rows());
    const double pivot = pass.table.mean[c];
    if (shared.data == nullptr) return use(c, pivot, total[0], total[1], count);
    // Each rank has another pivot, so they add up sums about zero, for which double has the digits.
    shared.set(c, total[0] + count * pivot, total[1] + pivot * (2 * total[0] + count * pivot), count);
  }

  /// Once the ranks have added theirs.
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t c) const {
    use(c, 0, shared.data[2 * c], shared.data[2 * c + 1], shared.count());
  }

  TENSORLAB_HOST_DEVICE void use(std::int64_t c, double pivot, double sum, double squares, double count) const {
    using A = Precise<T>;
    const double offset = count > 0 ? sum / count : 0;
    const double mean = pivot + offset;
    const double variance = count > 0 ? math::relu(squares / count - offset * offset) : 0;
    pass.set_channel(c, mean, variance);
    // One bad batch must not leave NaN in the model, and one frame has no variance to learn from.
    if (pass.running_mean == nullptr || count < 2 || !math::is_finite(static_cast<A>(variance))) return;
    const double unbiased = variance * count / (count - 1);
    pass.running_mean[c] += static_cast<A>(pass.momentum * (mean - pass.running_mean[c]));
    pass.running_variance[c] += static_cast<A>(pass.momentum * (unbiased - pass.running_variance[c]));
  }
};

template <class T>
struct UseRunningStatistics {
  BatchNormForward<T> pass;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t c) const {
    pass.set_channel(c, pass.running_mean[c], pass.running_variance[c]);
  }
};

// The constants of the next three are the mean, the scale and the shift. Backward recomputes the result from them, to
// the bit, so the relu needs no saved output.

struct Normalise {
  static constexpr int constants = 3;
  static constexpr int sums = 0;
  static constexpr bool writes = true;
  bool relu;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V operator()(const std::array<V, 3>& map, std::array<V, 0>& /*sums*/,
                                                      V x) const {
    const V y = math::fma(x - map[0], map[1], map[2]);
    return relu ? math::relu(y) : y;
  }
};

struct SumGradients {
  static constexpr int constants = 3;
  static constexpr int sums = 2;
  static constexpr bool writes = false;
  bool relu;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V operator()(const std::array<V, 3>& map, std::array<V, 2>& total, V grad,
                                                      V x) const {
    x -= map[0];
    if (relu) grad = math::relu_gradient(grad, math::fma(x, map[1], map[2]));
    total[0] += grad;
    total[1] = math::fma(grad, x, total[1]);
    return grad;
  }
};

/// Two more constants: what reaches each x through the mean, and through the variance for each unit of x - mean.
struct InputGradient {
  static constexpr int constants = 5;
  static constexpr int sums = 0;
  static constexpr bool writes = true;
  bool relu;
  bool training;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V operator()(const std::array<V, 5>& map, std::array<V, 0>& /*sums*/, V grad,
                                                      V x) const {
    x -= map[0];
    if (relu) grad = math::relu_gradient(grad, math::fma(x, map[1], map[2]));
    return (training ? grad - math::fma(x, map[4], map[3]) : grad) * map[1];
  }
};

template <class T>
struct FinishGradients {
  using A = Precise<T>;
  BatchNormBackward<T> pass;
  A* through_mean;
  A* through_variance;
  SharedSums shared;

  TENSORLAB_HOST_DEVICE void operator()(std::int64_t c, const std::array<double, 2>& total) const {
    const auto count = static_cast<double>(pass.frames.real_rows());
    if (pass.grad_bias != nullptr) pass.grad_bias[c] = static_cast<A>(total[0]);
    if (pass.grad_weight != nullptr) pass.grad_weight[c] = static_cast<A>(total[1] * pass.table.inverse_deviation[c]);
    shared.data == nullptr ? use(c, total[0], total[1], count) : shared.set(c, total[0], total[1], count);
  }

  /// Once the ranks have added theirs.
  TENSORLAB_HOST_DEVICE void operator()(std::int64_t c) const {
    use(c, shared.data[2 * c], shared.data[2 * c + 1], shared.count());
  }

  TENSORLAB_HOST_DEVICE void use(std::int64_t c, double sum, double moment, double count) const {
    const double inverse = pass.table.inverse_deviation[c];
    through_mean[c] = static_cast<A>(sum / math::larger(1.0, count));
    through_variance[c] = static_cast<A>(moment * inverse * inverse / math::larger(1.0, count));
  }
};

/// Runs `sweep(finish)`, which takes the sums, and between ranks lets `finish` use those of all.
template <class Context, class Finish, class Sweep>
void sum_and_finish(Context& context, SumOverRanks sum_over_ranks, Finish finish, const Sweep& sweep) {
  const std::int64_t channels = finish.pass.frames.channels;
  if (sum_over_ranks == nullptr || channels == 0) return sweep(finish);
  finish.shared.channels = channels;
  const auto sums = context.template scratch<double>(finish.shared.size());
  finish.shared.data = sums.data();
  sweep(finish);
  sum_over_ranks(sums.data(), finish.shared.size());
  for_each_index(context, channels, finish);
}

}  // namespace batch_norm_steps

struct BatchNormKernel {
  template <class T, class Context>
  static void run(Context& context, const BatchNormForward<T>& pass) {
    using namespace batch_norm_steps;
    const auto& table = pass.table;
    if (pass.training) {
      for_each_index(context, pass.frames.channels, ChoosePivot<T>{pass});
      sum_and_finish(context, pass.sum_over_ranks, UseBatchStatistics<T>{pass, {}}, [&](const auto& finish) {
        channel_pass(context, pass.frames, SumMoments{}, {table.mean}, finish, pass.output, pass.input);
      });
    } else {
      for_each_index(context, pass.frames.channels, UseRunningStatistics<T>{pass});
    }
    run(context, BatchNormMap<T>{pass.frames, pass.output, table, pass.input, pass.activation});
  }

  template <class T, class Context>
  static void run(Context& context, const BatchNormMap<T>& pass) {
    channel_pass(context, pass.frames, batch_norm_steps::Normalise{pass.activation == Activation::relu},
                 {pass.table.mean, pass.table.scale, pass.table.shift}, NothingToFinish{}, pass.output, pass.input);
  }

  template <class T, class Context>
  static void run(Context& context, const BatchNormBackward<T>& pass) {
    using namespace batch_norm_steps;
    const auto& table = pass.table;
    const bool relu = pass.activation == Activation::relu;
    const auto through_mean = context.template scratch<Precise<T>>(pass.frames.channels);
    const auto through_variance = context.template scratch<Precise<T>>(pass.frames.channels);
    sum_and_finish(context, pass.sum_over_ranks,
                   FinishGradients<T>{pass, through_mean.data(), through_variance.data(), {}}, [&](const auto& finish) {
                     channel_pass(context, pass.frames, SumGradients{relu}, {table.mean, table.scale, table.shift},
                                  finish, pass.grad_input, pass.grad_output, pass.input);
                   });
    if (pass.grad_input == nullptr) return;
    channel_pass(context, pass.frames, InputGradient{relu, pass.training},
                 {table.mean, table.scale, table.shift, through_mean.data(), through_variance.data()},
                 NothingToFinish{}, pass.grad_input, pass.grad_output, pass.input);
  }
};

template <class T>
struct KernelCalls<op::BatchNorm, T>
    : Calls<void(BatchNormForward<T>), void(BatchNormMap<T>), void(BatchNormBackward<T>)> {};

}  // namespace detail
}  // namespace tensorlab
