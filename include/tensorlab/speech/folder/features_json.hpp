// The options of a model's features, as its folder stores them.
#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/json.hpp"
#include "tensorlab/speech/feature_options.hpp"

namespace tensorlab::detail::model_folder {

/// A key for each field. One that is left to the kind is null.
Json to_json(const speech::FeatureOptions& options);

/// A file of version 1 ends at "normalization". A later field that is absent or null has its default for that kind,
/// which gives the features that the model was trained with. The values are not checked.
speech::FeatureOptions features_from(const Json& json);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
template <class Field>
Json feature_field_json(const Field& field) {
  if constexpr (NamedEnum<Field>) {
    return speech::to_string(field);
  } else if constexpr (std::is_arithmetic_v<Field>) {
    return field;
  } else {
    return field ? feature_field_json(*field) : Json();
  }
}

template <class Field>
void read_feature_field(const Json& json, Field& field) {
  if constexpr (NamedEnum<Field>) {
    field = speech::from_string<Field>(json.text());
  } else if constexpr (std::is_same_v<Field, bool>) {
    field = json.boolean();
  } else if constexpr (std::is_same_v<Field, int>) {
    field = json.integer<int>();
  } else if constexpr (std::is_same_v<Field, double>) {
    field = json.number();
  } else {
    read_feature_field(json, field.emplace(typename Field::value_type()));
  }
}

TENSORLAB_COMPILED Json to_json(const speech::FeatureOptions& options) {
  Json json = Json::object();
  for_each_feature_option(options,
                          [&](const char* name, const auto& field) { json.add(name, feature_field_json(field)); });
  return json;
}

TENSORLAB_COMPILED speech::FeatureOptions features_from(const Json& json) {
  speech::FeatureOptions options{speech::from_string<speech::FeatureKind>(json["kind"].text())};
  bool is_required = true;
  for_each_feature_option(options, [&](std::string_view name, auto& field) {
    if (is_required || (json.find(name) != nullptr && !json[name].is_null())) read_feature_field(json[name], field);
    if (name == "normalization") is_required = false;
  });
  return options;
}
#endif

}  // namespace tensorlab::detail::model_folder
