// Setting the options of features by name, from text as people type it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/configurable.hpp"
#include "tensorlab/speech/feature_options.hpp"

namespace tensorlab::detail {

/// `options` with some fields set by name, as in `{{"f_max", "7600"}, {"mel_scale", "slaney"}}`. No other field
/// changes. `kind` and `sample_rate` are refused, since the other fields' defaults follow from them. An unknown name or
/// a bad value throws.
speech::FeatureOptions with_feature_options(speech::FeatureOptions options, const speech::OptionValues& values);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
/// Returns what the text should have been, or nothing if it was that.
template <class Field>
std::string parse_feature_option(std::string text, Field& field) {
  if constexpr (NamedEnum<Field>) {
    std::ranges::replace(text, '_', '-');  // as the enumerator is spelled in a program
    if (std::ranges::count(names_of<Field>, text) == 0) return "one of " + quoted_list(names_of<Field>);
    field = speech::from_string<Field>(text);
    return "";
  } else if constexpr (std::is_arithmetic_v<Field>) {
    const char* const wanted = parse_option(text, field);
    return wanted == nullptr ? "" : wanted;
  } else {
    return parse_feature_option(std::move(text), field.emplace(typename Field::value_type()));
  }
}

inline void set_feature_option(speech::FeatureOptions& options, const std::string& key, const std::string& text) {
  if (key == "kind" || key == "sample_rate") {
    fail("features: ", key, " decides the defaults of the other options, so choose it with ",
         option_name(key == "kind" ? "ModelOptions::features" : "ModelOptions::sample_rate"));
  }
  std::string names;
  bool is_known = false;
  for_each_feature_option(options, [&](std::string_view name, auto& field) {
    if (name != "kind" && name != "sample_rate") names.append(names.empty() ? "" : ", ").append(name);
    if (name != key) return;
    is_known = true;
    const std::string wanted = parse_feature_option(text, field);
    if (!wanted.empty()) fail("features: ", key, " must be ", wanted, ", not ", in_quotes(text));
  });
  if (!is_known) fail("features: there is no option ", in_quotes(key), "; the options are ", names);
}

TENSORLAB_COMPILED speech::FeatureOptions with_feature_options(speech::FeatureOptions options,
                                                               const speech::OptionValues& values) {
  for (const auto& [key, text] : values) set_feature_option(options, key, text);
  check_options(options);
  return options;
}
#endif

}  // namespace tensorlab::detail
