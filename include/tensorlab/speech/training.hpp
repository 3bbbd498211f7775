// Trains a speech model, or fine-tunes one, and saves it as a model folder.
#pragma once

#include "tensorlab/speech/engine.hpp"
#include "tensorlab/speech/training/run.hpp"

namespace tensorlab::speech {

/// The `train_recognizer` that takes an Engine, with activations of dtype T on `Device`. `Models` is a
/// family or a `ModelList`.
template <class T = float, class Device = Cpu, class Models = BuiltInModels>
void train_recognizer(const TrainOptions& options, const TrainHandlers& handlers = {}) {
  train_recognizer(engine_for<T, Device, Models>(), options, handlers);
}

}  // namespace tensorlab::speech
