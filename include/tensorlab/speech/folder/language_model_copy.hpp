// Gives one model folder the language model of another.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/folder/language_model.hpp"

namespace tensorlab::detail::model_folder {

/// Throws if `to` has a language model that is not a copy of that of `from`.
void check_language_model_copy(const std::filesystem::path& from, const std::filesystem::path& to);

/// It does nothing if `from` has none, or `to` has one.
void copy_language_model(const std::filesystem::path& from, const std::filesystem::path& to);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
inline bool have_same_files(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code error;
  const std::filesystem::directory_iterator end;
  auto others = std::distance(std::filesystem::directory_iterator(other, error), end);
  for (const auto& entry : std::filesystem::directory_iterator(one, error)) {
    const std::filesystem::path twin = other / entry.path().filename();
    if (!is_present(twin) || (entry.is_regular_file(error) && io::read_file(entry.path()) != io::read_file(twin)))
      return false;
    --others;
  }
  return !error && others == 0;
}

TENSORLAB_COMPILED void check_language_model_copy(const std::filesystem::path& from, const std::filesystem::path& to) {
  const std::filesystem::path target = to / language_model_folder;
  if (is_present(target) && !have_same_files(from / language_model_folder, target))
    fail<FileError>(target, ": is not the language model of ", from, "; move it, or choose another folder");
}

TENSORLAB_COMPILED void copy_language_model(const std::filesystem::path& from, const std::filesystem::path& to) {
  const std::filesystem::path source = from / language_model_folder, target = to / language_model_folder;
  if (!is_present(source) || is_present(target)) return;
  const std::filesystem::path partial = to / message('.', language_model_folder, ".partial");
  std::error_code error;
  remove_all(partial, error);
  if (!error) copy(source, partial, std::filesystem::copy_options::recursive, error);
  if (error) fail_with_errno(partial, "write", error.value());
  rename_durably(partial, target);
}
#endif

}  // namespace tensorlab::detail::model_folder
