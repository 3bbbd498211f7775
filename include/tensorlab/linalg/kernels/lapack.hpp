// The routines of LAPACK that we call, by their Fortran interface, which every implementation has.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

#include "tensorlab/backend/cpu/runtime.hpp"

namespace tensorlab::detail::lapack {

/// Fortran takes each argument by its address.
using Int = const int&;
using Flag = const char&;
/// It also takes the length of each flag, after all other arguments.
using Length = std::size_t;

// The labels give these their symbols, so they cannot clash with the declarations of another header.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define TENSORLAB_LAPACK_ROUTINES(T, prefix)                                                                         \
  void getrf(Int m, Int n, T* a, Int lda, int* pivots, int& info) __asm__(prefix "getrf_");                          \
  void getrs(Flag trans, Int n, Int nrhs, const T* a, Int lda, const int* pivots, T* b, Int ldb, int& info,          \
             Length = 1) __asm__(prefix "getrs_");                                                                   \
  void trsm(Flag side, Flag uplo, Flag trans, Flag diag, Int m, Int n, const T& alpha, const T* a, Int lda, T* b,    \
            Int ldb, Length = 1, Length = 1, Length = 1, Length = 1) __asm__(prefix "trsm_");                        \
  void potrf(Flag uplo, Int n, T* a, Int lda, int& info, Length = 1) __asm__(prefix "potrf_");                       \
  void geqrf(Int m, Int n, T* a, Int lda, T* tau, T* work, Int lwork, int& info) __asm__(prefix "geqrf_");           \
  void orgqr(Int m, Int n, Int k, T* a, Int lda, const T* tau, T* work, Int lwork,                                   \
             int& info) __asm__(prefix "orgqr_");                                                                    \
  void gesdd(Flag job, Int m, Int n, T* a, Int lda, T* s, T* u, Int ldu, T* vt, Int ldvt, T* work, Int lwork,        \
             int* iwork, int& info, Length = 1) __asm__(prefix "gesdd_");                                            \
  void syevd(Flag job, Flag uplo, Int n, T* a, Int lda, T* w, T* work, Int lwork, int* iwork, Int liwork, int& info, \
             Length = 1, Length = 1) __asm__(prefix "syevd_");
// NOLINTEND(bugprone-macro-parentheses)
TENSORLAB_LAPACK_ROUTINES(float, "s")
TENSORLAB_LAPACK_ROUTINES(double, "d")
#undef TENSORLAB_LAPACK_ROUTINES

// Null unless the library is OpenBLAS.
[[gnu::weak]] int openblas_parallelism() __asm__("openblas_get_parallel");
[[gnu::weak]] int openblas_threads() __asm__("openblas_get_num_threads");
[[gnu::weak]] void set_openblas_threads(int threads) __asm__("openblas_set_num_threads");

/// Holds the library to so many threads while it lives. One that uses OpenMP follows our number, and takes only one
/// within a parallel loop. An OpenBLAS with a pool of its own knows neither, and must be told.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) {
#if defined(_OPENMP)
    omp_set_num_threads(get_num_threads());
#endif
    constexpr int own_pool = 1;
    if (!openblas_parallelism || openblas_parallelism() != own_pool || openblas_threads() == threads) return;
    pool_ = openblas_threads();
    set_openblas_threads(threads);
  }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() {
    if (pool_ > 0) set_openblas_threads(pool_);
#if defined(_OPENMP)
    omp_set_num_threads(openmp_);
#endif
  }

 private:
  int pool_ = 0;
#if defined(_OPENMP)
  int openmp_ = omp_get_max_threads();
#endif
};

/// LAPACK counts in 32 bits.
inline int checked_count(const char* op, double count) {
  if (!(count <= std::numeric_limits<int>::max())) fail<ShapeError>(op, ": the matrices are too large for LAPACK");
  return static_cast<int>(count);
}

/// `call(work, size)` first asks for the size of the workspace, and then does the work.
template <class T, class Call>
void with_workspace(const char* op, const Call& call) {
  T wanted = 0;
  call(&wanted, -1);
  // A float may have rounded the size down.
  const int size = checked_count(op, std::max<T>(std::nextafter(wanted, std::numeric_limits<T>::max()), 1));
  call(cpu::scratch<T>(size).data(), size);
}

}  // namespace tensorlab::detail::lapack
