#include <tensorlab/ops/grid_sample.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace grid_sample_test {

using test::Device;
using Mode = tl::GridSampleMode;
using Padding = tl::GridPaddingMode;

tl::GridSampleOptions options_of(const test::reference::Given& c) {
  return {c.get<Mode>("mode"), c.get<Padding>("padding"), c.get("corners") != 0};
}

TEST_CASE("grid_sample and affine_grid agree with PyTorch") {
  test::for_each_dtype<tl::op::GridSample>([&]<class T>() {
    CHECK_AS_PYTORCH("grid_sample", tl::grid_sample(c[0], c[1], options_of(c)));
    CHECK_AS_PYTORCH("affine_grid", tl::affine_grid(c[0], tl::Shape(c.wholes("size")), c.get("corners") != 0));
  });
}

TEST_CASE("the identity map gives the image, from a grid in the precise dtype") {
  test::for_each_dtype<tl::op::GridSample>([&]<class T>() {
    const auto x = test::sample<T>({1, 4, 8, 5}, 1);
    const auto grid = tl::affine_grid(test::make<tl::Precise<T>>({1, 0, 0, 0, 1, 0}, {1, 2, 3}), x.shape());
    CHECK_CLOSE(tl::grid_sample(x, grid), test::doubles(x));
  });
}

TEST_CASE("grid_sample reads NaN as -1, and stays inside its input for any coordinate") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto x = test::make<float>({1, 2, 3}, {1, 1, 3, 1}).requires_grad_();
  for (const Mode mode : {Mode::bilinear, Mode::nearest, Mode::bicubic}) {
    for (const Padding padding : {Padding::zeros, Padding::border, Padding::reflection}) {
      const auto grid =
          test::make<float>({test::not_a_number, 0, infinity, 0, -infinity, 0, 3e38, 1e20, -5e9, -infinity},
                            {1, 1, 5, 2})
              .requires_grad_();
      const auto y = tl::grid_sample(x, grid, {mode, padding, true});
      y.backward(tl::ones_like(y));
      const test::Values values = test::doubles(y);
      if (padding == Padding::zeros) CHECK(values == test::Values{1, 0, 0, 0, 0});
      if (padding == Padding::border) CHECK(values == test::Values{1, 3, 1, 3, 1});
      if (padding == Padding::reflection) CHECK(std::ranges::all_of(values, [](double v) { return v >= 1 && v <= 3; }));
      CHECK(test::doubles(grid.grad()) == test::Values(10));
    }
  }
}

TEST_CASE("grid_sample gives only the gradients that are wanted") {
  const auto x = test::smooth_sample({2, 3, 4, 5}, 1);
  const auto grid = test::smooth_sample({2, 2, 3, 2}, 2) / 2;
  test::check_gradient([&](const test::Inputs& in) { return tl::grid_sample(in[0], grid); }, {x});
  test::check_gradient([&](const test::Inputs& in) { return tl::grid_sample(x, in[0]); }, {grid});
}

TEST_CASE("grid_sample treats each utterance by itself") {
  for (const Padding padding : {Padding::zeros, Padding::border, Padding::reflection}) {
    // Each utterance is its own grid.
    test::check_by_utterance([&](const auto& x) { return tl::grid_sample(x, x, {Mode::bicubic, padding}); }, {3, 2});
    test::check_by_utterance([&](const auto& x) { return tl::grid_sample(x, x, {Mode::bilinear, padding}); },
                             {2, 2, 3});
  }
  const test::Padded<float> empty{tl::ones<float, Device>({1, 2, 2, 1}), test::longs({0})};
  CHECK_CLOSE(tl::grid_sample(empty, tl::zeros<float, Device>({1, 1, 1, 2}), {.padding_mode = Padding::border}), {0});
}

TEST_CASE("grid_sample is right across threads" * doctest::test_suite("large")) {
  for (const tl::Shape& shape : {tl::Shape{1, 19, 23, 3}, tl::Shape{5, 11, 7, 21}}) {
    const auto x = test::smooth_sample(shape, 1).requires_grad_();
    const auto grid = (test::smooth_sample({shape[0], 50, 131, 2}, 2) / 1.7).requires_grad_();
    const auto y = tl::grid_sample(x, grid);
    const auto grad = test::smooth_sample(y.shape(), 3);
    y.backward(grad);
    const auto x_twin = x.detach().requires_grad_();
    const auto grid_twin = grid.detach().requires_grad_();
    for (std::int64_t row = 0; row < 50; ++row) {
      const auto part = tl::grid_sample(x_twin, grid_twin.slice(1, row, row + 1));
      part.backward(grad.slice(1, row, row + 1));
      CHECK_CLOSE(y.slice(1, row, row + 1), test::doubles(part));
    }
    CHECK_CLOSE(x.grad(), test::doubles(x_twin.grad()));
    CHECK_CLOSE(grid.grad(), test::doubles(grid_twin.grad()));
  }
}

TEST_CASE("grid_sample and affine_grid name what does not fit") {
  const auto x = tl::zeros<float, Device>({2, 4, 4, 3});
  CHECK_ERROR(tl::grid_sample(x, x),
              "grid_sample: input [2, 4, 4, 3] needs a grid [2, height, width, 2], not [2, 4, 4, 3]");
  CHECK_ERROR(tl::grid_sample(x.unsqueeze(0), x.unsqueeze(0), {Mode::bicubic}),
              "grid_sample: bicubic takes images, not the volumes [1, 2, 4, 4, 3]");
  CHECK_ERROR(tl::grid_sample(x.select(0, 0), x),
              "grid_sample: input [4, 4, 3] is neither [batch, height, width, channels] nor [batch, depth, height, "
              "width, channels]");
  CHECK(test::error_of([&] {
          (void)tl::affine_grid(x.select(1, 0), x.shape());
        }).starts_with("affine_grid: theta [2, 4, 3] and size [2, 4, 4, 3] are neither"));
}

}  // namespace grid_sample_test
