#include <complex>
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/ops/complex.hpp>
#include <tensorlab/ops/custom_gradient.hpp>
#include <tensorlab/ops/rearrange.hpp>
#include <tensorlab/ops/subscript.hpp>

#include "support/tensors.hpp"

namespace complex_support_test {

using namespace test;
using Z = std::complex<float>;

TEST_CASE("an op that has no gradient for complex tensors says so") {
  const auto z = tl::tensor<Z, Device>({{3, 4}, {0, -2}}).requires_grad_();
  CHECK_ERROR(tl::pad(z, {1, 0}), "pad: it has no gradient for complex tensors; apply it to view_as_real(z)");
  CHECK_CLOSE(tl::imag(tl::pad(z.detach(), {1, 0})), {0, 4, -2});
}

TEST_CASE("checkpoint and with_gradient pass complex gradients on") {
  const auto z = tl::tensor<Z, Device>({{3, 4}, {0, -2}}).requires_grad_();
  const auto same = tl::with_gradient("reversal", z, [](const Tensor<Z>& grad) { return -grad; }, z);
  tl::sum(tl::nn::checkpoint([](const Tensor<Z>& x) { return tl::abs(x); }, same)).backward();
  CHECK_CLOSE(tl::view_as_real(z.grad()), {-0.6, -0.8, 0, 1});
}

TEST_CASE("writes in place pass complex gradients on") {
  const auto z = tl::tensor<Z, Device>({{3, 4}, {0, -2}, {1, 1}}).requires_grad_();
  const auto y = z.clone();
  y[2] = 0;
  y *= 2;
  y[0] += z[0] + z[1];
  CHECK_CLOSE(tl::view_as_real(y), {9, 10, 0, -4, 0, 0});
  tl::sum(tl::imag(y)).backward();
  CHECK_CLOSE(tl::view_as_real(z.grad()), {0, 3, 0, 3, 0, 0});
}

}  // namespace complex_support_test
