#include <complex>
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/ops/complex.hpp>
#include <tensorlab/ops/custom_gradient.hpp>
#include <tensorlab/ops/rearrange.hpp>
#include <tensorlab/ops/scatter.hpp>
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
  tl::index_put_(y, {longs({0, 0})}, z[tl::Slice{0, 2}], {.accumulate = true});
  CHECK_CLOSE(tl::view_as_real(y), {9, 10, 0, -4, 0, 0});
  tl::sum(tl::imag(y)).backward();
  CHECK_CLOSE(tl::view_as_real(z.grad()), {0, 3, 0, 3, 0, 0});
}

TEST_CASE("backward refuses a tensor that was changed through a view of the other dtype") {
  const auto w = sample<float>({4, 2}, 1).requires_grad_();
  const std::string cause =
      " that this write changed through a real view of complex numbers, or the reverse; make a new one with "
      "complex(re, im), or write to a clone()";
  const auto z = tl::view_as_complex(w * 1);
  const auto parts = tl::view_as_real(z);
  parts[3] = 0;
  CHECK_ERROR(tl::sum(tl::real(z) + tl::imag(z)).backward({.retain_graph = true}),
              "subscript: backward reached a tensor [4]" + cause);
  tl::sum(parts).backward();
  CHECK_CLOSE(w.grad(), {1, 1, 1, 1, 1, 1, 0, 0});

  const auto pairs = w * 1;
  tl::view_as_complex(pairs)[3] = 0;
  CHECK_ERROR(tl::sum(pairs).backward(), "subscript: backward reached a tensor [4, 2]" + cause);
}

}  // namespace complex_support_test
