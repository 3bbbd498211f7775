// From the headers alone, the models and the commands compile side by side.
#include <tensorlab/cli/speech/devices.hpp>

extern "C" const tensorlab::detail::cli::DeviceCode tensorlab_cpu_code = tensorlab::detail::cli::cpu_code();
