#include <complex>
#include <limits>

#include "support/tensors.hpp"

namespace {

using test::Values;

/// What a dtype makes of a number that is exact in every floating dtype and within int8's range.
template <class T>
double as_held_by(double value) {
  if (std::is_same_v<T, bool>) return value != 0 ? 1 : 0;
  if (std::is_unsigned_v<T> && value < 0) return 0;
  return std::is_integral_v<T> ? std::trunc(value) : value;
}

TEST_CASE("cast converts between every pair of dtypes") {
  test::for_each_dtype<tl::op::Cast>([&]<class From>() {
    // Enough for whole vectors and a tail. Negative integers wrap to unsigned ones, which is tested below.
    Values held(37);
    for (int i = 0; i < 37; ++i) held[i] = as_held_by<From>(1.25 * (std::is_integral_v<From> ? i : i - 9));
    const auto x = test::make<From>(held, {37});
    tl::AllTypes::for_each([&]<class To>(std::type_identity<To>) {
      Values expected = held;
      for (double& value : expected) value = as_held_by<To>(value);
      CHECK_MESSAGE(test::doubles(tl::cast<To>(x)) == expected, "to ", std::string(tl::dtype_name<To>()));
    });
  });
}

TEST_CASE("floats saturate to integers, and integers wrap") {
  const double inf = std::numeric_limits<double>::infinity();
  const auto x = test::make<float>({-inf, -3e9, -1.9, test::not_a_number, 300, 0x1p63, inf}, {7});
  CHECK_CLOSE(tl::cast<std::uint8_t>(x), {0, 0, 0, 0, 255, 255, 255});
  CHECK_CLOSE(tl::cast<std::int32_t>(x), {-0x1p31, -0x1p31, -1, 0, 300, 0x1p31 - 1, 0x1p31 - 1});
  CHECK(tl::cast<std::int64_t>(x).to_vector()[5] == std::numeric_limits<std::int64_t>::max());
  CHECK_CLOSE(tl::cast<bool>(x), Values(7, 1));
  CHECK_CLOSE(tl::cast<std::uint8_t>(test::longs({-1, 256, 257})), {255, 0, 1});
  CHECK_CLOSE(tl::cast<std::int32_t>(test::longs({-5, 1LL << 31})), {-5, -0x1p31});
}

TEST_CASE("casts to 16-bit floats round once, to nearest even") {
  const double inf = std::numeric_limits<double>::infinity();
  const auto x = test::make<double>({2049, 2051, 2049.00001, 65520, 0x1p-24, 0x1p-25}, {6});
  CHECK(test::doubles(tl::cast<tl::half>(x)) == Values{2048, 2052, 2050, inf, 0x1p-24, 0});
  const auto y = test::make<double>({257, 259, 257.0000001}, {3});
  CHECK(test::doubles(tl::cast<tl::bf16>(y)) == Values{256, 260, 258});
  CHECK_CLOSE(tl::cast<tl::bf16>(test::make<float>({test::not_a_number}, {1})), {test::not_a_number});
}

TEST_CASE("casts keep or drop the imaginary part") {
  const auto z = tl::tensor<std::complex<float>, test::Device>({{0, 2}, {3, -4}, {0, 0}});
  CHECK(tl::cast<std::complex<double>>(z).to_vector() == std::vector<std::complex<double>>{{0, 2}, {3, -4}, {0, 0}});
  CHECK_CLOSE(tl::cast<float>(z), {0, 3, 0});
  CHECK_CLOSE(tl::cast<bool>(z), {1, 1, 0});
  CHECK(tl::cast<std::complex<float>>(test::longs({7})).item() == std::complex<float>(7, 0));
}

TEST_CASE("cast takes views and Padded, and passes gradients in the input's dtype") {
  const auto x = test::make<double>({1, 2, 3, 4, 5, 6}, {2, 3}).requires_grad_();
  CHECK_CLOSE(tl::cast<std::int32_t>(x.transpose(0, 1)), {1, 4, 2, 5, 3, 6});
  CHECK_CLOSE(tl::cast<std::int32_t>(x.slice(1, 0, 3, 2)), {1, 3, 4, 6});
  CHECK_CLOSE(tl::cast<std::int32_t>(x.flatten().slice(0, 1, 6)), {2, 3, 4, 5, 6});
  CHECK(tl::cast<float>(x.slice(0, 0, 0)).shape() == tl::Shape{0, 3});

  const auto narrow = tl::cast<tl::half>(tl::Padded{x, test::longs({3, 1})}).values();
  CHECK_CLOSE(narrow, {1, 2, 3, 4, 0, 0});
  narrow.backward(test::make<tl::half>({6, 5, 4, 3, test::not_a_number, test::not_a_number}, {2, 3}));
  CHECK_CLOSE(x.grad(), {6, 5, 4, 3, 0, 0});
}

}  // namespace
