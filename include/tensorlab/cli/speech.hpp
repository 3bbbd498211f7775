// The command line of tensorlab-speech, for a program of your own.
#pragma once

#include <string>

#include "tensorlab/cli/speech/devices.hpp"
#include "tensorlab/cli/speech/run.hpp"

namespace tensorlab::speech {

struct CommandLineOptions {
  std::string name;         ///< The program's name in help and messages. By default it is the file name of `argv[0]`.
  std::string description;  ///< The first line of the help. By default it is that of `tensorlab-speech`.
};

inline namespace TENSORLAB_COMPILER {

/// Runs the command of `tensorlab-speech` that the arguments name, for `Models`, which is a family or a `ModelList`. It
/// returns the exit status: 0 for success, 1 for a failure and 2 for a wrong command line.
/// Errors are printed, not thrown. Call it from `main`, since it sets signal
/// handlers, and since `--devices` starts the program again under mpirun.
///
/// In a file that has CUDA, the models are also compiled for the GPU, in float, half and bf16. Name some of these as
/// `GpuDtypes` to compile only those, which is faster.
template <class Models = BuiltInModels, class... GpuDtypes>
int run_command_line(int argc, char** argv, const CommandLineOptions& options = {}) {
  return detail::cli::run({.name = options.name,
                           .description = options.description,
                           .argc = argc,
                           .argv = argv,
                           .cpu = detail::cli::cpu_code<Models>(),
                           .load_cuda = detail::cli::linked_cuda_code<Models, GpuDtypes...>,
                           .catalog = catalog_of<Models>()});
}

}  // namespace TENSORLAB_COMPILER
}  // namespace tensorlab::speech
