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

  explicit FamilyModel(speech::ModelConfig given, bool is_quantized = false)
      : config(std::move(given)),
        hop(config.frame_samples()),
        memory(planned(config, is_quantized)),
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

  static std::optional<InferenceMemory> planned([[maybe_unused]] const speech::ModelConfig& model,
                                                [[maybe_unused]] bool is_quantized) {
    std::optional<InferenceMemory> plan;
    if constexpr (std::is_same_v<Device, Cpu>) {
      plan.emplace(DryRun<T, Cpu, Models>::inference_memory(model)).weights /= is_quantized ? 4 : 1;
      plan->check_that_weights_fit();
    }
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

/// On Cpu the weights are packed as they are read. Those that are stored in int8 stay so, and with `quantizes` the
/// others become so too. Tables that are only looked up in would gain no speed.
template <class T, class Device, class Models>
std::shared_ptr<FamilyModel<T, Device, Models>> load_layers(const speech::ModelFolder& folder, bool quantizes) {
  folder.require_vocabulary();
  folder.check_sizes(DryRun<T, Device, Models>::weight_shapes(folder.config()));
  return nn::with_deferred_init([&] {
    auto model = std::make_shared<FamilyModel<T, Device, Models>>(folder.config(), quantizes || folder.is_quantized());
    if constexpr (may_be_packed<T, Device>) {
      LayerWeights weights = layer_weights(model->layers);
      std::set<const Storage*> chosen = folder.quantized_in(model->layers);
      for (const LayerWeight& weight : weights) {
        if (quantizes && !weight.is_table) chosen.insert(weight.tensor->storage.get());
      }
      for (LayerWeight& weight : weights) weight.is_chosen = chosen.contains(weight.tensor->storage.get());
      if (pack_chosen(weights, &make_packed<op::Quantize>, true) == 0 && quantizes)
        fail<FileError>(folder.path(), ": has no layer that is wide enough to be quantised");
      nn::pack_weights(model->layers);
    }
    folder.load(model->layers);
    return model;
  });
}

/// Weight norm and spectral norm would compute the same weight at every call.
template <class Model>
void fold_weight_norms(Model& model) {
  auto fold = []<class Member>(const std::string& /*key*/, [[maybe_unused]] Member& layer) {
    if constexpr (takes_parametrization<Member>()) {
      if (layer.parametrization.current && !layer.parametrization.has_adapter())
        remove_norm(layer, layer.effective_weight().detach());
    }
  };
  const NoGrad no_grad;
  walk(model, fold);
}

template <class T, class Device, class Models>
std::shared_ptr<const speech::AcousticModel> load_for_inference(const speech::ModelFolder& folder, bool quantizes) {
  const auto model = load_layers<T, Device, Models>(folder, quantizes);
  fold_weight_norms(model->layers);
  nn::pack_weights(model->layers);
  model->replays_graphs = true;
  // Other threads may use it on other streams.
  synchronize<Device>();
  return model;
}

}  // namespace detail

namespace speech {

/// The folder's features and layers, on `Device` and with activations of dtype T. Its family is one of `Models`. With
/// `std::int8_t`, the layers are quantised as they are read, which needs Cpu. On Cpu, weights that are stored in int8
/// stay so in any case.
template <class T = float, class Device = Cpu, class Models = BuiltInModels>
std::shared_ptr<const AcousticModel> load_acoustic_model(const ModelFolder& folder) {
  if constexpr (!std::is_same_v<T, std::int8_t>) {
    return detail::load_for_inference<T, Device, Models>(folder, false);
  } else if constexpr (gate<op::Quantize, float, Device>()) {
    return detail::load_for_inference<float, Device, Models>(folder, true);
  } else {
    return nullptr;
  }
}

#if defined(TENSORLAB_PREBUILT_SPEECH)
extern template std::shared_ptr<const AcousticModel> load_acoustic_model<float, Cpu>(const ModelFolder&);
extern template std::shared_ptr<const AcousticModel> load_acoustic_model<std::int8_t, Cpu>(const ModelFolder&);
#endif

}  // namespace speech
}  // namespace tensorlab
