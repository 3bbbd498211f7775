// From a user's choices and corpora to the model that is to be trained.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/ops/ctc_loss/frames_needed.hpp"
#include "tensorlab/speech/model_folder.hpp"
#include "tensorlab/speech/options.hpp"
#include "tensorlab/speech/recognition/recording.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/models/wav2vec2/hugging_face.hpp"
#endif

namespace tensorlab::detail {

struct AudioHeader {
  const speech::Utterance* utterance;
  int sample_rate;
  double seconds;
};

/// The headers of about a hundred recordings of each corpus.
inline std::vector<AudioHeader> sample_audio_headers(std::span<const speech::Manifest> manifests) {
  std::vector<AudioHeader> headers;
  for (const speech::Manifest& manifest : manifests) {
    for (std::size_t i = 0; i < manifest.utterances.size();
         i += headers.empty() ? 1 : manifest.utterances.size() / 100 + 1) {
      const speech::Utterance& utterance = manifest.utterances[i];
      try {
        const io::AudioReader reader = open_utterance(utterance, std::nullopt);
        if (is_sample_rate(reader.sample_rate()))
          headers.push_back({&utterance, reader.sample_rate(), reader.expected_seconds()});
      } catch (const FileError&) {
        continue;  // it is reported when it is read
      }
    }
  }
  return headers;
}

/// Of equally common rates, the lowest. Above 16 kHz, mel bins would go to sounds that say little about words.
inline int usual_sample_rate(std::span<const AudioHeader> headers) {
  constexpr int highest = 16000;
  std::map<int, int> counts{{highest, 0}};
  for (const AudioHeader& header : headers) ++counts[std::min(header.sample_rate, highest)];
  return std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
}

/// What the checkpoint that a run resumes from has already decided.
struct ResumedChoices {
  /// The checkpoint is from a release that took tags for text and the pad token for the blank.
  bool reads_literally = false;
  std::optional<std::int64_t> blank;
};

class ModelSetup {
 public:
  speech::ModelConfig config;
  std::optional<speech::ModelFolder> init;
  bool has_fresh_head = true;
  /// Until `take_tokens`, the vocabulary has only its kind and its normaliser.
  bool takes_tokens_from_corpus = false;
  ResumedChoices resumed;

  ModelSetup(const speech::ModelOptions& options, std::span<const speech::Manifest> manifests,
             const std::string& encoding, const ResumedChoices& choices = {});

  void take_tokens(const std::set<std::string>& tokens) {
    set_vocabulary({config.vocabulary.kind(), {tokens.begin(), tokens.end()}, vocabulary_options_});
  }

  /// Makes another of the classes of `init` that have no text its blank.
  void set_blank_of_init(std::int64_t blank) {
    if (!init) return;
    const speech::Vocabulary& before = init->config().vocabulary;
    init->set_vocabulary(speech::Vocabulary::from_classes(before.kind(), before.tokens(), blank, before.normalizer()));
    if (!has_fresh_head) config.vocabulary = init->config().vocabulary;
  }

 private:
  void start_from_folder(const speech::ModelOptions& options);

  /// English has more letters in a second than ASRT's models have frames.
  [[nodiscard]] bool has_too_few_frames(std::span<const AudioHeader> headers) const {
    const auto misfits = std::ranges::count_if(headers, [this](const AudioHeader& header) {
      const auto tokens = config.vocabulary.split(header.utterance->text);
      const double seconds = std::min(header.seconds, 1e6);
      return seconds > 0 &&
             config.output_frames(std::llround(seconds * config.features.sample_rate)) < ctc_frames_needed(tokens);
    });
    return 20 * misfits > std::ssize(headers);
  }

  void start_from_scratch(const speech::ModelOptions& options, std::span<const AudioHeader> headers) {
    if (options.new_vocabulary)
      fail(option_name("ModelOptions::new_vocabulary"), " needs ", option_name("ModelOptions::init"));
    if (options.name == "wav2vec2")
      fail("wav2vec2 is not trained from scratch; name a pretrained folder with ", option_name("ModelOptions::init"));
    config.name = options.name.value_or(config.name);
    const auto kind = options.features.value_or(speech::FeatureKind::log_mel);
    const int rate =
        options.sample_rate.value_or(kind == speech::FeatureKind::spectrogram ? 16000 : usual_sample_rate(headers));
    config.features = {kind, rate, options.bins.value_or(speech::FeatureOptions{kind, rate}.bins)};
  }

  void choose_vocabulary(const speech::ModelOptions& options, std::span<const speech::Manifest> manifests,
                         const std::string& encoding) {
    using speech::TokenKind;
    const speech::Manifest& first = manifests.front();
    const TokenKind kind = options.tokens.value_or(first.format == "ASRT" ? TokenKind::syllables : TokenKind::chars);
    const bool has_dictionary = !options.vocabulary && first.dictionary && kind == TokenKind::syllables;
    vocabulary_options_ = {
        options.blank.value_or(has_dictionary ? speech::BlankPlace::last : speech::BlankPlace::first),
        options.normalizer.value_or(speech::TextNormalizer()), resumed.reads_literally};
    const auto& list = has_dictionary ? first.dictionary : options.vocabulary;
    takes_tokens_from_corpus = !list;
    set_vocabulary(list ? speech::read_vocabulary(*list, kind, vocabulary_options_, {encoding})
                        : speech::Vocabulary(kind, {}, vocabulary_options_));
  }

  void set_vocabulary(const speech::Vocabulary& vocabulary) {
    std::vector<std::string> classes = vocabulary.tokens();
    std::int64_t blank = vocabulary.blank();
    if (config.is_wav2vec2()) {
      // transformers' tokenizer must have a class for <unk>.
      classes.emplace(blank == 0 ? classes.end() : classes.end() - 1);
      blank += blank == 0 ? 0 : 1;
    }
    speech::TextNormalizer normalizer = vocabulary.normalizer();
    if (!takes_tokens_from_corpus && !resumed.reads_literally && is_unspaced(vocabulary)) normalizer.drop_spaces = true;
    config.vocabulary = speech::Vocabulary::from_classes(vocabulary.kind(), classes, blank, normalizer);
  }

  /// A list of Chinese or Japanese characters needs no space, though the corpus may part its words with them.
  static bool is_unspaced(const speech::Vocabulary& vocabulary) {
    const auto unspaced = std::ranges::count_if(vocabulary.tokens(), [](const std::string& token) {
      return !token.empty() && is_unspaced_script(first_code_point(token).value);
    });
    return vocabulary.kind() == speech::TokenKind::chars && vocabulary.space() < 0 &&
           2 * unspaced > vocabulary.classes();
  }

  speech::VocabularyOptions vocabulary_options_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED ModelSetup::ModelSetup(const speech::ModelOptions& options,
                                          std::span<const speech::Manifest> manifests, const std::string& encoding,
                                          const ResumedChoices& choices)
    : resumed(choices) {
  const std::vector<AudioHeader> headers = options.init ? std::vector<AudioHeader>() : sample_audio_headers(manifests);
  options.init ? start_from_folder(options) : start_from_scratch(options, headers);
  if (has_fresh_head) choose_vocabulary(options, manifests, encoding);
  if (options.dropout) {
    speech::Wav2Vec2Options& other = config.wav2vec2;
    config.dropout = other.feat_proj_dropout = other.hidden_dropout = other.activation_dropout = *options.dropout;
    other.attention_dropout = other.final_dropout = *options.dropout;
    other.layerdrop = std::min(other.layerdrop, *options.dropout);
  }
  if (options.mask_time_prob) {
    if (!config.is_wav2vec2()) {
      fail(option_name("ModelOptions::mask_time_prob"), " is for wav2vec2; use ",
           option_name("AugmentOptions::spec_augment"), " for ", config.name);
    }
    config.wav2vec2.mask_time_prob = *options.mask_time_prob;
    config.wav2vec2.apply_spec_augment = true;
  }
  check_options(config);
  if (!options.init && !options.name && has_too_few_frames(headers)) config.name = "deepspeech2";
}

TENSORLAB_COMPILED void ModelSetup::start_from_folder(const speech::ModelOptions& options) {
  if (options.name || options.features || options.bins || options.sample_rate) {
    fail("with ", option_name("ModelOptions::init"),
         ", the model, its features and its sample rate are that folder's, and cannot be chosen");
  }
  has_fresh_head = options.new_vocabulary;
  if (!has_fresh_head && (options.tokens || options.vocabulary || options.blank || options.normalizer)) {
    fail("with ", option_name("ModelOptions::init"), ", the tokens and their normalisation are that folder's; add ",
         option_name("ModelOptions::new_vocabulary"), " to choose others");
  }
  speech::ModelFolder& folder = init.emplace(*options.init);
  if (!has_fresh_head) folder.require_vocabulary();
  folder.check_sizes();
  if (resumed.reads_literally && folder.config().is_wav2vec2())
    folder.set_vocabulary(model_folder::hugging_face::literal_vocabulary(folder.config()));
  config = folder.config();
}
#endif

}  // namespace tensorlab::detail
