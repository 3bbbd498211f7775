// What Cuda asks of cuBLAS and cuDNN: their precision, and work that is too large for one call.
#include <tensorlab/base/setting.hpp>
#include <tensorlab/ops/conv.hpp>
#include <tensorlab/ops/linear.hpp>
#include <tensorlab/ops/matmul.hpp>

#include "support/tensors.hpp"

namespace libraries_test {

using test::Device;
using test::Values;

const bool matmul_default = tl::allow_tf32_matmul();
const bool conv_default = tl::allow_tf32_conv();

TEST_CASE("TF32 is allowed by default for convolutions alone, and can be set for both or for each") {
  CHECK_FALSE(matmul_default);
  CHECK(conv_default);
  const auto allowed = [] { return std::vector{tl::allow_tf32_matmul(), tl::allow_tf32_conv(), tl::allow_tf32()}; };
  tl::set_allow_tf32(true);
  CHECK(allowed() == std::vector{true, true, true});
  tl::set_allow_tf32_conv(false);
  CHECK(allowed() == std::vector{true, false, false});
  tl::set_allow_tf32(false);
  CHECK(allowed() == std::vector{false, false, false});

  cudaDeviceProp card{};
  card.major = 7;
  CHECK_FALSE(tl::detail::gpu::has_tf32(card));
  card.major = 8;
  CHECK(tl::detail::gpu::has_tf32(card));
}

TEST_CASE("allowing TF32 for one kind of op leaves the other in full precision") {
  constexpr std::int64_t size = 64;
  constexpr double fine = 1 + 0x1p-12;  // TF32 rounds it to 1
  const auto x = test::make<float>(Values(size * size, fine), {size, size});
  const auto ones = tl::ones<float, Device>({size, size});
  constexpr double allowed = 0x1p-16;
  const auto error_in = [&](const test::Tensor<float>& y) { return std::abs(test::doubles(y).back() / size - fine); };
  tl::set_allow_tf32(true);
  tl::set_allow_tf32_matmul(false);
  CHECK(error_in(tl::matmul(x, ones)) < allowed);
  CHECK(error_in(tl::linear(x, ones)) < allowed);
  tl::set_allow_tf32(true);
  tl::set_allow_tf32_conv(false);
  CHECK(error_in(tl::conv2d(x.reshape({1, 8, 8, size}), ones.reshape({size, size, 1, 1}))) < allowed);
  tl::set_allow_tf32(false);
}

/// -1, 0 and 1, whose sums here are exact in every dtype and in any order.
template <class T>
test::Tensor<T> signs(const tl::Shape& shape, unsigned seed) {
  Values values = test::sample_values(shape.numel(), seed);
  for (double& value : values) value = std::round(value * 0.7);
  return test::make<T>(values, shape);
}

/// While it lives, cuBLAS and cuDNN count as taking no larger size.
tl::detail::Setting<std::int64_t> limit_of(std::int64_t size) { return {tl::detail::gpu::largest_library_size, size}; }

TEST_CASE("a matrix multiplication gives the same result when its sizes and strides are split") {
  test::for_each_dtype<tl::op::Matmul>([]<class T>() {
    for (const tl::Shape& sizes : {tl::Shape{9, 2, 3, 2}, {1, 9, 3, 2}, {2, 3, 9, 2}, {2, 2, 3, 9}, {1, 5, 6, 7}}) {
      for (int turned = 0; turned < 4; ++turned) {
        INFO("batch, rows, depth and columns ", sizes, ", layout ", turned);
        const auto operand = [&](int axis, bool is_turned) {
          return is_turned ? signs<T>({sizes[0], sizes[axis + 1], sizes[axis]}, axis).transpose(1, 2)
                           : signs<T>({sizes[0], sizes[axis], sizes[axis + 1]}, axis);
        };
        const auto a = operand(1, turned % 2 == 1), b = operand(2, turned >= 2);
        const Values whole = test::doubles(tl::matmul(a, b));
        const auto limit = limit_of(4);
        CHECK(test::doubles(tl::matmul(a, b)) == whole);
      }
    }
  });
}

TEST_CASE("a convolution and its gradients are the same when the batch is split") {
  test::for_each_dtype<tl::op::Conv>([]<class T>() {
    const auto results = [] {
      const auto x = signs<T>({5, 5, 3, 3}, 1).requires_grad_();
      const auto weight = signs<T>({2, 3, 3, 2}, 2).requires_grad_();
      const auto bias = signs<T>({2}, 3).requires_grad_();
      const tl::Conv2dOptions options{.stride = 2, .padding = 1, .activation = tl::Activation::relu};
      const auto y = tl::conv2d(tl::Padded{x, test::longs({5, 2, 0, 4, 1})}, weight, bias, options).values();
      y.backward(signs<T>(y.shape(), 4));
      return std::vector{y, x.grad(), weight.grad(), bias.grad()};
    };
    const auto whole = results();
    for (const std::int64_t items : {1, 2}) {
      const auto limit = limit_of(items * 5 * 3 * 3);
      const auto split = results();
      for (std::size_t i = 0; i < whole.size(); ++i) CHECK_CLOSE(split[i], test::doubles(whole[i]));
    }
  });
}

TEST_CASE("a convolution names an item that is too large by itself") {
  const auto limit = limit_of(11);
  CHECK_ERROR(tl::conv2d(signs<float>({2, 4, 3, 1}, 1), signs<float>({1, 1, 1, 1}, 2)),
              "conv2d: cuDNN takes fewer than 2^31 elements in the weight and in one item of a batch, not input "
              "[2, 4, 3, 1] and output [2, 4, 3, 1]; split the input along its time");
}

}  // namespace libraries_test
