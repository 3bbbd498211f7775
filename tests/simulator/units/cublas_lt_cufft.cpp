// cuBLASLt and cuFFT.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "libs/cublas_lt.cpp"
#include "libs/cufft.cpp"
// NOLINTEND(bugprone-suspicious-include)
