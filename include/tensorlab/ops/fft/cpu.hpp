// Fourier transforms on Cpu: real rows by way of complex ones, the cache of plans, and the kernel.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/fft/complex_fft.hpp"
#include "tensorlab/ops/fft/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// A real row of even size is transformed as half as many complex numbers. Two rows never share a transform, so one's
/// NaN or large values cannot reach another.
template <class T>
class FftPlan {
 public:
  /// From this thread's recent plans. It lives until this thread asks for another.
  [[gnu::noinline]] static const FftPlan& of(std::int64_t size, bool is_real) {
    constexpr std::int64_t most_points = 1 << 22;  // in all plans but the newest
    static thread_local std::array<std::unique_ptr<FftPlan>, 16> recent;
    const bool halves = is_real && size % 2 == 0;
    std::size_t at = 0;
    while (at + 1 < recent.size() && recent[at] && !recent[at]->is_for(size, halves)) ++at;
    if (!recent[at] || !recent[at]->is_for(size, halves)) recent[at].reset(new FftPlan(size, halves));
    for (; at > 0; --at) recent[at].swap(recent[at - 1]);
    std::int64_t points = 0;
    for (at = 1; at < recent.size() && recent[at]; ++at) {
      points += recent[at]->size_;
      if (points > most_points) recent[at].reset();
    }
    return *recent[0];
  }

  /// How many rows `run` takes at most.
  [[nodiscard]] std::int64_t group() const { return complex_.group(); }

  /// Calls `f(workspace, begin, end)` on shares of [0, groups). A few long rows are each shared among the threads.
  template <class F>
  void share(std::int64_t groups, const F& f) const {
    const int parts = groups < complex_.threads() ? 1 : parts_for(groups, 4 * group() * size_);
    parallel_parts(parts, groups, [&, this](int /*part*/, std::int64_t begin, std::int64_t end) {
      f(complex_.workspace(), begin, end);
    });
  }

  void run(const FftWorkspace<T>& work, Complex<T>* out, const Complex<T>* in, std::int64_t rows,
           const FftPass& pass) const {
    complex_(work, out, size_, in, size_, rows, pass.inverse, static_cast<T>(pass.scale));
  }

  [[gnu::noinline]] void run(const FftWorkspace<T>& work, Complex<T>* out, const T* in, std::int64_t rows,
                             const FftPass& pass) const {
    const std::int64_t middle = size_ / 2, frequencies = middle + 1;
    const auto scale = static_cast<T>(pass.scale), paired = static_cast<T>(pass.scale * pass.paired);
    if (!turns_.empty()) {
      complex_(work, out, frequencies, reinterpret_cast<const Complex<T>*>(in), middle, rows, false, 1);
      for (Complex<T>* row = out; row < out + rows * frequencies; row += frequencies) {
        row[middle] = {(row->re - row->im) * scale, 0};
        row[0] = {(row->re + row->im) * scale, 0};
        untangle(work, row, row, 1, paired / 2);
      }
      return;
    }
    const auto staging = scratch<Complex<T>>(rows * size_);
    Complex<T>* whole = staging.data();
    for (std::int64_t i = 0; i < rows * size_; ++i) whole[i] = {in[i], 0};
    complex_(work, whole, size_, whole, size_, rows, false, paired);
    for (std::int64_t row = 0; row < rows; ++row, whole += size_) {
      whole[0] = {whole->re / static_cast<T>(pass.paired), 0};
      std::copy_n(whole, frequencies, out + row * frequencies);
    }
  }

  [[gnu::noinline]] void run(const FftWorkspace<T>& work, T* out, const Complex<T>* in, std::int64_t rows,
                             const FftPass& pass) const {
    const std::int64_t middle = size_ / 2, frequencies = middle + 1;
    const auto scale = static_cast<T>(pass.scale), paired = static_cast<T>(pass.scale * pass.paired);
    if (!turns_.empty()) {
      auto* const pairs = reinterpret_cast<Complex<T>*>(out);
      for (std::int64_t row = 0; row < rows; ++row, in += frequencies) {
        pairs[row * middle] = {(in[0].re + in[middle].re) * scale, (in[0].re - in[middle].re) * scale};
        untangle(work, pairs + row * middle, in, -1, paired);
      }
      return complex_(work, pairs, middle, pairs, middle, rows, true, 1);
    }
    const auto staging = scratch<Complex<T>>(rows * size_);
    for (std::int64_t row = 0; row < rows; ++row, in += frequencies) {
      Complex<T>* const whole = staging.data() + row * size_;
      whole[0] = {in->re / static_cast<T>(pass.paired), 0};
      std::copy_n(in + 1, middle, whole + 1);
      for (std::int64_t k = 1; k <= middle; ++k) whole[size_ - k] = {in[k].re, -in[k].im};
    }
    complex_(work, staging.data(), size_, staging.data(), size_, rows, true, paired);
    for (std::int64_t i = 0; i < rows * size_; ++i) out[i] = staging.data()[i].re;
  }

 private:
  [[gnu::cold]] FftPlan(std::int64_t size, bool halves)
      : size_(size), complex_(halves ? size / 2 : size), turns_(halves ? size / 4 + 1 : 0) {
    for (std::int64_t k = 0; k < std::ssize(turns_); ++k) turns_[k] = unit_root<T>(4 * k + size, 4 * size);
  }

  [[nodiscard]] bool is_for(std::int64_t size, bool halves) const { return size_ == size && turns_.empty() != halves; }

  /// Coefficients k and half - k of the transform of the pairs become those of the real row, or the reverse.
  template <class V>
  TENSORLAB_INLINE static void untangle_pair(Point<V>& low, Point<V>& high, const Point<V>& turn, V sign, V scale) {
    const Point<V> even = low + high.conjugate();
    const Point<V> odd = (low - high.conjugate()) * Point<V>{turn.re, turn.im * sign};
    low = (even + odd).scaled(scale, scale);
    high = (even - odd).scaled(scale, -scale);
  }

  /// For each k from 1 to below half. `out` may be `in`.
  [[gnu::noinline]] void untangle(const FftWorkspace<T>& work, Complex<T>* out, const Complex<T>* in, T sign,
                                  T scale) const {
    const std::int64_t middle = size_ / 2, vectors = middle / 2 / lanes<T>;
    const Complex<T>* const turns = turns_.data();
    parallel_parts(work.threads, vectors, [=](int /*part*/, std::int64_t begin, std::int64_t end) {
      for (std::int64_t k = 1 + begin * lanes<T>; k < 1 + end * lanes<T>; k += lanes<T>) {
        const std::int64_t mirror = middle - k - (lanes<T> - 1);
        auto low = load_complex(in + k), high = load_complex(in + mirror);
        high = {reversed<T>(high.re), reversed<T>(high.im)};
        untangle_pair(low, high, load_complex(turns + k), Vec<T>(sign), Vec<T>(scale));
        store_complex(out + k, low);
        store_complex<T>(out + mirror, {reversed<T>(high.re), reversed<T>(high.im)});
      }
    });
    for (std::int64_t k = 1 + vectors * lanes<T>; k <= middle / 2; ++k) {
      Point<T> low{in[k].re, in[k].im}, high{in[middle - k].re, in[middle - k].im};
      untangle_pair(low, high, {turns[k].re, turns[k].im}, sign, scale);
      out[k] = {low.re, low.im};
      out[middle - k] = {high.re, high.im};
    }
  }

  std::int64_t size_;
  ComplexFft<T> complex_;
  std::vector<Complex<T>> turns_;  ///< -i times the roots of `size_`. Empty unless rows are halved.
};

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Fft, backend::Cpu> {
  template <class T, class Out, class In>
  static void run(CpuContext& /*context*/, Out* out, const In* in, std::int64_t rows, const detail::FftPass& pass) {
    const auto& plan = detail::cpu::FftPlan<T>::of(pass.size, !std::is_same_v<In, Out>);
    const std::int64_t out_size = std::is_same_v<In, T> ? pass.frequencies() : pass.size;
    const std::int64_t in_size = std::is_same_v<Out, T> ? pass.frequencies() : pass.size;
    const std::int64_t group = plan.group();
    plan.share(detail::ceil_div(rows, group), [&](const auto& work, std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin * group; row < end * group; row += group) {
        plan.run(work, out + row * out_size, in + row * in_size, std::min(group, rows - row), pass);
      }
    });
  }
};

}  // namespace tensorlab
