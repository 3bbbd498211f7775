#include <complex>

#include "core/support.hpp"

namespace dtype_test {

constexpr double infinite = std::numeric_limits<double>::infinity();

struct Format {
  int mantissa_bits;
  int bias;

  [[nodiscard]] int infinity_bits() const { return (2 * bias + 1) << mantissa_bits; }
  /// By the definition. At `infinity_bits` it gives the power of two that rounding treats infinity as.
  [[nodiscard]] double value(int bits) const {
    const int exponent = bits >> mantissa_bits;
    const int mantissa = bits % (1 << mantissa_bits) + (exponent > 0 ? 1 << mantissa_bits : 0);
    return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
  }
};

template <class T, class From>
std::vector<int> rounded_bits(const test::Values& values) {
  std::vector<int> bits;
  const std::vector<From> given(values.begin(), values.end());
  for (const T each : tl::cast<T>(tl::tensor<From, test::Device>(given)).to_vector()) bits.push_back(each.bits);
  return bits;
}

/// Every finite value, and each side of every tie between two neighbours.
template <class T, class From>
void check_rounding(const Format& format) {
  test::Values values;
  std::vector<int> expected;
  const auto expect = [&](double value, int bits) {
    values.insert(values.end(), {value, -value});
    expected.insert(expected.end(), {bits, bits | 0x8000});
  };
  for (int bits = 0; bits < format.infinity_bits(); ++bits) {
    const auto tie = static_cast<From>((format.value(bits) + format.value(bits + 1)) / 2);
    expect(format.value(bits), bits);
    expect(std::nextafter(tie, From(0)), bits);
    expect(tie, bits + bits % 2);
    expect(std::nextafter(tie, From(infinite)), bits + 1);
  }
  expect(std::numeric_limits<From>::max(), format.infinity_bits());
  expect(infinite, format.infinity_bits());
  expect(std::numeric_limits<From>::denorm_min(), 0);
  CHECK(rounded_bits<T, From>(values) == expected);
  CHECK((rounded_bits<T, From>({test::not_a_number})[0] & 0x7fff) > format.infinity_bits());
}

template <class T>
void check_widening(const Format& format) {
  std::vector<T> all(1 << 16);
  test::Values expected;
  for (int bits = 0; bits < std::ssize(all); ++bits) {
    all[bits].bits = bits;
    const int magnitude = bits & 0x7fff;
    const double special = magnitude == format.infinity_bits() ? infinite : test::not_a_number;
    expected.push_back((bits > 0x7fff ? -1 : 1) *
                       (magnitude < format.infinity_bits() ? format.value(magnitude) : special));
  }
  CHECK(test::closeness(test::doubles(tl::cast<float>(tl::tensor<T, test::Device>(all))), expected, 0));
}

TEST_CASE("half and bf16 round to nearest even, and only once from double") {
  check_rounding<tl::half, float>({10, 15});
  check_rounding<tl::half, double>({10, 15});
  check_rounding<tl::bf16, float>({7, 127});
  check_rounding<tl::bf16, double>({7, 127});
}

TEST_CASE("every half and bf16 widens exactly") {
  check_widening<tl::half>({10, 15});
  check_widening<tl::bf16>({7, 127});
}

TEST_CASE("every dtype casts to every other") {
  test::Values numbers(37);  // whole vectors and a tail
  test::Values truths(numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<double>(i * 7 % 5 * 30);
    truths[i] = numbers[i] != 0 ? 1 : 0;
  }
  test::for_each_dtype<tl::op::Cast>([&]<class From>() {
    const auto x = tl::cast<From>(tl::tensor<double, test::Device>(numbers));
    std::vector<test::Values> results;
    std::vector<test::Values> expected;
    tl::AllTypes::for_each([&]<class To>(std::type_identity<To>) {
      results.push_back(test::doubles(tl::cast<To>(x)));
      expected.push_back(std::is_same_v<From, bool> || std::is_same_v<To, bool> ? truths : numbers);
    });
    CHECK(results == expected);
  });
}

TEST_CASE("floats truncate and saturate to integers, and NaN gives 0") {
  const auto x = test::make<float>({2.9, -2.9, 1e30, -1e30, infinite, test::not_a_number}, {6});
  CHECK(test::doubles(tl::cast<std::int8_t>(x)) == test::Values{2, -2, 127, -128, 127, 0});
  CHECK(test::doubles(tl::cast<std::uint16_t>(x)) == test::Values{2, 0, 65535, 0, 65535, 0});
  CHECK(tl::cast<std::int64_t>(x).to_vector() == std::vector<std::int64_t>{2, -2, INT64_MAX, INT64_MIN, INT64_MAX, 0});
  CHECK(tl::cast<bool>(x).to_vector() == std::vector<bool>(6, true));
}

TEST_CASE("integers wrap, and keep all 64 bits") {
  const auto x = test::longs({-1, (std::int64_t{1} << 62) + 5});
  CHECK(tl::cast<std::int32_t>(x).to_vector() == std::vector<std::int32_t>{-1, 5});
  CHECK(tl::cast<std::uint64_t>(x).to_vector() == std::vector<std::uint64_t>{UINT64_MAX, (1ULL << 62U) + 5});
}

TEST_CASE("complex numbers keep both parts, or give the real one") {
  const auto z = tl::tensor<std::complex<float>, test::Device>({{1, 2}, {0, -3}, {0, 0}});
  CHECK(tl::cast<std::complex<double>>(z).to_vector() == std::vector<std::complex<double>>{{1, 2}, {0, -3}, {0, 0}});
  CHECK(tl::cast<float>(z).to_vector() == test::Floats{1, 0, 0});
  CHECK(tl::cast<bool>(z).to_vector() == std::vector<bool>{true, true, false});
}

TEST_CASE("a cast reads any strides, and keeps a permuted layout") {
  const auto x = test::counting({2, 3});
  const auto permuted = tl::cast<double>(x.transpose(0, 1));
  CHECK(permuted.strides() == tl::Shape{1, 3});
  CHECK(permuted.to_vector() == test::Values{0, 3, 1, 4, 2, 5});
  CHECK(tl::cast<double>(x.slice(1, 1, 3)).to_vector() == test::Values{1, 2, 4, 5});
  CHECK(tl::cast<double>(x.select(0, 1)).to_vector() == test::Values{3, 4, 5});
  CHECK(tl::cast<double>(x.slice(0, 0, 0)).shape() == tl::Shape{0, 3});
  CHECK(tl::cast<float>(x).data() == x.data());
}

TEST_CASE("every dtype is filled, copied by strides and masked") {
  test::for_each_dtype<tl::op::Copy>([]<class T>() {
    const auto x = tl::zeros<T, test::Device>({2, 3});
    x.select(1, 1).fill_(T(1));
    CHECK(test::doubles(x.transpose(0, 1)) == test::Values{0, 0, 1, 1, 0, 0});
    const tl::Padded batch{tl::ones<T, test::Device>({2, 3}), test::longs({2, 1})};
    CHECK(test::doubles(batch.values()) == test::Values{1, 1, 0, 1, 0, 0});
  });
}

TEST_CASE("dtypes have names") {
  static_assert(tl::dtype_name<std::int8_t>() == "int8" && tl::dtype_name<std::uint64_t>() == "uint64");
  static_assert(tl::dtype_name<bool>() == "bool" && tl::dtype_name<tl::bf16>() == "bf16");
  CHECK(std::string(tl::dtype_name<std::complex<double>>()) == "complex<double>");
}

}  // namespace dtype_test
