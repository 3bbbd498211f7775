#include <tensorlab/ops/kv_cache.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::KvCache>();

}  // namespace tensorlab::detail
