// The folders of transformers as a Format.
#pragma once

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/folder/format.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/folder/vocabulary_json.hpp"
#include "tensorlab/speech/models/wav2vec2/hugging_face.hpp"
#include "tensorlab/speech/models/wav2vec2/weight_shapes.hpp"
#endif

namespace tensorlab::detail::model_folder::hugging_face {

const Format& format();

#if !defined(TENSORLAB_PREBUILT_SPEECH)
class Wav2Vec2Format final : public Format {
 public:
  [[nodiscard]] std::string weights_file() const override { return hugging_face::weights_file; }

  [[nodiscard]] std::vector<std::string> files() const override {
    std::vector<std::string> names{config_file, extractor_file, processor_file};
    names.insert(names.end(), tokenizer_files.begin(), tokenizer_files.end());
    return names;
  }

  [[nodiscard]] speech::ModelConfig parse(const Description& description,
                                          const speech::Catalog& catalog) const override {
    speech::ModelConfig config = hugging_face::parse(description);
    config.catalog = catalog;
    if (!description.files.contains(vocabulary_file) || !is_ours(description)) return config;
    description.read(config_file, [&](const Json& root) {
      if (const Json* own = given(root[own_key], "vocabulary"))
        config.vocabulary = vocabulary_from(*own, description.read_file);
    });
    return config;
  }

  [[nodiscard]] std::map<std::string, Json> describe(const speech::ModelConfig& config,
                                                     const std::filesystem::path& folder) const override {
    speech::ModelConfig plain = config;
    config.make_family()->write_options(plain);
    const bool has_own_tokenizer = !is_plain(config.vocabulary.kind());
    if (has_own_tokenizer) plain.vocabulary = as_transformers_decodes(config.vocabulary);
    std::map<std::string, Json> described = hugging_face::describe(plain);
    if (Json& root = described.at(config_file); has_own_tokenizer)
      root.set(own_key, Json(root[own_key]).add("vocabulary", to_json(config.vocabulary)));
    // An older one would take precedence over the new settings.
    if (is_present(folder / processor_file)) described[processor_file] = describe_processor(plain);
    return described;
  }

  [[nodiscard]] bool is_ours(const Description& description) const override { return describes_ours(description); }

  void check_files(const std::filesystem::path& folder) const override {
    for (const char* other : {"pytorch_model.bin", "model.safetensors.index.json"}) {
      if (is_present(folder / weights_file()) || !is_present(folder / other)) continue;
      fail<FileError>(folder, ": has ", other,
                      ", but no model.safetensors; load it in transformers, and call "
                      "save_pretrained(FOLDER, max_shard_size=\"1000GB\")");
    }
    if (is_present(folder / "adapter_config.json")) {
      fail<FileError>(folder / "adapter_config.json",
                      ": adapters are not supported; merge them into the weights with merge_and_unload()");
    }
  }

  bool forget_unproven(Description& description) const override { return forget_unproven_key(description); }

  void check_weights(const speech::ModelConfig& config, const io::SafetensorsReader& weights) const override {
    check_sizes(config, weights);
  }

  [[nodiscard]] io::LoadOptions key_rules(const speech::ModelConfig& config,
                                          const io::SafetensorsReader& weights) const override {
    io::LoadOptions rules;
    rules.ignore = {"quantizer.*", "project_hid.*", "project_q.*"};  // of pretraining
    // Only training reads it, and some checkpoints lack it.
    const bool masks = config.wav2vec2.mask_time_prob > 0 || config.wav2vec2.mask_feature_prob > 0;
    (masks ? rules.optional : rules.ignore).emplace_back("wav2vec2.masked_spec_embed");
    if (weights.contains("feature_projection.projection.weight")) rules.rename.emplace_back("*", "wav2vec2.*");
    return rules;
  }

  void explain_missing_vocabulary(const speech::ModelConfig& config,
                                  const std::filesystem::path& folder) const override {
    if (config.hugging_face_files.contains(vocabulary_file)) return;
    fail<FileError>(folder / vocabulary_file,
                    ": is missing; copy it and tokenizer_config.json from the folder in which the model's "
                    "tokenizer was saved, which for a Trainer's checkpoint is often the one above");
  }

  /// transformers' tokenizer must have a class for <unk>.
  [[nodiscard]] int spare_classes() const override { return 1; }
  /// The pad token need not be the blank: fairseq trains with <s>.
  [[nodiscard]] bool knows_blank() const override { return false; }

  [[nodiscard]] speech::Vocabulary literal_vocabulary(const speech::ModelConfig& config) const override {
    return hugging_face::literal_vocabulary(config);
  }

 private:
  /// Its tokenizer can join subwords and list phones, though it cannot cut a text into them.
  static speech::Vocabulary as_transformers_decodes(const speech::Vocabulary& vocabulary) {
    std::vector<std::string> classes = vocabulary.tokens();
    for (std::int64_t label = 0; vocabulary.spells_words() && label < vocabulary.classes(); ++label)
      classes[label] = as_text(vocabulary.spelling(label));
    const auto kind = vocabulary.spells_words() ? speech::TokenKind::chars : speech::TokenKind::words;
    return speech::Vocabulary::from_classes(kind, classes, vocabulary.blank(), vocabulary.normalizer());
  }
};

TENSORLAB_COMPILED const Format& format() {
  static const Wav2Vec2Format wav2vec2;
  return wav2vec2;
}
#endif

}  // namespace tensorlab::detail::model_folder::hugging_face
