#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/subscript.hpp>

#include "support/reference.hpp"

namespace subscript_test {

using test::Device;
using tl::all_, tl::ellipsis, tl::newaxis, tl::Slice;
using Doubles = test::Tensor<double>;

TEST_CASE("subscripts read as in PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("x[:,1:5]", c[0][{all_, Slice{1, 5}}]);
    CHECK_AS_PYTORCH("x[...,-1]", c[0][{ellipsis, -1}]);
    CHECK_AS_PYTORCH("x[None,1,::2,None,-3:][0,1:]",
                     c[0][{newaxis, 1, Slice{.step = 2}, newaxis, Slice{-3}}][{0, Slice{1}}]);
    CHECK_AS_PYTORCH("x[mask]", c[0][c.mask(1)]);
    CHECK_AS_PYTORCH("x[...,mask]", c[0][{ellipsis, c.mask(1)}]);
    CHECK_AS_PYTORCH("x[:,index]", c[0][{all_, c.template input<std::int32_t>(1)}]);
    CHECK_AS_PYTORCH("x[rows,columns]", c[0][{c.index(1), c.index(2)}]);
    CHECK_AS_PYTORCH("x[rows,1:,columns]", c[0][{c.index(1), Slice{1}, c.index(2)}]);
    CHECK_AS_PYTORCH("x[1,:,columns]", c[0][{1, all_, c.index(1)}]);
    CHECK_AS_PYTORCH("x[None,mask,columns]", c[0][{newaxis, c.mask(1), c.index(2)}]);
  });
}

/// A copy of x, with gaps between its elements if x has them, after `change`.
template <class T, class Change>
test::Tensor<T> changed(const test::Tensor<T>& x, const Change& change) {
  const auto y = x.is_contiguous() ? x.clone() : test::reference::scattered_copy(x.detach());
  if (!x.is_contiguous()) y[ellipsis] = x;
  change(y);
  return y;
}
#define CHANGED(...) changed(c[0], [&](const test::Tensor<T>& x) { __VA_ARGS__; })

TEST_CASE("subscripts write as in PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("x[:,0]=y", CHANGED(x[{all_, 0}] = c[1]));
    CHECK_AS_PYTORCH("x[...,::2]*=y", CHANGED(x[{ellipsis, Slice{.step = 2}}] *= c[1]));
    CHECK_AS_PYTORCH("x[mask]=y", CHANGED(x[c.mask(2)] = c[1]));
    CHECK_AS_PYTORCH("x[mask]+=y", CHANGED(x[c.mask(2)] += c[1]));
    CHECK_AS_PYTORCH("x[rows,columns]=y", CHANGED(x[{c.index(2), c.index(3)}] = c[1]));
    CHECK_AS_PYTORCH("x[rows,1:,columns]=y", CHANGED(x[{c.index(2), Slice{1}, c.index(3)}] = c[1]));
  });
}

Doubles counting(const tl::Shape& shape) {
  test::Values values(shape.numel());
  std::iota(values.begin(), values.end(), 0);
  return test::make<double>(values, shape);
}

TEST_CASE("subscripts write without gradients, and a source may overlap") {
  const auto x = counting({2, 3});
  x[0] = x[1];
  x[{all_, Slice{1}}] = x[{all_, Slice{0, -1}}];
  CHECK_CLOSE(x, {3, 3, 4, 3, 3, 4});
  x[1][-1] = 7;
  x[{0, Slice{1}}] += x[{0, Slice{0, 2}}];
  CHECK_CLOSE(x, {3, 6, 7, 3, 3, 7});
  x[x > 6] = -1;
  x[{all_, test::longs({0, 0})}] += 1;
  x[1][test::longs({1})] /= 2;
  CHECK_CLOSE(x, {4, 6, -1, 4, 1.5, -1});
  x[test::longs({1, 0})] = x;
  CHECK_CLOSE(x, {4, 1.5, -1, 4, 6, -1});

  const auto mask = x > 0;
  mask[0] &= x[1] < 5;
  mask[{1, 2}] = true;
  mask[{all_, 0}] ^= mask[{all_, 2}];
  CHECK_CLOSE(mask, {1, 0, 0, 0, 1, 1});
  CHECK(x[tl::ones<bool, Device>({})].shape() == tl::Shape{1, 2, 3});
  CHECK(x[test::longs({})].shape() == tl::Shape{0, 3});
}

template <class X>
X doubled(const X& x) {
  return x * 2;
}

TEST_CASE("a variable that holds a subscript is a tensor like any other") {
  const auto x = counting({2, 3});
  auto row = x[0];
  row += 10;
  row[0] = 0;
  row = x[1];
  row = row * 2;
  row = x[{0, test::longs({2, 1, 0})}];
  CHECK_CLOSE(row, {12, 11, 0});
  auto copy = x[test::longs({1})];
  copy += 1;
  copy[{0, 0}] = 9;
  CHECK_CLOSE(copy, {9, 5, 6});
  CHECK_CLOSE(x, {0, 11, 12, 3, 4, 5});
  CHECK_CLOSE(tl::cat({x[1], row, doubled(x[1])}), {3, 4, 5, 12, 11, 0, 6, 8, 10});
  CHECK_CLOSE(x[test::longs({1, 0})][0], {3, 4, 5});
  CHECK_CLOSE((x[test::longs({1, 0})][{all_, 1}]), {4, 11});
  CHECK_CLOSE((x[test::longs({1, 0})][{0, test::longs({2})}]), {5});
  const Doubles chosen = x.dim() == 2 ? x[1] : x;
  CHECK(chosen.data() == x.data() + 3);
}

TEST_CASE("of repeated indices the last counts, and it alone gets a gradient") {
  const auto index = test::longs({2, 0, 2, -1, 0});
  const auto values = counting({5, 2}).requires_grad_();
  for (const bool records : {true, false}) {
    const tl::GradMode mode(records);
    const auto x = tl::zeros<double, Device>({3, 2});
    x[index] = values;
    CHECK_CLOSE(x, {8, 9, 0, 0, 6, 7});
    if (records) tl::sum(x).backward();
  }
  CHECK_CLOSE(values.grad(), {0, 0, 0, 0, 0, 0, 1, 1, 1, 1});
}

TEST_CASE("a subscript names what is wrong with it") {
  const auto x = counting({2, 3});
  CHECK_ERROR((x[{0, 3}]), "subscript: index 3 is out of range for axis 1 of [2, 3]");
  CHECK_ERROR((x[{0, 0, all_}]), "subscript: 3 axes are indexed, but the tensor is [2, 3]");
  CHECK_ERROR((x[{ellipsis, ellipsis}]), "subscript: there may be only one ellipsis");
  CHECK_ERROR(x[Slice{.step = -1}], "subscript: the step must be positive, but is -1; use flip to reverse an axis");
  CHECK_ERROR(x[test::longs({0, -3})], "subscript: index -3 is out of range for an axis of size 2");
  CHECK_ERROR((x[{test::longs({0}), test::longs({3})}]), "subscript: index 3 is out of range for an axis of size 3");
  CHECK_ERROR((x[{test::longs({0, 1}), test::longs({0, 1, 2})}]), "subscript: [2] and [3] do not broadcast");
  CHECK_ERROR(x[x[0] > 0], "subscript: the mask [3] does not match [2, 3] from axis 0 on");
  CHECK_ERROR(x[0] = x, "subscript: [2, 3] does not broadcast to [3]");
  CHECK_ERROR(x[0] += x, "+=: [2, 3] does not broadcast to [3]");
  CHECK_ERROR(test::longs({1})[0] = 0.5, "subscript: 0.5 does not fit int64");
  CHECK(test::error_of([&] { x[0] = Doubles(); }).starts_with("Tensor: it is undefined"));
  CHECK_CLOSE(x, {0, 1, 2, 3, 4, 5});
}

TEST_CASE("tensor takes the dtype of a range, or converts to the one that is named") {
  const std::vector<double> values{0.1, 2, 1e300};
  const tl::Tensor<double> same = tl::tensor(values);
  CHECK(same.to_vector() == values);
  CHECK(tl::tensor<float, Device>(std::span(values).first(2)).to_vector() == std::vector<float>{0.1F, 2});
  CHECK(tl::tensor<std::int64_t>(std::vector<long long>{1LL << 60}).item() == 1LL << 60);
  CHECK(tl::tensor(std::vector<bool>{true, false}).to_vector() == std::vector<bool>{true, false});
  CHECK_ERROR(tl::tensor<int>(values), "tensor: 0.1 does not fit int32");
  CHECK_ERROR(tl::tensor<float>(values), "tensor: 1e+300 does not fit float");
}

}  // namespace subscript_test
