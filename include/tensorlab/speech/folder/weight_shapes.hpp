// Compares a model's shapes with the header of its weights, so that no memory is spent on a model that cannot load.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/io/safetensors/reader.hpp"

namespace tensorlab::detail::model_folder {

using WeightShapes = std::vector<std::pair<std::string, Shape>>;

/// A small difference is left to loading, which lists all that does not fit.
inline void check_shapes(const WeightShapes& shapes, const io::SafetensorsReader& weights,
                         const std::string& description_file) {
  constexpr double most_unmatched = 1 << 20;
  double unmatched = 0;
  std::string first;
  for (const auto& [key, shape] : shapes) {
    if (weights.contains(key) && weights.shape(key) == shape) continue;
    unmatched += static_cast<double>(shape.numel());
    if (!first.empty()) continue;
    first = weights.contains(key)
                ? message("different: ", key, " (", weights.shape(key), " in the file, ", shape, " in the model)")
                : message("missing: ", key);
  }
  if (unmatched <= most_unmatched) return;
  fail<FileError>(weights.path(), ": does not fit the model that ", description_file, " describes; ", first);
}

}  // namespace tensorlab::detail::model_folder
