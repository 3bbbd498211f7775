// The names of the built-in families.
#pragma once

#include <array>
#include <string_view>

namespace tensorlab::speech {

/// The built-in models that are trained from scratch.
inline constexpr auto model_names =
    std::to_array<std::string_view>({"asrt251", "asrt251bn", "asrt261", "conformer", "deepspeech2"});

}  // namespace tensorlab::speech
