// The Cpu kernel of op::MaxPool. Winners are numbers of type T while a frame is worked on, so that one mask serves
// both.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/cpu/channel_pass.hpp"
#include "tensorlab/ops/pool/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Calls `f(utterance, first frame, count)` in parallel, for runs that together hold all real frames.
template <class F>
void share_real_frames(const Frames& frames, std::int64_t cost, const F& f) {
  const Frames rows{frames.batch, frames.time, 1, 1, frames.lengths};
  parallel_for(rows.real_rows(), cost, [&](std::int64_t begin, std::int64_t end) {
    for_each_real_run(rows, begin, end,
                      [&](std::int64_t first, std::int64_t count) { f(first / rows.time, first % rows.time, count); });
  });
}

template <class To, class From>
void convert_run(To* __restrict out, const From* __restrict in, std::int64_t count) {
  TENSORLAB_SIMD_LOOP
  for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(static_cast<std::int32_t>(in[i]));
}

template <class T>
struct PoolTap {
  const T* pixel;
  T number;
};

template <class T>
void max_pool_frame(const Sliding& geometry, const T* image, std::int64_t length, std::int64_t frame, T* out,
                    T* winners, PoolTap<T>* taps) {
  const auto [input, output, down, across] = geometry;
  const std::int64_t channels = input.channels;
  for (std::int64_t place = 0; place < output.width; ++place, out += channels, winners += channels) {
    std::int64_t count = 0;
    for (std::int64_t i = 0; i < down.kernel; ++i) {
      const std::int64_t row = down.position(frame, i);
      for (std::int64_t j = 0; row >= 0 && row < length && j < across.kernel; ++j) {
        const std::int64_t column = across.position(place, j);
        if (column < 0 || column >= input.width) continue;
        taps[count++] = {image + (row * input.width + column) * channels, static_cast<T>(i * across.kernel + j)};
      }
    }
    for_each_vector<T>(channels, [=](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
      Vec<T> best(-math::infinity<T>);
      Vec<T> winner(count > 0 ? taps[0].number : T(0));
      for (std::int64_t tap = 0; tap < count; ++tap) {
        const Vec<T> value = load(taps[tap].pixel + c, extent);
        const auto wins = beats(value, best);
        best = math::where(wins, value, best);
        winner = math::where(wins, Vec<T>(taps[tap].number), winner);
      }
      store(out + c, best, extent);
      store(winners + c, winner, extent);
    });
  }
}

/// Adds to one frame of the input's gradient what the taps in row `tap_row` of one output frame won.
template <class T>
void max_pool_frame_backward(const Sliding& geometry, T* frame, std::int64_t tap_row, const T* grad, const T* winners) {
  const auto [input, output, down, across] = geometry;
  const std::int64_t channels = input.channels;
  for (std::int64_t place = 0; place < output.width; ++place, grad += channels, winners += channels) {
    for (std::int64_t j = 0; j < across.kernel; ++j) {
      const std::int64_t column = across.position(place, j);
      if (column < 0 || column >= input.width) continue;
      T* const pixel = frame + column * channels;
      const Vec<T> number(static_cast<T>(tap_row * across.kernel + j));
      for_each_vector<T>(channels, [=](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
        const Vec<T> won = math::where(load(winners + c, extent) == number, load(grad + c, extent), Vec<T>(T(0)));
        store(pixel + c, load(pixel + c, extent) + won, extent);
      });
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::MaxPool, backend::Cpu> {
  template <class T, class Tap>
  static void run(CpuContext& /*context*/, const detail::MaxPoolForward<T, Tap>& pass) {
    namespace cpu = detail::cpu;
    const Frames& input = pass.geometry.input;
    const Frames& output = pass.geometry.output;
    const std::int64_t size = output.frame_size();
    const std::int64_t window = pass.geometry.down.kernel * pass.geometry.across.kernel;
    cpu::share_real_frames(output, size * window, [&](std::int64_t b, std::int64_t first, std::int64_t count) {
      const auto winners = cpu::scratch<T>(size);
      std::vector<cpu::PoolTap<T>> taps(window);
      for (std::int64_t frame = first; frame < first + count; ++frame) {
        const std::int64_t at = (b * output.time + frame) * size;
        cpu::max_pool_frame(pass.geometry, pass.input + b * input.time * input.frame_size(), input.length(b), frame,
                            pass.output + at, winners.data(), taps.data());
        if (pass.winners != nullptr) cpu::convert_run(pass.winners + at, winners.data(), size);
      }
    });
    cpu::fill_padding(pass.output, output);
  }

  template <class T, class Tap>
  static void run(CpuContext& /*context*/, const detail::MaxPoolBackward<T, Tap>& pass) {
    namespace cpu = detail::cpu;
    const Frames& input = pass.geometry.input;
    const Frames& output = pass.geometry.output;
    const detail::Window& down = pass.geometry.down;
    cpu::share_real_frames(input, input.frame_size(), [&](std::int64_t b, std::int64_t first, std::int64_t count) {
      const auto winners = cpu::scratch<T>(output.frame_size());
      std::int64_t converted = -1;
      for (std::int64_t row = first; row < first + count; ++row) {
        T* const frame = pass.grad_input + (b * input.time + row) * input.frame_size();
        std::fill_n(frame, input.frame_size(), T(0));
        for (std::int64_t tap = 0; tap < down.kernel; ++tap) {
          const std::int64_t place = down.place_of(row, tap, output.length(b));
          if (place < 0) continue;
          const std::int64_t at = (b * output.time + place) * output.frame_size();
          if (std::exchange(converted, place) != place) {
            cpu::convert_run(winners.data(), pass.winners + at, output.frame_size());
          }
          cpu::max_pool_frame_backward(pass.geometry, frame, tap, pass.grad_output + at, winners.data());
        }
      }
    });
    cpu::fill_padding(pass.grad_input, input);
  }
};

}  // namespace tensorlab
