// The short-time Fourier transform on Cpu. A few frames at a time are windowed, transformed and finished in the cache.
#pragma once

#include <algorithm>

#include "tensorlab/ops/fft/cpu.hpp"
#include "tensorlab/ops/stft/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Writes `count` frames of row b, from `first` on. What lies outside the window is left as it is.
template <class T>
[[gnu::noinline]] void window_frames(T* frames, const StftInput<T>& input, std::int64_t b, std::int64_t first,
                                     std::int64_t count) {
  const Framing framing = input.framing;
  const T* const window = input.window;
  for (std::int64_t t = 0; t < count; ++t) {
    const std::int64_t start = framing.start(first + t);
    T* const to = frames + t * framing.size + framing.first_tap();
    if (start >= 0 && start + framing.taps <= framing.signal.length(b)) {
      const T* const from = input.samples + b * framing.signal.time + start;
      for_each_vector<T>(framing.taps, [=](std::int64_t n, auto extent) TENSORLAB_INLINE_LAMBDA {
        store(to + n, load(from + n, extent) * load(window + n, extent), extent);
      });
    } else {
      for (std::int64_t n = 0; n < framing.taps; ++n) to[n] = framing.sample(input.samples, b, start + n) * window[n];
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Stft, backend::Cpu> {
  template <class T, class Out, class Finish>
  static void run(CpuContext& /*context*/, Out* out, const detail::StftInput<T>& input, const detail::FftPass& pass,
                  [[maybe_unused]] const Finish& finish) {
    namespace cpu = detail::cpu;
    constexpr bool is_real = std::is_same_v<Out, T>;
    const auto& plan = cpu::FftPlan<T>::of(pass.size, true);
    const Frames& layout = input.framing.frames;
    const std::int64_t group = plan.group(), frequencies = pass.frequencies();
    const std::int64_t blocks = detail::ceil_div(layout.time, group);
    plan.share(layout.batch * blocks, [&](const auto& work, std::int64_t begin, std::int64_t end) {
      const auto frames = cpu::scratch<T>(group * pass.size);
      const auto spectra = cpu::scratch<detail::Complex<T>>(is_real ? group * frequencies : 1);
      std::fill_n(frames.data(), group * pass.size, T(0));
      for (std::int64_t block = begin; block < end; ++block) {
        const std::int64_t b = block / blocks, first = block % blocks * group;
        const std::int64_t rows = std::min(group, layout.time - first);
        const auto count = std::clamp<std::int64_t>(layout.length(b) - first, 0, rows);
        Out* const target = out + (b * layout.time + first) * frequencies;
        std::fill(target + count * frequencies, target + rows * frequencies, Out{});
        if (count == 0) continue;
        cpu::window_frames(frames.data(), input, b, first, count);
        if constexpr (is_real) {
          plan.run(work, spectra.data(), frames.data(), count, pass);
          for (std::int64_t i = 0, left = count * frequencies; left > 0; i += cpu::lanes<T>, left -= cpu::lanes<T>) {
            const auto z = cpu::load_complex(spectra.data() + i, left);
            const auto values = finish.of_parts(z.re, z.im);
            left < cpu::lanes<T> ? cpu::store(target + i, values, cpu::Partial{static_cast<int>(left)})
                                 : cpu::store(target + i, values);
          }
        } else {
          plan.run(work, target, frames.data(), count, pass);
        }
      }
    });
  }
};

}  // namespace tensorlab
