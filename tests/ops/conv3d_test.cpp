#include <tensorlab/nn/conv3d.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace conv3d_test {

using test::Device;

tl::Size3 size_of(const std::vector<std::int64_t>& sizes) { return {sizes[0], sizes[1], sizes[2]}; }

tl::Conv3dOptions options_of(const test::reference::Given& c) {
  return {size_of(c.wholes("stride")),
          c.list("padding").empty() ? tl::Padding3("same") : tl::Padding3(size_of(c.wholes("padding"))),
          size_of(c.wholes("dilation")), c.get("groups"), c.get<tl::Activation>("relu")};
}

TEST_CASE("conv3d agrees with PyTorch") {
  test::for_each_dtype<tl::op::Conv>([&]<class T>() {
    // The shares of the taps are stored, and then their sum, and then that with the bias.
    CHECK_AS_PYTORCH_WITHIN(3, "conv3d", tl::conv3d(c[0], c[1] / 8, c[2], options_of(c)));
    CHECK_AS_PYTORCH_WITHIN(3, "Conv3d",
                            c.loaded(tl::nn::Conv3d<T, Device>(2, 3, {.kernel = {3, 1, 2}, .padding = "same"}))(c[0]));
  });
}

void check_utterances(const tl::Shape& weight, const tl::Conv3dOptions& options,
                      const std::vector<std::int32_t>& lengths) {
  test::check_utterances_are_independent(
      [&](const auto& x, const test::Inputs& in) { return tl::conv3d(x, in[0], in[1], options); },
      {4, 6, 2, 2, weight[1] * options.groups}, {5, 0, 2, 6}, lengths,
      {test::smooth_sample(weight, 5), test::smooth_sample({weight[0]}, 6)});
}

TEST_CASE("conv3d keeps utterances apart") {
  check_utterances({2, 2, 3, 2, 2}, {}, {3, 0, 0, 4});
  check_utterances({2, 2, 2, 2, 2}, {.padding = {2, 0, 0}}, {8, 0, 5, 9});
  check_utterances({2, 2, 4, 2, 1}, {.padding = "same", .activation = tl::Activation::relu}, {5, 0, 2, 6});
  check_utterances({3, 1, 2, 2, 1}, {.padding = "same"}, {5, 0, 2, 6});
  check_utterances({3, 2, 3, 2, 2}, {.stride = 2, .padding = 1, .activation = tl::Activation::relu}, {3, 0, 1, 3});
  check_utterances({2, 1, 3, 2, 2}, {.padding = "valid", .groups = 2}, {3, 0, 0, 4});
  check_utterances({3, 2, 1, 2, 2}, {}, {5, 0, 2, 6});
  check_utterances({3, 2, 2, 1, 1}, {.padding = "same"}, {5, 0, 2, 6});
}

TEST_CASE("Conv3d starts as PyTorch's does") {
  const tl::nn::Conv3d<float, Device> layer{4, 6, {.kernel = {2, 3, 3}, .groups = 2}};
  CHECK(layer.weight.shape() == tl::Shape{6, 2, 2, 3, 3});
  const double largest = test::largest_finite(test::doubles(layer.weight));
  CHECK(largest <= 1.0 / 6);
  CHECK(largest > 0.9 / 6);
}

TEST_CASE("conv3d is right across threads" * doctest::test_suite("large")) {
  tl::set_allow_tf32(false);
  const auto x = test::smooth_sample({2, 7, 13, 14, 16}, 1);
  const auto weight = test::smooth_sample({16, 16, 3, 3, 3}, 2) / 16;
  const auto folded = tl::conv3d(x, weight, {.padding = 1});
  const auto unfolded = tl::conv3d(x, weight, {.stride = {2, 1, 1}, .padding = 1});
  CHECK_CLOSE(folded.slice(1, 0, 7, 2), test::doubles(unfolded));
  test::check_gradient([](const test::Inputs& in) { return tl::conv3d(in[0], in[1], {.padding = 1}); }, {x, weight});
}

TEST_CASE("conv3d names what does not fit") {
  const auto x = tl::zeros<float, Device>({1, 2, 4, 4, 3});
  const auto weight = tl::zeros<float, Device>({5, 3, 3, 3, 3});
  CHECK_ERROR(tl::conv3d(x.select(0, 0), weight),
              "conv3d: input [2, 4, 4, 3] is not [batch, depth, height, width, channels]");
  CHECK_ERROR(tl::conv3d(x, weight),
              "conv3d: input [1, 2, 4, 4, 3] with padding (0, 0, 0) is smaller than the window (3, 3, 3)");
  CHECK_ERROR(tl::conv3d(x, weight, {.stride = {0, 1, 1}}),
              "conv3d: stride (0, 1, 1) must be at least 1 and below 2^31");
  CHECK_ERROR(tl::conv3d(x, weight, {.stride = 2, .padding = "same"}),
              R"(conv3d: the padding "same" needs a stride of 1, not (2, 2, 2))");
  CHECK_ERROR(tl::conv3d(x, weight, {.padding = "full"}),
              R"(conv3d: a padding's name is "same" or "valid", not "full")");
  CHECK_ERROR(tl::conv3d(x.permute({0, 4, 1, 2, 3}), weight),
              "conv3d: input [1, 3, 2, 4, 4] has 4 channels, but weight [5, 3, 3, 3, 3] expects 3; channels go last, "
              "so if they are on axis 1, pass x.permute({0, 2, 3, 4, 1})");
}

}  // namespace conv3d_test
