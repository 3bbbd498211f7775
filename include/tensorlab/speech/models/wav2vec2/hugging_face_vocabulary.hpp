// The Vocabulary of a Hugging Face folder, from its tokenizer and from our own key in config.json; and the reverse.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/io/crc32c.hpp"
#include "tensorlab/speech/folder/normalizer_json.hpp"
#include "tensorlab/speech/models/wav2vec2/hugging_face_tokenizer.hpp"
#include "tensorlab/speech/text/shown_normalizer.hpp"

namespace tensorlab::detail::model_folder::hugging_face {

/// transformers copies `own_key` into the config of every model that is made from ours, so that member has a checksum
/// of the vocabulary that it is about.
inline constexpr const char* checksum_key = "vocabulary_crc32c";

inline std::uint32_t checksum_of(const Tokenizer& tokenizer, Reading reading) {
  std::uint32_t checksum = crc32c(to_string(tokenizer.kind));
  for (const std::string& text : tokenizer.texts(reading)) checksum = crc32c('\n' + text, checksum);
  return checksum;
}

/// How `root`'s own key has the tokens read, unless there is none or it is about another vocabulary.
inline std::optional<Reading> own_reading(const Json& root, const Tokenizer& tokenizer) {
  const Json* own = given(root, own_key);
  if (own == nullptr) return std::nullopt;
  check_version(*own);
  if (given(*own, checksum_key) == nullptr) return Reading::literal;
  const Reading reading = speech::from_string<Reading>((*own)["reading"].text());
  if ((*own)[checksum_key].integer() != checksum_of(tokenizer, reading)) return std::nullopt;
  return reading;
}

/// Only weights that we wrote can vouch for a key without a checksum. Returns whether there was such a key to remove.
inline bool forget_unproven_key(Description& description) {
  Json& root = description.files.at(config_file);
  if (given(root, own_key) == nullptr || !root[own_key].is_object() || given(root[own_key], checksum_key) != nullptr)
    return false;
  root.remove(own_key);
  return true;
}

/// `reading` is for a folder without our key.
inline speech::Vocabulary read_vocabulary(const Description& description, std::int64_t count,
                                          Reading reading = Reading::usual) {
  const Tokenizer tokenizer(description, count);
  const auto own = description.read(config_file, [&](const Json& root) { return own_reading(root, tokenizer); });
  reading = own.value_or(reading);
  std::vector<std::string> texts = tokenizer.texts(reading);
  return description.read(config_file, [&](const Json& root) {
    const Json* pad = given(root, "pad_token_id");
    const std::int64_t blank = pad != nullptr ? pad->integer() : std::max<std::int64_t>(tokenizer.pad(), 0);
    if (blank >= 0 && blank < count && is_bracketed(texts[blank])) texts[blank].clear();
    const auto kind = own ? speech::from_string<speech::TokenKind>(root[own_key]["tokens"].text()) : tokenizer.kind;
    speech::TextNormalizer normalizer = own ? normalizer_from(root[own_key]["normalizer"]) : normalizer_shown_by(texts);
    if (reading != Reading::literal) normalizer.clean_up_spaces = tokenizer.cleans_up_spaces;
    if (reading != Reading::literal && !own) {
      const auto has_space = [](const std::string& text) { return text.find(' ') != std::string::npos; };
      normalizer.drop_tags = true;
      normalizer.drop_spaces = kind == speech::TokenKind::chars && std::ranges::none_of(texts, has_space);
    }
    return speech::Vocabulary::from_classes(kind, texts, blank, normalizer);
  });
}

/// Adds our key to the config.json of files that are otherwise complete.
inline void add_own_key(Description& description, const speech::Vocabulary& vocabulary, Reading reading) {
  Json own = Json::object();
  own.add("version", format_version).add("tokens", to_string(vocabulary.kind()));
  own.add("normalizer", to_json(vocabulary.normalizer())).add("reading", speech::to_string(reading));
  own.add(checksum_key, checksum_of(Tokenizer(description, vocabulary.classes()), reading));
  description.files[config_file].set(own_key, std::move(own));
}

/// New tokenizer files.
inline std::map<std::string, Json> describe_tokenizer(const speech::Vocabulary& vocabulary) {
  const std::string delimiter = vocabulary.find("|") ? spare_delimiter : "|";
  Json tokens = Json::object(), marks = Json::object();
  std::vector<std::string> unused;
  bool has_unknown = false;
  for (std::int64_t label = 0; label < vocabulary.classes(); ++label) {
    const std::string& text = vocabulary.tokens()[label];
    // That tokenizer joins tokens with nothing between them, so a word brings its space along.
    std::string name = text == " " ? delimiter : text + (vocabulary.kind() == speech::TokenKind::chars ? "" : " ");
    if (label == vocabulary.blank()) {
      name = "<pad>";
    } else if (vocabulary.find(text) != label) {
      name = std::exchange(has_unknown, true) ? unused.emplace_back(message("<unused", label, '>')) : "<unk>";
    }
    tokens.add(name, label);
  }
  marks.add("pad_token", "<pad>").add("unk_token", "<unk>").add("word_delimiter_token", delimiter);
  if (!unused.empty()) marks.add("additional_special_tokens", Json::array(unused));
  Json settings = marks;
  settings.add("bos_token", {}).add("eos_token", {});
  settings.add("tokenizer_class", "Wav2Vec2CTCTokenizer");
  settings.add("clean_up_tokenization_spaces", vocabulary.normalizer().clean_up_spaces);
  return {{vocabulary_file, tokens}, {added_file, Json::object()}, {special_file, marks}, {tokenizer_file, settings}};
}

/// vocab.json, or its part for the tokenizer's language.
inline Json tokens_in(const std::map<std::string, Json>& files) {
  const std::string language = text_or(files.at(tokenizer_file), "target_lang", "");
  return language.empty() ? files.at(vocabulary_file) : files.at(vocabulary_file)[language];
}

inline void set_tokens(std::map<std::string, Json>& files, Json tokens) {
  if (const std::string language = text_or(files[tokenizer_file], "target_lang", ""); language.empty()) {
    files[vocabulary_file] = std::move(tokens);
  } else {
    files[vocabulary_file].set(language, std::move(tokens));
  }
}

/// Gives the tokens of two classes to each other, in every file that numbers them.
inline void swap_classes(std::map<std::string, Json>& files, std::int64_t a, std::int64_t b) {
  const auto swapped = [=](std::int64_t label) { return label == a ? b : label == b ? a : label; };
  const auto renumbered = [&](const Json& before) {
    Json tokens = Json::object();
    for (const Json& entry : before.members()) tokens.add(entry.key(), swapped(entry.integer()));
    return tokens;
  };
  set_tokens(files, renumbered(tokens_in(files)));
  files[added_file] = renumbered(files[added_file]);
  if (const Json* list = given(files[tokenizer_file], "added_tokens_decoder")) {
    Json tokens = Json::object();
    for (const Json& entry : list->members()) tokens.add(message(swapped(std::stoll(entry.key()))), entry);
    files[tokenizer_file].set("added_tokens_decoder", std::move(tokens));
  }
  for (const char* key : {"bos_token_id", "eos_token_id"}) {
    const Json* label = given(files[config_file], key);
    if (label != nullptr && (label->string() == message(a) || label->string() == message(b)))
      files[config_file].set(key, swapped(label->integer()));
  }
}

/// transformers drops only the pad token from a text, so that must be the name of the blank.
inline void make_blank_the_pad(Description& description, const speech::Vocabulary& vocabulary) {
  const std::int64_t blank = vocabulary.blank(), pad = Tokenizer(description, vocabulary.classes()).pad();
  if (pad == blank) return;
  if (pad >= 0) swap_classes(description.files, pad, blank);
  const Tokenizer tokenizer(description, vocabulary.classes());
  if (tokenizer.pad() == blank) return;
  const std::string name = tokenizer.tokens[blank].empty() ? "<pad>" : tokenizer.tokens[blank];
  if (tokenizer.tokens[blank].empty()) set_tokens(description.files, tokens_in(description.files).set(name, blank));
  for (const char* file : {special_file, tokenizer_file}) description.files[file].set("pad_token", name);
}

/// Adds the tokenizer's files and our key to `files`. Those of `origin` are kept if they can stand for the vocabulary.
inline void add_tokenizer(std::map<std::string, Json>& files, const Description& origin,
                          const speech::Vocabulary& vocabulary) {
  Description saved{origin.folder, files};
  for (const char* name : tokenizer_files)
    saved.files[name] = origin.files.contains(name) ? origin.files.at(name) : Json::object();
  // It may name a processor with a language model, which is not saved with it.
  saved.files[tokenizer_file].remove("processor_class");
  const auto reads_back = [&](Reading reading) {
    try {
      make_blank_the_pad(saved, vocabulary);
      add_own_key(saved, vocabulary, reading);
      return read_vocabulary(saved, vocabulary.classes()) == vocabulary;
    } catch (const Error&) {
      return false;  // those files are for other classes
    }
  };
  if (!reads_back(Reading::usual) && !reads_back(Reading::keep_word_marks) && !reads_back(Reading::literal)) {
    saved.files = describe_tokenizer(vocabulary);
    saved.files.merge(files);
    saved.files[config_file].set("bos_token_id", {}).set("eos_token_id", {}).remove("tokenizer_class");
    add_own_key(saved, vocabulary, Reading::keep_word_marks);
  }
  files = std::move(saved.files);
}

}  // namespace tensorlab::detail::model_folder::hugging_face
