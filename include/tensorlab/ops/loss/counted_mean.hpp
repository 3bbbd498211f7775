// Under data parallelism, a mean in a loss remembers what it is over. distributed/mean_weights.hpp weights it by that.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/elementwise/map.hpp"

namespace tensorlab::detail {

/// How many distributed::DataParallel objects there are. Without one, no mean is counted.
TENSORLAB_SHARED inline std::atomic<int> mean_counters{0};

/// A mean over nothing is NaN, which must not hide the other ranks' losses.
struct ZeroIfUncounted {
  static constexpr const char* name = "mean";
  static constexpr auto numbers = Numbers::precise;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V count, V value) const {
    return math::where(count == V(0), V(0), value);
  }
};

template <class T>
struct KernelCalls<ZeroIfUncounted, T> : Calls<MapCall<ZeroIfUncounted, T, T, T>> {};

/// What turns a rank's `share` of a mean into its part of the total count.
struct ShareRatio {
  static constexpr const char* name = "mean";
  static constexpr auto numbers = Numbers::precise;

  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V count, V total, V share) const {
    return math::where(count == V(0), V(0), count / total / share);
  }
};

template <class T>
struct KernelCalls<ShareRatio, T> : Calls<MapCall<ShareRatio, T, T, T, T>> {};

/// The tensor that a mean was taken of.
struct MeanSource {
  explicit MeanSource(const Shape& shape = {}, bool plain = false)
      : rows(shape.empty() ? 1 : shape[0]), is_plain(plain) {}

  std::int64_t rows;
  bool is_plain;  ///< Whether it is a Tensor that the user gave to `mean`.
};

template <class Device>
struct CountedMean {
  using Number = Tensor<double, Device>;

  /// Those of this thread whose graphs may still be alive, oldest first.
  TENSORLAB_SHARED static std::vector<std::weak_ptr<CountedMean>>& recent() {
    static thread_local std::vector<std::weak_ptr<CountedMean>> means;
    return means;
  }

  Number count, value;
  MeanSource source;
  const Node* node = nullptr;                     ///< Which owns this.
  std::function<Number(const Number&)> reweight;  ///< If it is set, the mean's gradient goes through it.
};

/// `mean`, which is a mean over `count` things. That is an integer, or a tensor without axes.
template <class T, class Device, class Count>
Tensor<T, Device> counted_mean(const Tensor<T, Device>& mean, [[maybe_unused]] const Count& count,
                               [[maybe_unused]] const MeanSource& source) {
  if constexpr (std::is_floating_point_v<T> && !is_meta<Device>) {
    if (mean_counters == 0 || !needs_gradient(mean)) return mean;
    const auto counted = std::make_shared<CountedMean<Device>>();
    if constexpr (std::is_integral_v<Count>) {
      counted->count = filled<double, Device>({}, static_cast<double>(count));
    } else {
      counted->count = cast<double>(count.detach());
    }
    counted->source = source;
    counted->value = allocate<double, Device>({});
    map_into<ZeroIfUncounted>(counted->value, ZeroIfUncounted{}, counted->count, cast<double>(mean.detach()));
    Tensor<T, Device> result = cast<T>(counted->value).clone();  // the user may write to it in place
    const auto backward = [counted](const Tensor<T, Device>& grad) {
      return counted->reweight ? cast<T>(counted->reweight(cast<double>(grad))) : grad;
    };
    attach_gradient("mean", result, backward, mean);
    set_second_order(result.handle(), SecondOrder::composed);
    counted->node = result.handle()->node.get();
    auto& recent = CountedMean<Device>::recent();
    if (recent.size() == recent.capacity()) std::erase_if(recent, [](const auto& other) { return other.expired(); });
    recent.push_back(counted);
    return result;
  } else {
    return mean;
  }
}

}  // namespace tensorlab::detail
