#include <complex>
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/complex.hpp>

#include "support/reference.hpp"

namespace complex_test {

using namespace test;
using tl::view_as_complex;
using tl::view_as_real;

TEST_CASE("the parts and the polar form of complex numbers, as in PyTorch") {
  for_each_dtype<tl::op::ComplexMap>([]<class T>() {
    CHECK_AS_PYTORCH("complex_real", tl::real(view_as_complex(c[0])));
    CHECK_AS_PYTORCH("complex_real", tl::cast<T>(view_as_complex(c[0])));
    CHECK_AS_PYTORCH("complex_imag", tl::imag(view_as_complex(c[0])));
    CHECK_AS_PYTORCH("complex_abs", tl::abs(view_as_complex(c[0])));
    CHECK_AS_PYTORCH("complex_angle", tl::angle(view_as_complex(c[0])));
    CHECK_AS_PYTORCH("complex_conj", view_as_real(tl::conj(view_as_complex(c[0]))));
    CHECK_AS_PYTORCH("complex", view_as_real(tl::complex(c[0], c[1])));
    CHECK_AS_PYTORCH("complex_polar", view_as_real(tl::polar(c[0], c[1])));
  });
}

TEST_CASE("arithmetic, reductions and views of complex tensors, as in PyTorch") {
  for_each_dtype<tl::op::ComplexMap>([]<class T>() {
    using Z = std::complex<T>;
    CHECK_AS_PYTORCH("complex_neg", view_as_real(-view_as_complex(c[0])));
    CHECK_AS_PYTORCH("complex_add", view_as_real(view_as_complex(c[0]) + view_as_complex(c[1])));
    CHECK_AS_PYTORCH("complex_sub", view_as_real(view_as_complex(c[0]) - view_as_complex(c[1])));
    CHECK_AS_PYTORCH("complex_mul", view_as_real(view_as_complex(c[0]) * view_as_complex(c[1])));
    CHECK_AS_PYTORCH("complex_div", view_as_real(view_as_complex(c[0]) / view_as_complex(c[1])));
    CHECK_AS_PYTORCH("complex_sum", view_as_real(tl::sum(view_as_complex(c[0]))));
    CHECK_AS_PYTORCH("complex_mean", view_as_real(tl::mean(view_as_complex(c[0]))));
    CHECK_AS_PYTORCH("complex_sum_along", view_as_real(tl::sum(view_as_complex(c[0]), 1, {.keepdim = true})));
    CHECK_AS_PYTORCH("complex_mean_along", view_as_real(tl::mean(view_as_complex(c[0]), 1, {.keepdim = true})));
    reference::check<T>("complex_with_real", [](reference::Case<T>& c) {
      const auto z = view_as_complex(c[0]);
      const auto x = c[1];
      return view_as_real((z * x + x) / x - x / z);
    });
    reference::check<T>("complex_with_scalars", [](reference::Case<T>& c) {
      const auto z = view_as_complex(c[0]);
      return view_as_real((2 - z * Z(1, 2)) / Z(3, -1) + Z(0, 1) / z + 1);
    });
    reference::check<T>("complex_views", [](reference::Case<T>& c) {
      const auto z = view_as_complex(c[0]).transpose(0, 1);
      const auto copy = tl::to<Device>(tl::to<tl::Cpu>(z.clone().contiguous()));
      return view_as_real(tl::cat({z.slice(0, 1), z.slice(0, 0, 1) * z.select(0, 0), copy}));
    });
  });
}

TEST_CASE("a complex leaf collects its gradient") {
  using Z = std::complex<float>;
  const auto z = tl::tensor<Z, Device>({{3, 4}, {0, -2}}).requires_grad_();
  tl::sum(tl::abs(z)).backward();
  CHECK_CLOSE(view_as_real(z.grad()), {0.6, 0.8, 0, -1});
  tl::sum(tl::imag(tl::broadcast_to(z, {3, 2}))).backward();
  CHECK_CLOSE(view_as_real(z.grad()), {0.6, 3.8, 0, 2});
}

TEST_CASE("the padding of a complex Padded stays zero, in values and gradients") {
  using Z = std::complex<float>;
  const auto z = tl::tensor<Z, Device>({{3, 4}, {1, 1}, {0, 2}, {7, 7}}).reshape({2, 2}).requires_grad_();
  const Padded<Z> x(z, longs({2, 1}));
  const auto inverse = 1 / x;
  CHECK_CLOSE(view_as_real(inverse).values(), {0.12, -0.16, 0.5, -0.5, 0, -0.5, 0, 0});
  CHECK_CLOSE(view_as_real(tl::mean(x)), {4.0 / 3, 7.0 / 3});
  CHECK_CLOSE(view_as_real(tl::mean(x, tl::over_time)), {2, 2.5, 0, 2});
  tl::sum(tl::real(inverse.values())).backward();
  // The conjugate of -1 / z^2.
  CHECK_CLOSE(view_as_real(z.grad()), {7.0 / 625, -24.0 / 625, 0, -0.5, 0.25, 0, 0, 0});
}

TEST_CASE("angle is atan2 to within a few roundings, at zeros and infinities too") {
  for_each_dtype<tl::op::ComplexMap>([]<class T>() {
    const double infinity = std::numeric_limits<double>::infinity();
    Values numbers = sample_values(40, 1), parts, expected;
    numbers.insert(numbers.end(), {0.0, -0.0, 0x1p-60, -0x1p60, infinity, -infinity, not_a_number});
    for (const double re : numbers) {
      for (const double im : numbers) {
        parts.insert(parts.end(), {re, im});
        expected.push_back(std::atan2(im, re));
      }
    }
    const auto angles = tl::angle(view_as_complex(make<T>(parts, {std::ssize(expected), 2})));
    CHECK(closeness(doubles(angles), expected, Tolerance{0, 3 * std::numeric_limits<T>::epsilon()}));
  });
}

TEST_CASE("abs neither overflows nor underflows, and the views share memory") {
  const float infinity = std::numeric_limits<float>::infinity();
  const auto parts = make<float>({3e30, 4e30, 3e-30, -4e-30, not_a_number, -infinity, not_a_number, 1}, {4, 2});
  const auto z = view_as_complex(parts);
  CHECK(closeness(doubles(tl::abs(z)), {5e30, 5e-30, infinity, not_a_number}, Tolerance{0, 1e-6}));
  tl::imag(z).fill_(2);
  CHECK_CLOSE(parts.select(1, 1), {2, 2, 2, 2});
  CHECK(view_as_complex(make<float>({1, 2, 3}, {3}).slice(0, 1)).item() == std::complex<float>(2, 3));
  CHECK_ERROR(view_as_complex(parts.transpose(0, 1)), "view_as_complex: [2, 4] needs a last axis of size 2");
}

}  // namespace complex_test
