#include <tensorlab/nn/patches.hpp>
#include <tensorlab/ops/conv_transpose.hpp>
#include <tensorlab/ops/matmul.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace patches_test {

namespace nn = tl::nn;
using test::check_by_utterance;
using test::Device;

TEST_CASE("patches and pixel shuffles agree with PyTorch") {
  test::for_each_dtype<tl::op::Patches>([&]<class T>() {
    CHECK_AS_PYTORCH("unfold_image", nn::Unfold{{2, 3}, {2, 1}, 1, {1, 2}}(c[0]));
    CHECK_AS_PYTORCH("fold", nn::Fold{{3, 4}, {2, 3}, {2, 1}, 1, {1, 2}}(c[0]));
    CHECK_AS_PYTORCH("pixel_shuffle", nn::PixelShuffle{2}(c[0]));
    CHECK_AS_PYTORCH("pixel_unshuffle", nn::PixelUnshuffle{2}(c[0]));
  });
}

TEST_CASE("patches and pixel shuffles treat each utterance by itself") {
  check_by_utterance([](const auto& x) { return tl::unfold(x, {.kernel = {3, 2}, .stride = {2, 1}}); }, {3, 2},
                     {4, 0, 0, 6});
  check_by_utterance([](const auto& x) { return tl::pixel_shuffle(x, 2); }, {2, 8}, {10, 0, 4, 14});
  check_by_utterance([](const auto& x) { return tl::pixel_shuffle(x, 2); }, {1, 2, 4});
  check_by_utterance([](const auto& x) { return tl::pixel_unshuffle(x, 2); }, {2, 4, 2});
  test::check_utterances_are_independent([](const auto& x, const test::Inputs&) { return tl::pixel_unshuffle(x, 2); },
                                         {4, 7, 4, 2}, {5, 0, 1, 7}, {2, 0, 0, 3}, {});
}

TEST_CASE("pixel_unshuffle undoes pixel_shuffle, whatever the leading axes") {
  for (const tl::Shape& shape :
       {tl::Shape{2, 1, 18}, tl::Shape{2, 2, 1, 2, 9}, tl::Shape{0, 2, 2, 9}, tl::Shape{1, 2, 0, 9}}) {
    const auto x = test::sample<float>(shape, 1);
    const auto y = tl::pixel_unshuffle(tl::pixel_shuffle(x, 3), 3);
    CHECK(y.shape() == shape);
    CHECK(y.to_vector() == x.to_vector());
  }
}

TEST_CASE("patches and a product make a convolution, across threads" * doctest::test_suite("large")) {
  const auto x = test::smooth_sample({1, 45, 39, 19}, 1);
  const auto weight = test::smooth_sample({4, 19, 3, 3}, 2) / 16;
  const tl::UnfoldOptions window{.kernel = 3, .padding = 1, .stride = 2};
  const auto y = tl::conv2d(x, weight, {.stride = 2, .padding = 1});
  CHECK_CLOSE(tl::matmul(tl::unfold(x, window), weight.flatten(1).transpose(0, 1)), test::doubles(y));
  CHECK_CLOSE(tl::fold(tl::matmul(y.flatten(1, 2), weight.flatten(1)), {45, 39}, window),
              test::doubles(tl::conv_transpose2d(y, weight, {}, {.stride = 2, .padding = 1})));
}

TEST_CASE("patches and pixel shuffles name what does not fit") {
  const auto x = tl::zeros<float, Device>({1, 4, 3, 6});
  CHECK_ERROR(tl::unfold(x, {.kernel = 4}),
              "unfold: input [1, 4, 3, 6] with padding (0, 0) is smaller than the window (4, 4)");
  CHECK_ERROR(tl::fold(x.flatten(1, 2), {4, 3}, {.kernel = 2}),
              "fold: input [1, 12, 6] is not [batch, 6 patches, channels * 4] for output_size (4, 3) and kernel (2, "
              "2); channels go last, so if they are on axis 1, pass x.permute({0, 2, 1})");
  CHECK_ERROR(tl::pixel_shuffle(x, 0), "pixel_shuffle: the factor must be from 1 to below 2^31, not 0");
  CHECK_ERROR(tl::pixel_shuffle(x, 3), "pixel_shuffle: the channels of input [1, 4, 3, 6] are not a multiple of 9");
  CHECK_ERROR(tl::pixel_unshuffle(x, 2),
              "pixel_unshuffle: the height and width of input [1, 4, 3, 6], which is [..., height, width, channels], "
              "are not multiples of 2");
}

TEST_CASE("input with its channels on axis 1 gets a hint") {
  const auto x = tl::zeros<float, Device>({1, 4, 3, 6});
  const auto weight = tl::zeros<float, Device>({4, 4, 1, 1});
  const std::string hint = "; channels go last, so if they are on axis 1, pass x.permute({0, 2, 3, 1})";
  CHECK_ERROR(tl::conv2d(x, weight),
              "conv2d: input [1, 4, 3, 6] has 6 channels, but weight [4, 4, 1, 1] expects 4" + hint);
  CHECK_ERROR(tl::conv_transpose2d(x, weight),
              "conv_transpose2d: weight [4, 4, 1, 1] is not [inputs, outputs / groups, kernel sizes] for input [1, 4, "
              "3, 6] and 1 group" +
                  hint);
  CHECK_ERROR(tl::pixel_shuffle(x, 2),
              "pixel_shuffle: the channels of input [1, 4, 3, 6] are not a multiple of 4" + hint);
}

}  // namespace patches_test
