// The sizes and rates of Whisper, and their limits.
#pragma once

#include <cstdint>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/range_check.hpp"

namespace tensorlab {
namespace speech {

/// The names and defaults are those of transformers' WhisperConfig, and give the tiny model.
struct WhisperOptions {
  std::int64_t vocab_size = 51865;
  std::int64_t num_mel_bins = 80;
  std::int64_t d_model = 384;
  std::int64_t encoder_layers = 4;
  std::int64_t encoder_attention_heads = 6;
  std::int64_t encoder_ffn_dim = 1536;
  std::int64_t max_source_positions = 1500;  ///< The encoder's frames in a window, each of 20 ms.
  std::int64_t decoder_layers = 4;
  std::int64_t decoder_attention_heads = 6;
  std::int64_t decoder_ffn_dim = 1536;
  std::int64_t max_target_positions = 448;  ///< The most tokens for a window, with those of the prompt.

  double dropout = 0;
  double attention_dropout = 0;
  double activation_dropout = 0;
};

}  // namespace speech

namespace detail {

inline const speech::WhisperOptions& checked(const speech::WhisperOptions& options) {
  constexpr RangeCheck check{"Whisper"};
  check("vocab_size", options.vocab_size, 2, 1'000'000);
  check("num_mel_bins", options.num_mel_bins, 1, 1024);
  check("d_model", options.d_model, 1, 16384);
  check("encoder_layers", options.encoder_layers, 1, 256);
  check("encoder_attention_heads", options.encoder_attention_heads, 1, 1024);
  check("encoder_ffn_dim", options.encoder_ffn_dim, 1, 65536);
  check("max_source_positions", options.max_source_positions, 8, 30000);
  check("decoder_layers", options.decoder_layers, 1, 256);
  check("decoder_attention_heads", options.decoder_attention_heads, 1, 1024);
  check("decoder_ffn_dim", options.decoder_ffn_dim, 1, 65536);
  check("max_target_positions", options.max_target_positions, 8, 16384);
  check("dropout", options.dropout, 0, 1);
  check("attention_dropout", options.attention_dropout, 0, 1);
  check("activation_dropout", options.activation_dropout, 0, 1);
  if (options.d_model % options.encoder_attention_heads != 0 || options.d_model % options.decoder_attention_heads != 0)
    fail("Whisper: d_model must be a multiple of encoder_attention_heads and of decoder_attention_heads");
  return options;
}

}  // namespace detail
}  // namespace tensorlab
