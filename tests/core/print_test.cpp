#include <sstream>
#include <tensorlab/core/print.hpp>

#include "core/support.hpp"

namespace print_test {

/// With the device's name replaced by D.
std::string printed(const auto& x) {
  std::ostringstream out;
  out << x;
  std::string text = out.str();
  return text.replace(text.find(test::Device::name()), test::Device::name().size(), "D");
}

TEST_CASE("a tensor prints its type, shape and values") {
  CHECK(printed(test::counting({3, 2}).transpose(0, 1)) == "Tensor<float, D> [2, 3]\n[[0, 2, 4],\n [1, 3, 5]]");
  CHECK(printed(test::make<float>({1.5}, {}).requires_grad_()) == "Tensor<float, D> []\n1.5");
  CHECK(printed(test::counting({0, 2})) == "Tensor<float, D> [0, 2]\n[]");
  CHECK(printed(test::Tensor<float>()) == "Tensor<float, D> undefined");
  CHECK(printed(tl::empty<float, tl::Meta<test::Device>>({2})) == "Tensor<float, Meta<D>> [2]");
}

TEST_CASE("bytes print as numbers, and bools as words") {
  CHECK(printed(test::make<std::uint8_t>({65}, {1})) == "Tensor<uint8, D> [1]\n[65]");
  CHECK(printed(test::make<bool>({1, 0}, {2})) == "Tensor<bool, D> [2]\n[true, false]");
  CHECK(printed(test::make<tl::half>({-0.25}, {1})) == "Tensor<half, D> [1]\n[-0.25]");
}

TEST_CASE("a large tensor shows its edges") {
  CHECK(printed(test::counting({2000})) == "Tensor<float, D> [2000]\n[0, 1, 2, ..., 1997, 1998, 1999]");
}

TEST_CASE("a Padded shows only real frames") {
  const tl::Padded batch{test::counting({3, 2}), test::longs({2, 0, 1})};
  CHECK(printed(batch) == "Padded<float, D> [3, 2]\n[0, 1]\n[]\n[4]");
}

}  // namespace print_test
