#include <complex>
#include <limits>
#include <tensorlab/ops/elementwise.hpp>

#include "support/ragged.hpp"

namespace {

using test::Inputs;
using test::Values;
using ElementwiseBatch = test::Padded<double>;

/// Whole numbers from 1 to 7, whose sums and products every dtype holds.
Values small_wholes(std::int64_t count, int step) {
  Values values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(i * step % 7 + 1);
  return values;
}

Values each_of(Values values, const std::function<double(double)>& f) {
  for (double& value : values) value = f(value);
  return values;
}

/// `shift` is added to the first operand, to keep differences above 0.
template <class Op, class F>
void check_arithmetic(const F& f, double shift = 0) {
  test::for_each_dtype<Op>([&]<class T>() {
    const Values a = each_of(small_wholes(2 * 19, 3), [=](double x) { return x + shift; });
    const Values b = small_wholes(2 * 19, 2);
    const auto expected = [&](const std::function<int(int)>& b_index) {
      Values values;
      for (int i = 0; i < 2 * 19; ++i) values.push_back(f(a[i], b[b_index(i)]));
      return values;
    };
    const auto x = test::make<T>(a, {2, 19});
    const auto y = test::make<T>(b, {2, 19});
    CHECK_CLOSE(f(x, y), expected([](int i) { return i; }));
    CHECK_CLOSE(f(x, y.select(0, 0)), expected([](int i) { return i % 19; }));
    CHECK_CLOSE(f(x, y.slice(1, 0, 1)), expected([](int i) { return i / 19 * 19; }));
    CHECK_CLOSE(f(x, y.reshape({19, 2}).transpose(0, 1)), expected([](int i) { return i % 19 * 2 + i / 19; }));
    CHECK_CLOSE(f(x, 3), each_of(a, [&](double v) { return f(v, 3); }));
  });
}

test::Tensor<double> away_from_zero(const tl::Shape& shape, unsigned seed) {
  return test::smooth_sample(shape, seed) + 3;
}

TEST_CASE("arithmetic broadcasts, on every dtype") {
  check_arithmetic<tl::op::Add>([](const auto& a, const auto& b) { return a + b; });
  check_arithmetic<tl::op::Sub>([](const auto& a, const auto& b) { return a - b; }, 7);
  check_arithmetic<tl::op::Mul>([](const auto& a, const auto& b) { return a * b; });
  check_arithmetic<tl::op::Div>([](const auto& a, const auto& b) { return a / b; });
  static_assert(!tl::supports<tl::op::Div, std::int32_t, test::Device>);
}

TEST_CASE("functions of one element, on every dtype") {
  const Values signs = test::sample_values(37, 1);
  const Values wholes = small_wholes(37, 3);
  test::for_each_dtype<tl::op::Exp>([&]<class T>() {
    const auto x = test::make<T>(signs, {37});
    const auto positive = test::make<T>(wholes, {37});
    CHECK_CLOSE(tl::exp(x), each_of(signs, [](double v) { return std::exp(v); }));
    CHECK_CLOSE(tl::log(positive), each_of(wholes, [](double v) { return std::log(v); }));
    CHECK_CLOSE(tl::sqrt(positive), each_of(wholes, [](double v) { return std::sqrt(v); }));

    const double inf = std::numeric_limits<double>::infinity();
    const double nan = test::not_a_number;
    const auto odd = test::make<T>({0, -inf, inf, nan}, {4});
    CHECK_CLOSE(tl::exp(odd), {1, 0, inf, nan});
    CHECK_CLOSE(tl::log(odd), {-inf, nan, inf, nan});
    CHECK_CLOSE(tl::sqrt(odd), {0, nan, inf, nan});
    CHECK_CLOSE(tl::relu(odd), {0, 0, inf, nan});
  });
  test::for_each_dtype<tl::op::Relu>(
      [&]<class T>() { CHECK_CLOSE(tl::relu(test::make<T>({-3, 0, 5}, {3})), {0, 0, 5}); });
  test::for_each_dtype<tl::op::Neg>([&]<class T>() {
    const auto x = test::make<T>(wholes, {37});
    CHECK_CLOSE(-x + x, Values(37, 0));
  });
}

TEST_CASE("tanh, sigmoid and clamp, on every dtype") {
  const double inf = std::numeric_limits<double>::infinity();
  Values values = test::sample_values(37, 1);
  values.insert(values.end(), {-inf, -200, 200, inf, test::not_a_number});
  test::for_each_dtype<tl::op::Tanh>([&]<class T>() {
    const auto x = test::make<T>(values, {42});
    CHECK_CLOSE(tl::tanh(x), each_of(values, [](double v) { return std::tanh(v); }));
    CHECK_CLOSE(tl::sigmoid(x), each_of(values, [](double v) { return 1 / (1 + std::exp(-v)); }));
    CHECK_CLOSE(tl::clamp(x, -1, 0.5), each_of(values, [](double v) { return std::clamp(v, -1.0, 0.5); }));
  });
  test::for_each_dtype<tl::op::Clamp>(
      [&]<class T>() { CHECK_CLOSE(tl::clamp(test::make<T>({0, 3, 9}, {3}), 1, 4), {1, 3, 4}); });
  test::check_gradient(
      [](const Inputs& in) { return tl::tanh(in[0]) + tl::sigmoid(in[0]) + tl::clamp(in[0], -1, 0.5); },
      {test::smooth_sample({23}, 1)});
  CHECK(test::error_of([] { (void)tl::clamp(test::sample<float>({1}, 1), 2, 1); }) == "clamp: [2, 1] is not a range");
}

TEST_CASE("scalars go on either side, and the named forms agree with the operators") {
  const auto x = test::make<double>({1, 2, 4}, {3});
  CHECK_CLOSE(1 - x, {0, -1, -3});
  CHECK_CLOSE(2.0F / x, {2, 1, 0.5});
  CHECK_CLOSE(0.5 + 2 * x, {2.5, 4.5, 8.5});
  CHECK_CLOSE(tl::div(tl::mul(tl::sub(tl::add(x, x), 1), x), tl::neg(x)), {-1, -3, -7});
}

TEST_CASE("integers wrap, and complex numbers multiply as such") {
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  CHECK((test::longs({most}) + 1).item() == -most - 1);
  CHECK((-test::longs({-most - 1})).item() == -most - 1);
  const auto wide = tl::full<std::uint16_t, test::Device>({1}, 65535);
  CHECK((wide * wide).item() == 1);

  using Complex = std::complex<float>;
  const auto z = tl::full<Complex, test::Device>({1}, {1, 2});
  CHECK((z * z).item() == Complex(-3, 4));
  CHECK((z / tl::full<Complex, test::Device>({1}, {0, 1})).item() == Complex(2, -1));
  CHECK((z + Complex(0, 1)).item() == Complex(1, 3));
}

TEST_CASE("elementwise gradients match central differences") {
  using Binary = test::Tensor<double> (*)(const test::Tensor<double>&, const test::Tensor<double>&);
  for (const Binary f : {Binary(tl::add), Binary(tl::sub), Binary(tl::mul), Binary(tl::div)}) {
    const auto apply = [f](const Inputs& in) { return f(in[0], in[1]); };
    test::check_gradient(apply, {test::smooth_sample({3, 5}, 1), away_from_zero({3, 5}, 2)});
    test::check_gradient(apply, {test::smooth_sample({2, 1, 5}, 1), away_from_zero({3, 1}, 2)});
    test::check_gradient(apply, {test::smooth_sample({1, 3}, 1), away_from_zero({2, 4, 1}, 2)});
    test::check_gradient(apply, {test::smooth_sample({2, 3, 2}, 1), away_from_zero({3, 1}, 2)});
    test::check_gradient(apply, {test::smooth_sample({}, 1), away_from_zero({1, 3}, 2)});
    test::check_gradient([f](const Inputs& in) { return f(in[0], in[0]); }, {away_from_zero({4}, 3)});
  }
  test::check_gradient([](const Inputs& in) { return 2 / in[0] + (1 - in[0]) * 3 - (in[0] - 1) / 4; },
                       {away_from_zero({11}, 4)});
  test::check_gradient([](const Inputs& in) { return tl::exp(-in[0]) + tl::log(in[0]) + tl::sqrt(in[0]); },
                       {away_from_zero({11}, 5)});
  test::check_gradient([](const Inputs& in) { return tl::relu(in[0].transpose(0, 1)); },
                       {test::smooth_sample({3, 7}, 6)});
  test::check_gradient([](const Inputs& in) { return tl::broadcast_to(in[0], {2, 3, 4}); },
                       {test::smooth_sample({3, 1}, 7)});
}

TEST_CASE("elementwise backward leaves the caller's gradient alone") {
  const auto x = test::make<double>({-1, 2}, {2}).requires_grad_();
  const auto seed = test::make<double>({3, 4}, {2});
  (tl::relu(x) - x * x).backward(seed);
  CHECK_CLOSE(seed, {3, 4});
  CHECK_CLOSE(x.grad(), {6, -12});
}

TEST_CASE("elementwise ops keep the padding zero, in values and gradients") {
  const test::ragged::Lengths lengths{3, 0, 1};
  const auto x = away_from_zero({3, 3, 2}, 1);
  const auto row = away_from_zero({2}, 2);
  const std::vector<std::function<ElementwiseBatch(const ElementwiseBatch&)>> cases{
      [](const auto& p) { return tl::exp(p); },
      [](const auto& p) { return tl::log(p); },
      [](const auto& p) { return tl::sqrt(p); },
      [](const auto& p) { return tl::relu(p - 3); },
      [](const auto& p) { return tl::sigmoid(p) * tl::tanh(p); },
      [](const auto& p) { return tl::clamp(p, 2, 4); },
      [](const auto& p) { return 1 / p; },
      [](const auto& p) { return (p + p) / (p * p); },
      [](const auto& p) { return -p - p.slice(2, 0, 1); },
      [&](const auto& p) { return row / p; },
      [&](const auto& p) { return p + row; },
      [](const auto& p) { return tl::broadcast_to(p.slice(2, 0, 1), {3, 3, 4}); }};
  for (const auto& f : cases) test::ragged::check_padded(f, x, lengths);

  // The padding's 0/0 must not reach the operand that is broadcast over it.
  const ElementwiseBatch batch(x, test::longs(lengths));
  test::check_gradient([&](const Inputs& in) { return (in[0] / batch + batch / in[0] - in[0]).values(); }, {row});

  // Nor may NaN that a Tensor operand holds there.
  const auto dirty =
      test::make<double>(test::ragged::with_tails(Values(18, 2), x.shape(), lengths, test::not_a_number), x.shape());
  test::ragged::check_padded([&](const ElementwiseBatch& p) { return p * dirty; }, x, lengths);
}

TEST_CASE("elementwise ops take empty and large tensors, and Meta") {
  const auto none = tl::ones<double, test::Device>({0, 3});
  const auto row = tl::ones<double, test::Device>({3}).requires_grad_();
  tl::sum(none * row).backward();
  CHECK_CLOSE(row.grad(), {0, 0, 0});

  const Values values = test::sample_values(70001, 1);
  CHECK_CLOSE(test::make<double>(values, {70001}) * 3, each_of(values, [](double v) { return v * 3; }));

  using Meta = tl::Meta<test::Device>;
  CHECK((tl::ones<float, Meta>({4, 1}) + tl::ones<float, Meta>({5})).shape() == tl::Shape{4, 5});
}

TEST_CASE("elementwise errors name the op and both shapes") {
  const auto x = tl::ones<double, test::Device>({2, 3});
  const ElementwiseBatch batch(x, test::longs({3, 1}));
  CHECK(test::error_of<tl::ShapeError>([&] { (void)(x * x.transpose(0, 1)); }) ==
        "mul: [2, 3] and [3, 2] do not broadcast");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)(batch + x.unsqueeze(0)); }) ==
        "add: broadcasting [2, 3] and [1, 2, 3] would change the batch, the time or the rank of a Padded");
  CHECK(test::error_of([&] { (void)(batch - ElementwiseBatch(x, test::longs({3, 2}))); }) ==
        "Padded: two operands need equal lengths, but utterance 1 has 1 frames and 2; see match_lengths");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::broadcast_to(x, {2, 4}); }) ==
        "broadcast_to: [2, 3] does not broadcast to [2, 4]");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::broadcast_to(batch, {5, 2, 3}); }) ==
        "broadcast_to: [5, 2, 3] does not keep the batch, time and rank of the Padded [2, 3]");

  const auto product = x.detach().requires_grad_() * x;
  x.zero_();
  CHECK(test::error_of([&] { tl::sum(product).backward(); }) ==
        "mul: backward needs a tensor [2, 3] that was changed in place since forward");
}

}  // namespace
