// Which code a file compiles itself, and which it takes from the prebuilt libraries. Their CMake targets define
//   TENSORLAB_PREBUILT         for the Cpu kernels, the typed fronts, layers, optimizers, weights files and the trainer
//   TENSORLAB_PREBUILT_CUDA    for the same on Cuda, as the oldest architecture that it was built for, such as 800
//   TENSORLAB_PREBUILT_SPEECH  for audio files, corpora, decoders, recognition and speech training
#pragma once

#if defined(__CUDACC__) || defined(TENSORLAB_PREBUILT_CUDA)
#define TENSORLAB_HAS_CUDA
#endif

#if !defined(TENSORLAB_PREBUILT)
#define TENSORLAB_COMPILES_CPU_KERNELS
#endif
#if defined(__CUDACC__) && !defined(TENSORLAB_PREBUILT_CUDA)
#define TENSORLAB_COMPILES_CUDA_KERNELS
#endif

// Compilers spell the symbols of some templates differently. CMake defines TENSORLAB_OTHER_COMPILER if the libraries
// were built by another one, and the file then takes only their kernels and plain functions.
#if defined(TENSORLAB_PREBUILT) && !defined(TENSORLAB_OTHER_COMPILER)
#define TENSORLAB_USES_INSTANCES
#endif

// Marks the definition of a plain function that a prebuilt library holds. It is declared before without this, and the
// definition stands under `#if !defined(TENSORLAB_PREBUILT)`, or under the macro of the part that it belongs to.
#if defined(TENSORLAB_EMIT_FUNCTIONS) && defined(__clang__)
// Without `weak`, clang emits only one of the two symbols of a constructor or a destructor.
#define TENSORLAB_COMPILED __attribute__((used, weak)) inline
#elif defined(TENSORLAB_EMIT_FUNCTIONS)
#define TENSORLAB_COMPILED __attribute__((used)) inline
#else
#define TENSORLAB_COMPILED inline
#endif

// Marks a variable that the program and the libraries must share, or a function that holds one. Without it, a program
// that is built with -fvisibility=hidden would have a copy of its own.
#if defined(TENSORLAB_PREBUILT)
#define TENSORLAB_SHARED [[gnu::visibility("default")]]
#else
#define TENSORLAB_SHARED
#endif
