// The sizes and rates of wav2vec2 and its relatives, and their limits.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/range_check.hpp"
#include "tensorlab/speech/names.hpp"

namespace tensorlab {
namespace speech {

/// The models that `Wav2Vec2` can be. MMS is wav2vec2 with adapters.
enum class Wav2Vec2Type : std::uint8_t { wav2vec2, hubert, wavlm, data2vec_audio };

/// The names and defaults are those of transformers' Wav2Vec2Config, and give the base model.
struct Wav2Vec2Options {
  std::int64_t vocab_size = 32;
  std::int64_t hidden_size = 768;
  std::int64_t num_hidden_layers = 12;
  std::int64_t num_attention_heads = 12;
  std::int64_t intermediate_size = 3072;
  std::vector<std::int64_t> conv_dim{512, 512, 512, 512, 512, 512, 512};
  std::vector<std::int64_t> conv_kernel{10, 3, 3, 3, 3, 2, 2};
  std::vector<std::int64_t> conv_stride{5, 2, 2, 2, 2, 2, 2};
  bool conv_bias = false;
  bool conv_layer_norm = false;       ///< feat_extract_norm is "layer", not "group".
  bool do_stable_layer_norm = false;  ///< Norms come before attention and feed-forward, not after.
  std::int64_t num_conv_pos_embeddings = 128;
  std::int64_t num_conv_pos_embedding_groups = 16;
  double layer_norm_eps = 1e-5;

  double feat_proj_dropout = 0;
  double hidden_dropout = 0.1;
  double activation_dropout = 0.1;
  double attention_dropout = 0.1;
  double final_dropout = 0.1;
  double layerdrop = 0.1;
  bool apply_spec_augment = true;
  double mask_time_prob = 0.05;
  std::int64_t mask_time_length = 10;
  std::int64_t mask_time_min_masks = 2;
  double mask_feature_prob = 0;
  std::int64_t mask_feature_length = 10;
  std::int64_t mask_feature_min_masks = 0;

  Wav2Vec2Type model_type = Wav2Vec2Type::wav2vec2;  ///< The weights have the keys of that model in transformers.
  std::int64_t adapter_attn_dim = 0;  ///< For wav2vec2 and HuBERT: the width of each layer's adapter, or 0 for none.
  bool feat_proj_layer_norm = true;   ///< For HuBERT: whether the features are normalised before their projection.
  bool conv_pos_batch_norm = false;   ///< For HuBERT: the positional convolution has batch norm, not weight norm.
  std::int64_t num_buckets = 320;     ///< For WavLM: the groups of distances between frames that share a bias.
  std::int64_t max_bucket_distance = 800;  ///< For WavLM: all distances from this one on share a bias.
  /// For data2vec, whose `num_conv_pos_embeddings` is the number of its positional convolutions.
  std::int64_t conv_pos_kernel_size = 19;

  /// The base model of that type.
  [[nodiscard]] static Wav2Vec2Options base(Wav2Vec2Type type) {
    Wav2Vec2Options options{.model_type = type};
    if (type == Wav2Vec2Type::data2vec_audio) options.conv_layer_norm = true, options.num_conv_pos_embeddings = 5;
    return options;
  }

  friend bool operator==(const Wav2Vec2Options&, const Wav2Vec2Options&) = default;

  [[nodiscard]] std::int64_t output_frames(std::int64_t samples) const {
    for (std::size_t i = 0; i < conv_kernel.size(); ++i) {
      samples = samples < conv_kernel[i] ? 0 : (samples - conv_kernel[i]) / conv_stride[i] + 1;
    }
    return samples;
  }

  /// The samples from one output frame to the next.
  [[nodiscard]] std::int64_t stride() const {
    return std::accumulate(conv_stride.begin(), conv_stride.end(), std::int64_t{1}, std::multiplies());
  }
};

}  // namespace speech

namespace detail {

template <>
inline constexpr auto names_of<speech::Wav2Vec2Type> =
    std::to_array<std::string_view>({"wav2vec2", "hubert", "wavlm", "data2vec-audio"});

/// What the keys of all weights but the last layer's start with.
inline std::string key_prefix(const speech::Wav2Vec2Options& options) {
  const bool is_data2vec = options.model_type == speech::Wav2Vec2Type::data2vec_audio;
  return is_data2vec ? "data2vec_audio." : speech::to_string(options.model_type) + '.';
}

inline bool can_have_adapters(speech::Wav2Vec2Type type) {
  return type == speech::Wav2Vec2Type::wav2vec2 || type == speech::Wav2Vec2Type::hubert;
}

/// Calls `f(name, field, lowest, highest)` for each number and list of numbers that a model of its type has.
template <class Options, class F>
void for_each_wav2vec2_number(Options& options, const F& f) {
#define TENSORLAB_FIELD(name, lowest, highest) f(#name, options.name, lowest, highest)
  TENSORLAB_FIELD(vocab_size, 1, 1e6);
  TENSORLAB_FIELD(hidden_size, 1, 16384);
  TENSORLAB_FIELD(num_hidden_layers, 0, 256);
  TENSORLAB_FIELD(num_attention_heads, 1, 1024);
  TENSORLAB_FIELD(intermediate_size, 1, 65536);
  TENSORLAB_FIELD(conv_dim, 1, 16384);
  TENSORLAB_FIELD(conv_kernel, 1, 1024);
  TENSORLAB_FIELD(conv_stride, 1, 1024);
  TENSORLAB_FIELD(num_conv_pos_embeddings, 1, 1024);
  TENSORLAB_FIELD(num_conv_pos_embedding_groups, 1, 16384);
  TENSORLAB_FIELD(layer_norm_eps, 0, 1);
  TENSORLAB_FIELD(feat_proj_dropout, 0, 1);
  TENSORLAB_FIELD(hidden_dropout, 0, 1);
  TENSORLAB_FIELD(activation_dropout, 0, 1);
  TENSORLAB_FIELD(attention_dropout, 0, 1);
  TENSORLAB_FIELD(final_dropout, 0, 1);
  TENSORLAB_FIELD(layerdrop, 0, 1);
  TENSORLAB_FIELD(mask_time_prob, 0, 1);
  TENSORLAB_FIELD(mask_time_length, 1, 1e6);
  TENSORLAB_FIELD(mask_time_min_masks, 0, 1024);
  TENSORLAB_FIELD(mask_feature_prob, 0, 1);
  TENSORLAB_FIELD(mask_feature_length, 1, 1e6);
  TENSORLAB_FIELD(mask_feature_min_masks, 0, 1024);
  if (can_have_adapters(options.model_type)) TENSORLAB_FIELD(adapter_attn_dim, 0, 4096);
  if (options.model_type == speech::Wav2Vec2Type::data2vec_audio) TENSORLAB_FIELD(conv_pos_kernel_size, 1, 1024);
  if (options.model_type == speech::Wav2Vec2Type::wavlm) {
    TENSORLAB_FIELD(num_buckets, 4, 16384);
    TENSORLAB_FIELD(max_bucket_distance, 2, 65536);
  }
#undef TENSORLAB_FIELD
}

/// Calls `f(name, field)` for each switch that config.json has under that name.
template <class Options, class F>
void for_each_wav2vec2_switch(Options& options, const F& f) {
  f("conv_bias", options.conv_bias);
  // The config.json of data2vec often has this key, but transformers does not read it.
  if (options.model_type != speech::Wav2Vec2Type::data2vec_audio)
    f("do_stable_layer_norm", options.do_stable_layer_norm);
  f("apply_spec_augment", options.apply_spec_augment);
  if (options.model_type != speech::Wav2Vec2Type::hubert) return;
  f("feat_proj_layer_norm", options.feat_proj_layer_norm);
  f("conv_pos_batch_norm", options.conv_pos_batch_norm);
}

/// Throws for a mixture that transformers would not build, and so could not load.
inline void check_model_type(const speech::Wav2Vec2Options& options) {
  using speech::Wav2Vec2Type;
  const Wav2Vec2Type type = options.model_type;
  if (options.adapter_attn_dim != 0 && !(can_have_adapters(type) && options.do_stable_layer_norm))
    fail("Wav2Vec2: adapter_attn_dim needs wav2vec2 or HuBERT with do_stable_layer_norm");
  if (type != Wav2Vec2Type::hubert && (!options.feat_proj_layer_norm || options.conv_pos_batch_norm))
    fail("Wav2Vec2: only HuBERT can change feat_proj_layer_norm and conv_pos_batch_norm");
  if (type == Wav2Vec2Type::data2vec_audio && (!options.conv_layer_norm || options.do_stable_layer_norm))
    fail("Wav2Vec2: data2vec always has conv_layer_norm, and never do_stable_layer_norm");
  if (type == Wav2Vec2Type::wavlm && options.max_bucket_distance <= options.num_buckets / 4)
    fail("Wav2Vec2: max_bucket_distance must be above a quarter of num_buckets");
}

inline const speech::Wav2Vec2Options& checked(const speech::Wav2Vec2Options& options) {
  for_each_wav2vec2_number(options, [](const char* name, const auto& field, double lowest, double highest) {
    constexpr RangeCheck check{"Wav2Vec2"};
    if constexpr (requires { field.size(); }) {
      for (const std::int64_t value : field) check(name, static_cast<double>(value), lowest, highest);
    } else {
      check(name, static_cast<double>(field), lowest, highest);
    }
  });
  const std::size_t layers = options.conv_dim.size();
  if (layers == 0 || layers > 64 || options.conv_kernel.size() != layers || options.conv_stride.size() != layers) {
    fail("Wav2Vec2: conv_dim, conv_kernel and conv_stride must be equally long, with 1 to 64 numbers");
  }
  if (std::accumulate(options.conv_stride.begin(), options.conv_stride.end(), 1.0, std::multiplies()) > 65536) {
    fail("Wav2Vec2: the product of conv_stride is above 65536");
  }
  if (options.hidden_size % options.num_attention_heads != 0 ||
      options.hidden_size % options.num_conv_pos_embedding_groups != 0) {
    fail("Wav2Vec2: hidden_size must be a multiple of num_attention_heads and of num_conv_pos_embedding_groups");
  }
  check_model_type(options);
  return options;
}

}  // namespace detail
}  // namespace tensorlab
