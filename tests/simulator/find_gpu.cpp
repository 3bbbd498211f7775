// Prints the name of the first GPU, or why it cannot be used. It fails only if there is none: the simulator must not
// hide a broken driver.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <tensorlab/backend/cards.hpp>

int main() {
  cudaDeviceProp properties{};
  const cudaError_t error = cudaGetDeviceProperties(&properties, 0);
  if (error != cudaSuccess && !tensorlab::detail::machine_has_nvidia_card()) return 1;
  std::fputs(error == cudaSuccess ? properties.name : cudaGetErrorString(error), stdout);
  return 0;
}
