// Greedy decoding of a transducer on a GPU. A step finds one label, and is one CUDA graph. The host looks at the result
// after every 8 steps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/ranges.hpp"
#include "tensorlab/ops/transducer_greedy.hpp"
#include "tensorlab/speech/decoding/transducer/greedy.hpp"
#include "tensorlab/speech/decoding/transducer/search.hpp"
#include "tensorlab/train/graphed.hpp"

namespace tensorlab::detail {

/// Many threads may call it at once.
template <class Device>
class DeviceGreedySteps final : public GreedySteps {
  using Value = Tensor<float, Device>;
  using Indices = Tensor<std::int64_t, Device>;

 public:
  /// The scorer must outlive this.
  explicit DeviceGreedySteps(const TransducerScorer& scorer)
      : scorer_(scorer),
        predictor_(scorer.predictor().template on<Device>()),
        output_(scorer.network().output.template on<Device>()),
        durations_(tensor<std::int64_t, Device>(scorer.durations())),
        merges_(tensor<std::int64_t, Device>(scorer.merges())),
        // Durations skip most blanks already.
        window_(scorer.durations().empty() ? 16 : 1) {
    synchronize<Device>();  // other threads may use other streams
  }

  void decode(const Tensor<float>& frames, std::int64_t first, GreedyState& state) const override {
    const NoGrad no_grad;
    std::unique_ptr<Worker> worker = take_worker();
    worker->state.copy_(to<Device>(state.predictor));
    while (state.next < first + frames.size(0)) {
      const std::int64_t start = state.next, count = std::min(first + frames.size(0) - start, capacity);
      worker->frames.slice(0, 0, count).copy_(to<Device>(frames.slice(0, start - first, start - first + count)));
      worker->next_frames.copy_(arange<std::int64_t, Device>(window_));
      GreedyProgress progress{.frames = count};
      while (progress.is_running()) {
        progress.count = 0;
        upload(worker->progress, &progress);
        for (int step = 0; step < GreedyProgress::steps; ++step) worker->step();
        download(&progress, worker->progress);
        for (const GreedyProgress::Token& token : std::span(progress.tokens).first(progress.count)) {
          state.tokens.push_back({token.label, start + token.frame, start + token.frame + token.span,
                                  std::exp(static_cast<float>(token.log_prob))});
        }
      }
      state.next = start + progress.frame;
      if (progress.has_nan != 0) refuse_nan_logits(state.next);
    }
    state.predictor = to<Cpu>(worker->state);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(worker));
  }

 private:
  static constexpr std::int64_t capacity = 512;  // frames

  /// The memory that one graph works on. It is idle only after a wait, so any stream may take it.
  struct Worker {
    Value frames, state;
    Indices next_frames, progress;
    train::Graphed<Device, std::function<void()>> step;

    explicit Worker(const DeviceGreedySteps& steps)
        : frames(zeros<float, Device>({capacity, steps.output_.weight.size(1)})),
          state(empty<float, Device>({1, steps.predictor_.state_size()})),
          next_frames(empty<std::int64_t, Device>({steps.window_})),
          progress(empty<std::int64_t, Device>({sizeof(GreedyProgress) / sizeof(std::int64_t)})),
          step([this, &steps] { steps.take_step(*this); }, {}) {}
  };

  [[nodiscard]] std::unique_ptr<Worker> take_worker() const {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) return lock.unlock(), std::make_unique<Worker>(*this);
    std::unique_ptr<Worker> worker = std::move(idle_.back());
    idle_.pop_back();
    return worker;
  }

  void take_step(const Worker& worker) const {
    const std::int64_t classes = scorer_.vocabulary().classes();
    const Value logits = joint_logits(index_select(worker.frames, 0, worker.next_frames), worker.state, output_,
                                      scorer_.network().activation);
    const Value log_probs = log_softmax(logits.slice(1, 0, classes), 1).contiguous();
    if (merges_.numel() > 0) {
      launch<TransducerGreedy, float, Device>(
          window_, MergeClasses{log_probs.data(), merges_.data(), classes, merges_.numel() / 2});
    }
    const Indices best = argmax(log_probs, 1), label = empty<std::int64_t, Device>({1});
    const auto has_label = empty<bool, Device>({1, 1});
    launch<TransducerGreedy, float, Device>(
        std::int64_t{1}, AdvanceGreedy{reinterpret_cast<GreedyProgress*>(worker.progress.data()), log_probs.data(),
                                       best.data(), logits.data() + classes, durations_.data(), window_, classes,
                                       durations_.numel(), scorer_.vocabulary().blank(), scorer_.max_symbols(),
                                       label.data(), has_label.data(), worker.next_frames.data()});
    worker.state.copy_(where(has_label, predictor_.next(label, worker.state), worker.state));
  }

  const TransducerScorer& scorer_;
  PredictorWeights<Device> predictor_;
  LinearWeights<Device> output_;
  Indices durations_, merges_;
  std::int64_t window_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Worker>> idle_;
};

/// For `transducer_search`. It is null for a model on Cpu.
template <class Device>
MakeGreedySteps greedy_steps_on() {
  if constexpr (has_graphs<Device>) {
    return [](const TransducerScorer& scorer) -> std::unique_ptr<const GreedySteps> {
      return std::make_unique<const DeviceGreedySteps<Device>>(scorer);
    };
  }
  return nullptr;
}

}  // namespace tensorlab::detail
