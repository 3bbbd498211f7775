// The commands and flags of the speech command line.
#define TENSORLAB_EMIT_FUNCTIONS

#include <tensorlab/cli/speech/run.hpp>
#include <tensorlab/tensorlab.hpp>
