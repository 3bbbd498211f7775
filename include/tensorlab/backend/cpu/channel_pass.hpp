// channel_pass on Cpu; see backend/channel_pass.hpp.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/channel_pass.hpp"
#include "tensorlab/backend/cpu/core_kernels.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Calls `f(first, count)` for the runs of adjacent rows that hold real rows number `begin` to `end`.
template <class F>
void for_each_real_run(const Frames& frames, std::int64_t begin, std::int64_t end, const F& f) {
  std::int64_t seen = 0;
  for (std::int64_t b = 0; b < frames.batch && seen < end; ++b) {
    const std::int64_t rows = frames.length(b) * frames.width;
    const std::int64_t first = std::max(begin, seen);
    const std::int64_t last = std::min(end, seen + rows);
    if (first < last) f(b * frames.time * frames.width + first - seen, last - first);
    seen += rows;
  }
}

/// `Rows` rows at once, which share the loads of constants and sums. `sums` is [Pass::sums, sums_stride].
template <int Rows, class Pass, class T, class... In>
TENSORLAB_INLINE void pass_rows(const Pass& pass, const ChannelConstants<Pass, T>& constants, std::int64_t channels,
                                std::int64_t first, T* sums, std::int64_t sums_stride, T* out, const In*... in) {
  for_each_vector<T>(channels, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
    std::array<Vec<T>, Pass::constants> values;
    std::array<Vec<T>, Pass::sums> totals;
    unroll<Pass::constants>([&](auto i) TENSORLAB_INLINE_LAMBDA { values[i] = load(constants[i] + c, extent); });
    unroll<Pass::sums>([&](auto i) TENSORLAB_INLINE_LAMBDA { totals[i] = load(sums + i * sums_stride + c); });
    unroll<Rows>([&](auto row) TENSORLAB_INLINE_LAMBDA {
      const std::int64_t at = (first + row) * channels + c;
      [[maybe_unused]] const Vec<T> result = pass(values, totals, load(in + at, extent)...);
      if constexpr (Pass::writes) store(out + at, result, extent);
    });
    unroll<Pass::sums>([&](auto i) TENSORLAB_INLINE_LAMBDA { store(sums + i * sums_stride + c, totals[i]); });
  });
}

template <class Pass, class Finish, class T, class... In>
void channel_pass(Context& /*context*/, const Frames& frames, const Pass& pass,
                  const ChannelConstants<Pass, T>& constants, const Finish& finish, T* out, const In*... in) {
  constexpr std::int64_t rows_in_one_sum = 128;  // then it moves into a double, so long sums stay accurate
  const std::int64_t channels = frames.channels;
  const std::int64_t stride = round_up(channels, lanes<T>);
  const std::int64_t rows = frames.real_rows();
  const int parts = parts_for(rows, channels);
  std::vector<std::vector<double>> totals(parts);
  parallel_parts(parts, rows, [&](int part, std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    std::vector<T> sums(Pass::sums * stride);
    totals[part].resize(sums.size());
    for_each_real_run(frames, begin, end, [&, pass, constants](std::int64_t row, std::int64_t count) {
      for (const std::int64_t last = row + count; row < last;) {
        const std::int64_t stop = std::min(last, row + rows_in_one_sum);
        for (; row + 4 <= stop; row += 4) pass_rows<4>(pass, constants, channels, row, sums.data(), stride, out, in...);
        for (; row < stop; ++row) pass_rows<1>(pass, constants, channels, row, sums.data(), stride, out, in...);
        for (std::size_t i = 0; i < sums.size(); ++i) totals[part][i] += std::exchange(sums[i], T(0));
      }
    });
  });
  if constexpr (Pass::writes) fill_padding(out, frames);
  if constexpr (Pass::sums > 0) {
    for (std::int64_t c = 0; c < channels; ++c) {
      ChannelTotals<Pass> total{};
      for (const auto& part : totals) {
        for (int i = 0; i < Pass::sums; ++i) total[i] += part[i * stride + c];
      }
      finish(c, total);
    }
  }
}

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
