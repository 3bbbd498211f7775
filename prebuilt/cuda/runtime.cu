// The plain functions of the Cuda back end.
#define TENSORLAB_EMIT_FUNCTIONS

#include <tensorlab/backend/cuda/runtime.cuh>
