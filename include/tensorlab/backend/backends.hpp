// Every back end that this file can use, with the kernels that core needs.
#pragma once

#include "tensorlab/backend/core_ops.hpp"
#include "tensorlab/backend/cpu/elementwise.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/backend/cpu/core_kernels.hpp"
#endif
#if defined(TENSORLAB_HAS_CUDA)
#include "tensorlab/backend/cuda/launch.cuh"
#include "tensorlab/backend/cuda/stream.cuh"
#endif
#if defined(__CUDACC__)
#include "tensorlab/backend/cuda/elementwise.cuh"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/backend/cuda/core_kernels.cuh"
#endif
