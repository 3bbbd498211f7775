// How many frames DeepSpeech2 gives, which is known without building a model.
#pragma once

#include <cstdint>

namespace tensorlab::detail {

inline constexpr std::int64_t deep_speech2_stride = 2;
constexpr std::int64_t deep_speech2_frames(std::int64_t frames) { return (frames + 1) / deep_speech2_stride; }

}  // namespace tensorlab::detail
