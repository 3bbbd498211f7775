// Elementwise ops, reductions, products, spectra and linear algebra.
#pragma once

#include "value.hpp"
#if !defined(TENSORLAB_HAS_CUDA)
#include <tensorlab/linalg.hpp>
#endif

namespace opinfo {

template <class T>
void add_logic(Ops<T>& ops) {
  BINARY(logical_and);
  BINARY(logical_or);
  BINARY(logical_xor);
  UNARY(logical_not);
  REDUCTION(any);
  REDUCTION(all);
}

/// For integers and floating point.
template <class T>
void add_arithmetic(Ops<T>& ops) {
  ARITHMETIC(add);
  ARITHMETIC(sub);
  ARITHMETIC(mul);
  ARITHMETIC(remainder);
  ARITHMETIC(fmod);
  ARITHMETIC(floor_divide);
  BINARY(maximum);
  BINARY(minimum);
  ARITHMETIC(eq);
  ARITHMETIC(ne);
  ARITHMETIC(lt);
  ARITHMETIC(le);
  ARITHMETIC(gt);
  ARITHMETIC(ge);
  OP(equal, tl::equal(x, a[1].tensor<T>()));
  UNARY(neg);
  UNARY(abs);
  UNARY(sign);
  UNARY(square);
  UNARY(relu);
  OP(clamp, a[1].is_tensor() ? tl::clamp(x, a[1].tensor<T>(), a[2].tensor<T>())
                             : tl::clamp(x, a[1].scalar<T>(), a[2].scalar<T>()));
  BOUND(clamp_min);
  BOUND(clamp_max);
  REDUCTION(sum);
  REDUCTION(prod);
  REDUCTION(amax);
  REDUCTION(amin);
  REDUCTION(any);
  REDUCTION(all);
  REDUCTION(count_nonzero);
  ALONG_AXIS(argmax);
  ALONG_AXIS(argmin);
  ALONG_AXIS(max);
  ALONG_AXIS(min);
  OP(cumsum, tl::cumsum(x, a[1].whole));
  OP(cumprod, tl::cumprod(x, a[1].whole));
  OP(diff, tl::diff(x, a[1].whole, a[2].whole));
  UNARY(trace);
  BINARY(outer);
}

template <class T>
void add_floating_math(Ops<T>& ops) {
  UNARY(reciprocal);
  UNARY(sqrt);
  UNARY(rsqrt);
  UNARY(exp);
  UNARY(expm1);
  UNARY(log);
  UNARY(log1p);
  UNARY(log2);
  UNARY(log10);
  UNARY(erf);
  UNARY(sin);
  UNARY(cos);
  UNARY(tan);
  UNARY(asin);
  UNARY(acos);
  UNARY(atan);
  UNARY(sinh);
  UNARY(cosh);
  UNARY(tanh);
  UNARY(floor);
  UNARY(ceil);
  UNARY(round);
  UNARY(trunc);
  UNARY(isnan);
  UNARY(isinf);
  UNARY(isfinite);
  ARITHMETIC(div);
  ARITHMETIC(pow);
  BINARY(atan2);
  BINARY(logaddexp);
  BINARY(complex);
  BINARY(polar);
  UNARY(view_as_complex);
  OP(lerp,
     a[2].is_tensor() ? tl::lerp(x, a[1].tensor<T>(), a[2].tensor<T>()) : tl::lerp(x, a[1].tensor<T>(), a[2].number));
  OP(nan_to_num, tl::nan_to_num(x, {a[1].number, a[2].optional_number(), a[3].optional_number()}));
  OP(isclose, tl::isclose(x, a[1].tensor<T>(), {a[2].number, a[3].number, a[4].flag()}));
  OP(allclose, tl::allclose(x, a[1].tensor<T>(), {a[2].number, a[3].number, a[4].flag()}));

  REDUCTION(mean);
  REDUCTION(logsumexp);
  OP(var, tl::var(x, a[1].axes(), {a[2].number, a[3].flag()}));
  OP(stddev, tl::stddev(x, a[1].axes(), {a[2].number, a[3].flag()}));
  OP(logcumsumexp, tl::logcumsumexp(x, a[1].whole));
  OP(norm,
     a[2].is_none() && !a[3].flag() ? tl::norm(x, a[1].number) : tl::norm(x, a[1].number, a[2].axes(), {a[3].flag()}));
  OP(normalize, tl::normalize(x, {a[1].number, a[2].whole, a[3].number}));
  OP(cosine_similarity, tl::cosine_similarity(x, a[1].tensor<T>(), a[2].whole, a[3].number));
  OP(cdist, tl::cdist(x, a[1].tensor<T>(), a[2].number));

  BINARY(matmul);
  BINARY(dot);
  BINARY(mm);
  BINARY(bmm);
  OP(einsum, tl::einsum(a[1].text, a[0].tensors<T>()));
  OP(tensordot, a[3].is_none() ? tl::tensordot(x, a[1].tensor<T>(), a[2].whole)
                               : tl::tensordot(x, a[1].tensor<T>(), a[2].axes(), a[3].axes()));
}

inline tl::FftOptions fft_options(const Value& a) {
  return {a[1].optional_whole(), a[2].whole, a[3].choice<tl::FftNorm>()};
}
inline tl::Fft2Options fft2_options(const Value& a) { return {a[1].shape(), a[2].shape(), a[3].choice<tl::FftNorm>()}; }
inline tl::StftOptions stft_options(const Value& a) {
  return {a[2].whole, a[3].whole, a[4].flag(), a[5].optional_whole()};
}

/// For real and complex input.
template <class T>
void add_fourier(Ops<T>& ops) {
  OP(fft, tl::fft(x, fft_options(a)));
  OP(ifft, tl::ifft(x, fft_options(a)));
  OP(fft2, tl::fft2(x, fft2_options(a)));
  OP(ifft2, tl::ifft2(x, fft2_options(a)));
  OP(fftshift, tl::fftshift(x, a[1].axes()));
  OP(ifftshift, tl::ifftshift(x, a[1].axes()));
}

template <class T>
void add_real_spectra(Ops<T>& ops) {
  add_fourier(ops);
  OP(rfft, tl::rfft(x, fft_options(a)));
  OP(rfft2, tl::rfft2(x, fft2_options(a)));
  OP(stft, a[1].is_none() ? tl::stft(x, stft_options(a)) : tl::stft(x, a[1].tensor<T>(), stft_options(a)));
  OP(hann_window, tl::hann_window<T, Device>(a[0].whole, a[1].flag()));
  OP(hamming_window, tl::hamming_window<T, Device>(a[0].whole, a[1].flag()));
}

template <class T>
void add_complex(Ops<T>& ops) {
  using Real = typename T::value_type;
  add_fourier(ops);
  OP(irfft, tl::irfft(x, fft_options(a)));
  OP(irfft2, tl::irfft2(x, fft2_options(a)));
  OP(istft, a[1].is_none() ? tl::istft(x, stft_options(a)) : tl::istft(x, a[1].tensor<Real>(), stft_options(a)));
  UNARY(view_as_real);
  UNARY(real);
  UNARY(imag);
  UNARY(conj);
  UNARY(abs);
  UNARY(angle);
  UNARY(neg);
  BINARY(add);
  BINARY(sub);
  BINARY(div);
  OP(mul, a[1].is_tensor() ? x * a[1].tensor<T>() : x * a[1].number);
  REDUCTION(sum);
  REDUCTION(mean);
}

template <class T>
void add_linalg([[maybe_unused]] Ops<T>& ops) {
#if !defined(TENSORLAB_HAS_CUDA)
  namespace linalg = tl::linalg;
  OP(inv, linalg::inv(x));
  OP(det, linalg::det(x));
  OP(slogdet, [](const auto& result) { return Value{result.sign, result.logabsdet}; }(linalg::slogdet(x)));
  OP(solve, linalg::solve(x, a[1].tensor<T>(), {a[2].flag()}));
  OP(solve_triangular, linalg::solve_triangular(x, a[1].tensor<T>(), {a[2].flag(), a[3].flag(), a[4].flag()}));
  OP(cholesky, linalg::cholesky(x, {a[1].flag()}));
  OP(qr, [](const auto& result) { return Value{result.q, result.r}; }(linalg::qr(x)));
  OP(svd, [](const auto& result) { return Value{result.u, result.s, result.vh}; }(linalg::svd(x, {a[1].flag()})));
  OP(svdvals, linalg::svdvals(x));
  OP(eigh,
     [](const auto& result) { return Value{result.eigenvalues, result.eigenvectors}; }(linalg::eigh(x, {a[1].flag()})));
  OP(eigvalsh, linalg::eigvalsh(x, {a[1].flag()}));
  OP(pinv, linalg::pinv(x, {a[1].number, a[2].optional_number()}));
  OP(matrix_rank, linalg::matrix_rank(x, {a[1].number, a[2].optional_number()}));
  OP(lstsq, linalg::lstsq(x, a[1].tensor<T>()).solution);
  OP(matrix_norm, a[1].text.empty() ? linalg::matrix_norm(x, a[1].number) : linalg::matrix_norm(x, a[1].text));
#endif
}

}  // namespace opinfo
