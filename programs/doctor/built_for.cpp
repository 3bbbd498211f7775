// Only data, so that tensorlab-doctor learns the other programs' instructions without running one.
#include <tensorlab/base/instructions.hpp>

extern const tensorlab::detail::Instructions programs_instructions = tensorlab::detail::compiled_instructions;
