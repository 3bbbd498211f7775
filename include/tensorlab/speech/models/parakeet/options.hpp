// The sizes and rates of Parakeet's encoder, and their limits.
#pragma once

#include <bit>
#include <cstdint>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/range_check.hpp"

namespace tensorlab {
namespace speech {

/// The names and the sizes are those of transformers' ParakeetEncoderConfig.
struct ParakeetOptions {
  std::int64_t num_mel_bins = 80;  ///< A multiple of `subsampling_factor`.
  std::int64_t outputs = 1025;     ///< The numbers in each output frame.
  /// Whether the last layer is `ctc_head`. If not, it is `encoder_projector`, which feeds a transducer's joint network.
  bool has_ctc_head = true;

  std::int64_t hidden_size = 1024;
  std::int64_t num_hidden_layers = 24;
  std::int64_t num_attention_heads = 8;
  std::int64_t intermediate_size = 4096;
  std::int64_t conv_kernel_size = 9;    ///< It is odd.
  std::int64_t subsampling_factor = 8;  ///< Input frames for each output frame: a power of 2.
  std::int64_t subsampling_conv_channels = 256;
  std::int64_t subsampling_conv_kernel_size = 3;  ///< It is odd.
  bool attention_bias = true;                     ///< It holds for the feed-forward modules too.
  bool convolution_bias = true;
  bool scale_input = true;  ///< Whether the subsampled frames are multiplied by the root of `hidden_size`.

  double dropout = 0.1;  ///< After the subsampling.
  double dropout_positions = 0;
  double activation_dropout = 0.1;
  double attention_dropout = 0.1;
  double layerdrop = 0;
  /// Whether batch norm uses its running statistics in training too, and leaves them as they are. Then an utterance's
  /// loss does not depend on its batch, and a small corpus does not overwrite what a large one has measured.
  bool freeze_batch_norm = true;

  friend bool operator==(const ParakeetOptions&, const ParakeetOptions&) = default;
};

}  // namespace speech

namespace detail {

const speech::ParakeetOptions& checked(const speech::ParakeetOptions& options);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
/// The upper limits are far above any real model's. They keep the sizes that a file names from overflowing.
TENSORLAB_COMPILED const speech::ParakeetOptions& checked(const speech::ParakeetOptions& options) {
  constexpr RangeCheck check{"Parakeet"};
  const auto check_kernel = [&](const char* name, std::int64_t value, int highest) {
    check(name, value, 1, highest);
    if (value % 2 == 0) fail("Parakeet: ", name, " is ", value, ", but must be odd");
  };
  check("num_mel_bins", options.num_mel_bins, 1, 1024);
  check("outputs", options.outputs, 1, 1'000'000);
  check("hidden_size", options.hidden_size, 2, 8192);
  check("num_hidden_layers", options.num_hidden_layers, 1, 128);
  check("num_attention_heads", options.num_attention_heads, 1, 256);
  check("intermediate_size", options.intermediate_size, 1, 32768);
  check_kernel("conv_kernel_size", options.conv_kernel_size, 255);
  check("subsampling_factor", options.subsampling_factor, 2, 64);
  check("subsampling_conv_channels", options.subsampling_conv_channels, 1, 2048);
  check_kernel("subsampling_conv_kernel_size", options.subsampling_conv_kernel_size, 15);
  check("dropout", options.dropout, 0, 1);
  check("dropout_positions", options.dropout_positions, 0, 1);
  check("activation_dropout", options.activation_dropout, 0, 1);
  check("attention_dropout", options.attention_dropout, 0, 1);
  check("layerdrop", options.layerdrop, 0, 1);
  if (!std::has_single_bit(static_cast<std::uint64_t>(options.subsampling_factor)) ||
      options.num_mel_bins % options.subsampling_factor != 0) {
    fail("Parakeet: subsampling_factor is ", options.subsampling_factor, ", but must be a power of 2 that divides the ",
         options.num_mel_bins, " mel bins");
  }
  if (options.hidden_size % options.num_attention_heads != 0 || options.hidden_size % 2 != 0) {
    fail("Parakeet: hidden_size is ", options.hidden_size, ", but must be even and a multiple of the ",
         options.num_attention_heads, " heads");
  }
  return options;
}
#endif

}  // namespace detail
}  // namespace tensorlab
