#include "core/support.hpp"

namespace views_test {

using test::counting;
using test::Floats;
using tl::Shape;

TEST_CASE("a new tensor is contiguous, and may have no axes or no elements") {
  const auto x = tl::full<float, test::Device>({2, 3, 4}, 5);
  CHECK(x.strides() == Shape{12, 4, 1});
  CHECK(x.size(-1) == 4);
  CHECK(x.to_vector() == Floats(24, 5));
  CHECK(tl::ones<float, test::Device>({}).item() == 1);
  CHECK(tl::ones<float, test::Device>({3, 0}).transpose(0, 1).clone().to_vector().empty());
  CHECK(tl::zeros_like(x.transpose(0, 2)).strides() == Shape{1, 4, 12});
  CHECK(tl::tensor<bool, test::Device>(std::vector<bool>{true, false}).to_vector() == std::vector<bool>{true, false});
}

TEST_CASE("impossible shapes are refused") {
  const auto create = [](const Shape& shape) { return tl::empty<float, test::Device>(shape); };
  CHECK_REFUSED(ShapeError, create({2, -3}), "tensor: shape [2, -3] has a negative size");
  CHECK_REFUSED(ShapeError, create({1LL << 31, 1LL << 31}), "tensor: shape [2147483648, 2147483648] is too large");
  CHECK_REFUSED(ShapeError, create({1, 1, 1, 1, 1, 1, 1, 1}).unsqueeze(0), "shape: a tensor has at most 8 axes");
  CHECK_REFUSED(Error, test::Tensor<float>().shape(),
                "Tensor: it is undefined (default-constructed, moved from, or an absent gradient)");
}

TEST_CASE("views share their elements") {
  const auto x = counting({2, 3, 4});
  CHECK(x.reshape({-1, 4}).shape() == Shape{6, 4});
  CHECK(x.flatten(1).shape() == Shape{2, 12});
  CHECK(x.unsqueeze(-1).unsqueeze(0).shape() == Shape{1, 2, 3, 4, 1});
  CHECK(x.unsqueeze(1).squeeze(1).squeeze(0).shape() == x.shape());
  CHECK(x.permute({2, 0, -2}).strides() == Shape{1, 12, 4});
  CHECK(x.select(0, -1).select(1, 2).to_vector() == Floats{14, 18, 22});
  x.transpose(0, 2).select(0, 1).select(0, 0).fill_(-1);
  CHECK(x.select(1, 0).to_vector() == Floats{0, -1, 2, 3, 12, -1, 14, 15});
}

TEST_CASE("slice follows Python") {
  const auto x = counting({6});
  CHECK(x.slice(0, 1, 6, 2).to_vector() == Floats{1, 3, 5});
  CHECK(x.slice(0, -2, 100).to_vector() == Floats{4, 5});
  CHECK(x.slice(0, INT64_MIN, -4).to_vector() == Floats{0, 1});
  CHECK(x.slice(0, 2, INT64_MAX, INT64_MAX).to_vector() == Floats{2});
  CHECK(x.slice(0, 4, 2).numel() == 0);
}

TEST_CASE("reshape keeps the order of any view, and copies only if it must") {
  const auto x = counting({2, 3, 8});
  const auto even = x.slice(2, 0, 8, 2);
  for (const auto& view : {even, x.slice(2, 1, 5), even.permute({1, 0, 2}), even.permute({2, 0, 1}).unsqueeze(1)}) {
    const Floats expected = view.to_vector();
    for (const Shape& sizes :
         std::vector<Shape>{{24}, {6, 4}, {4, 6}, {2, 12}, {3, 1, 2, 2, 2}, {2, 2, 3, 2}, {8, 3}}) {
      INFO(view.strides(), " to ", sizes);
      CHECK(view.reshape(sizes).to_vector() == expected);
    }
  }
  CHECK(even.reshape({4, 6}).data() == x.data());
  CHECK(even.permute({2, 0, 1}).reshape({2, 2, 6}).data() == x.data());
  CHECK(x.transpose(0, 1).flatten().data() != x.data());
}

TEST_CASE("a strided copy that is shared among threads or blocks misses nothing") {
  constexpr int rows = 211;
  constexpr int columns = 167;
  Floats expected;
  for (int column = 0; column < columns; ++column) {
    for (int plane = 0; plane < 3; ++plane) {
      for (int row = 0; row < rows; ++row) expected.push_back(static_cast<float>((row * 3 + plane) * columns + column));
    }
  }
  CHECK(counting({rows, 3, columns}).transpose(0, 2).to_vector() == expected);
}

TEST_CASE("clone copies, and contiguous copies only what is not") {
  const auto x = counting({2, 3});
  const auto copy = x.transpose(0, 1).clone();
  const auto packed = x.transpose(0, 1).contiguous();
  CHECK(x.contiguous().data() == x.data());
  x.zero_();
  CHECK(copy.strides() == Shape{1, 3});
  CHECK(packed.strides() == Shape{2, 1});
  CHECK(copy.to_vector() == Floats{0, 3, 1, 4, 2, 5});
  CHECK(packed.to_vector() == copy.to_vector());
}

TEST_CASE("views pass gradients on") {
  const test::Inputs inputs{test::smooth_sample({2, 3, 5}, 1)};
  test::check_gradient([](const test::Inputs& x) { return x[0].permute({2, 0, 1}).reshape({10, 3}); }, inputs);
  test::check_gradient([](const test::Inputs& x) { return x[0].slice(2, 1, 5, 2).select(1, -1).clone(); }, inputs);
  test::check_gradient([](const test::Inputs& x) { return x[0].transpose(0, 1).contiguous().unsqueeze(1); }, inputs);
}

TEST_CASE("copy_ broadcasts, and is right where source and target overlap") {
  const auto x = tl::zeros<float, test::Device>({2, 3});
  CHECK(x.copy_(counting({3})).to_vector() == Floats{0, 1, 2, 0, 1, 2});
  CHECK(x.copy_(counting({2, 1})).to_vector() == Floats{0, 0, 0, 1, 1, 1});
  const auto line = counting({5});
  line.slice(0, 1, 5).copy_(line.slice(0, 0, 4));
  CHECK(line.to_vector() == Floats{0, 0, 1, 2, 3});
  const auto square = counting({2, 2});
  CHECK(square.copy_(square.transpose(0, 1)).to_vector() == Floats{0, 2, 1, 3});
}

TEST_CASE("at reads one element on the host") {
  const auto x = tl::to<tl::Cpu>(counting({2, 3})).transpose(0, 1);
  CHECK(x.at({2, 1}) == 5);
  CHECK(x.at({-2, 0}) == 1);
  CHECK_REFUSED(ShapeError, x.at({3, 0}), "at: index [3, 0] is out of range for shape [3, 2]");
  CHECK_REFUSED(ShapeError, x.at({1}), "at: index [1] is out of range for shape [3, 2]");
}

TEST_CASE("a wrong view names itself and the shapes") {
  const auto x = counting({2, 3});
  CHECK_REFUSED(ShapeError, x.reshape({4, -1}), "reshape: [2, 3] has 6 elements, which do not fit [4, -1]");
  CHECK_REFUSED(ShapeError, x.reshape({-1, -1}), "reshape: [2, 3] has 6 elements, which do not fit [-1, -1]");
  CHECK_REFUSED(ShapeError, x.reshape({0, -1}), "reshape: [2, 3] has 6 elements, which do not fit [0, -1]");
  CHECK_REFUSED(ShapeError, x.permute({1, 1}), "permute: [1, 1] does not name each axis of [2, 3] once");
  CHECK_REFUSED(ShapeError, x.permute({0}), "permute: [0] does not name each axis of [2, 3] once");
  CHECK_REFUSED(ShapeError, x.transpose(0, 2), "transpose: axis 2 is out of range for shape [2, 3]");
  CHECK_REFUSED(ShapeError, x.flatten(1, 0), "flatten: axis 1 comes after axis 0 of [2, 3]");
  CHECK_REFUSED(ShapeError, x.select(1, 3), "select: index 3 is out of range for axis 1 of [2, 3]");
  CHECK_REFUSED(ShapeError, x.slice(0, 0, 2, -1), "slice: the step must be positive, but is -1");
  CHECK_REFUSED(ShapeError, x.item(), "item: [2, 3] is not one element");
  CHECK_REFUSED(ShapeError, x.copy_(counting({2})), "copy_: [2] does not broadcast to [2, 3]");
}

}  // namespace views_test
