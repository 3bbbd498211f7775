// The names of a data set's record files, and the checks that none is missing or left from another run.
#pragma once

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/io/file.hpp"

namespace tensorlab {
namespace detail::tfrecord {

using Paths = std::vector<std::filesystem::path>;

inline bool is_record_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(path, ignored) && !is_directory(path, ignored);
}

/// What the files "train-00002-of-00008.gz" and "train-00003-of-00008.gz" have in common.
struct ShardSet {
  std::string prefix;     ///< "train".
  std::string total;      ///< "00008".
  std::string extension;  ///< ".gz".
  std::size_t width = 0;  ///< The digits of a shard's number.

  friend auto operator<=>(const ShardSet&, const ShardSet&) = default;

  static std::optional<ShardSet> of(const std::filesystem::path& path) {
    constexpr std::string_view digits = "0123456789", word = "-of-";
    constexpr std::size_t most_digits = 9;
    const std::string& name = path.native();
    const std::size_t middle = name.rfind(word);
    if (middle == std::string::npos || middle == 0 || name.find('/', middle) != std::string::npos) return std::nullopt;
    const std::size_t dash = name.find_last_not_of(digits, middle - 1), start = middle + word.size();
    const std::size_t end = std::min(name.find_first_not_of(digits, start), name.size());
    const bool has_numbers = dash < middle - 1 && name[dash] == '-' && end > start && end - start <= most_digits;
    if (!has_numbers) return std::nullopt;
    return ShardSet{name.substr(0, dash), name.substr(start, end - start), name.substr(end), middle - dash - 1};
  }

  [[nodiscard]] std::string path(int index) const {
    const std::string number = std::to_string(index);
    return message(prefix, '-', std::string(width - std::min(width, number.size()), '0'), number, "-of-", total,
                   extension);
  }

  /// Throws if a shard that `pattern` would match does not exist. Some tools number them from 1.
  void check_is_whole(const std::string& pattern = "*") const {
    const int count = std::stoi(total), first = is_record_file(path(count)) ? 1 : 0;
    constexpr int most_shards = 1'000'000;
    for (int i = first; i < first + std::min(count, most_shards); ++i) {
      if (::fnmatch(pattern.c_str(), path(i).c_str(), 0) != 0 || is_record_file(path(i))) continue;
      fail<FileError>(path(i), ": of ", count_of(count, "shard"), ", this one is missing");
    }
  }
};

/// The sets that some of `paths` belong to, each with the number of those. It throws if they hold one data set twice.
inline std::map<ShardSet, int> shard_sets(std::span<const std::filesystem::path> paths) {
  std::map<ShardSet, int> sets;
  std::map<std::string, std::pair<std::string, std::filesystem::path>> seen;  // a data set's total, and one file
  for (const std::filesystem::path& path : paths) {
    const auto set = ShardSet::of(path);
    if (set) ++sets[*set];
    const std::string total = set ? set->total : "";
    const auto& [first_total, first] =
        seen.try_emplace(set ? set->prefix + set->extension : path.native(), total, path).first->second;
    if (first_total == total) continue;
    fail<FileError>(first, ": this and ", path.filename(),
                    " are two versions of one data set; remove the one that is left from another run");
  }
  return sets;
}

inline Paths files_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  if (::glob(pattern.c_str(), 0, nullptr, &found) != 0) return {};
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::error_code ignored;
  std::erase_if(paths, [&](const std::filesystem::path& path) { return is_directory(path, ignored); });
  std::ranges::sort(paths);  // glob's order depends on the locale
  return paths;
}

/// Shards with an extension count only if there are none without, since those may be indexes or copies.
inline Paths shards_with_prefix(const std::string& prefix) {
  std::string literal;
  for (const char c : prefix)
    literal.append(std::string_view("*?[\\").find(c) == std::string_view::npos ? 0 : 1, '\\') += c;
  Paths bare, others;
  for (std::filesystem::path& path : files_matching(literal + "-[0-9]*-of-[0-9]*")) {
    const auto set = ShardSet::of(path);
    if (set && set->prefix == prefix) (set->extension.empty() ? bare : others).push_back(std::move(path));
  }
  return bare.empty() ? others : bare;
}

}  // namespace detail::tfrecord

namespace io {

/// "train-00002-of-00008".
inline std::filesystem::path shard_path(const std::filesystem::path& prefix, int index, int count) {
  std::array<char, 32> ending{};
  std::snprintf(ending.data(), ending.size(), "-%05d-of-%05d", index, count);
  return prefix.native() + ending.data();
}

/// The files that a name stands for, sorted: itself, the shards that it is the prefix of, or those that it matches as
/// a shell's pattern. It throws if there is none, if one of the shards is missing, or if the name stands for two
/// versions of the data, such as a file and shards.
inline std::vector<std::filesystem::path> record_files(const std::filesystem::path& name) {
  namespace tfrecord = detail::tfrecord;
  tfrecord::Paths paths = tfrecord::shards_with_prefix(name);
  if (tfrecord::is_record_file(name)) {
    if (paths.empty()) return {name};
    detail::fail<FileError>(name, ": is both a file and the prefix of shards such as ", paths[0].filename(),
                            "; remove the version that is left from another run");
  }
  const bool is_prefix = !paths.empty();
  if (!is_prefix) paths = tfrecord::files_matching(name);
  if (std::error_code ignored; paths.empty() && is_directory(name, ignored))
    detail::fail<FileError>(name, ": is a folder; name its files, such as ", name / "*");
  if (paths.empty()) detail::fail<FileError>(name, ": there is no such file, and no file matches it");
  const auto sets = tfrecord::shard_sets(paths);
  if (is_prefix && sets.size() > 1) {
    detail::fail<FileError>(name, ": is the prefix of several sets of shards; give a pattern such as ", name, "-*",
                            sets.begin()->first.extension);
  }
  for (const auto& [set, files] : sets) {
    set.check_is_whole(is_prefix ? "*" : name.native());
    if (files > std::stoi(set.total)) {
      detail::fail<FileError>(name, ": has ", files, " shards of ", std::stoi(set.total),
                              "; remove those that are left from another run");
    }
  }
  return paths;
}

}  // namespace io
}  // namespace tensorlab
