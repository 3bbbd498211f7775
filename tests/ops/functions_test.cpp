#include <tensorlab/ops/compare.hpp>
#include <tensorlab/ops/math.hpp>
#include <tensorlab/ops/nonlinear.hpp>
#include <tensorlab/ops/random.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace functions_test {

using test::Values;

#define CHECK_OF_ONE(function) CHECK_AS_PYTORCH(#function, tl::function(c[0]))
#define CHECK_OF_TWO(function) CHECK_AS_PYTORCH(#function, tl::function(c[0], c[1]))

TEST_CASE("mathematical functions agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_OF_ONE(neg), CHECK_OF_ONE(abs), CHECK_OF_ONE(sign), CHECK_OF_ONE(square), CHECK_OF_ONE(reciprocal);
    CHECK_OF_ONE(exp), CHECK_OF_ONE(expm1), CHECK_OF_ONE(log), CHECK_OF_ONE(log1p), CHECK_OF_ONE(log2),
        CHECK_OF_ONE(log10);
    CHECK_OF_ONE(sqrt), CHECK_OF_ONE(rsqrt), CHECK_OF_ONE(erf), CHECK_OF_ONE(sinh), CHECK_OF_ONE(cosh),
        CHECK_OF_ONE(tanh);
    CHECK_OF_ONE(sin), CHECK_OF_ONE(cos), CHECK_OF_ONE(tan), CHECK_OF_ONE(asin), CHECK_OF_ONE(acos), CHECK_OF_ONE(atan);
    CHECK_OF_ONE(floor), CHECK_OF_ONE(ceil), CHECK_OF_ONE(round), CHECK_OF_ONE(trunc);
    CHECK_OF_TWO(add), CHECK_OF_TWO(sub), CHECK_OF_TWO(mul), CHECK_OF_TWO(div);
    CHECK_OF_TWO(maximum), CHECK_OF_TWO(minimum), CHECK_OF_TWO(pow), CHECK_OF_TWO(atan2), CHECK_OF_TWO(logaddexp);
    CHECK_AS_PYTORCH("pow_scalar", tl::pow(c[0], c.template get<double>("exponent")));
    CHECK_AS_PYTORCH("scalar_pow", tl::pow(2.5, c[0]));
    CHECK_AS_PYTORCH("clamp", tl::clamp(c[0], -1, 2));
    CHECK_AS_PYTORCH("clamp_min", tl::clamp_min(c[0], 1));
    CHECK_AS_PYTORCH("clamp_max", tl::clamp_max(c[0], 1));
  });
}

TEST_CASE("activation functions agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_OF_ONE(relu), CHECK_OF_ONE(relu6), CHECK_OF_ONE(sigmoid), CHECK_OF_ONE(silu), CHECK_OF_ONE(mish);
    CHECK_OF_ONE(hardsigmoid), CHECK_OF_ONE(hardswish), CHECK_OF_ONE(logsigmoid), CHECK_OF_ONE(glu),
        CHECK_OF_TWO(prelu);
    CHECK_AS_PYTORCH("gelu", tl::gelu(c[0], c.template get<tl::GeluApproximation>("tanh")));
    CHECK_AS_PYTORCH("leaky_relu", tl::leaky_relu(c[0], 0.25));
    CHECK_AS_PYTORCH("elu", tl::elu(c[0], 1.5));
    CHECK_AS_PYTORCH("softplus", tl::softplus(c[0], 2));
  });
}

TEST_CASE("comparisons and choices agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_OF_TWO(eq), CHECK_OF_TWO(ne), CHECK_OF_TWO(lt), CHECK_OF_TWO(le), CHECK_OF_TWO(gt), CHECK_OF_TWO(ge);
    CHECK_OF_ONE(isnan), CHECK_OF_ONE(isinf), CHECK_OF_ONE(isfinite);
    CHECK_AS_PYTORCH("where", tl::where(c.mask(0), c[1], c[2]));
    CHECK_AS_PYTORCH("masked_fill", tl::masked_fill(c[0], c.mask(1), -HUGE_VAL));
    CHECK((tl::full<T, test::Device>({}, T(0.1)) == 0.1).item());
  });
}

#undef CHECK_OF_ONE
#undef CHECK_OF_TWO

TEST_CASE("functions of integers and of bool") {
  test::for_each_dtype<tl::op::Abs>([&]<class T>() {
    const auto x = test::make<T>({-3, 0, 5}, {3});
    CHECK_CLOSE(tl::abs(x), {3, 0, 5});
    CHECK_CLOSE(tl::sign(x), {-1, 0, 1});
  });
  test::for_each_dtype<tl::op::Maximum>([&]<class T>() {
    const auto a = test::make<T>({3, 0, 5}, {3});
    const auto b = test::make<T>({1, 2, 5}, {3});
    CHECK_CLOSE(tl::maximum(a, b), {3, 2, 5});
    CHECK_CLOSE(tl::minimum(a, b), {1, 0, 5});
    CHECK_CLOSE(tl::square(a), {9, 0, 25});
  });
  test::for_each_dtype<tl::op::Compare>([&]<class T>() {
    const auto x = test::make<T>({1, 0, 1}, {3});
    CHECK_CLOSE(0 < x, {1, 0, 1});
    CHECK_CLOSE(tl::where(x == 0, 1, x), {1, 1, 1});
  });
  const auto a = test::make<bool>({0, 0, 1, 1}, {2, 2});
  const auto b = test::make<bool>({0, 1}, {2});
  CHECK_CLOSE(a & b, {0, 0, 0, 1});
  CHECK_CLOSE(a | b, {0, 1, 1, 1});
  CHECK_CLOSE(a ^ b, {0, 1, 1, 0});
  CHECK_CLOSE(~a, {1, 1, 0, 0});
  CHECK_CLOSE(tl::any(a, 0), {1, 1});
  CHECK_CLOSE(tl::all(a, 1), {0, 1});
  CHECK(tl::all(a.slice(0, 0, 0)).item());
  CHECK(!tl::any(a.slice(0, 0, 0)).item());
  // 2^53 and its neighbour are one number in double.
  CHECK((test::longs({(1LL << 53) + 1}) > (1LL << 53)).item());
}

TEST_CASE("functions keep the padding of a Padded zero") {
  test::check_by_utterance([](const auto& x) { return tl::cos(x) * tl::rsqrt(tl::square(x)); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::glu(tl::softplus(x)); }, {4});
  test::check_by_utterance([](const auto& x) { return tl::pow(tl::abs(x), -1.5) + tl::logaddexp(x, -x); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::where(x > 0, tl::exp(x), tl::masked_fill(x, x <= 0, 4)); },
                           {3});
  const test::Padded<double> x{test::make<double>({1, 2, 3, 4}, {2, 2}), test::longs({1, 2})};
  CHECK_CLOSE((x < 4).values(), {1, 0, 1, 0});
  CHECK_CLOSE(tl::all(x < 4, tl::over_time), {1, 0});
  CHECK(tl::all(x > 0).item());
  CHECK_CLOSE(tl::where<double>(x < 4, 7, 8).values(), {7, 0, 7, 8});
  CHECK_CLOSE(tl::ones_like(x).values(), {1, 0, 1, 1});
  CHECK_CLOSE(tl::randn_like(x).values() != 0, {1, 0, 1, 1});
}

TEST_CASE("functions name what does not fit") {
  const auto x = test::sample<double>({2, 3}, 1);
  CHECK_ERROR(tl::glu(x), "glu: axis 1 of [2, 3] has no two halves");
  CHECK_ERROR(tl::maximum(x, x.transpose(0, 1)), "maximum: [2, 3] and [3, 2] do not broadcast");
  CHECK_ERROR(tl::where(x.select(1, 0) > 0, x, 1), "where: [2, 3] and [2] do not broadcast");
  CHECK_ERROR(tl::softplus(x, 0), "softplus: beta must be finite and not 0, but is 0");
  CHECK_ERROR(test::make<std::uint8_t>({1}, {1}) < 300, "lt: 300 does not fit uint8");
}

}  // namespace functions_test
