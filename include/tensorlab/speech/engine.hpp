// Models and their training steps, built for one dtype and device.
#pragma once

#include <memory>
#include <vector>

#include "tensorlab/ops/ctc_loss.hpp"
#include "tensorlab/optim/adam.hpp"
#include "tensorlab/speech/augmentation.hpp"
#include "tensorlab/speech/network.hpp"
#include "tensorlab/speech/training/trainable_model.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
class TypedTrainableModel final : public TrainableModel {
 public:
  TypedTrainableModel(const ModelSetup& setup, const speech::TrainOptions& options)
      : model_(initial_model(setup, options.seed)),
        augment_(options.augment),
        optimizer_(model_->layers, {.max_grad_norm = options.max_grad_norm, .loss_scale = first_loss_scale},
                   parameter_groups(setup)) {}

  [[nodiscard]] std::shared_ptr<const speech::AcousticModel> model() const override { return model_; }

  std::unique_ptr<train::Trainer> make_trainer(train::TrainerOptions options) override {
    return std::make_unique<train::Trainer>(model_->layers, optimizer_, std::move(options));
  }

  void fit(train::Trainer& trainer, const data::Stream<HostBatch>& batches, const data::LoaderOptions& options,
           const std::function<void(const BatchInfo&)>& before_step) override {
    data::Loader<HostBatch, Device> loader(batches, options);
    using Inputs = std::tuple<Padded<float, Device>, Padded<float, Device>, Padded<std::int64_t, Device>,
                              Tensor<Precise<T>, Device>>;
    const auto inputs_of = [&](const BatchOn<HostBatch, Device>& batch) {
      const auto& [samples, noise, labels, info] = batch;
      before_step(info);
      trainer.set_loss_weight(static_cast<double>(info.rows));
      // Empty rows that fill up the batch have no loss, but they count in the mean.
      const auto dilution =
          static_cast<Precise<T>>(labels.size(0)) / static_cast<Precise<T>>(std::max<std::int64_t>(info.rows, 1));
      return Inputs(samples, noise, labels, full<Precise<T>, Device>({}, dilution));
    };
    trainer.fit_graphed(loader, inputs_of, [this](const Inputs& inputs) {
      const auto& [samples, noise, labels, dilution] = inputs;
      return dilution *
             ctc_loss(model_->layers(cast<T>(augmented_features(samples, noise))), labels,
                      {.blank = model_->vocabulary().blank(), .reduction = Reduction::mean, .zero_infinity = true});
    });
  }

  void save(const std::filesystem::path& folder) const override {
    speech::save_model(model_->layers, model_->config, folder);
  }

 private:
  /// Only half has too little range for small gradients. A low start loses few steps of a short run to overflow.
  static constexpr double first_loss_scale = std::is_same_v<T, half> ? 256 : 0;

  static std::shared_ptr<BuiltInAcousticModel<T, Device>> initial_model(const ModelSetup& setup, std::uint64_t seed) {
    manual_seed(seed);
    std::shared_ptr<BuiltInAcousticModel<T, Device>> initial;
    nn::with_deferred_init([&] {
      initial = std::make_shared<BuiltInAcousticModel<T, Device>>(setup.config);
      if (setup.init) setup.init->load(initial->layers, setup.config, setup.has_fresh_head);
    });
    initial->layers.freeze_feature_encoder();
    return initial;
  }

  /// At a rate that spares the pretrained layers, a fresh one would take thousands of steps to be of use.
  static optim::ParameterGroups parameter_groups(const ModelSetup& setup) {
    if (!setup.init || !setup.has_fresh_head) return {};
    const speech::Vocabulary& vocabulary = setup.config.vocabulary;
    const auto sources = model_folder::inherited_classes(setup.init->config().vocabulary, vocabulary);
    bool has_new_token = false;
    for (std::int64_t label = 0; label < vocabulary.classes(); ++label)
      has_new_token = has_new_token || (sources[label] < 0 && !vocabulary.tokens()[label].empty());
    if (!has_new_token) return {};
    return {{.keys = {model_folder::head_keys(setup.config)}, .lr_scale = setup.config.is_wav2vec2() ? 30.0 : 4.0}};
  }

  [[nodiscard]] Padded<float, Device> augmented_features(Padded<float, Device> samples,
                                                         const Padded<float, Device>& noise) const {
    if (augment_.noise) {
      samples = speech::add_noise(samples, noise.defined() ? noise : randn_like(samples),
                                  {augment_.min_snr_db, augment_.max_snr_db, augment_.noise_share});
    }
    if (augment_.gain_db > 0) samples = speech::random_gain(samples, augment_.gain_db);
    return speech::SpecAugment{.training = augment_.spec_augment}(model_->features(samples));
  }

  std::shared_ptr<BuiltInAcousticModel<T, Device>> model_;
  speech::AugmentOptions augment_;
  optim::Adam optimizer_;
};

template <class T, class Device>
Padded<T, Device> zero_features(const StepShape& shape) {
  return Padded<T, Device>(zeros<T, Device>({shape.rows, shape.frames, shape.config->features.bins}));
}

template <class T, class Device>
nn::Summary summarize_step(const StepShape& shape) {
  ModelVariant<T, Device> model(*shape.config, shape.classes);
  model.freeze_feature_encoder();
  nn::set_training(model, false);
  return nn::summary(model, zero_features<T, Device>(shape));
}

template <class T, class Device>
optim::MemoryPlan plan_step(const StepShape& shape) {
  ModelVariant<T, Device> model(*shape.config, shape.classes);
  model.freeze_feature_encoder();
  optim::Adam optimizer(model);
  return optim::plan_memory(optimizer, [&] {
    const Padded<std::int64_t, Device> labels(ones<std::int64_t, Device>({shape.rows, shape.labels}));
    return ctc_loss(model(zero_features<T, Device>(shape)), labels,
                    {.blank = 0, .reduction = Reduction::mean, .zero_infinity = true});
  });
}

template <class T, class Device>
StepEstimator estimator_for() {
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
          [](const detail::ModelSetup& setup, const TrainOptions& options) -> std::unique_ptr<detail::TrainableModel> {
            return std::make_unique<detail::TypedTrainableModel<T, Device>>(setup, options);
          },
          detail::estimator_for<T, Device>(),
          detail::plan_step<T, Device>,
          memory_capacity<Device>,
          std::is_same_v<Device, Cpu>,
          detail::rounds_shapes<Device>};
}

#if defined(TENSORLAB_PREBUILT_SPEECH)
extern template Engine engine_for<float, Cpu>();
#endif

}  // namespace speech
}  // namespace tensorlab
