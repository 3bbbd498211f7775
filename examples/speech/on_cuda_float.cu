#include "typed_commands.hpp"

Commands on_cuda_float() { return commands_for<float, tl::Cuda<0>>(); }
