// A small training run, which the trainer's tests share.
#pragma once

#include <tensorlab/nn/linear.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/train/trainer.hpp>

#include "support/files.hpp"

namespace test::training {

namespace tl = tensorlab;
namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Three steps an epoch, on numbers that it draws.
struct Run {
  tl::nn::Linear<> model;
  tl::optim::Adam optimizer{model, {.lr = 0.1}};
  tl::train::Trainer trainer;
  std::string said;
  std::function<tl::Tensor<>(tl::Tensor<>)> change_loss = std::identity();

  explicit Run(tl::train::TrainerOptions options, std::int64_t inputs = 2)
      : model(inputs, 1), trainer(model, optimizer, std::move(options)) {
    model.weight = tl::ones<float>({1, inputs});
    model.bias = tl::zeros<float>({1});
    tl::manual_seed(7);
    trainer.on_message = [this](const std::string& line) { said += line + '\n'; };
  }

  std::vector<float> fit() {
    trainer.fit(3, [this] {
      const auto y = model(tl::rand<float>({4, model.weight.size(1)}));
      return change_loss(tl::mean(y * y));
    });
    return model.weight.to_vector();
  }
  [[nodiscard]] bool has_said(const std::string& part) const { return said.find(part) != std::string::npos; }
};

inline tl::train::TrainerOptions resuming(const fs::path& folder, std::int64_t epochs = 4) {
  return {.epochs = epochs, .folder = folder, .checkpoints = {.resume = true}};
}

inline Names names_in(const fs::path& folder) {
  Names names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace test::training
