#include "typed_commands.hpp"

Commands on_cuda_half() { return commands_for<tl::half, tl::Cuda<0>>(); }
