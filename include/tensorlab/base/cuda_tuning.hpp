// The numbers on which the speed of Cuda kernels depends. Any valid value gives the same results, up to rounding.
// They are variables, so that `benchmarks/sweep` can try others without a compiler. None has been measured on
// a GPU yet.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab::detail::gpu {

struct Tuning {
  /// The most blocks for each multiprocessor, in kernels that loop over their work.
  std::int64_t blocks_per_multiprocessor = 32;
  /// The same where each block leaves sums for its channels, which a second kernel adds up.
  std::int64_t summing_blocks_per_multiprocessor = 8;
  /// Up to this many rows, one block sums all rows of its channels, and there is no second kernel.
  std::int64_t single_launch_rows = 1024;
  /// The fewest rows that a block takes in layer norm's backward pass, for each row that it holds at once.
  std::int64_t norm_rows_per_team = 4;
  /// The rows for which a thread keeps an operand that is broadcast over them.
  std::int64_t broadcast_rows = 8;
  /// The fewest queries for fused attention.
  std::int64_t fused_attention_queries = 1;
  /// The blocks for each multiprocessor in the gradient of relative positions. Each needs a buffer of its own.
  std::int64_t position_blocks_per_multiprocessor = 2;
  /// The fewest rows for which a linear layer adds its bias in cuBLASLt's epilogue.
  std::int64_t epilogue_rows = 1;
  /// The most taps, up to 32, for which a depthwise convolution over time takes our kernels in place of cuDNN's.
  std::int64_t depthwise_taps = 32;
  /// The most units, up to 256, of a recurrent layer that runs in one kernel.
  std::int64_t resident_units = 256;
  /// The largest batch for which a wider one takes one kernel for each frame, in place of cuBLAS and a kernel.
  std::int64_t recurrent_step_batch = 64;
};

/// Set it only while no other thread runs ops.
TENSORLAB_SHARED inline Tuning tuning;

/// A constant, and the other values that a sweep tries.
struct TuningChoice {
  using Field = std::int64_t Tuning::*;
  std::string_view name;
  Field field;
  std::array<std::int64_t, 2> others;
  std::string_view workload;  ///< A benchmark that depends on it.
};

inline constexpr std::int64_t never = std::int64_t{1} << 40;

inline constexpr std::array tuning_choices{
    TuningChoice{"blocks_per_multiprocessor", &Tuning::blocks_per_multiprocessor, {8, 128}, "wav2vec2"},
    TuningChoice{"summing_blocks_per_multiprocessor", &Tuning::summing_blocks_per_multiprocessor, {2, 4}, "asrt251bn"},
    TuningChoice{"single_launch_rows", &Tuning::single_launch_rows, {0, 4096}, "conformer"},
    TuningChoice{"norm_rows_per_team", &Tuning::norm_rows_per_team, {1, 16}, "wav2vec2"},
    TuningChoice{"broadcast_rows", &Tuning::broadcast_rows, {1, 32}, "wav2vec2"},
    TuningChoice{"fused_attention_queries", &Tuning::fused_attention_queries, {128, never}, "conformer"},
    TuningChoice{
        "position_blocks_per_multiprocessor", &Tuning::position_blocks_per_multiprocessor, {1, 8}, "conformer"},
    TuningChoice{"epilogue_rows", &Tuning::epilogue_rows, {256, never}, "wav2vec2"},
    TuningChoice{"depthwise_taps", &Tuning::depthwise_taps, {0, 16}, "conformer"},
    TuningChoice{"resident_units", &Tuning::resident_units, {0, 128}, "asrt261"},
    TuningChoice{"recurrent_step_batch", &Tuning::recurrent_step_batch, {0, 256}, "deepspeech2"},
};

}  // namespace tensorlab::detail::gpu
