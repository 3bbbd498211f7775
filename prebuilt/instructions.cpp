// Tells the doctor which of the kernel libraries was loaded.
#include <tensorlab/base/instructions.hpp>

tensorlab::detail::Instructions tensorlab::detail::prebuilt_instructions() { return compiled_instructions; }
