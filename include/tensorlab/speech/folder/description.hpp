// The JSON files that describe the model in a folder.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <type_traits>

#include "tensorlab/io/json.hpp"
#include "tensorlab/speech/tokens.hpp"

namespace tensorlab::detail::model_folder {

struct Description {
  std::filesystem::path folder;
  std::map<std::string, Json> files;
  /// Gives the bytes of another file of the folder, such as a tokenizer's.
  std::function<std::string(const std::string& name)> read_file = [](const std::string& name) -> std::string {
    fail(name, " is missing");
  };
  std::string language;  ///< The user's choice, if there is one.

  /// Calls `f(root)`, and puts the file's name before whatever that throws.
  template <class F>
  auto read(const std::string& name, const F& f) const {
    const auto found = files.find(name);
    if (found == files.end()) fail<FileError>(folder / name, ": is missing");
    try {
      return f(found->second);
    } catch (const Error& error) {
      fail<FileError>(folder / name, ": ", error.what());
    }
  }

  template <class F>
  void read_if_present(const std::string& name, const F& f) const {
    if (files.contains(name)) read(name, f);
  }

  void add(const std::string& name, std::string_view text) {
    try {
      files[name] = Json::parse(text);
    } catch (const JsonError& error) {
      fail<FileError>(folder / name, ": ", error.what());
    }
  }
};

/// A member that is there and not null.
inline const Json* given(const Json& root, std::string_view key) {
  const Json* member = root.find(key);
  return member == nullptr || member->is_null() ? nullptr : member;
}

inline bool is_on(const Json& root, std::string_view key) { return given(root, key) != nullptr && root[key].boolean(); }

inline std::string text_or(const Json& root, std::string_view key, const std::string& usual) {
  return given(root, key) != nullptr ? root[key].text() : usual;
}

template <class Integer = std::int64_t>
Integer integer_or(const Json& root, std::string_view key, std::type_identity_t<Integer> usual) {
  return given(root, key) != nullptr ? root[key].integer<Integer>() : usual;
}

inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

/// In the metadata of weights that tensorlab saved: a copy of their description.
inline constexpr const char* copy_key = "tensorlab.speech";

inline constexpr int format_version = 2;

/// The member of another library's config.json that holds what only tensorlab reads.
inline constexpr const char* own_key = "tensorlab";

inline void check_version(const Json& holder) {
  const std::int64_t version = holder["version"].integer();
  if (version >= 1 && version <= format_version) return;
  fail("has format version ", version, ", but this tensorlab reads versions 1 to ", format_version,
       version > format_version ? "; upgrade it" : "");
}

}  // namespace tensorlab::detail::model_folder
