// Why a card cannot be used, and what to do. None of this needs CUDA.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/numbers.hpp"
#include "tensorlab/base/problem.hpp"

namespace tensorlab::detail::card_problem {

// CUDA's versions count as 12080 for 12.8, cuDNN's as 91002 for 9.10.2, and architectures as 86 for sm_86.

inline std::string cuda_version(std::int64_t version) { return message(version / 1000, '.', version % 1000 / 10); }
inline std::string library_version(std::int64_t version) {
  return message(version / 10000, '.', version / 100 % 100, '.', version % 100);
}

TENSORLAB_ON_DEMAND
std::string architecture_list(const std::vector<int>& architectures) {
  std::string text;
  for (const int architecture : architectures) text += message(text.empty() ? "" : ", ", "sm_", architecture);
  return text;
}

inline Problem no_driver(bool has_card) {
  if (has_card)
    return {"This machine has an NVIDIA card, but no driver is loaded.",
            "Install the NVIDIA driver (in a container, pass the card in with --gpus all), or choose the cpu device."};
  return {"This machine has no NVIDIA card and no NVIDIA driver.",
          "Run on a machine that has a card, or choose the cpu device."};
}

inline Problem built_without_cuda(bool has_card) {
  return {
      has_card ? "This machine has an NVIDIA card, but this program was built without CUDA."
               : "This program was built without CUDA.",
      "Build it with nvcc or link tensorlab::prebuilt-cuda (CMake: -DTENSORLAB_CUDA=ON), or choose the cpu device."};
}

inline Problem old_driver(int driver, int runtime) {
  return {message("The NVIDIA driver supports CUDA ", cuda_version(driver), ", but this program needs ",
                  cuda_version(runtime), '.'),
          driver < 12000 ? "Update the driver, since tensorlab needs at least CUDA 12."
                         : message("Update the driver, or rebuild with CUDA ", cuda_version(driver), '.')};
}

inline Problem no_card() {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return {message("The NVIDIA driver finds no card, with CUDA_VISIBLE_DEVICES set to '", visible, "'."),
            "Unset that or make it name a card, or choose the cpu device."};
  }
  return {"The NVIDIA driver finds no card.",
          "See whether nvidia-smi lists one and this job was given it, or choose the cpu device."};
}

inline Problem no_such_card(int count) {
  return {message("The driver shows only ", count_of(count, "card"), '.'),
          message("Choose one from cuda:0 to cuda:", count - 1, '.')};
}

inline Problem too_many_ranks(int ranks, int cards) {
  return {message("This machine has ", ranks, " ranks of the job, but the driver shows only ", count_of(cards, "card"),
                  '.'),
          "Start one rank for each card."};
}

inline Problem broken_driver(const std::string& reason) {
  return {message("The NVIDIA driver does not start (", reason, ")."),
          "If it was updated, reboot; and keep the toolkit's stubs folder out of LD_LIBRARY_PATH."};
}

inline Problem little_memory(const std::string& card, std::int64_t free, std::int64_t total) {
  return {message(card, " has only ", bytes_text(free), " of its ", bytes_text(total), " free."),
          "Stop the other programs that nvidia-smi lists on it, or choose another card."};
}

inline Problem cannot_open(const std::string& card, const std::string& reason) {
  return {message(card, " cannot be opened (", reason, ")."),
          "Stop the other programs that nvidia-smi lists on it, or choose another card."};
}

inline constexpr int oldest_in_cuda_12 = 50, oldest_in_cuda_13 = 75;

/// For a card that cannot load this program's kernels.
TENSORLAB_ON_DEMAND
Problem wrong_architecture(const std::string& card, int architecture, const std::vector<int>& built, int driver,
                           int runtime) {
  const std::string flags =
      message("-arch=sm_", architecture, " (CMake: -DCMAKE_CUDA_ARCHITECTURES=", architecture, ')');
  const std::string is = message(card, " is sm_", architecture);
  if (architecture < oldest_in_cuda_12) {
    return {message(is, ", and no supported toolkit runs this card: CUDA 12 starts at sm_", oldest_in_cuda_12, '.'),
            "Use a newer card, or choose the cpu device."};
  }
  const std::string cause = message(is, ", but this program was built for ", architecture_list(built));
  if (architecture < oldest_in_cuda_13 && runtime >= 13000) {
    return {message(cause, " with CUDA ", cuda_version(runtime), ", which has dropped that card."),
            message("Rebuild with CUDA 12, cuDNN 9.10 or older, and ", flags, '.')};
  }
  if (driver < runtime && architecture >= *std::min_element(built.begin(), built.end())) {
    return {message(cause, ", which a driver for CUDA ", cuda_version(driver), " cannot translate from CUDA ",
                    cuda_version(runtime), '.'),
            message("Update the driver, or rebuild with ", flags, '.')};
  }
  return {cause + '.', message("Rebuild with ", flags, '.')};
}

/// The version of a library that is loaded, and the CUDA that it was built for. Both are 0 if it is not loaded.
struct Library {
  const char* name;
  std::int64_t version = 0, cuda = 0;
};

TENSORLAB_ON_DEMAND
std::optional<Problem> misfit(const Library& library, int runtime) {
  if (library.cuda == 0 || library.cuda / 1000 == runtime / 1000) return std::nullopt;
  return Problem{message("The ", library.name, ' ', library_version(library.version), " that is loaded is for CUDA ",
                         cuda_version(library.cuda), ", but this program is for CUDA ", cuda_version(runtime), '.'),
                 message("Install ", library.name, " for CUDA ", runtime / 1000,
                         ", and put its folder first in LD_LIBRARY_PATH.")};
}

TENSORLAB_ON_DEMAND
std::optional<Problem> dropped_by(const Library& cudnn, const std::string& card, int architecture) {
  constexpr std::int64_t first_without_volta = 91100;
  if (cudnn.version < first_without_volta || architecture >= oldest_in_cuda_13) return std::nullopt;
  return Problem{
      message(card, " is sm_", architecture, ", which cuDNN ", library_version(cudnn.version), " no longer runs."),
      "Install cuDNN 9.10 or older."};
}

inline Problem missing_library(const std::string& file, const std::string& reason) {
  const char* package = file.starts_with("libcudnn") ? "cuDNN" : "the CUDA toolkit";
  return {message("The library ", file, " is missing or cannot be loaded (", reason, ")."),
          message("Install ", package, ", or add the folder that has that file to LD_LIBRARY_PATH.")};
}

}  // namespace tensorlab::detail::card_problem
