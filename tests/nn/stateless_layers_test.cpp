#include <set>
#include <tensorlab/nn/dropout.hpp>
#include <tensorlab/nn/flatten.hpp>

#include "support/ragged.hpp"

namespace {

TEST_CASE("nn::Dropout drops only in training mode") {
  tl::manual_seed(0);
  const auto x = tl::ones<double, test::Device>({100});
  tl::nn::Dropout layer{.p = 0.75};
  const test::Values dropped = test::doubles(layer(x));
  CHECK(std::set(dropped.begin(), dropped.end()) == std::set<double>{0, 4});
  tl::nn::set_training(layer, false);
  CHECK_CLOSE(layer(x), test::Values(100, 1));
}

TEST_CASE("nn::Flatten orders features channels last or first") {
  const auto x = test::make<double>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {1, 2, 3, 2});
  const tl::nn::Flatten last{.channels_first = false};
  const tl::nn::Flatten first{.channels_first = true};
  CHECK(last(x).shape() == tl::Shape{1, 12});
  CHECK(last(x).data() == x.data());
  CHECK_CLOSE(first(x), {1, 3, 5, 7, 9, 11, 2, 4, 6, 8, 10, 12});
  CHECK_CLOSE(first(last(x)), test::doubles(x));

  const auto frames = first(tl::Padded{x, test::longs({1})});
  CHECK(frames.shape() == tl::Shape{1, 2, 6});
  CHECK_CLOSE(frames.values(), {1, 3, 5, 2, 4, 6, 0, 0, 0, 0, 0, 0});
  test::ragged::check_padded(first, x, {1});
}

}  // namespace
