// The code that depends on no dtype and no device.
#define TENSORLAB_EMIT_FUNCTIONS

#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/tensorlab.hpp>
