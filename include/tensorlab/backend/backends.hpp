// Every back end that this compiler can build, with the kernels that core needs.
#pragma once

#include "tensorlab/backend/cpu/core_kernels.hpp"
#if defined(__CUDACC__)
#include "tensorlab/backend/cuda/core_kernels.cuh"
#include "tensorlab/backend/cuda/stream.cuh"
#endif
