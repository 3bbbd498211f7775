// Linear algebra on Cpu, in float and double, through LAPACK. Link tensorlab::linalg, or -llapack -lblas.
// Matrices are the last two axes, and any axes before them are a batch.
#pragma once

// First, so that the compiler prints a short chain of includes before a rejection.
#include "tensorlab/base/registry.hpp"
//
#include "tensorlab/linalg/cholesky.hpp"
#include "tensorlab/linalg/det.hpp"
#include "tensorlab/linalg/eigh.hpp"
#include "tensorlab/linalg/matrix_norm.hpp"
#include "tensorlab/linalg/pinv.hpp"
#include "tensorlab/linalg/qr.hpp"
#include "tensorlab/linalg/solve.hpp"
#include "tensorlab/linalg/svd.hpp"
