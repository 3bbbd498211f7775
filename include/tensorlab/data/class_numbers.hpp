// Keeps the classes of a training set and of its test sets under the same numbers.
#pragma once

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/file.hpp"

namespace tensorlab::detail {

/// Sorted.
inline std::vector<std::string> class_folders(const std::filesystem::path& root) {
  std::vector<std::string> names;
  std::error_code ignored;  // a folder above the dataset may be one that cannot be listed
  for (const auto& entry : std::filesystem::directory_iterator(root, ignored)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory(ignored) && !name.starts_with('.') && name != "__MACOSX") names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

/// Throws if the two share most classes of the smaller one, and so are of one task, but number them differently.
inline void check_same_numbers(const std::filesystem::path& root, const std::vector<std::string>& classes,
                               const std::filesystem::path& other_root, const std::vector<std::string>& others) {
  std::map<std::string, std::size_t> numbers;
  for (const std::string& name : others) numbers.emplace(name, numbers.size());
  std::size_t shared = 0;
  std::string clash;
  for (std::size_t number = 0; number < classes.size(); ++number) {
    const auto found = numbers.find(classes[number]);
    if (found == numbers.end()) continue;
    ++shared;
    if (clash.empty() && found->second != number)
      clash = message("the class '", found->first, "' would be number ", number, ", but is ", found->second);
  }
  if (clash.empty() || 2 * shared < std::min(classes.size(), others.size())) return;
  fail<FileError>(root, ": ", clash, " in ", other_root, "; give both ImageFolders the same list of classes");
}

/// For a folder that has images of the classes `found`, which are sorted.
inline std::vector<std::string> classes_for(const std::filesystem::path& root, std::vector<std::string> found) {
  const auto lower = [](std::string name) {
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return name;
  };
  const std::filesystem::path own = (absolute(root) / "").lexically_normal().parent_path();
  for (const std::string& name : class_folders(own.parent_path())) {
    if ((lower(name) != "train" && lower(name) != "training") || lower(own.filename()).starts_with("train")) continue;
    std::vector<std::string> trained = class_folders(own.parent_path() / name);
    if (std::ranges::includes(trained, found)) return trained;
    check_same_numbers(root, found, own.parent_path() / name, trained);
  }
  for (const std::string& name : class_folders(root)) {
    if (!std::ranges::binary_search(found, name))
      fail<FileError>(root / name, ": has no JPEG or PNG files; remove it, or name the classes");
  }
  return found;
}

/// Classes that were not given must agree with those of the other folders that this process has opened.
TENSORLAB_SHARED inline void remember_classes(const std::filesystem::path& root,
                                              const std::vector<std::string>& classes, bool are_given) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::vector<std::string>> opened;
  const std::scoped_lock lock(mutex);
  std::error_code ignored;
  const std::filesystem::path own = canonical(root, ignored);
  std::erase_if(opened, [&](const auto& other) { return other.first == own || !exists(other.first, ignored); });
  for (const auto& [other_root, others] : opened) {
    if (!are_given) check_same_numbers(root, classes, other_root, others);
  }
  opened[own] = classes;
}

}  // namespace tensorlab::detail
