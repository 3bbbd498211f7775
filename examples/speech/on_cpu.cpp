#include "typed_commands.hpp"

Commands on_cpu() { return commands_for<float, tl::Cpu>(); }
