// One sweep over the real rows of [batch, time, width, channels] blocks, with constants and sums for each channel.
// Batch norm and the gradient of a bias are written once on top of it. Each back end provides
//
//   channel_pass(context, frames, pass, constants, finish, out, in...)
//
// `pass(constants, sums, in...)` gets one element (or vector) of each input, with the `Pass::constants` values of its
// channel; it adds to the `Pass::sums` sums of that channel and returns the element of `out`. `out` may be one of the
// inputs, and gets zeros in its padding; with `Pass::writes` false it is unused. If there are sums,
// `finish(channel, totals)` is then called once for each channel. The order of summation is fixed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tensorlab/base/convert.hpp"

namespace tensorlab::detail {

template <class Pass, class T>
using ChannelConstants = std::array<const Precise<T>*, Pass::constants>;

template <class Pass>
using ChannelTotals = std::array<double, Pass::sums>;

struct NothingToFinish {};

}  // namespace tensorlab::detail
