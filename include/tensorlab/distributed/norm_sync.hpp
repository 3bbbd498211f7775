// Batch norm's sums over all ranks, those without a batch included.
#pragma once

#include <map>
#include <string>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/distributed/group.hpp"
#include "tensorlab/nn/module.hpp"

namespace tensorlab::detail {

/// A rank without a batch runs no model, so the others tell it of each sum, and it adds zeros.
class NormSync {
 public:
  /// Whether any rank is without a batch in this step.
  TENSORLAB_SHARED static inline bool has_listeners = false;

  /// Says whether the model has a layer that is now synchronised.
  template <class Model>
  static bool set(Model& model, bool is_wanted) {
    bool has_any = false;
    auto visit = [&]<class Layer>(const std::string& /*key*/, [[maybe_unused]] Layer& layer) {
      if constexpr (requires { layer.sum_over_ranks; }) {
        using Device = DeviceOf<decltype(layer.running_mean)>;
        layer.sum_over_ranks = is_wanted ? &announce_and_sum<Device> : nullptr;
        stand_ins()[number<Device>] = &add_zeros<Device>;
        has_any = is_wanted;
      }
    };
    walk(model, visit);
    return has_any;
  }

  /// Ends a forward or backward pass. A rank without a batch stays here until the others have ended theirs.
  static void end_pass() {
    while (has_listeners) {
      const RankValues announced = std::ranges::max(rendezvous(occasion));
      if (announced[0] == 0) return;
      stand_ins().at(static_cast<int>(announced[1]))(static_cast<std::int64_t>(announced[0]));
    }
  }

 private:
  static constexpr const char* occasion = "a synchronised batch norm";
  template <class Device>
  static constexpr int number = std::is_same_v<Device, Cpu> ? -1 : Device::slot;

  TENSORLAB_SHARED static std::map<int, void (*)(std::int64_t)>& stand_ins() {
    static std::map<int, void (*)(std::int64_t)> by_device;
    return by_device;
  }

  template <class Device>
  static void sum(double* sums, std::int64_t count) {
    exchange<op::AllReduce, double, Device>(sums, count, distributed::ReduceOp::sum, Completion::now);
  }

  template <class Device>
  static void announce_and_sum(double* sums, std::int64_t count) {
    if (has_listeners) rendezvous(occasion, {static_cast<double>(count), number<Device>});
    sum<Device>(sums, count);
  }

  template <class Device>
  static void add_zeros(std::int64_t count) {
    sum<Device>(filled<double, Device>({count}, 0).data(), count);
  }
};

}  // namespace tensorlab::detail
