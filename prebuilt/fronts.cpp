// The typed fronts, layers and optimizers for one dtype on one device, or without FRONTS_DTYPE those for indices.
#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/prebuilt/instances.hpp>

namespace tensorlab {

#if defined(TENSORLAB_PREBUILT_CUDA)
using Device = Cuda<0>;
#else
using Device = Cpu;
#endif

#if defined(FRONTS_ARE_NARROW)
TENSORLAB_NARROW_INSTANCES(template, FRONTS_DTYPE, Device)
#elif defined(FRONTS_DTYPE)
TENSORLAB_PRECISE_INSTANCES(template, FRONTS_DTYPE, Device)
TENSORLAB_SAFETENSORS_INSTANCES(template, FRONTS_DTYPE, Device)
#else
TENSORLAB_INDEX_INSTANCES(template, Device)
TENSORLAB_SAFETENSORS_INSTANCES(template, std::int64_t, Device)
#endif

}  // namespace tensorlab
