// The models that a program knows. Commands open model folders and list the models only through these.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tensorlab/cli/speech/program.hpp"
#include "tensorlab/speech/model_folder.hpp"
#include "tensorlab/speech/objective.hpp"

namespace tensorlab::detail::cli {

inline speech::ModelFolder open_model_folder(const Program& program, const std::filesystem::path& path) {
  return speech::ModelFolder(path, program.catalog);
}

/// Those that can be trained from scratch.
inline std::vector<std::string> model_names(const Program& program) { return program.catalog.names(); }

inline std::vector<std::string> objective_names(const Program& program) {
  std::vector<std::string> names;
  for (const auto& objective : program.catalog.objectives()) names.push_back(objective->name());
  return names;
}

/// "a, b or c".
inline std::string alternatives(const std::vector<std::string>& names) {
  std::string list;
  for (std::size_t i = 0; i < names.size(); ++i)
    list += (i == 0 ? "" : i + 1 < names.size() ? ", " : " or ") + names[i];
  return list;
}

}  // namespace tensorlab::detail::cli
