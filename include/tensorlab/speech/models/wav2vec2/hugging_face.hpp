// The folders in which the transformers library keeps wav2vec2 and its relatives.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "tensorlab/speech/folder/format.hpp"
#include "tensorlab/speech/models/wav2vec2/hugging_face_vocabulary.hpp"
#include "tensorlab/speech/models/wav2vec2/languages.hpp"

namespace tensorlab::detail::model_folder::hugging_face {

inline constexpr const char* weights_file = "model.safetensors";
inline constexpr const char* extractor_file = "preprocessor_config.json";
/// Since version 5, transformers puts the same settings into this one, and prefers them.
inline constexpr const char* processor_file = "processor_config.json";
inline constexpr const char* extractor_type = "Wav2Vec2FeatureExtractor";
inline constexpr const char* processor_type = "Wav2Vec2Processor";
/// In the order of `Wav2Vec2Type`.
inline constexpr auto architectures =
    std::to_array({"Wav2Vec2ForCTC", "HubertForCTC", "WavLMForCTC", "Data2VecAudioForCTC"});

/// Settings with which transformers would compute something other than `Wav2Vec2` does.
inline void refuse_other_models(const Json& root) {
  for (const char* key : {"hidden_act", "feat_extract_activation"}) {
    if (const std::string name = text_or(root, key, "gelu"); name != "gelu" && name != "gelu_python")
      fail(key, " is ", in_quotes(name), ", but only 'gelu' is supported");
  }
  if (is_on(root, "add_adapter"))
    fail("the model has adapters after its encoder (add_adapter), which are not supported");
  if (is_on(root, "is_causal")) fail("is_causal is true, but only attention in both directions is supported");
  model_folder::refuse_other_weights_in(root);
  if (const std::string name = text_or(root, "transformers_weights", weights_file); name != weights_file)
    fail("transformers_weights is ", in_quotes(name), ", but only ", weights_file, " is read");
  refuse_custom_code(root);
}

inline speech::Wav2Vec2Options read_options(const Json& root) {
  refuse_other_models(root);
  const std::string norm = text_or(root, "feat_extract_norm", "group");
  if (norm != "group" && norm != "layer") fail("feat_extract_norm is ", in_quotes(norm), ", not 'group' or 'layer'");

  auto options =
      speech::Wav2Vec2Options::base(speech::from_string<speech::Wav2Vec2Type>(text_or(root, "model_type", "")));
  if (norm == "layer") options.conv_layer_norm = true;
  for_each_wav2vec2_switch(
      options, [&](const char* key, bool& value) { value = given(root, key) ? root[key].boolean() : value; });
  for_each_wav2vec2_number(options, [&]<class Field>(const char* key, Field& field, double, double) {
    if (!given(root, key)) return;
    if constexpr (std::is_same_v<Field, double>) {
      field = root[key].number();
    } else if constexpr (std::is_integral_v<Field>) {
      field = root[key].integer();
    } else {
      field.clear();
      for (const Json& item : root[key].items()) field.push_back(item.integer());
    }
  });
  if (!options.do_stable_layer_norm) options.adapter_attn_dim = 0;  // transformers builds none then
  return checked(options);
}

inline speech::FeatureOptions read_features(const Json& root) {
  refuse_custom_code(root);
  if (const std::string type = text_or(root, "feature_extractor_type", extractor_type); type != extractor_type)
    fail("feature_extractor_type is ", in_quotes(type), ", but only '", extractor_type, "' is supported");
  if (given(root, "feature_size") && root["feature_size"].integer() != 1)
    fail("feature_size is ", root["feature_size"].integer(), ", but the model takes one number for each sample");
  speech::FeatureOptions features{speech::FeatureKind::waveform,
                                  given(root, "sampling_rate") ? root["sampling_rate"].integer<int>() : 16000};
  if (root.find("do_normalize") != nullptr && !is_on(root, "do_normalize"))
    features.normalization = speech::Normalization::none;
  check_options(features);
  return features;
}

/// A model that was only pretrained has no vocab.json, and gets a vocabulary of the blank alone.
inline speech::ModelConfig parse(Description description) {
  speech::ModelConfig config{.features = {speech::FeatureKind::waveform}};
  config.wav2vec2 = description.read(config_file, read_options);
  config.name = to_string(config.wav2vec2.model_type);
  if (config.wav2vec2.adapter_attn_dim > 0) {
    config.language = description.language;
    choose_language(description, config.wav2vec2);
    config.wav2vec2 = description.read(config_file, read_options);
  }
  bool has_features = false;
  description.read_if_present(processor_file, [&](const Json& root) {
    const Json* settings = given(root, root.find("feature_extractor") ? "feature_extractor" : "audio_processor");
    has_features = settings != nullptr;
    if (has_features) config.features = read_features(*settings);
  });
  if (!has_features)
    description.read_if_present(extractor_file, [&](const Json& root) { config.features = read_features(root); });
  for (const auto& [name, root] : description.files) config.hugging_face_files[name] = root.string();
  if (description.files.contains(vocabulary_file))
    config.vocabulary = read_vocabulary(description, config.wav2vec2.vocab_size);
  return config;
}

inline bool describes_ours(const Description& description) {
  const Tokenizer tokenizer(description, description.read(config_file, read_options).vocab_size);
  return description.read(config_file, [&](const Json& root) { return own_reading(root, tokenizer).has_value(); });
}

inline Description origin_of(const speech::ModelConfig& config) {
  Description origin;
  for (const auto& [name, text] : config.hugging_face_files) origin.add(name, text);
  return origin;
}

/// That of the folder that `config` came from, for a run that was begun with `Reading::literal`.
inline speech::Vocabulary literal_vocabulary(const speech::ModelConfig& config) {
  if (!config.hugging_face_files.contains(vocabulary_file)) return config.vocabulary;
  return read_vocabulary(origin_of(config), config.wav2vec2.vocab_size, Reading::literal);
}

inline Json describe_extractor(const speech::ModelConfig& config) {
  Json extractor = Json::object();
  extractor.add("feature_extractor_type", extractor_type).add("feature_size", 1).add("padding_value", 0.0);
  extractor.add("sampling_rate", config.features.sample_rate)
      .add("return_attention_mask", config.wav2vec2.conv_layer_norm);
  return extractor.add("do_normalize", config.features.normalization != speech::Normalization::none);
}

inline Json describe_processor(const speech::ModelConfig& config) {
  return Json::object().add("feature_extractor", describe_extractor(config)).add("processor_class", processor_type);
}

inline std::map<std::string, Json> describe(const speech::ModelConfig& config) {
  const speech::Vocabulary& vocabulary = config.vocabulary;
  const Description origin = origin_of(config);
  Json root = origin.files.contains(config_file) ? origin.files.at(config_file) : Json::object();
  for_each_wav2vec2_switch(config.wav2vec2, [&](const char* key, bool value) { root.set(key, value); });
  for_each_wav2vec2_number(config.wav2vec2, [&](const char* key, const auto& field, double, double) {
    if constexpr (requires { field.size(); }) {
      root.set(key, Json::array(field));
    } else {
      root.set(key, field);
    }
  });
  for (const char* key : {"dtype", "torch_dtype", "_name_or_path"}) root.remove(key);
  if (config.wav2vec2.adapter_attn_dim == 0) root.remove("adapter_attn_dim");
  const speech::Wav2Vec2Type type = config.wav2vec2.model_type;
  root.set("model_type", to_string(type));
  root.set("architectures", Json::array({architectures[static_cast<std::size_t>(type)]}));
  root.set("feat_extract_norm", config.wav2vec2.conv_layer_norm ? "layer" : "group");
  root.set("vocab_size", vocabulary.classes()).set("pad_token_id", vocabulary.blank());
  std::map<std::string, Json> files{{config_file, std::move(root)}, {extractor_file, describe_extractor(config)}};
  // AutoProcessor cannot tell it from the model_type of data2vec.
  files[extractor_file].add("processor_class", processor_type);
  add_tokenizer(files, origin, vocabulary);
  return files;
}

}  // namespace tensorlab::detail::model_folder::hugging_face
