// cuBLAS.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "libs/cublas.cpp"

#include "libs/cublas_vector.cpp"
// NOLINTEND(bugprone-suspicious-include)
