// Manifests with one JSON object a line, as NeMo writes them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tensorlab/io/json.hpp"
#include "tensorlab/speech/manifest/rows.hpp"

namespace tensorlab::detail::manifest {

inline void add_json_line(std::string_view line, const speech::SourceLine& source, RowCollector& rows) {
  if (trimmed(line).empty()) return;
  try {
    const Json object = Json::parse(trimmed(line));
    std::vector<std::string> keys;
    for (const Json& member : object.members()) keys.push_back(field_name(member.key()));
    const auto find = [&](std::span<const std::string_view> names) -> const Json* {
      for (const std::string_view name : names) {
        if (std::ranges::count(keys, name) > 1) fail<JsonError>("two members are named \"", name, '"');
        const auto found = std::ranges::find(keys, name);
        if (found != keys.end()) return &object.members()[found - keys.begin()];
      }
      return nullptr;
    };
    const auto text_of = [&](std::span<const std::string_view> names, const char* usual) {
      const Json* member = find(names);
      if (member == nullptr) fail<JsonError>("there is no \"", usual, '"');
      if (!is_text(member->text())) fail<JsonError>('"', member->key(), "\" has an escape that is not a character");
      return std::string(trimmed(member->text()));
    };
    const auto value_of = [&](std::span<const std::string_view> names) {
      const Json* member = find(names);
      return member == nullptr || member->is_null() ? "" : member->is_text() ? member->text() : member->string();
    };
    const bool text_is_path = find(text_names) == nullptr;
    const bool is_nemo = std::ranges::count(keys, "audio_filepath") > 0;
    rows.add({text_of(path_names, "audio_filepath"),
              text_is_path ? text_of(text_path_names, "text") : text_of(text_names, "text"), value_of(begin_names),
              value_of(end_names), value_of(duration_names), value_of(channel_names), text_is_path, is_nemo},
             source);
  } catch (const JsonError& error) {
    fail<FileError>(source, ": ", error.what());
  }
}

}  // namespace tensorlab::detail::manifest
