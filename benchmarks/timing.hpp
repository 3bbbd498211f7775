// How a step of any model or loss is timed.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <string_view>
#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/graphed.hpp>
#include <vector>

#include "workloads.hpp"

namespace tl = tensorlab;

namespace bench {

struct Workload {
  std::string_view name;
  std::int64_t batch;
  std::int64_t frames;
  std::int64_t bins;  ///< 0 for a loss without a model.
  std::int64_t classes;
  std::int64_t labels;
};

inline double median_seconds(int runs, const std::function<void()>& step) {
  constexpr int warm_ups = 2;
  std::vector<double> seconds;
  for (int run = 0; run < warm_ups + runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    step();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (run >= warm_ups) seconds.push_back(elapsed.count());
  }
  std::ranges::sort(seconds);
  return (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2;
}

template <class Device>
Timing time_step(const Request& request, const std::function<void()>& step) {
  auto replayed = tl::train::graphed<Device>(step, {.max_graphs = request.graphs ? 1 : 0});
  Timing timing{median_seconds(request.runs, [&] {
    replayed();
    tl::synchronize<Device>();
  })};
  tl::Profiler profiler;
  step();
  for (const auto& event : profiler.stop().events) timing.flops += event.flops;
  return timing;
}

template <class Device>
auto random_labels(const Workload& work) {
  return tl::Padded{tl::randint<std::int64_t, Device>(1, work.classes, {work.batch, work.labels})};
}

template <class T, class Device>
Timing time_loss(const Workload& work, const Request& request) {
  const auto logits = tl::randn<T, Device>({work.batch, work.frames, work.classes}).requires_grad_();
  const auto labels = random_labels<Device>(work);
  return time_step<Device>(request, [&] {
    logits.zero_grad();
    tl::ctc_loss(tl::Padded{logits}, labels, {.blank = 0}).backward();
  });
}

template <class T, class Device, class Model>
Timing time_model(Model model, const Workload& work, const Request& request) {
  tl::nn::set_training(model, !request.infer);
  const tl::Padded features{tl::randn<T, Device>({work.batch, work.frames, work.bins})};
  if (request.infer) {
    tl::nn::pack_weights(model);
    const tl::NoGrad no_grad;
    return time_step<Device>(request, [&] { (void)model(features); });
  }
  const auto labels = random_labels<Device>(work);
  tl::optim::Adam optimizer(model);
  return time_step<Device>(request, [&] {
    optimizer.zero_grad();
    tl::ctc_loss(model(features), labels, {.blank = 0}).backward();
    optimizer.step();
  });
}

}  // namespace bench
