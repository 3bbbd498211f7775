// What the libraries share, and their arithmetic.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "libs/call.cpp"
#include "libs/convolution.cpp"
#include "libs/fourier.cpp"
#include "libs/gemm.cpp"
#include "libs/matmul.cpp"
#include "libs/recurrent.cpp"
#include "libs/view.cpp"
// NOLINTEND(bugprone-suspicious-include)
