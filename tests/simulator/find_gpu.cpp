// Prints the name of the first GPU, or fails and prints why none can be used.
#include <cuda_runtime_api.h>

#include <cstdio>

int main() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    std::fputs("there is no NVIDIA driver", stdout);
    return 1;
  }
  cudaDeviceProp properties{};
  const cudaError_t error = cudaGetDeviceProperties(&properties, 0);
  std::fputs(error == cudaSuccess ? properties.name : cudaGetErrorString(error), stdout);
  return error == cudaSuccess ? 0 : 1;
}
