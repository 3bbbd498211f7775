// Models and their training steps, built for one dtype and device.
#pragma once

#include <memory>
#include <vector>

#include "tensorlab/ops/ctc_loss.hpp"
#include "tensorlab/optim/adam.hpp"
#include "tensorlab/speech/augmentation.hpp"
#include "tensorlab/speech/network.hpp"
#include "tensorlab/speech/training/learner.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
class TypedLearner final : public Learner {
 public:
  TypedLearner(const ModelPlan& plan, const speech::TrainOptions& options)
      : network_(initial_network(plan, options.seed)),
        augment_(options.augment),
        optimizer_(network_->layers, {.max_grad_norm = options.max_grad_norm, .loss_scale = first_loss_scale},
                   parameter_groups(plan)) {}

  [[nodiscard]] std::shared_ptr<const speech::AcousticModel> model() const override { return network_; }

  std::unique_ptr<train::Trainer> make_trainer(train::TrainerOptions options) override {
    return std::make_unique<train::Trainer>(network_->layers, optimizer_, std::move(options));
  }

  void fit(train::Trainer& trainer, const data::Stream<HostBatch>& batches, const data::LoaderOptions& options,
           const std::function<void(const BatchNotes&)>& before_step) override {
    data::Loader<HostBatch, Device> loader(batches, options);
    using Inputs = std::tuple<Padded<float, Device>, Padded<float, Device>, Padded<std::int64_t, Device>,
                              Tensor<Precise<T>, Device>>;
    const auto inputs_of = [&](const BatchOn<HostBatch, Device>& batch) {
      const auto& [samples, noise, labels, notes] = batch;
      before_step(notes);
      trainer.set_loss_weight(static_cast<double>(notes.rows));
      // Empty rows that fill up the batch have no loss, but they count in the mean.
      const auto dilution =
          static_cast<Precise<T>>(labels.size(0)) / static_cast<Precise<T>>(std::max<std::int64_t>(notes.rows, 1));
      return Inputs(samples, noise, labels, full<Precise<T>, Device>({}, dilution));
    };
    trainer.fit_graphed(loader, inputs_of, [this](const Inputs& inputs) {
      const auto& [samples, noise, labels, dilution] = inputs;
      return dilution *
             ctc_loss(network_->layers(cast<T>(augmented_features(samples, noise))), labels,
                      {.blank = network_->vocabulary().blank(), .reduction = Reduction::mean, .zero_infinity = true});
    });
  }

  void save(const std::filesystem::path& folder) const override {
    speech::save_model(network_->layers, network_->config, folder);
  }

 private:
  /// Only half has too little range for small gradients. A low start loses few steps of a short run to overflow.
  static constexpr double first_loss_scale = std::is_same_v<T, half> ? 256 : 0;

  static std::shared_ptr<Network<T, Device>> initial_network(const ModelPlan& plan, std::uint64_t seed) {
    manual_seed(seed);
    auto network = std::make_shared<Network<T, Device>>(plan.config);
    if (plan.init) plan.init->load(network->layers, plan.config, plan.has_fresh_head);
    network->layers.freeze_feature_encoder();
    return network;
  }

  /// At a rate that spares the pretrained layers, a fresh one would take thousands of steps to be of use.
  static optim::ParameterGroups parameter_groups(const ModelPlan& plan) {
    if (!plan.init || !plan.has_fresh_head) return {};
    const speech::Vocabulary& vocabulary = plan.config.vocabulary;
    const auto sources = model_folder::inherited_classes(plan.init->config().vocabulary, vocabulary);
    bool has_new_token = false;
    for (std::int64_t label = 0; label < vocabulary.classes(); ++label)
      has_new_token = has_new_token || (sources[label] < 0 && !vocabulary.tokens()[label].empty());
    if (!has_new_token) return {};
    return {{.keys = {model_folder::head_keys(plan.config)}, .lr_scale = plan.config.is_wav2vec2() ? 30.0 : 4.0}};
  }

  [[nodiscard]] Padded<float, Device> augmented_features(Padded<float, Device> samples,
                                                         const Padded<float, Device>& noise) const {
    if (augment_.noise) {
      samples = speech::add_noise(samples, noise.defined() ? noise : randn_like(samples),
                                  {augment_.min_snr_db, augment_.max_snr_db, augment_.noise_share});
    }
    if (augment_.gain_db > 0) samples = speech::random_gain(samples, augment_.gain_db);
    return speech::SpecAugment{.training = augment_.spec_augment}(network_->features(samples));
  }

  std::shared_ptr<Network<T, Device>> network_;
  speech::AugmentOptions augment_;
  optim::Adam optimizer_;
};

template <class T, class Device>
Padded<T, Device> blank_features(const StepShape& shape) {
  return Padded<T, Device>(zeros<T, Device>({shape.rows, shape.frames, shape.config->features.bins}));
}

template <class T, class Device>
nn::Summary summarize_step(const StepShape& shape) {
  ConfiguredModel<T, Device> model(*shape.config, shape.classes);
  model.freeze_feature_encoder();
  nn::set_training(model, false);
  return nn::summary(model, blank_features<T, Device>(shape));
}

template <class T, class Device>
optim::MemoryPlan plan_step(const StepShape& shape) {
  ConfiguredModel<T, Device> model(*shape.config, shape.classes);
  model.freeze_feature_encoder();
  optim::Adam optimizer(model);
  return optim::plan_memory(optimizer, [&] {
    const Padded<std::int64_t, Device> labels(ones<std::int64_t, Device>({shape.rows, shape.labels}));
    return ctc_loss(model(blank_features<T, Device>(shape)), labels,
                    {.blank = 0, .reduction = Reduction::mean, .zero_infinity = true});
  });
}

template <class T, class Device>
Planner planner_for() {
  // Both narrow dtypes take the same bytes, so one of them is compiled.
  using Alike = std::conditional_t<std::is_same_v<T, bf16>, half, T>;
  return {summarize_step<Alike, Meta<Device>>, plan_step<Alike, Meta<Device>>};
}

}  // namespace detail

namespace speech {

/// The code that trains and runs the speech models with activations of dtype T on `Device`.
template <class T = float, class Device = Cpu>
Engine engine_for() {
  return {load_acoustic_model<T, Device>,
          [](const detail::ModelPlan& plan, const TrainOptions& options) -> std::unique_ptr<detail::Learner> {
            return std::make_unique<detail::TypedLearner<T, Device>>(plan, options);
          },
          detail::planner_for<T, Device>(),
          detail::plan_step<T, Device>,
          memory_capacity<Device>,
          detail::rounds_shapes<Device>};
}

}  // namespace speech
}  // namespace tensorlab
