// Fronts that nvcc reads differently from the host compiler, which builds the other tests.
#include <tensorlab/ops/einsum.hpp>
#include <tensorlab/ops/median.hpp>

#include "support/tensors.hpp"

namespace nvcc_test {

template <class Device>
void check_fronts() {
  const auto x = tl::arange<float, Device>(4).reshape({2, 2}).requires_grad_();
  CHECK(tl::einsum("ij,kj->ik", x, x).to_vector() == std::vector<float>{1, 3, 3, 13});
  tl::median(x).backward();
  CHECK(x.grad().to_vector() == std::vector<float>{0, 1, 0, 0});
}

TEST_CASE("einsum and median compile with nvcc, for two devices in one file") {
  check_fronts<tl::Cpu>();
  check_fronts<test::Device>();
}

}  // namespace nvcc_test
