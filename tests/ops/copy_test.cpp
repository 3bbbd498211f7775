// Copies that go by tiles or by short runs, against the elements read one by one.
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/gather.hpp>
#include <tensorlab/ops/ranges.hpp>

#include "support/tensors.hpp"

namespace copy_test {

/// `view` shows the numbers from 0 on, modulo 127, so its strides say what it holds.
template <class T>
void check_copy(const test::Tensor<T>& view) {
  INFO("shape ", view.shape(), " with strides ", view.strides());
  test::Values expected;
  for (std::int64_t i = 0; i < view.numel(); ++i) {
    std::int64_t offset = 0, rest = i;
    for (int axis = view.dim() - 1; axis >= 0; rest /= view.size(axis--))
      offset += rest % view.size(axis) * view.strides()[axis];
    expected.push_back(static_cast<double>(offset % 127));
  }
  CHECK(test::closeness(test::doubles(view.contiguous()), expected, test::Tolerance{0, 0}));
}

template <class T>
test::Tensor<T> numbered(const tl::Shape& shape) {
  test::Values values;
  for (std::int64_t i = 0; i < shape.numel(); ++i) values.push_back(static_cast<double>(i % 127));
  return test::make<T>(values, shape);
}

template <class T>
void check_copies() {
  check_copy(numbered<T>({2, 67, 70}).transpose(1, 2));
  check_copy(numbered<T>({66, 3, 9}).permute({2, 1, 0}));
  check_copy(numbered<T>({3, 5, 130}).permute({1, 2, 0}));
  check_copy(numbered<T>({40, 40}).slice(1, 0, 3).transpose(0, 1));
  for (const int run : {7, 16, 17, 64, 100, 300}) check_copy(numbered<T>({3, 301}).slice(1, 0, run));
}

TEST_CASE("transposed and sliced tensors are copied right, for each size of element") {
  check_copies<std::uint8_t>();
  check_copies<float>();
  check_copies<double>();
}

TEST_CASE("cat joins many short rows, of dense and of sliced parts") {
  const test::Tensor<float> wide = numbered<float>({1100, 23});
  const auto joined = tl::cat({wide.slice(1, 0, 17).clone(), wide.slice(1, 17, 20), wide.slice(1, 20, 23)}, 1);
  CHECK(joined.to_vector() == wide.to_vector());
}

TEST_CASE("gather names a bad index in the middle of a long row") {
  for (const std::int64_t bad : {-1, 20}) {
    const auto index = tl::arange<std::int64_t, test::Device>(20);
    index.select(0, 11).fill_(bad);
    CHECK_ERROR(tl::gather(numbered<float>({20}), 0, index),
                "gather: index " + std::to_string(bad) + " is out of range for an axis of size 20");
  }
}

TEST_CASE("threads may share a transposed copy, and a row of a gather" * doctest::test_suite("large")) {
  const int threads = tl::get_num_threads();
  tl::set_num_threads(3);
  check_copy(numbered<float>({2, 301, 259}).transpose(1, 2));
  constexpr std::int64_t size = 50'021;
  const auto index = (size - 1 - tl::arange<std::int64_t, test::Device>(size)).unsqueeze(0);
  const auto both = tl::broadcast_to(index, {2, size});
  const auto x = numbered<float>({2, size});
  test::Values expected = test::doubles(x);
  std::reverse(expected.begin(), expected.begin() + size);
  std::reverse(expected.begin() + size, expected.end());
  CHECK_CLOSE(tl::gather(x, 1, both), expected);
  tl::set_num_threads(threads);
}

}  // namespace copy_test
