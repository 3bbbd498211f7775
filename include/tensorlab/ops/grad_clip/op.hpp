// Ops over the gradients of many parameters at once: their table, tags and shared arithmetic.
#pragma once

#include <array>
#include <cstdint>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/fault.hpp"
#include "tensorlab/base/math.hpp"

namespace tensorlab {
namespace detail {

/// Where one parameter's arrays lie. All are dense with the same strides, so kernels treat them as flat.
template <class T>
struct ParameterEntry {
  T* grad = nullptr;
  std::int64_t count = 0;
  std::int64_t first_chunk = 0;
  // Null unless the op is an optimizer's update.
  T* value = nullptr;
  std::array<T*, 3> state{};
  std::int64_t* step = nullptr;
  double lr_scale = 1;
  double weight_decay = 0;
  std::uint16_t* prepared = nullptr;  ///< A copy of `value` in half or bf16, which an update keeps right.
  bool is_half = false;

  friend bool operator==(const ParameterEntry&, const ParameterEntry&) = default;
};

/// Entries in the device's memory. Each is cut into chunks, so that one launch shares out all of them evenly.
template <class T>
struct ParameterTable {
  static constexpr std::int64_t chunk_size = 4096;

  struct Chunk {
    std::int64_t entry, offset, count;
  };

  const ParameterEntry<T>* entries = nullptr;
  std::int64_t size = 0;
  std::int64_t chunks = 0;

  [[nodiscard]] TENSORLAB_HOST_DEVICE Chunk chunk(std::int64_t index) const {
    std::int64_t low = 0;
    for (std::int64_t high = size; high - low > 1;) {
      const std::int64_t middle = (low + high) / 2;
      (entries[middle].first_chunk <= index ? low : high) = middle;
    }
    const std::int64_t offset = (index - entries[low].first_chunk) * chunk_size;
    const std::int64_t rest = entries[low].count - offset;
    return {low, offset, rest < chunk_size ? rest : chunk_size};
  }
};

/// A model's gradient norm, as one sum of squares for each of its tables, in the device's memory.
struct SquareSums {
  const double* sums = nullptr;
  std::int64_t count = 0;

  [[nodiscard]] TENSORLAB_HOST_DEVICE double norm() const {
    double total = 0;
    for (std::int64_t i = 0; i < count; ++i) total += sums[i];
    return math::sqrt(total);
  }
};

}  // namespace detail

namespace op {

/// run(double* sum, double* workspace [chunks], ParameterTable<T>, bool nan_after_fault): the sum of all squared
/// gradients, with the same bits on every run
struct GradSquareSum {
  static constexpr auto numbers = detail::Numbers::precise;
};

/// run(ParameterTable<T>, SquareSums, max_norm, double* norm or null)
struct ClipGradNorm {
  static constexpr auto numbers = detail::Numbers::precise;
};

/// run(ParameterTable<T>, T limit)
struct ClipGradValue {
  static constexpr auto numbers = detail::Numbers::precise;
};

}  // namespace op

namespace detail {

/// PyTorch's factor. NaN stays NaN.
TENSORLAB_HOST_DEVICE inline double clip_factor(double norm, double max_norm) {
  const double factor = max_norm / (norm + 1e-6);
  return factor > 1 ? 1 : factor;
}

template <class T>
struct ScaleBy {
  T factor;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V grad) const {
    return grad * V(factor);
  }
};

/// NaN stays NaN.
template <class T>
struct ClampTo {
  T limit;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V grad) const {
    return math::where(grad > V(limit), V(limit), math::larger(V(-limit), grad));
  }
};

template <class T>
struct KernelCalls<op::GradSquareSum, T> : Calls<void(double*, double*, ParameterTable<T>, bool)> {};
template <class T>
struct KernelCalls<op::ClipGradNorm, T> : Calls<void(ParameterTable<T>, SquareSums, double, double*)> {};
template <class T>
struct KernelCalls<op::ClipGradValue, T> : Calls<void(ParameterTable<T>, T)> {};

}  // namespace detail
}  // namespace tensorlab
