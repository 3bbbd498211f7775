#include <array>
#include <tensorlab/core/from_blob.hpp>
#include <tensorlab/io/dlpack.hpp>
#include <tensorlab/ops/custom_gradient.hpp>
#include <tensorlab/ops/map.hpp>
#include <tensorlab/ops/math.hpp>

#include "support/padded.hpp"

namespace extension_test {

struct Blend {
  template <class V>
  TENSORLAB_HOST_DEVICE V operator()(V a, V b) const {
    return a < b ? a * b : a + 1;
  }
};

struct BlendGradient {
  template <class V>
  TENSORLAB_HOST_DEVICE std::array<V, 2> operator()(V grad, V a, V b) const {
    return {a < b ? grad * b : grad, a < b ? grad * a : V(0)};
  }
};

/// nvcc takes these lambdas only in a named function whose return type is not deduced.
test::Tensor<double> stretched_sine(const test::Tensor<double>& x, double rate) {
  return tl::map([=] TENSORLAB_HOST_DEVICE(double v) { return std::sin(rate * v); },
                 [=] TENSORLAB_HOST_DEVICE(double grad, double v) { return grad * rate * std::cos(rate * v); }, x);
}

TEST_CASE("map runs a functor on operands that broadcast, in each dtype") {
  test::for_each_dtype<tl::op::Map>([&]<class T>() {
    CHECK_CLOSE(tl::map(Blend{}, test::make<T>({2, 5}, {2, 1}), test::make<T>({1, 3, 7}, {3})), {3, 6, 14, 6, 6, 35});
  });
}

TEST_CASE("map hands a functor of integers no padding to divide by") {
  const test::Padded<std::int64_t> x{test::longs({2, 4, 8, 1}).reshape({2, 2}), test::longs({2, 1})};
  CHECK_CLOSE(tl::map(tl::op::Div{}, test::longs({8}), x).values(), {4, 2, 1, 0});
}

TEST_CASE("map takes a gradient from a second functor, and throws without one") {
  const auto a = test::smooth_sample({4, 1, 3}, 1);
  const auto b = test::smooth_sample({5, 3}, 2);
  test::check_gradient([](const test::Inputs& x) { return tl::map(Blend{}, BlendGradient{}, x[0], x[1]); }, {a, b});
  test::check_gradient([](const test::Inputs& x) { return stretched_sine(x[0], 3); }, {a});
  CHECK_CLOSE(stretched_sine(a, 3), test::doubles(tl::sin(a * 3)));
  test::check_by_utterance([](const auto& x) { return tl::map(Blend{}, BlendGradient{}, x, -x); }, {3});

  const auto leaf = b.detach().requires_grad_();
  CHECK_ERROR(tl::map(Blend{}, a, leaf),
              "map: an operand needs a gradient; pass a second functor for it, or detach() the operand");
  const tl::NoGrad no_grad;
  CHECK(tl::map(Blend{}, a, leaf).shape() == tl::Shape{4, 5, 3});
}

TEST_CASE("with_gradient replaces the gradient of existing ops") {
  const auto x = test::make<double>({0.25, 1.75, 3}, {1, 3}).requires_grad_();
  const auto y = test::make<double>({5}, {1}).requires_grad_();
  const auto backward = [](const test::Tensor<double>& grad) { return std::tuple(grad * 2, test::Tensor<double>()); };
  const auto rounded = tl::with_gradient("through", tl::round(x) * y, backward, x, y);
  CHECK_CLOSE(rounded, {0, 10, 15});
  tl::sum(rounded).backward();
  CHECK_CLOSE(x.grad(), {2, 2, 2});
  CHECK(!y.grad().defined());

  x.zero_grad();
  const test::Padded<double> batch{x, test::longs({2})};
  tl::sum(tl::with_gradient("shift", batch, [](const auto& grad) { return grad + 1; }, batch)).backward();
  CHECK_CLOSE(x.grad(), {2, 2, 0});
  const auto misshapen = tl::with_gradient("mine", x, [](const auto& grad) { return grad.flatten(); }, x);
  CHECK_ERROR(tl::sum(misshapen).backward(), "mine: backward gave a gradient [3] for an input [1, 3]");
}

TEST_CASE("from_blob shares its user's memory, and keeps its owner while any view lives") {
  auto owner = std::make_shared<test::Tensor<float>>(test::make<float>({0, 1, 2, 3, 4, 5}, {6}));
  const std::weak_ptr<const void> watched = owner;
  float* const data = owner->data();
  auto column = tl::from_blob<test::Device>(data, {3, 2}, {.strides = tl::Shape{1, 3}, .owner = owner}).select(1, 1);
  column.copy_(column * 2);
  CHECK_CLOSE(*owner, {0, 1, 2, 6, 8, 10});
  CHECK_ERROR(tl::from_blob<test::Device>(data, {2}, {.strides = tl::Shape{-1}}),
              "from_blob: shape [2] needs a stride of at least 0 for each axis, not [-1]");
  owner.reset();
  CHECK(!watched.expired());
  column = {};
  CHECK(watched.expired());
  float* const nothing = nullptr;
  CHECK(tl::from_blob<test::Device>(nothing, {0, 2}).numel() == 0);
  CHECK_ERROR(tl::from_blob<test::Device>(nothing, {2}),
              "from_blob: the data of [2] is null, or not aligned for float");
}

TEST_CASE("no op takes a user's memory for its own, and two blobs may overlap") {
  const auto memory = test::make<float>({1, 2, 3, 4}, {2, 2});
  const auto blob = [&] { return tl::from_blob<test::Device>(memory.data(), {2, 2}); };
  CHECK_CLOSE(test::Padded<float>(blob(), test::longs({2, 1})).values(), {1, 2, 3, 0});
  blob().copy_(blob().transpose(0, 1));
  CHECK_CLOSE(memory, {1, 3, 2, 4});
}

TEST_CASE("DLPack shares this device's memory both ways") {
  const auto x = test::make<float>({1, 2}, {2});
  DLManagedTensor* const exported = tl::io::to_dlpack(x);
  CHECK(exported->dl_tensor.device.device_type == (std::is_same_v<test::Device, tl::Cpu> ? kDLCPU : kDLCUDA));
  tl::io::from_dlpack<float, test::Device>(exported).select(0, 1).fill_(5);
  CHECK_CLOSE(x, {1, 5});
}

}  // namespace extension_test
