// tensorlab-speech: checks a corpus, trains a speech recogniser on it, scores that, and transcribes with it. Unlike a
// program that calls run_command_line, it loads its GPU code as a module, so that it starts without CUDA's libraries.
#include <tensorlab/cli/speech/run.hpp>

#include "../module.hpp"

namespace cli = tensorlab::detail::cli;

extern "C" const cli::DeviceCode tensorlab_cpu_code;

namespace {

const cli::DeviceCode* load_cuda_module([[maybe_unused]] bool needed) {
#if defined(TENSORLAB_HAS_CUDA_MODULE)
  const void* const module = symbol_of_module("speech-cuda", "tensorlab_cuda_module");
  if (module == nullptr && needed) {
    throw tensorlab::DeviceError(tensorlab::detail::message(
        "The code for the GPU cannot be loaded (", ::dlerror(),
        "). Install that library or add its folder to LD_LIBRARY_PATH, or pass --device cpu. tensorlab-doctor lists "
        "every library that is missing."));
  }
  return static_cast<const cli::DeviceCode*>(module);
#else
  return nullptr;
#endif
}

}  // namespace

int main(int argc, char** argv) {
  return cli::run({.name = "tensorlab-speech",
                   .argc = argc,
                   .argv = argv,
                   .cpu = tensorlab_cpu_code,
                   .load_cuda = load_cuda_module});
}
