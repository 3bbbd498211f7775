// The training loop, its checkpoints and its profiles, for any model.
#define TENSORLAB_EMIT_FUNCTIONS

#include <tensorlab/train/loop.hpp>
