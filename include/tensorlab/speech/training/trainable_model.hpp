// The part of training that depends on the dtype and device, as the rest sees it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "tensorlab/nn/summary.hpp"
#include "tensorlab/optim/memory_plan.hpp"
#include "tensorlab/speech/acoustic_model.hpp"
#include "tensorlab/speech/training/model_setup.hpp"
#include "tensorlab/train/trainer.hpp"

namespace tensorlab {
namespace detail {

struct EpochPlan;

/// What the host knows of a batch.
struct BatchInfo {
  std::shared_ptr<const EpochPlan> plan;
  std::int64_t index = 0;  ///< In that plan.
  std::int64_t rows = 0;   ///< That are utterances.
};

/// Samples; recorded noise of their lengths, or undefined; and labels.
using HostBatch = std::tuple<Padded<float>, Padded<float>, Padded<std::int64_t>, BatchInfo>;

enum class CopyDirection : std::uint8_t { from_model, to_model };

/// A model with its optimizer, for any dtype and device.
class TrainableModel {
 public:
  TrainableModel() = default;
  TrainableModel(const TrainableModel&) = delete;
  TrainableModel& operator=(const TrainableModel&) = delete;
  virtual ~TrainableModel() = default;

  /// The one that would be saved now, for use between epochs.
  [[nodiscard]] virtual std::shared_ptr<const speech::AcousticModel> model() = 0;
  virtual std::unique_ptr<train::Trainer> make_trainer(train::TrainerOptions options) = 0;
  /// `before_step` sees each batch.
  virtual void fit(train::Trainer& trainer, const data::Stream<HostBatch>& batches, const data::LoaderOptions& options,
                   const std::function<void(const BatchInfo&)>& before_step) = 0;
  /// Between that model and one tensor that has all its weights.
  virtual void copy_weights(Tensor<float>& flat, CopyDirection direction) = 0;
  /// It merges any adapters, so training cannot go on.
  virtual void save(const std::filesystem::path& folder) = 0;
};

/// A training step, from features on.
struct StepShape {
  const speech::ModelConfig* config;
  std::int64_t classes, rows, frames, labels;
  speech::FineTuning tuning;
  bool has_fresh_head = false;
};

/// What can be said of a dtype's models without a device.
struct StepEstimator {
  nn::Summary (*summarize)(const StepShape& shape);
  optim::MemoryPlan (*plan)(const StepShape& shape);
  model_folder::WeightShapes (*weight_shapes)(const speech::ModelConfig& config);
  void (*check_outputs)(const speech::ModelConfig& config);
};

}  // namespace detail

namespace speech {

/// The code for one dtype and device, as a value, for programs that choose them at run time. See `engine_for`.
struct Engine {
  std::shared_ptr<const AcousticModel> (*load)(const ModelFolder& folder);  ///< `load_acoustic_model`.
  std::unique_ptr<detail::TrainableModel> (*make_trainable)(const detail::ModelSetup& setup,
                                                            const TrainOptions& options);
  detail::StepEstimator estimator;
  optim::MemoryPlan (*measure)(const detail::StepShape& shape);
  std::int64_t (*capacity)();  ///< Internal.
  bool uses_host_memory;       ///< Internal.
  bool rounds_shapes;          ///< Internal.
  Catalog catalog;             ///< The families and objectives that it was built with.
  /// `load_acoustic_model` for int8, and `save_quantized`. They are null unless the engine is for float on Cpu.
  std::shared_ptr<const AcousticModel> (*load_quantized)(const ModelFolder& folder) = nullptr;
  void (*save_quantized)(const ModelFolder& folder, const std::filesystem::path& out) = nullptr;
};

}  // namespace speech
}  // namespace tensorlab
