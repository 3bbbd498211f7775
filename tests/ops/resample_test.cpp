#include <tensorlab/nn/pool.hpp>
#include <tensorlab/nn/pool3d.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace resample_test {

namespace nn = tl::nn;
using test::check_by_utterance;
using Mode = tl::InterpolateMode;

TEST_CASE("pools with ceil_mode agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("ceil_max_pool1d",
                     nn::MaxPool1d{c.get("kernel"), c.get("stride"), c.get("padding"), 1, true}(c[0]));
    CHECK_AS_PYTORCH("ceil_avg_pool1d", nn::AvgPool1d{c.get("kernel"), c.get("stride"), c.get("padding"),
                                                      c.get("counts") != 0, true}(c[0]));
    CHECK_AS_PYTORCH("ceil_max_pool2d", nn::MaxPool2d{3, 2, {0, 1}, {1, 2}, true}(c[0]));
    CHECK_AS_PYTORCH("ceil_avg_pool2d",
                     nn::AvgPool2d{.kernel = {3, 2}, .stride = 2, .padding = {1, 0}, .ceil_mode = true}(c[0]));
  });
}

TEST_CASE("pools of volumes agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("max_pool3d", nn::MaxPool3d{{2, 2, 3}, tl::Size3(2, 1, 2), {0, 1, 1}, 1, true}(c[0]));
    CHECK_AS_PYTORCH("avg_pool3d", nn::AvgPool3d{{2, 3, 2}, 2, {0, 1, 0}, false, true}(c[0]));
    CHECK_AS_PYTORCH("adaptive_avg_pool3d", nn::AdaptiveAvgPool3d{{2, 1, 3}}(c[0]));
    CHECK_AS_PYTORCH("adaptive_max_pool3d", nn::AdaptiveMaxPool3d{{2, 1, 3}}(c[0]));
  });
}

TEST_CASE("bicubic, area and nearest_exact interpolation agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("resize", tl::interpolate(c[0], {c.wholes("size"), c.list("scale"), c.template get<Mode>("mode"),
                                                      c.get("corners") != 0}));
  });
}

TEST_CASE("ceil_mode and the modes of interpolate treat each utterance by itself") {
  check_by_utterance([](const auto& x) { return tl::max_pool1d(x, 3, {.stride = 2, .ceil_mode = true}); }, {3},
                     {2, 0, 1, 3});
  check_by_utterance([](const auto& x) { return tl::max_pool2d(x, 2, {.padding = 1, .ceil_mode = true}); }, {3, 2},
                     {3, 0, 2, 4});
  check_by_utterance([](const auto& x) { return tl::avg_pool1d(x, 2, {.ceil_mode = true}); }, {3}, {3, 0, 1, 4});
  check_by_utterance([](const auto& x) { return tl::avg_pool2d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); },
                     {4, 2}, {3, 0, 2, 4});
  check_by_utterance([](const auto& x) { return tl::max_pool3d(x, 2, {.ceil_mode = true}); }, {3, 2, 2}, {3, 0, 1, 4});
  check_by_utterance([](const auto& x) { return tl::avg_pool3d(x, {3, 2, 1}); }, {3, 2, 2}, {1, 0, 0, 2});
  for (const Mode mode : {Mode::bicubic, Mode::area, Mode::nearest_exact}) {
    check_by_utterance([&](const auto& x) { return tl::interpolate(x, {{}, {1.5}, mode}); }, {3, 2}, {7, 0, 3, 10});
    check_by_utterance([&](const auto& x) { return tl::interpolate(x, {{4}, {}, mode}); }, {3, 2}, {4, 0, 4, 4});
  }
}

void check_plane(Mode mode, tl::Size2 size, std::int64_t channels) {
  const auto x = test::smooth_sample({1, 241, 37, channels}, 1).requires_grad_();
  const auto twin = x.detach().requires_grad_();
  const auto resize = [&](const auto& lines, std::int64_t count) { return tl::interpolate(lines, {count, {}, mode}); };
  const auto rows = resize(twin.flatten(2), size.height).reshape({size.height, 37, channels});
  const auto expected = resize(rows, size.width).unsqueeze(0);
  const auto y = tl::interpolate(x, {{size.height, size.width}, {}, mode});
  const auto grad = test::smooth_sample(y.shape(), 2);
  y.backward(grad);
  expected.backward(grad);
  CHECK_CLOSE(y, test::doubles(expected));
  CHECK_CLOSE(x.grad(), test::doubles(twin.grad()));
}

TEST_CASE("resampling a plane equals resampling one axis after the other" * doctest::test_suite("large")) {
  for (const Mode mode : {Mode::nearest, Mode::linear, Mode::bicubic, Mode::area}) {
    for (const std::int64_t channels : {3, 43}) {
      check_plane(mode, {601, 23}, channels);
      check_plane(mode, {50, 164}, channels);
    }
  }
}

TEST_CASE("pools of volumes name what does not fit") {
  const auto x = tl::zeros<float, test::Device>({1, 2, 4, 4, 3});
  CHECK_ERROR(tl::max_pool3d(x, 3),
              "max_pool3d: input [1, 2, 4, 4, 3] with padding (0, 0, 0) is smaller than the window (3, 3, 3)");
  CHECK_ERROR(tl::max_pool3d(x, 2, {.padding = {2, 0, 0}}),
              "max_pool3d: padding (2, 0, 0) is more than half the kernel (2, 2, 2)");
  CHECK_ERROR(tl::avg_pool3d(x.select(0, 0), 2),
              "avg_pool3d: input [2, 4, 4, 3] is not [batch, depth, height, width, channels]");
}

}  // namespace resample_test
