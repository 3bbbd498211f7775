// A text normaliser as model folders store it.
#pragma once

#include "tensorlab/io/json.hpp"
#include "tensorlab/speech/folder/description.hpp"
#include "tensorlab/speech/text/normalizer.hpp"

namespace tensorlab::detail::model_folder {

inline Json to_json(const speech::TextNormalizer& normalizer) {
  Json json = Json::object();
  json.add("case", to_string(normalizer.letter_case)).add("strip_punctuation", normalizer.strip_punctuation);
  json.add("nfkc", normalizer.nfkc).add("kept_marks", normalizer.kept_marks).add("drop_tags", normalizer.drop_tags);
  json.add("drop_spaces", normalizer.drop_spaces).add("clean_up_spaces", normalizer.clean_up_spaces);
  if (!normalizer.language.empty()) json.add("language", normalizer.language);
  if (normalizer.english) json.add("english", true);
  return json;
}

/// A step that the file does not mention was not taken when its model was trained.
inline speech::TextNormalizer normalizer_from(const Json& json) {
  return {.letter_case = speech::from_string<speech::LetterCase>(json["case"].text()),
          .strip_punctuation = json["strip_punctuation"].boolean(),
          .nfkc = json["nfkc"].boolean(),
          .kept_marks = json["kept_marks"].text(),
          .drop_tags = is_on(json, "drop_tags"),
          .drop_spaces = is_on(json, "drop_spaces"),
          .clean_up_spaces = is_on(json, "clean_up_spaces"),
          .language = text_or(json, "language", ""),
          .english = is_on(json, "english")};
}

}  // namespace tensorlab::detail::model_folder
