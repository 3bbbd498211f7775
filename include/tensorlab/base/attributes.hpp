// Macros for code that g++, clang and nvcc all compile.
#pragma once

#include "tensorlab/base/prebuilt.hpp"

#if defined(__CUDACC__)
#define TENSORLAB_HOST_DEVICE __host__ __device__
// Goes before a host-and-device template that the Cpu back end also instantiates with its SIMD types.
#define TENSORLAB_ALSO_SIMD _Pragma("nv_exec_check_disable")
#else
#define TENSORLAB_HOST_DEVICE
#define TENSORLAB_ALSO_SIMD
#endif

#define TENSORLAB_INLINE inline __attribute__((always_inline))
#define TENSORLAB_INLINE_LAMBDA __attribute__((always_inline))

// Makes a function or a class a template. Every file that includes a plain one instantiates all the containers and
// algorithms that it uses, and a template leaves that to the files that use it. Code that calls `math` on vectors must
// be a template too, or nvcc's device pass sees and refuses it. If such a function is defined only without
// TENSORLAB_PREBUILT, prebuilt/runtime.cpp must instantiate it.
#define TENSORLAB_ON_DEMAND template <class = void>

// TENSORLAB_COMPILER and TENSORLAB_ISA name inline namespaces. They keep the linker from merging code that differs
// between files built by different compilers or for different vector instructions.
#if defined(__CUDACC__)
#define TENSORLAB_COMPILER with_nvcc
#elif defined(TENSORLAB_PREBUILT_CUDA)
#define TENSORLAB_COMPILER with_prebuilt_cuda
#else
#define TENSORLAB_COMPILER host_only
#endif

#if defined(__AVX512F__)
#define TENSORLAB_ISA avx512
#elif defined(__AVX2__)
#define TENSORLAB_ISA avx2
#elif defined(__AVX__)
#define TENSORLAB_ISA avx
#else
#define TENSORLAB_ISA baseline
#endif

#if defined(__CUDACC__)
#define TENSORLAB_UNROLL_16
#else
#define TENSORLAB_UNROLL_16 _Pragma("GCC unroll 16")
#endif

// clang vectorises these loops unasked, and would warn of each one that it cannot.
#if defined(_OPENMP) && !defined(__clang__)
#define TENSORLAB_SIMD_LOOP _Pragma("omp simd")
#else
#define TENSORLAB_SIMD_LOOP
#endif
