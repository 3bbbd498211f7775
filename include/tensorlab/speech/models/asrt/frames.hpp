// How many frames ASRT's models give, which is known without building a model.
#pragma once

#include <cstdint>

namespace tensorlab::detail {

inline constexpr std::int64_t asrt_stride = 8;
constexpr std::int64_t asrt_frames(std::int64_t frames) { return frames / asrt_stride; }

}  // namespace tensorlab::detail
