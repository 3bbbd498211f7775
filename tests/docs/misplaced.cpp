// The mistake that the README shows.
#ifdef MISPLACED
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;

auto convolve(const tl::Tensor<tl::bf16, tl::Cpu>& x, const tl::Tensor<tl::bf16, tl::Cpu>& weight) {
  return tl::conv2d(x, weight);
}
#endif
