#include <tensorlab/backend/backends.hpp>
#include <tensorlab/ops/math/op.hpp>

#include "../kernels.hpp"

namespace tensorlab::detail {

template void prebuilt::kernels<op::Exp, op::Log, op::Sqrt, op::Abs, op::Sign, op::Square, op::Reciprocal, op::Rsqrt,
                                op::Expm1, op::Log1p, op::Log2, op::Log10, op::Erf, op::Floor, op::Ceil, op::Round,
                                op::Trunc, op::Maximum, op::Minimum, op::Pow, op::Logaddexp>();

}  // namespace tensorlab::detail
