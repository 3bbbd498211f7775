// tensorlab-doctor: says whether the programs of this build can use this machine. It links no CUDA library and is built
// for any processor, so it starts where they would not. What needs more is loaded once that is known to be there.
#include <dlfcn.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <sstream>
#include <tensorlab/backend/cards.hpp>
#include <tensorlab/base/instructions.hpp>
#include <tensorlab/base/version.hpp>
#include <tensorlab/diagnostics/diagnosis.hpp>

#include "../module.hpp"

#if !defined(TENSORLAB_CUDA_LIBRARIES)
#define TENSORLAB_CUDA_LIBRARIES ""
#endif

namespace tl = tensorlab;
namespace card_problem = tl::detail::card_problem;

extern const tl::detail::Instructions programs_instructions;

namespace {

void run_probe(const std::string& device, tl::Diagnosis& found) {
  if (void* const examine = symbol_of_module("doctor-" + device, "tensorlab_examine")) {
    return reinterpret_cast<void (*)(tl::Diagnosis&)>(examine)(found);
  }
  found.problems.push_back(
      {tl::detail::message("The doctor's own test of ", device, " cannot be loaded (", ::dlerror(), ")."),
       "Install that file, or tensorlab, again."});
}

/// Names each one that is missing.
bool has_cuda_libraries(tl::Diagnosis& found) {
  const std::size_t before = found.problems.size();
  std::istringstream files(TENSORLAB_CUDA_LIBRARIES);
  for (std::string file; files >> file;) {
    if (::dlopen(file.c_str(), RTLD_LAZY) == nullptr)
      found.problems.push_back(card_problem::missing_library(file, ::dlerror()));
  }
  return found.problems.size() == before;
}

/// For when the runtime cannot be asked.
void ask_driver(tl::Diagnosis& found) {
  void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY);
  void* const ask = driver != nullptr ? ::dlsym(driver, "cuDriverGetVersion") : nullptr;
  if (int version = 0; ask != nullptr && reinterpret_cast<int (*)(int*)>(ask)(&version) == 0) {
    found.driver = card_problem::cuda_version(version);
  } else if (tl::detail::machine_has_nvidia_card()) {
    found.problems.push_back(card_problem::no_driver(true));
  }
}

tl::Diagnosis examine() {
  tl::Diagnosis found;
  found.cpu_instructions = tl::detail::instruction_names(tl::detail::present_instructions());
  found.built_instructions = tl::detail::instruction_names(programs_instructions);
  const tl::detail::Instructions lacking = programs_instructions & ~tl::detail::present_instructions();
  lacking != 0 ? found.problems.push_back(tl::detail::lacking_instructions(lacking)) : run_probe("cpu", found);
  found.built_with_cuda = sizeof(TENSORLAB_CUDA_LIBRARIES) > 1;
  if (!found.built_with_cuda) return found;
  std::erase(found.problems, card_problem::built_without_cuda(true));  // only that probe is
  has_cuda_libraries(found) && lacking == 0 ? run_probe("cuda", found) : ask_driver(found);
  return found;
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app(
      "Says whether tensorlab's programs can use this machine's CPU and cards, and what to do if not.\nThe status is 1 "
      "if there is a problem.",
      "tensorlab-doctor");
  app.set_version_flag("--version", tensorlab::version());
  bool json = false, needs_card = false;
  app.add_flag("--json", json, "Print JSON");
  app.add_flag("--require-cuda", needs_card, "Count it as a problem if the machine has no card, or the build no CUDA");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  tl::Diagnosis found = examine();
  if (needs_card && found.cards.empty() && found.problems.empty()) {
    found.problems.push_back(found.built_with_cuda ? card_problem::no_driver(false)
                                                   : card_problem::built_without_cuda(false));
    std::erase(found.warnings, found.problems[0]);
  }
  std::cout << (json ? found.json() : found.string()) << '\n';
  return found.problems.empty() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "tensorlab-doctor: " << error.what() << '\n';
  return 1;
}
