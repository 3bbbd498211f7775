// Models and their training steps, built for one dtype and device.
#pragma once

#include <memory>

#include "tensorlab/speech/quantize.hpp"
#include "tensorlab/speech/training/typed_model.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
Padded<T, Device> zero_features(const StepShape& shape) {
  return Padded<T, Device>(zeros<T, Device>({shape.rows, shape.frames, shape.config->features.bins}));
}

template <class T, class Device, class Models>
nn::Summary summarize_step(const StepShape& shape) {
  ChosenNetwork<T, Device, Models> model(*shape.config, shape.classes);
  model.prepare_training(*shape.config, shape.tuning, shape.has_fresh_head);
  nn::set_training(model, false);
  return nn::summary(model, zero_features<T, Device>(shape));
}

template <class T, class Device, class Models>
optim::MemoryPlan plan_step(const StepShape& shape) {
  ChosenNetwork<T, Device, Models> model(*shape.config, shape.classes);
  model.prepare_training(*shape.config, shape.tuning, shape.has_fresh_head);
  optim::Optimizer optimizer = model.optimizer({});
  const std::int64_t label = shape.config->vocabulary.blank() == 0 ? 1 : 0;
  return optim::plan_memory(optimizer, [&] {
    const Padded<std::int64_t, Device> labels(full<std::int64_t, Device>({shape.rows, shape.labels}, label));
    return model.loss(zero_features<T, Device>(shape), labels);
  });
}

template <class T, class Device, class Models>
StepEstimator estimator_for() {
  using Dry = DryRun<T, Device, Models>;
  return {summarize_step<typename Dry::Dtype, Meta<Device>, Models>,
          plan_step<typename Dry::Dtype, Meta<Device>, Models>, Dry::weight_shapes, Dry::check_outputs};
}

}  // namespace detail

namespace speech {

/// The code that trains and runs `Models`, which is a family or a `ModelList`, with activations of dtype T on `Device`.
template <class T = float, class Device = Cpu, class Models = BuiltInModels>
Engine engine_for() {
  Engine engine{
      load_acoustic_model<T, Device, Models>,
      [](const detail::ModelSetup& setup, const TrainOptions& options) -> std::unique_ptr<detail::TrainableModel> {
        return std::make_unique<detail::TypedTrainableModel<T, Device, Models>>(setup, options);
      },
      detail::estimator_for<T, Device, Models>(),
      detail::plan_step<T, Device, Models>,
      memory_capacity<Device>,
      std::is_same_v<Device, Cpu>,
      detail::rounds_shapes<Device>,
      catalog_of<Models>()};
  if constexpr (detail::may_be_packed<T, Device>) {
    engine.load_quantized = load_acoustic_model<std::int8_t, Device, Models>;
    engine.save_quantized = save_quantized<Models>;
  }
  return engine;
}

#if defined(TENSORLAB_PREBUILT_SPEECH)
extern template Engine engine_for<float, Cpu>();
#endif

}  // namespace speech
}  // namespace tensorlab
