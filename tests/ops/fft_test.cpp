#include <complex>
#include <numbers>
#include <tensorlab/ops/fft.hpp>

#include "support/reference.hpp"

namespace fft_test {

using namespace test;
using tl::view_as_complex;
using tl::view_as_real;

tl::FftOptions options_of(const reference::Given& c) {
  return {c.get("n") > 0 ? tl::OptionalInteger(c.get("n")) : std::nullopt, c.get("axis"), c.get<tl::FftNorm>("norm")};
}

tl::Fft2Options two_axes_of(const reference::Given& c) {
  const auto s = c.wholes("s"), axes = c.wholes("axes");
  return {{s[0], s[1]}, {axes[0], axes[1]}, c.get<tl::FftNorm>("norm")};
}

TEST_CASE("Fourier transforms and their gradients, as in PyTorch") {
  for_each_dtype<tl::op::Fft>([]<class T>() {
    CHECK_AS_PYTORCH("fft", view_as_real(tl::fft(view_as_complex(c[0]), options_of(c))));
    CHECK_AS_PYTORCH("fft_of_real", view_as_real(tl::fft(c[0], options_of(c))));
    CHECK_AS_PYTORCH("ifft", view_as_real(tl::ifft(view_as_complex(c[0]), options_of(c))));
    CHECK_AS_PYTORCH("rfft", view_as_real(tl::rfft(c[0], options_of(c))));
    CHECK_AS_PYTORCH("irfft", tl::irfft(view_as_complex(c[0]), options_of(c)));
    CHECK_AS_PYTORCH("fft2", view_as_real(tl::fft2(view_as_complex(c[0]), two_axes_of(c))));
    CHECK_AS_PYTORCH("ifft2", view_as_real(tl::ifft2(view_as_complex(c[0]), two_axes_of(c))));
    CHECK_AS_PYTORCH("rfft2", view_as_real(tl::rfft2(c[0], two_axes_of(c))));
    CHECK_AS_PYTORCH("irfft2", tl::irfft2(view_as_complex(c[0]), two_axes_of(c)));
    CHECK_AS_PYTORCH("fftshift", view_as_real(tl::fftshift(view_as_complex(c[0]))));
    CHECK_AS_PYTORCH("ifftshift", view_as_real(tl::ifftshift(view_as_complex(c[0]))));
    CHECK_AS_PYTORCH("fftshift_along", tl::fftshift(c[0], 1));
    CHECK_AS_PYTORCH("ifftshift_along", tl::ifftshift(c[0], 1));
    CHECK_AS_PYTORCH("fft_convolution", tl::irfft(tl::rfft(c[0], {7}) * tl::rfft(c[1], {7}), {7}));
  });
}

/// Compares some coefficients of the last row with their definition, and all rows with what the inverse gives back.
template <class T>
void check_length(std::int64_t rows, std::int64_t size) {
  INFO("length ", size);
  const Values parts = sample_values(rows * size * 2, static_cast<unsigned>(size));
  const auto z = view_as_complex(make<T>(parts, {rows, size, 2}));
  const tl::FftOptions unitary{.n = size, .norm = tl::FftNorm::ortho};
  const auto spectra = tl::fft(z, unitary), halves = tl::rfft(tl::real(z), unitary);
  const auto whole = spectra.select(0, -1).to_vector(), half = halves.select(0, -1).to_vector();
  const double* const row = &parts[(rows - 1) * size * 2];
  const auto points = static_cast<double>(size);
  Values actual, expected;
  for (std::int64_t k = 0; k < size; k += 1 + k / 2) {
    std::complex<double> of_complex, of_real;
    for (std::int64_t n = 0; n < size; ++n) {
      const double turns = static_cast<double>(k * n % size) / points;
      const std::complex<double> root = std::polar(1 / std::sqrt(points), -2 * std::numbers::pi * turns);
      of_complex += std::complex(row[2 * n], row[2 * n + 1]) * root;
      of_real += row[2 * n] * root;
    }
    const std::complex<T> found = 2 * k <= size ? half[k] : std::conj(half[size - k]);
    actual.insert(actual.end(), {whole[k].real(), whole[k].imag(), found.real(), found.imag()});
    expected.insert(expected.end(), {of_complex.real(), of_complex.imag(), of_real.real(), of_real.imag()});
  }
  CHECK(closeness(actual, expected, tolerance<T>));
  CHECK_CLOSE(view_as_real(tl::ifft(spectra, unitary)), parts);
  CHECK_CLOSE(tl::irfft(halves, unitary), doubles(tl::real(z)));
}

TEST_CASE("each radix, the four steps and Bluestein's algorithm equal the definition") {
  for_each_dtype<tl::op::Fft>([]<class T>() {
    for (const int size : {1, 2, 16, 30, 49, 64, 67, 122, 134}) check_length<T>(19, size);
    for (const int size : {400, 512, 513, 1026, 1031}) check_length<T>(2, size);
  });
}

TEST_CASE("every length up to 300, and long ones" * doctest::test_suite("large")) {
  for_each_dtype<tl::op::Fft>([]<class T>() {
    for (int size = 1; size <= 300; ++size) check_length<T>(1 + size % 20, size);
    for (const int size : {4096, 3721, 16000, 44100, 65537, 1 << 17, 2 * 50021}) check_length<T>(1 + size % 3, size);
  });
}

TEST_CASE("a row's NaN stays in that row, and an inverse leaves its input alone") {
  const auto x = make<float>({1, 2, 3, 4, 0, not_a_number, 0, 0, 1, 0, 0, 0}, {3, 4});
  const auto spectra = tl::rfft(x);
  const Values before = doubles(view_as_real(spectra.slice(0, 0, 3, 2)));
  CHECK(closeness(before, {10, 0, -2, 2, -2, 0, 1, 0, 1, 0, 1, 0}, tolerance<float>));
  CHECK(std::isnan(spectra.to_vector()[3].real()));
  CHECK_CLOSE(tl::irfft(spectra).select(0, 2), {1, 0, 0, 0});
  CHECK(doubles(view_as_real(spectra.slice(0, 0, 3, 2))) == before);
  // These start at an odd element, which cuFFT cannot read in place.
  CHECK_CLOSE(view_as_real(tl::rfft(x.flatten().slice(0, 1, 3))), {5, 0, -1, 0});
}

TEST_CASE("a Padded is transformed along its channels") {
  const auto values = sample<float>({2, 3, 4}, 1).requires_grad_();
  const Padded<float> x(values, longs({3, 1}));
  const auto back = tl::irfft(tl::rfft(x));
  CHECK_CLOSE(back.values(), doubles(x.values()));
  CHECK(back.lengths().to_vector() == std::vector{3, 1});
  tl::sum(back.values()).backward();
  CHECK_CLOSE(values.grad(), doubles(tl::ones_like(x).values()));
  CHECK_ERROR(tl::fft(x, {.axis = 1}), "fft: axis 1 of the Padded [2, 3, 4] is its batch or time; use values()");
}

TEST_CASE("frequencies, empty tensors and refusals") {
  CHECK_CLOSE((tl::fftfreq<float, Device>(5, 0.1)), {0, 2, 4, -4, -2});
  CHECK_CLOSE((tl::fftfreq<double, Device>(4)), {0, 0.25, -0.5, -0.25});
  CHECK_CLOSE((tl::rfftfreq<float, Device>(4, 0.5)), {0, 0.5, 1});
  CHECK(tl::fftfreq<float, Device>(0).numel() == 0);
  const auto x = sample<float>({0, 6}, 1).requires_grad_();
  CHECK(tl::rfft(x).shape() == tl::Shape{0, 4});
  tl::sum(tl::abs(tl::fft(x, {.n = 2, .axis = 0}))).backward();
  CHECK(x.grad().shape() == x.shape());
  CHECK_ERROR(tl::rfft(x, {.axis = 0}),
              "rfft: a signal along axis 0 of [0, 6] would have 0 points, but needs at least 1, and fewer than 2^31");
  CHECK_ERROR(tl::fft2(x, {.axes = {1, -1}}), "fft2: [1, -1] are not two different axes of [0, 6]");
  CHECK_ERROR(tl::rfft2(x, {.s = {4}}), "rfft2: s must be two lengths, not [4]");
}

}  // namespace fft_test
