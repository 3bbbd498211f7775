// The folders in which the transformers library keeps Parakeet models.
#pragma once

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/folder/format.hpp"
#include "tensorlab/speech/models/parakeet/options.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/folder/transformers.hpp"
#include "tensorlab/speech/folder/weight_shapes.hpp"
#include "tensorlab/speech/frontend/presets.hpp"
#include "tensorlab/speech/objectives/tdt.hpp"
#include "tensorlab/speech/text/tokenizer_json.hpp"
#endif

namespace tensorlab::detail::parakeet {

/// The options that "encoder_config" holds.
std::vector<speech::Option> options_of(speech::ParakeetOptions& settings);

/// Throws unless the objective is that of the folder that `config` came from.
void check_objective(const speech::ModelConfig& config);

const model_folder::Format& format();

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::vector<speech::Option> options_of(speech::ParakeetOptions& settings) {
  return {{"hidden_size", &settings.hidden_size},
          {"num_hidden_layers", &settings.num_hidden_layers},
          {"num_attention_heads", &settings.num_attention_heads},
          {"intermediate_size", &settings.intermediate_size},
          {"conv_kernel_size", &settings.conv_kernel_size},
          {"num_mel_bins", &settings.num_mel_bins},
          {"subsampling_factor", &settings.subsampling_factor},
          {"subsampling_conv_channels", &settings.subsampling_conv_channels},
          {"subsampling_conv_kernel_size", &settings.subsampling_conv_kernel_size},
          {"attention_bias", &settings.attention_bias},
          {"convolution_bias", &settings.convolution_bias},
          {"scale_input", &settings.scale_input},
          {"dropout", &settings.dropout},
          {"dropout_positions", &settings.dropout_positions},
          {"activation_dropout", &settings.activation_dropout},
          {"attention_dropout", &settings.attention_dropout},
          {"layerdrop", &settings.layerdrop},
          {"freeze_batch_norm", &settings.freeze_batch_norm}};
}

TENSORLAB_COMPILED void check_objective(const speech::ModelConfig& config) {
  const auto origin = config.hugging_face_files.find(model_folder::TransformersFormat::config_file);
  if (origin == config.hugging_face_files.end()) return;
  const std::string type = Json::parse(origin->second)["model_type"].text();
  if (const char* own = type == "parakeet_ctc" ? "ctc" : "tdt"; config.objective != own)
    fail("a ", type, " model keeps its objective '", own, "', and cannot take ", in_quotes(config.objective));
  const auto durations = config.objective_options.find("durations");
  if (durations != config.objective_options.end() && durations->second.empty() != (type == "parakeet_rnnt"))
    fail("a ", type, " model ", durations->second.empty() ? "needs" : "has no", " durations");
}

using model_folder::integer_or;

class ParakeetFormat final : public model_folder::TransformersFormat {
 public:
  [[nodiscard]] std::vector<std::string> model_types() const override {
    return {"parakeet_ctc", "parakeet_rnnt", "parakeet_tdt"};
  }
  [[nodiscard]] std::vector<std::string> objectives() const override { return {"ctc", "tdt"}; }

  [[nodiscard]] std::string stored_key(const std::string& key) const override {
    constexpr std::string_view prefix = "objective.";
    return key.starts_with(prefix) ? key.substr(prefix.size()) : key;
  }

  [[nodiscard]] io::LoadOptions key_rules(const speech::ModelConfig& /*config*/,
                                          const io::SafetensorsReader& /*weights*/) const override {
    return {.optional = {"*.num_batches_tracked"},
            .rename = {{"decoder.*", "objective.decoder.*"}, {"joint.*", "objective.joint.*"}}};
  }

  /// It compares the weights that a description can make large.
  void check_weights(const speech::ModelConfig& config, const io::SafetensorsReader& weights) const override {
    Encoder encoder;
    encoder.set_options(config.options);
    const speech::ParakeetOptions& sizes = encoder.settings;
    const std::int64_t hidden = sizes.hidden_size, classes = config.vocabulary.classes();
    const std::int64_t subsampled = sizes.num_mel_bins / sizes.subsampling_factor * sizes.subsampling_conv_channels;
    model_folder::WeightShapes shapes{{"encoder.subsampling.linear.weight", {hidden, subsampled}}};
    for (std::int64_t i = 0; i < sizes.num_hidden_layers; ++i) {
      shapes.emplace_back(message("encoder.layers.", i, ".self_attn.q_proj.weight"), Shape{hidden, hidden});
      shapes.emplace_back(message("encoder.layers.", i, ".feed_forward1.linear1.weight"),
                          Shape{sizes.intermediate_size, hidden});
    }
    if (config.objective == "ctc") {
      shapes.emplace_back("ctc_head.weight", Shape{classes, hidden, 1});
    } else {
      speech::TdtObjective head;
      head.set_options(config.objective_options);
      const std::int64_t width = head.decoder_hidden_size;
      shapes.emplace_back("decoder.embedding.weight", Shape{classes, width});
      for (std::int64_t i = 0; i < head.num_decoder_layers; ++i)
        shapes.emplace_back(message("decoder.lstm.weight_hh_l", i), Shape{4 * width, width});
    }
    model_folder::check_shapes(shapes, weights, config_file);
  }

 private:
  static constexpr const char* encoder_key = "encoder_config";

  struct Encoder : speech::Configurable {
    speech::ParakeetOptions settings;

    [[nodiscard]] std::string name() const override { return "parakeet"; }
    std::vector<speech::Option> list_options() override { return options_of(settings); }
    void prepare() override { (void)checked(settings); }
  };

  void read(const model_folder::Description& description, speech::ModelConfig& config) const override {
    Encoder encoder;
    speech::TokenizerJsonOptions tokens;
    description.read(config_file, [&](const Json& root) {
      read_encoder(object_or_empty(root, encoder_key), encoder);
      tokens = read_head(root, config);
    });
    config.name = encoder.name();
    config.options = encoder.options();
    config.features = read_extractor(description, [&](const Json& root) {
      const speech::FeatureOptions features = read_features(root);
      if (features.bins == encoder.settings.num_mel_bins) return features;
      fail("feature_size is ", features.bins, ", but num_mel_bins in ", config_file, " is ",
           encoder.settings.num_mel_bins);
    });
    std::string bytes = description.read_file(tokenizer_file);
    try {
      config.vocabulary = speech::read_tokenizer_json(std::move(bytes), tokens);
    } catch (const Error& error) {
      fail<FileError>(description.folder / tokenizer_file, ": ", error.what());
    }
  }

  void update(std::map<std::string, Json>& described, const speech::ModelConfig& config) const override {
    Json& root = described.at(config_file);
    if (!model_folder::given(root, "model_type"))
      fail("a Parakeet model is saved with the ModelConfig of the folder that it came from");
    Json encoder = object_or_empty(root, encoder_key);
    put_options(encoder, *config.make_family());
    for (const char* key : {"dtype", "torch_dtype"}) encoder.remove(key);
    root.set(encoder_key, std::move(encoder));
    if (config.objective == "ctc") return;
    put_options(root, *config.make_objective());
    if (root["model_type"].text() == "parakeet_rnnt") root.remove("durations"), root.remove("sigma");
  }

  static Json object_or_empty(const Json& root, const char* key) {
    if (model_folder::given(root, key) == nullptr) return Json::object();
    (void)root[key].members();
    return root[key];
  }

  static void read_encoder(const Json& root, Encoder& encoder) {
    require(root, "model_type", {"parakeet_encoder"});
    require(root, "hidden_act", {"silu", "swish"});
    require(root, "subsampler_hidden_act", {"relu"});
    (void)options_in(root, encoder);
    speech::ParakeetOptions& settings = encoder.settings;
    // Published folders have the library's default of 0.1, though their models give nonsense without their last layer.
    // So the rate counts only in a folder of ours, which has this option too.
    if (model_folder::given(root, "freeze_batch_norm") == nullptr) settings.layerdrop = 0;
    const std::map<std::string, std::int64_t> fixed{{"subsampling_conv_stride", 2},
                                                    {"num_key_value_heads", settings.num_attention_heads},
                                                    {"head_dim", settings.hidden_size / settings.num_attention_heads}};
    for (const auto& [key, supported] : fixed) {
      if (model_folder::given(root, key) != nullptr && root[key].integer() != supported)
        fail(key, " is ", root[key].integer(), ", but only ", supported, " is supported");
    }
  }

  /// The defaults are those of transformers.
  static speech::TokenizerJsonOptions read_head(const Json& root, speech::ModelConfig& config) {
    const std::string type = root["model_type"].text();
    const bool is_ctc = type == "parakeet_ctc";
    const int usual_blank = is_ctc ? 1024 : 8192, classes = integer_or<int>(root, "vocab_size", usual_blank + 1);
    if (classes < 2 || classes > 1'000'000) fail("vocab_size is ", classes, ", outside 2 to 1000000");
    const char* blank_key = is_ctc ? "pad_token_id" : "blank_token_id";
    const int blank = integer_or<int>(root, blank_key, usual_blank);
    if (blank < 0 || blank >= classes)
      fail(blank_key, " is ", blank, ", but the blank must be one of the ", classes, " classes");
    if (is_ctc) return {classes, blank};
    speech::TdtObjective head;
    (void)options_in(root, head);
    if (type == "parakeet_rnnt") head.durations.clear();
    config.objective = head.name();
    config.objective_options = head.options();
    return {classes, blank};
  }

  static speech::FeatureOptions read_features(const Json& root) {
    require(root, "feature_extractor_type", {"ParakeetFeatureExtractor"});
    speech::FeatureOptions features =
        speech::nemo_features(integer_or<int>(root, "sampling_rate", 16000), integer_or<int>(root, "feature_size", 80));
    features.win_length = integer_or<int>(root, "win_length", 400);
    features.hop_length = integer_or<int>(root, "hop_length", 160);
    features.n_fft = integer_or<int>(root, "n_fft", 512);
    if (const Json* preemphasis = root.find("preemphasis"))
      features.preemphasis = preemphasis->is_null() ? 0 : preemphasis->number();
    check_options(features);
    return features;
  }
};

TENSORLAB_COMPILED const model_folder::Format& format() {
  static const ParakeetFormat parakeet;
  return parakeet;
}
#endif

}  // namespace tensorlab::detail::parakeet
