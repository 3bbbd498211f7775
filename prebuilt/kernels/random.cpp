#include <tensorlab/ops/dropout.hpp>
#include <tensorlab/ops/random_spans.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Generator, op::Uniform, op::Normal, op::RandomInteger, op::Bernoulli, op::Dropout,
                                op::RandomSpans>();

}  // namespace tensorlab::detail
