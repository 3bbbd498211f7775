// Weights each mean in a rank's loss by that rank's part of what the mean is over, without waiting for the device.
//
// With 2 labels on one rank and 6 on the other, their cross entropies count 1/4 and 3/4, however many rows each has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "tensorlab/distributed/group.hpp"
#include "tensorlab/ops/loss/counted_mean.hpp"
#include "tensorlab/optim/scaled_loss.hpp"

namespace tensorlab::detail {

class MeanWeights {
 public:
  MeanWeights() { ++mean_counters; }
  MeanWeights(const MeanWeights&) = delete;
  MeanWeights& operator=(const MeanWeights&) = delete;
  virtual ~MeanWeights() { --mean_counters; }

  /// Finds the means that `loss`, which may be null, is made of. Those of plain tensors count only if `rows` is known.
  virtual void collect(const std::shared_ptr<Node>& loss, std::optional<double> rows) = 0;
  [[nodiscard]] virtual std::int64_t size() const = 0;
  /// The count of the first, for which it waits. They are then forgotten.
  virtual std::optional<double> as_one_weight() = 0;
  /// All ranks call it, before a backward pass that starts from `share`. Each has `size` means, or no share.
  virtual void weigh(std::int64_t size, double share) = 0;
};

template <class Device>
class TypedMeanWeights final : public MeanWeights {
  using Number = Tensor<double, Device>;

 public:
  void collect(const std::shared_ptr<Node>& loss, std::optional<double> rows) override {
    means_.clear();
    correction_ = {};
    if (!loss) return;
    loss_ = std::string_view(loss->name) == scale_loss_name ? loss->inputs.front() : loss;
    // A mean that feeds more than one number is a part of the model, such as a normalisation.
    std::unordered_set<const Node*> terms;
    walk_graph(loss.get(), [&](const Node& node) { return node.shape.numel() == 1 && terms.insert(&node).second; });
    for (const auto& each : CountedMean<Device>::recent()) {
      if (auto mean = each.lock(); mean && terms.contains(mean->node) && (rows || !mean->source.is_plain))
        means_.push_back(std::move(mean));
    }
    // A loop has taken one mean for each row, so the rows count alike.
    const auto is_of_all_rows = [this](const auto& mean) { return mean->source.rows == size(); };
    if (size() > 1 && rows == static_cast<double>(size()) && !std::ranges::all_of(means_, is_of_all_rows))
      means_.clear();
  }

  [[nodiscard]] std::int64_t size() const override { return std::ssize(means_); }

  std::optional<double> as_one_weight() override {
    if (means_.empty()) return std::nullopt;
    return std::exchange(means_, {}).front()->count.item();
  }

  void weigh(std::int64_t size, double share) override {
    if (share == 0) means_.clear();
    if (size > 0) weigh(size, filled<double, Device>({}, share));
  }

  /// The same for a share above 0 that is on the device.
  void weigh(std::int64_t size, const Number& share) {
    if (size == 0) return;
    const Number totals = filled<double, Device>({size}, 0);
    for (std::int64_t i = 0; const auto& mean : means_) totals.select(0, i++).copy_(mean->count);
    exchange<op::AllReduce, double, Device>(totals.data(), size, distributed::ReduceOp::sum, Completion::now);
    if (means_.empty()) return;

    // Like a parameter, so that a loss scale is divided out of what it collects.
    correction_ = filled<double, Device>({}, 0);
    correction_.handle()->is_state = true;
    correction_.requires_grad_();
    for (std::int64_t i = 0; const auto& mean : means_) {
      const Number ratio = allocate<double, Device>({});
      map_into<ShareRatio>(ratio, ShareRatio{}, mean->count, totals.select(0, i++), share);
      mean->reweight = [ratio, value = mean->value, correction = correction_](const Number& grad) {
        correction.backward(grad * value * (ratio - 1));
        return grad * ratio;
      };
    }
  }

  /// `part` is this rank's share of `value`. If that is the loss, its means get the weights that their gradients had.
  template <class T>
  [[nodiscard]] Tensor<T, Device> corrected(const Tensor<T, Device>& part, const Tensor<T, Device>& value) const {
    if (!correction_.defined() || !correction_.grad().defined()) return part;
    if (!value.requires_grad() || value.handle()->node != loss_.lock()) return part;
    return cast<T>(cast<double>(part) + correction_.grad());
  }

 private:
  std::vector<std::shared_ptr<CountedMean<Device>>> means_;
  std::weak_ptr<Node> loss_;
  Number correction_;
};

}  // namespace tensorlab::detail
