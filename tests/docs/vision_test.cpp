// Samples of the manual. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/nn/conv3d.hpp>
#include <tensorlab/ops/grid_sample.hpp>
#include <tensorlab/ops/random.hpp>

namespace vision_samples {

namespace tl = tensorlab;
namespace nn = tensorlab::nn;

TEST_CASE("an image is mirrored through a grid") {
  const auto images = tl::arange<float>(4).reshape({1, 2, 2, 1});
  // [grid_sample]
  const auto mirror = tl::tensor({-1, 0, 0, 0, 1, 0}).reshape({1, 2, 3});
  const auto grid = tl::affine_grid(mirror, images.shape());  // the size is [batch, height, width, channels]
  const auto mirrored = tl::grid_sample(images, grid, {.padding_mode = tl::GridPaddingMode::border});
  // [/grid_sample]
  CHECK(mirrored.to_vector() == std::vector<float>{1, 0, 3, 2});
}

TEST_CASE("a clip keeps its sizes") {
  // [conv3d]
  const nn::Conv3d<> conv{3, 8, {.kernel = {3, 5, 5}, .padding = "same"}};
  const auto features = conv(tl::randn({2, 4, 16, 16, 3}));  // [2, 4, 16, 16, 8]
  // [/conv3d]
  CHECK(features.shape() == tl::Shape{2, 4, 16, 16, 8});
}

}  // namespace vision_samples
