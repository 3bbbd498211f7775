// The module speech-cuda.so.
#include <tensorlab/cli/speech/devices.hpp>

extern "C" const tensorlab::detail::cli::DeviceCode tensorlab_cuda_module = tensorlab::detail::cli::cuda_code();
