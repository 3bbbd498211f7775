// The AcousticModel of a model folder.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tensorlab/speech/acoustic_model.hpp"
#include "tensorlab/speech/decoding/host_rows.hpp"
#include "tensorlab/speech/features.hpp"
#include "tensorlab/speech/model_folder.hpp"
#include "tensorlab/speech/models/built_in.hpp"
#include "tensorlab/speech/models/dry_run.hpp"
#include "tensorlab/speech/recognition/batches.hpp"
#include "tensorlab/train/graphed.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device, class Models>
struct FamilyModel final : speech::AcousticModel {
  speech::ModelConfig config;
  std::int64_t hop;
  std::optional<InferenceMemory> memory;  // on Cpu
  speech::Features<Device> features;
  ChosenNetwork<T, Device, Models> layers;
  /// Not in training, where the graphs for validation would keep memory that the steps need.
  bool replays_graphs = false;

  explicit FamilyModel(speech::ModelConfig given)
      : config(std::move(given)),
        hop(config.frame_samples()),
        memory(planned(config)),
        features(config.features),
        layers(config) {
    nn::set_training(layers, false);
  }

  [[nodiscard]] const speech::Vocabulary& vocabulary() const override { return config.vocabulary; }
  [[nodiscard]] int sample_rate() const override { return config.features.sample_rate; }
  [[nodiscard]] std::int64_t frame_samples() const override { return hop; }
  [[nodiscard]] bool has_ctc_logits() const override { return config.make_objective()->has_ctc_logits(); }
  [[nodiscard]] speech::SampleLimits limits() const override {
    return memory ? memory->limits() : speech::SampleLimits();
  }

  [[nodiscard]] std::vector<Tensor<float>> outputs(std::span<const speech::Samples> clips) const override {
    const auto has_frames = [this](speech::Samples clip) { return config.output_frames(std::ssize(clip)) > 0; };
    if (std::ranges::none_of(clips, has_frames))
      return {clips.size(), empty({0, config.make_objective()->output_width(config.vocabulary.classes())})};
    const NoGrad no_grad;
    auto rows = host_rows(forward(clips));
    rows.resize(clips.size());
    return rows;
  }

  [[nodiscard]] std::vector<Tensor<float>> logits(std::span<const speech::Samples> clips) const override {
    require_ctc_logits(*this);
    std::vector<Tensor<float>> rows = outputs(clips);
    for (Tensor<float>& row : rows) row = row.slice(1, 0, config.vocabulary.classes()).contiguous();
    return rows;
  }

  [[nodiscard]] std::shared_ptr<const speech::Search> search(
      const std::optional<speech::BeamSearchOptions>& beam) const override {
    return layers.search(config.vocabulary, beam);
  }

  [[nodiscard]] std::string language() const override { return config.language; }

  [[nodiscard]] std::shared_ptr<const Seq2SeqModel> seq2seq() const override {
    return layers.seq2seq([this](speech::Samples clip) { return forward({&clip, 1}).values(); });
  }

 private:
  [[nodiscard]] Padded<T, Device> forward(std::span<const speech::Samples> clips) const {
    const Padded<T, Device> input = cast<T>(features(pad_batch<Device, float>(clips, sample_rung)));
    if constexpr (has_graphs<Device>) {
      // The graphs share their memory. A thread that finds them in use runs op by op, on its own stream.
      if (const std::unique_lock lock(graphs_mutex_, std::try_to_lock); lock && replays_graphs && may_capture()) {
        const auto context = RuntimeOf<Device>::context(Device::slot);
        if (last_use_) context.run_after(last_use_);
        Padded<T, Device> result = replayed_(input);
        last_use_ = context.mark();
        return result;
      }
    }
    return layers(input);
  }

  /// A thread's first call makes its cuDNN and cuBLAS handles, which a capture does not allow. That of the first thread
  /// is never captured anyway.
  [[nodiscard]] bool may_capture() const {
    return !threads_.insert(std::this_thread::get_id()).second || threads_.size() == 1;
  }

  static std::optional<InferenceMemory> planned([[maybe_unused]] const speech::ModelConfig& model) {
    std::optional<InferenceMemory> plan;
    if constexpr (std::is_same_v<Device, Cpu>)
      plan.emplace(DryRun<T, Cpu, Models>::inference_memory(model)).check_that_weights_fit();
    return plan;
  }

  mutable std::mutex graphs_mutex_;
  mutable std::set<std::thread::id> threads_;
  mutable std::shared_ptr<void> last_use_;  // an event
  // A user's own network may wait for the GPU, and then runs op by op.
  mutable train::Graphed<Device, std::function<Padded<T, Device>(const Padded<T, Device>&)>> replayed_{
      [this](const Padded<T, Device>& input) { return layers(input); },
      {.on_refusal = [](const std::string& /*cause*/) {}}};
};

}  // namespace detail

namespace speech {

/// The folder's features and layers, on `Device` and with activations of dtype T. Its family is one of `Models`.
template <class T = float, class Device = Cpu, class Models = BuiltInModels>
std::shared_ptr<const AcousticModel> load_acoustic_model(const ModelFolder& folder) {
  folder.require_vocabulary();
  folder.check_sizes(detail::DryRun<T, Device, Models>::weight_shapes(folder.config()));
  std::shared_ptr<detail::FamilyModel<T, Device, Models>> model;
  nn::with_deferred_init([&] {
    model = std::make_shared<detail::FamilyModel<T, Device, Models>>(folder.config());
    folder.load(model->layers);
  });
  model->replays_graphs = true;
  // Other threads may use it on other streams.
  synchronize<Device>();
  return model;
}

#if defined(TENSORLAB_PREBUILT_SPEECH)
extern template std::shared_ptr<const AcousticModel> load_acoustic_model<float, Cpu>(const ModelFolder&);
#endif

}  // namespace speech
}  // namespace tensorlab
