// The sizes and rates of the Conformer, and their limits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/range_check.hpp"

namespace tensorlab {
namespace speech {

/// The defaults are the size "small". Lengths in time count output frames.
struct ConformerOptions {
  std::int64_t bins = 80;
  std::int64_t classes = 29;
  std::int64_t hidden = 144;
  std::int64_t layers = 16;
  std::int64_t heads = 4;
  std::int64_t feed_forward = 4 * hidden;  ///< The width inside the feed-forward modules.
  std::int64_t kernel = 31;                ///< Of the depthwise convolutions. It is odd, unless the model is causal.

  std::int64_t subsampling = 4;  ///< Input frames for each output frame: 4 or 8.
  std::int64_t subsampling_channels = hidden;
  /// Whether the subsampling convolutions after the first are depthwise separable, as in the Fast Conformer.
  bool separable_subsampling = true;

  /// "relative" is Transformer-XL's. "rotary" is faster, and its memory does not grow with the square of the length.
  std::string positions = "relative";
  /// Attention sees so many frames on each side, or all of them with 0. A causal model has its chunks instead.
  std::int64_t window = 0;
  /// Whether the convolution modules have batch norm in place of layer norm. Those of a causal model never do.
  bool batch_norm = true;

  /// Whether the outputs of a chunk are independent of all input after that chunk.
  bool causal = false;
  std::int64_t chunk = 16;       ///< In a causal model, attention sees its own chunk of so many frames,
  std::int64_t left_chunks = 4;  ///< and so many chunks before it.

  double dropout = 0.1;          ///< After the subsampling, and after each module.
  bool inner_dropout = true;     ///< Whether that rate also applies inside the feed-forward modules.
  double attention_dropout = 0;  ///< On the attention weights.

  friend bool operator==(const ConformerOptions&, const ConformerOptions&) = default;

  /// The size "tiny", which is for a few hours of audio or less; "small" or "medium", which have the widths and depths
  /// of the paper's S and M; or "large", which has those of its L. Any other name throws.
  [[nodiscard]] static ConformerOptions of_size(std::string_view size) {
    if (size == "tiny") {
      // With little audio, a model that sees far learns the training sentences by heart.
      return {.bins = 40,
              .hidden = 64,
              .layers = 6,
              .heads = 2,
              .kernel = 9,
              .subsampling_channels = 32,
              .separable_subsampling = false,
              .positions = "rotary",
              .window = 4,
              .inner_dropout = false};
    }
    if (size == "small") return {};
    if (size == "medium") return {.hidden = 256};
    if (size == "large") return {.hidden = 512, .layers = 17, .heads = 8, .subsampling_channels = 256};
    detail::fail("Conformer: size must be tiny, small, medium or large");
  }

  [[nodiscard]] std::int64_t output_frames(std::int64_t frames) const {
    return (frames + subsampling - 1) / subsampling;
  }
};

}  // namespace speech

namespace detail {

/// The upper limits are far above any real model's. They keep the sizes that a file names from overflowing.
inline const speech::ConformerOptions& checked(const speech::ConformerOptions& options) {
  constexpr RangeCheck check{"Conformer"};
  check("bins", options.bins, 1, 4097);
  check("classes", options.classes, 1, 1'000'000);
  check("hidden", options.hidden, 2, 8192);
  check("layers", options.layers, 1, 128);
  check("heads", options.heads, 1, 256);
  check("feed_forward", options.feed_forward, 1, 32768);
  check("kernel", options.kernel, 1, 255);
  check("subsampling_channels", options.subsampling_channels, 1, 2048);
  check("window", options.window, 0, 65536);
  check("chunk", options.chunk, 1, 4096);
  check("left_chunks", options.left_chunks, 0, 4096);
  check("dropout", options.dropout, 0, 1);
  check("attention_dropout", options.attention_dropout, 0, 1);
  if (options.subsampling != 4 && options.subsampling != 8)
    fail("Conformer: subsampling must be 4 or 8, not ", options.subsampling);
  if (options.positions != "relative" && options.positions != "rotary")
    fail("Conformer: positions must be relative or rotary");
  // Positions come as pairs of a sine and a cosine: across all features if they are relative, and else in each head.
  const bool is_rotary = options.positions == "rotary";
  if (options.hidden % (is_rotary ? 2 * options.heads : options.heads) != 0 || options.hidden % 2 != 0) {
    fail("Conformer: hidden is ", options.hidden, ", but must be ",
         is_rotary ? "a multiple of twice the " : "even and a multiple of the ", options.heads, " heads");
  }
  if (!options.causal && options.kernel % 2 == 0)
    fail("Conformer: kernel is ", options.kernel, ", but must be odd unless the model is causal");
  return options;
}

}  // namespace detail
}  // namespace tensorlab
