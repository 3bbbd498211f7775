#include "typed_commands.hpp"

Commands on_cuda_bf16() { return commands_for<tl::bf16, tl::Cuda<0>>(); }
