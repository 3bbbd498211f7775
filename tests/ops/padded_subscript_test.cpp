#include <tensorlab/nn/parameter.hpp>
#include <tensorlab/ops/attention.hpp>
#include <tensorlab/ops/subscript.hpp>

#include "support/padded.hpp"

namespace padded_subscript_test {

using test::Device, test::longs;
using tl::all_, tl::ellipsis, tl::newaxis, tl::Slice;

TEST_CASE("subscripts of a Padded treat each utterance by itself") {
  const auto row = test::sample<double>({2}, 1);
  test::check_by_utterance([](const auto& x) { return x[{all_, all_, newaxis, Slice{1}}] * 1; }, {3});
  test::check_by_utterance([](const auto& x) { return x[{ellipsis, longs({-1, 0, 0})}] * 1; }, {3});
  test::check_by_utterance(
      [&](const auto& x) {
        auto y = tl::tanh(x);
        y[{ellipsis, 0}] = 2;
        y[{ellipsis, Slice{1, 3}}] = row;
        y[{ellipsis, longs({3, 1})}] *= x[{ellipsis, Slice{0, 2}}];
        y[{ellipsis, 4}] += 1;
        y[x > 1] = 3;
        return y;
      },
      {5});
}

TEST_CASE("a mask never selects padding, and a Padded index gives a Padded") {
  const test::Padded<double> x{test::make<double>({1, 2, 3, 4}, {2, 2}), longs({1, 2})};
  const auto everything = tl::ones<bool, Device>({2, 2});
  CHECK_CLOSE(x[everything], {1, 3, 4});
  x[everything] += 1;
  CHECK_CLOSE(x.values(), {2, 0, 4, 5});
  const test::Padded<double> rows =
      test::make<double>({5, 6, 7}, {3})[x.with_values(longs({2, 1, -2, 0}).reshape({2, 2}))];
  CHECK_CLOSE(rows.values(), {7, 0, 6, 5});
  CHECK_ERROR((x[{all_, Slice{1}}]), "subscript: axis 1 of the Padded [2, 2] is its batch or time; use values()");
  CHECK_ERROR(x[everything[0]], "subscript: the mask [2] lacks the batch and time of the Padded [2, 2]");
}

TEST_CASE("a parameter takes the values of a subscript in place") {
  tl::nn::Parameter<double, Device> weight(tl::zeros<double, Device>({2}));
  const double* const address = weight.data();
  weight = test::make<double>({1, 2, 3, 4}, {2, 2})[1];
  CHECK_CLOSE(weight, {3, 4});
  CHECK(weight.data() == address);
}

TEST_CASE("attention reads in backward what it saved, after its operand was written in place") {
  const auto f = [](const test::Inputs& in) {
    auto x = in[0].clone();
    const auto bias = in[1].clone();
    x[ellipsis] += tl::scaled_dot_product_attention(x, x, x, tl::HeadLayout::heads_first, bias);
    bias[0] = 9;
    return x;
  };
  test::check_gradient(f, {test::smooth_sample({1, 1, 3, 2}, 1), test::smooth_sample({3, 3}, 2)});
}

}  // namespace padded_subscript_test
