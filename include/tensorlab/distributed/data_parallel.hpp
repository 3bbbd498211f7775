// One model on every rank, each with batches of its own.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/distributed/buckets.hpp"
#include "tensorlab/distributed/mean_weights.hpp"
#include "tensorlab/distributed/norm_sync.hpp"
#include "tensorlab/distributed/options.hpp"
#include "tensorlab/distributed/step_plan.hpp"
#include "tensorlab/ops/random.hpp"

namespace tensorlab {
namespace detail {

/// Ranks that drew alike would drop the same activations. Rank 0 keeps its numbers.
inline RngState random_state_for(int rank, RngState state) {
  state.seed += static_cast<std::uint64_t>(rank) * 0x9e3779b97f4a7c15;
  return state;
}

}  // namespace detail

namespace distributed {

/// Gives every rank the buffers of rank 0. Call it before evaluating, since batch norm has seen other batches on each.
template <class Model>
void broadcast_buffers(const Model& model) {
  detail::rendezvous("broadcast_buffers");
  nn::for_each_tensor(model, []<class X>(const std::string& /*key*/, [[maybe_unused]] const X& x) {
    if constexpr (!detail::ParameterTensor<X>) detail::broadcast_in_place(x, 0);
  });
}

/// Averages gradients over the ranks: call its `backward` in place of the loss's own.
/// It holds handles to the parameters, so the model may be moved. In a process that is alone it exchanges nothing.
class DataParallel {
 public:
  /// Checks that all ranks have the same model, gives them rank 0's weights, and gives each random numbers of its own.
  template <class Model>
    requires(!std::is_same_v<Model, DataParallel>)
  explicit DataParallel(Model& model, const DataParallelOptions& options = {}) : options_(options) {
    if (options.bucket_bytes < 1) detail::fail("DataParallel: bucket_bytes must be at least 1");
    std::string description = detail::message("bucket_bytes ", options.bucket_bytes, " and sync_batch_norm ",
                                              options.sync_batch_norm ? "on\n" : "off\n");
    nn::for_each_tensor(model, [&, this]<class X>(const std::string& key, const X& x) {
      description += detail::message(key, ' ', x.shape(), " of ", dtype_name<DtypeOf<X>>(), " on ", DeviceOf<X>::name(),
                                     " with strides ", x.strides(), '\n');
      if constexpr (detail::ParameterTensor<X>) this->add(key, x);
    });
    if (parameters_.empty())
      detail::fail("DataParallel: the model has no parameters; are they in its TENSORLAB_MEMBERS?");
    world().check_same("the model", description);

    std::set<std::string> devices;
    draw_apart<Cpu>(devices);
    nn::for_each_tensor(model, [&]<class X>(const std::string& /*key*/, const X& x) {
      detail::broadcast_in_place(x, 0);
      DataParallel::draw_apart<DeviceOf<X>>(devices);
    });
    syncs_norms_ = detail::NormSync::set(model, options.sync_batch_norm && world().size() > 1);
    detail::NormSync::has_listeners = false;
  }

  /// Leaves each rank with the gradient of the joined batch. Each mean that a loss function took, and each `mean` of a
  /// whole Padded, counts by what it is over on this rank: labels, frames or elements. If the batch's `rows` are given,
  /// so does the `mean` of a Tensor, and the rest of the loss counts by them. With a `weight`, the whole loss counts by
  /// that instead. A parameter that no rank used gets no gradient.
  template <class T, class Device>
  void backward(const Tensor<T, Device>& loss, std::optional<double> weight = std::nullopt,
                std::optional<double> rows = std::nullopt) {
    means_->collect(weight || !loss.requires_grad() ? nullptr : loss.handle()->node, rows);
    reduce(weight.value_or(rows.value_or(1)), [&](double factor) {
      if (loss.requires_grad() || world().size() == 1) (loss * factor).backward();
    });
  }

  /// Adds a loss to the mean that the next `backward` ends, and exchanges no gradient. Without a `weight`, it and the
  /// step's other losses count by what their first mean is over, and on Cuda the host waits for that number.
  template <class T, class Device>
  void accumulate(const Tensor<T, Device>& loss, std::optional<double> weight = std::nullopt) {
    means_->collect(weight || !loss.requires_grad() ? nullptr : loss.handle()->node, std::nullopt);
    const double count = means_->as_one_weight().value_or(weight.value_or(1));
    begin(count);
    (loss * (count / provisional_total_)).backward();
    accumulated_ += count;
    is_accumulating_ = true;
  }

  /// For ranks whose batches may run out at different times: how many have one. All ask before each forward pass, and
  /// while the answer is above 0, those without call `sit_out` in place of `backward`.
  [[nodiscard]] int count_batches(bool has_batch) const {
    int count = 0;
    for (const detail::RankValues& values : detail::rendezvous("the start of a step", {has_batch ? 1.0 : 0.0}))
      count += static_cast<int>(values[0]);
    detail::NormSync::has_listeners = syncs_norms_ && count > 0 && count < world().size();
    return count;
  }

  /// Takes the others' gradient, and adds nothing to it.
  void sit_out() {
    means_->collect(nullptr, std::nullopt);
    reduce(0, [](double /*factor*/) {});
  }

  /// The mean over the ranks of a tensor of one element, such as the loss, by their weights in the last `backward`. It
  /// does not wait for the device. A rank that sat out may pass an undefined one.
  template <class T, class Device>
  [[nodiscard]] Tensor<T, Device> mean(const Tensor<T, Device>& value) const {
    detail::rendezvous("DataParallel::mean");
    auto part = share_ > 0 ? value.detach().reshape({}) * share_ : detail::filled<T, Device>({}, T(0));
    if (const auto* const means = means_on<Device>()) part = means->corrected(part, value);
    detail::exchange<op::AllReduce, T, Device>(part.data(), 1, ReduceOp::sum, detail::Completion::now);
    return part;
  }

  /// Internal: what this rank did in the last `backward`, unless no later step on `Device` may rely on that.
  template <class Device>
  [[nodiscard]] std::optional<detail::StepPlan> last_plan() const {
    const bool is_late = std::ranges::count(own_plan_.arrivals, detail::Arrival::late) > 0;
    return syncs_norms_ || is_late || means_on<Device>() == nullptr ? std::nullopt : std::optional(own_plan_);
  }

  /// Internal: all ranks ask, each with the plan for its batch or null. If all have the same, it gives this rank's
  /// share of the weights, and they all go on with `backward_as_planned`.
  [[nodiscard]] static std::optional<double> agree_on_plan(const detail::StepPlan* plan, double weight) {
    const double promise = plan != nullptr && weight > 0 && std::isfinite(weight) ? plan->fingerprint() : 0;
    double total = 0;
    for (const detail::RankValues& values : detail::rendezvous("the plan of a step", {promise, weight})) {
      if (promise == 0 || values[0] != promise) return std::nullopt;
      total += values[1];
    }
    return weight / total;
  }

  /// Internal: `backward` without a message on the host, so that it can be captured. Without `rows`, the loss counts as
  /// a whole. Returns this rank's part of the mean of `loss`.
  template <class T, class Device>
  Tensor<T, Device> backward_as_planned(const detail::StepPlan& plan, const Tensor<T, Device>& loss,
                                        const Tensor<T, Device>& scaled_loss, std::optional<double> rows,
                                        const Tensor<double, Device>& share) {
    auto& means = *means_on<Device>();
    const auto shared = [&](const Tensor<T, Device>& x) {
      return cast<T>(cast<Precise<T>>(x) * cast<Precise<T>>(share));
    };
    means.collect(rows ? scaled_loss.handle()->node : nullptr, rows);
    if (means.size() != plan.means) refuse_broken_plan();
    means.weigh(plan.means, share);
    exchange_during(
        [&] {
          if (scaled_loss.requires_grad()) shared(scaled_loss).backward();
        },
        &plan);
    const auto part = means.corrected(shared(loss.detach().reshape({})), loss);
    means.collect(nullptr, std::nullopt);  // a graph would take what outlives the step for state that has changed
    return part;
  }

 private:
  template <class Device>
  [[nodiscard]] detail::TypedMeanWeights<Device>* means_on() const {
    return dynamic_cast<detail::TypedMeanWeights<Device>*>(means_.get());
  }

  [[noreturn]] static void refuse_broken_plan() {
    detail::fail(
        "fit_graphed: the loss took other means or used other parameters than before for a batch of this "
        "shape, which a CUDA graph cannot follow; use fit");
  }

  template <class T, class Device>
  void add(const std::string& key, const Tensor<T, Device>& parameter) {
    if (!means_) means_ = std::make_unique<detail::TypedMeanWeights<Device>>();
    parameters_.push_back({key, parameter.handle(), parameter.numel() * std::int64_t{sizeof(T)},
                           typeid(Tensor<T, Device>), &detail::TypedGradientBucket<T, Device>::make,
                           [](const detail::Handle& x) { return Tensor<T, Device>(x).grad().defined(); }});
  }

  template <class Device>
  static void draw_apart(std::set<std::string>& done) {
    if (world().rank() > 0 && done.insert(Device::name()).second)
      set_rng_state<Device>(detail::random_state_for(world().rank(), get_rng_state<Device>()));
  }

  void begin(double weight);

  void reduce(double weight, const std::function<void(double)>& run_backward);

  /// All ranks send the buckets in one order, however their gradients arrive. Batch norm's sums could fall anywhere in
  /// that order, so with them the buckets wait.
  void exchange_during(const std::function<void()>& run_backward, const detail::StepPlan* plan = nullptr) {
    auto unsent = buckets_.begin();
    const std::function<void()> send_what_is_full = [&, this] {
      while (!syncs_norms_ && unsent != buckets_.end() && (*unsent)->is_full()) (*unsent++)->send();
      detail::transport().poll();
    };
    const auto close = [](const decltype(buckets_)* all) {
      for (const auto& bucket : *all) bucket->close();
    };
    const std::unique_ptr<const decltype(buckets_), decltype(close)> opened(&buckets_, close);
    for (const auto& bucket : buckets_) bucket->open(send_what_is_full);
    run_backward();
    detail::NormSync::end_pass();
    detail::NormSync::has_listeners = false;
    while (unsent != buckets_.end()) (*unsent++)->send();

    arrivals_.clear();
    for (const auto& bucket : buckets_) bucket->report(arrivals_);
    own_plan_ = {means_->size(), arrivals_};
    if (plan == nullptr) {
      detail::transport().start_reduce(arrivals_.data(), std::ssize(arrivals_), detail::number_kind<std::uint8_t>,
                                       ReduceOp::max);
    } else if (own_plan_ != *plan) {
      refuse_broken_plan();
    }
    detail::transport().finish();
    for (std::span<const detail::Arrival> agreed = arrivals_; const auto& bucket : buckets_) bucket->receive(agreed);
  }

  DataParallelOptions options_;
  std::vector<detail::Replica> parameters_;
  std::vector<std::shared_ptr<detail::Node>> leaves_;  // that the buckets were made for
  std::string frozen_;
  std::vector<std::unique_ptr<detail::GradientBucket>> buckets_;
  std::vector<detail::Arrival> arrivals_;
  detail::StepPlan own_plan_;
  std::unique_ptr<detail::MeanWeights> means_;
  /// Stands for the step's total weight until that is known. As a power of two it changes no bit of the result.
  double provisional_total_ = 1;
  double accumulated_ = 0, share_ = 0;
  bool is_accumulating_ = false, syncs_norms_ = false;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void DataParallel::begin(double weight) {
  if (!(weight >= 0) || !std::isfinite(weight))
    detail::fail("DataParallel: the weight is ", weight, ", but must be finite and at least 0");
  std::vector<std::shared_ptr<detail::Node>> leaves;
  for (const detail::Replica& parameter : parameters_) {
    if (!is_accumulating_ && parameter.has_gradient(parameter.tensor)) {
      detail::fail("DataParallel: ", parameter.key,
                   " still has a gradient; call zero_grad before each step, and accumulate to add up batches");
    }
    leaves.push_back(parameter.tensor->node);
  }
  if (leaves == leaves_) return;
  // Layers were frozen or thawed.
  buckets_ = detail::fill_buckets(parameters_, options_.bucket_bytes);
  leaves_ = std::move(leaves);
  frozen_.clear();
  for (const detail::Replica& parameter : parameters_)
    frozen_ += parameter.key + (parameter.tensor->node ? " trained\n" : " frozen\n");
}

TENSORLAB_COMPILED void DataParallel::reduce(double weight, const std::function<void(double)>& run_backward) {
  begin(weight);
  detail::NormSync::end_pass();
  const auto rendezvous = [&, this] {
    const detail::RankValues own{accumulated_ + weight, static_cast<double>(means_->size()),
                                 is_accumulating_ ? 1.0 : 0.0};
    return detail::rendezvous("DataParallel::backward", own, frozen_);
  };
  std::vector<detail::RankValues> all_values = rendezvous();
  // Gradients that are already summed can only be weighted as a whole.
  if (std::ranges::any_of(all_values, [](const detail::RankValues& values) { return values[2] != 0; })) {
    weight = means_->as_one_weight().value_or(weight);
    all_values = rendezvous();
  }
  double total = 0;
  std::set<double> mean_counts;
  for (const detail::RankValues& values : all_values) {
    total += values[0];
    if (values[0] > 0) mean_counts.insert(values[1]);
  }
  if (total == 0) total = 1;
  share_ = (std::exchange(accumulated_, 0) + weight) / total;
  // Ranks that took different numbers of means, such as one for each row, cannot pair them up.
  if (mean_counts.size() == 1 && all_values.size() > 1) means_->weigh(std::llround(*mean_counts.begin()), share_);
  if (std::exchange(is_accumulating_, false)) {
    for (const auto& bucket : buckets_) bucket->scale(provisional_total_ / total);
  }
  provisional_total_ = std::exp2(std::ceil(std::log2(total)));
  try {
    exchange_during([&] { run_backward(weight / total); });
  } catch (...) {
    detail::transport().give_up();
    throw;
  }
}
#endif

}  // namespace distributed
}  // namespace tensorlab
