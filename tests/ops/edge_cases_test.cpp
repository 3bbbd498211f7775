// Inputs at the edge of what an op takes, with PyTorch's results for them.
#include <cmath>
#include <tensorlab/tensorlab.hpp>

#include "support/padded.hpp"

namespace edge_cases_test {

using test::make;

TEST_CASE("a tensor without axes counts as one element along axis 0 or -1") {
  const auto x = make<double>({-3}, {}).requires_grad_();
  const auto check = [](const auto& result, double expected) {
    CHECK(result.shape() == tl::Shape{});
    CHECK_CLOSE(result, {expected});
  };
  for (const int axis : {0, -1}) {
    check(tl::sum(x, axis, {.keepdim = true}), -3);
    check(tl::prod(x, axis), -3);
    check(tl::norm(x, 2, axis), 3);
    check(tl::normalize(x, {.axis = axis}), -1);
    check(tl::max(x, axis).values, -3);
    check(tl::max(x, axis).indices, 0);
    check(tl::softmax(x, axis), 1);
    check(tl::cumsum(x, axis), -3);
    check(tl::cumprod(x, axis), -3);
    check(tl::movedim(x.squeeze(axis).transpose(axis, 0), axis, 0), -3);
  }
  (tl::mean(x, 0) + tl::cumsum(x, 0) + tl::log_softmax(x, 0) + tl::min(x, 0).values).backward();
  check(x.grad(), 3);
  CHECK_ERROR(tl::sum(x, 1), "sum: axis 1 is out of range for shape []");
  CHECK_ERROR(tl::sum(x, {0, -1}), "sum: axis 0 is out of range for shape []");
  CHECK_ERROR(tl::softmax(x, -2), "softmax: axis -2 is out of range for shape []");
  CHECK_ERROR(tl::any(x, 1), "any: axis 1 is out of range for shape []");
}

TEST_CASE("prelu keeps the shape of a tensor without axes") {
  const auto result = tl::prelu(make<double>({-2}, {}), make<double>({0.25}, {1}));
  CHECK(result.shape() == tl::Shape{});
  CHECK_CLOSE(result, {-0.5});
}

TEST_CASE("circular padding does not bring back what it cuts off") {
  const tl::PadOptions circular{tl::PadMode::circular};
  const auto x = make<double>({1, 2, 3, 4}, {4}).requires_grad_();
  CHECK_CLOSE(tl::pad(x, {-2, 1}, circular), {3, 4, 3});
  CHECK_CLOSE(tl::pad(x, {2, -1}, circular), {2, 3, 1, 2, 3});
  tl::sum(tl::pad(x, {2, -1}, circular)).backward();
  CHECK_CLOSE(x.grad(), {1, 2, 2, 0});
  CHECK_ERROR(tl::pad(x, {-4, 1}, circular), "pad: axis 0 of [4] cannot be padded by -4 and 1");
  test::check_by_utterance([&](const auto& y) { return tl::pad(y, {0, 0, -1, 2}, circular); }, {3}, {6, 0, 3, 8});
}

TEST_CASE("a number as the base of pow keeps its precision") {
  CHECK(std::abs(tl::pow(0.1, make<double>({2}, {})).item() - 0.01) < 1e-16);
}

TEST_CASE("relu6 has no gradient at 0 and 6") {
  test::for_each_float([]<class T>() {
    const auto x = make<T>({-1, 0, 0.001, 5.5, 6, 7}, {6}).requires_grad_();
    tl::sum(tl::relu6(x)).backward();
    CHECK_CLOSE(x.grad(), {0, 0, 1, 1, 0, 0});
  });
}

TEST_CASE("atan2 has a gradient of 0 at the origin") {
  const auto a = make<double>({0, 1}, {2}).requires_grad_();
  const auto b = make<double>({0, 2}, {2}).requires_grad_();
  for (const bool create_graph : {false, true}) {
    const auto gradients = tl::grad(tl::sum(tl::atan2(a, b)), {a, b}, {.create_graph = create_graph});
    CHECK_CLOSE(gradients[0], {0, 0.4});
    CHECK_CLOSE(gradients[1], {0, -0.2});
  }
}

TEST_CASE("take_along_dim counts an index below 0 from the end") {
  const auto x = make<double>({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK_CLOSE(tl::take_along_dim(x, test::longs({-1, -3}).reshape({2, 1}), 1), {3, 4});
  CHECK_ERROR(tl::take_along_dim(x, test::longs({-4}).reshape({1, 1}), 1),
              "take_along_dim: index -4 is out of range for an axis of size 3");
}

TEST_CASE("cat passes over a part of shape [0]") {
  const auto nothing = make<double>({}, {0});
  const auto x = make<double>({1, 2}, {2, 1}).requires_grad_();
  const auto joined = tl::cat({nothing, x, nothing, x}, 1);
  CHECK(joined.shape() == tl::Shape{2, 2});
  CHECK_CLOSE(joined, {1, 1, 2, 2});
  tl::sum(joined).backward();
  CHECK_CLOSE(x.grad(), {2, 2});
}

TEST_CASE("clamp takes tensors as bounds") {
  const auto x = make<double>({-2, 0, 1, 5}, {4}).requires_grad_();
  const auto low = make<double>({0}, {}).requires_grad_();
  const auto high = make<double>({3, 3, 1, 4}, {4}).requires_grad_();
  const auto clamped = tl::clamp(x, low, high);
  CHECK_CLOSE(clamped, {0, 0, 1, 4});
  tl::sum(clamped).backward();
  CHECK_CLOSE(x.grad(), {0, 1, 1, 0});
  CHECK_CLOSE(low.grad(), {1});
  CHECK_CLOSE(high.grad(), {0, 0, 0, 1});
  CHECK_CLOSE(tl::clamp_min(make<double>({NAN, 1}, {2}), make<double>({0, NAN}, {2})), {NAN, NAN});
  CHECK_ERROR(tl::clamp_max(x, high.slice(0, 1)), "clamp: [4] and [3] do not broadcast");
  test::check_by_utterance([](const auto& y) { return tl::clamp_min(y, make<double>({0.5, -1, 2}, {3})); }, {3});
}

TEST_CASE("softplus is linear above its threshold") {
  CHECK_CLOSE(tl::softplus(make<double>({0, 1}, {2}), 2, 1.5), {std::log(2) / 2, 1});
}

}  // namespace edge_cases_test
