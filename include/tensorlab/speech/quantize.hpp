// Storing a model folder with int8 weights.
#pragma once

#include <filesystem>

#include "tensorlab/speech/network.hpp"

namespace tensorlab::speech {

/// Writes the model of `folder` to `out` with the weights that `Recognizer<std::int8_t>` computes with, and copies its
/// language model. `out` may hold an earlier quantised model, which is replaced, but no other, and no other language
/// model.
template <class Models = BuiltInModels>
void save_quantized(const ModelFolder& folder, const std::filesystem::path& out) {
  folder.check_quantized_output(out);
  const auto model = detail::load_layers<float, Cpu, Models>(folder, true);
  save_model(model->layers, folder.config(), out);
  detail::model_folder::copy_language_model(folder.path(), out);
}

}  // namespace tensorlab::speech
