// An exponential moving average of a model's weights.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensorlab/nn/state.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab {
namespace detail {

struct MoveTowards {
  static constexpr const char* name = "MovingAverage";
  static constexpr auto numbers = Numbers::floating;
  double share;

  /// Equal weights are set apart, so that an infinite one stays as it is.
  TENSORLAB_ALSO_SIMD
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V from, V to) const {
    return math::where(from == to, to, from + (to - from) * V(share));
  }
};

template <class T>
struct KernelCalls<MoveTowards, T> : Calls<MapCall<MoveTowards, T, T, T>> {};

}  // namespace detail

namespace optim {

struct MovingAverageOptions {
  double decay = 0.999;
};

/// Keeps `average`, a second model such as nn::clone(model), at the moving average of `model`. Being a model, it can
/// be evaluated, saved and loaded like any other; load it after this constructor, which copies `model` into it.
/// Buffers, such as batch norm's statistics, are copied at each update. It holds handles, so both models may be moved.
class MovingAverage {
 public:
  template <class Module>
  MovingAverage(Module& average, const Module& model, const MovingAverageOptions& options = {}) {
    set_decay(options.decay);
    nn::copy_state(average, model);
    const detail::StateEntries sources = detail::tensor_entries(model);
    nn::for_each_tensor(average, [&, this]<class X>(const std::string& key, const X& tensor) {
      updates_.emplace_back([own = tensor.detach(), source = TensorOf<X>(sources.at(key).tensor),
                             revision = sources.at(key).tensor->revision](double share) {
        detail::check_revision("MovingAverage", source.handle(), revision);
        if constexpr (detail::ParameterTensor<X>) {
          detail::begin_write("MovingAverage", own);
          detail::map_into<detail::MoveTowards>(own, detail::MoveTowards{share}, own, source);
        } else {
          own.copy_(source);
        }
      });
    });
  }

  /// average = decay * average + (1 - decay) * model. Call it after each step. It never waits.
  void update() const {
    graph_watch_.read(decay_);
    for (const auto& update_one : updates_) update_one(1 - decay_);
  }

  /// For a decay that starts low.
  void set_decay(double decay) {
    if (!(decay >= 0 && decay <= 1)) detail::fail("MovingAverage: decay must be from 0 to 1, not ", decay);
    decay_ = decay;
  }

 private:
  double decay_ = 0;
  std::vector<std::function<void(double)>> updates_;
  detail::GraphWatch graph_watch_;
};

}  // namespace optim
}  // namespace tensorlab
