// The module speech-cuda.so.
#include <tensorlab/speech/engine.hpp>
#include <tensorlab/tensorlab.hpp>

#include "devices.hpp"

namespace tl = tensorlab;

namespace {

template <class Device>
tl::speech::Engine engine_on(const std::string& dtype) {
  if (dtype == "float") return tl::speech::engine_for<float, Device>();
  if (dtype == "half") return tl::speech::engine_for<tl::half, Device>();
  if constexpr (tl::computes<tl::bf16, Device>) {
    return tl::speech::engine_for<tl::bf16, Device>();
  } else {
    throw tl::Error("--dtype bf16 needs a build for sm_80 or newer; use half or float");
  }
}

}  // namespace

extern "C" const CudaModule tensorlab_cuda_module{tl::detail::has_card, open_device<tl::Cuda<0>>,
                                                  engine_on<tl::Cuda<0>>};
