// A folder of checkpoints. Each is a folder that appears whole, by a rename, or not at all.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/train/folder_lock.hpp"

namespace tensorlab {
namespace detail {

inline std::string checkpoint_name(long long step, long long epoch) {
  std::array<char, 64> name{};
  std::snprintf(name.data(), name.size(), "step-%08lld-epoch-%04lld", step, epoch);
  return name.data();
}

/// Those with `suffix` after their names, the newest first. A folder that cannot be read is not an empty one.
inline std::vector<std::filesystem::path> checkpoints_named(const std::filesystem::path& folder,
                                                            std::string_view suffix) {
  std::multimap<std::pair<long long, long long>, std::filesystem::path, std::greater<>> sorted;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    std::string name = next->path().filename();
    if (!suffix.empty()) name.resize(name.find_last_not_of('~') + 1);
    long long step = 0, epoch = 0;
    if (std::sscanf(name.c_str(), "step-%18lld-epoch-%18lld", &step, &epoch) == 2 &&
        name == message(checkpoint_name(step, epoch), suffix)) {
      sorted.emplace(std::pair(step, epoch), next->path());
    }
  }
  if (error && error.value() != ENOENT && error.value() != ENOTDIR) fail_with_errno(folder, "list", error.value());
  std::vector<std::filesystem::path> paths;
  paths.reserve(sorted.size());
  for (const auto& [key, path] : sorted) paths.push_back(path);
  return paths;
}

}  // namespace detail

namespace train {

/// The checkpoints in `folder`, the newest first. For inference, load the "weights.safetensors" of one.
std::vector<std::filesystem::path> list_checkpoints(const std::filesystem::path& folder);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::vector<std::filesystem::path> list_checkpoints(const std::filesystem::path& folder) {
  return detail::checkpoints_named(folder, "");
}
#endif

}  // namespace train

namespace detail {

inline constexpr const char* damaged_suffix = ".damaged";
inline constexpr const char* leaving_name = ".leaving";

inline bool is_disk_full(const SystemFileError& error) { return error.code == ENOSPC || error.code == EDQUOT; }

inline void remove_checkpoint(const std::filesystem::path& checkpoint) {
  const std::filesystem::path leaving = checkpoint.parent_path() / leaving_name;
  rename_durably(checkpoint, leaving);  // so that none is seen with half its files
  std::error_code ignored;
  remove_all(leaving, ignored);
}

/// Makes room on a full disk, and says whether it could. Damaged ones go first, and the newest stays.
inline bool remove_oldest_checkpoint(const std::filesystem::path& folder,
                                     const std::function<void(const std::string&)>& say) {
  std::vector<std::filesystem::path> spare = train::list_checkpoints(folder);
  if (!spare.empty()) spare.erase(spare.begin());
  for (const std::filesystem::path& damaged : checkpoints_named(folder, damaged_suffix)) spare.push_back(damaged);
  if (spare.empty()) return false;
  remove_checkpoint(spare.back());
  say(message("the disk is full, so ", spare.back(), " was removed"));
  return true;
}

/// One process at a time has it. It touches no file that it did not name.
class CheckpointFolder {
 public:
  using Fill = std::function<void(const std::filesystem::path&)>;

  CheckpointFolder(std::filesystem::path path, std::function<void(const std::string&)> say)
      : path_(std::move(path)), say_(std::move(say)), lock_(path_) {
    std::error_code ignored;
    remove_all(unfinished(), ignored);
    remove_all(path_ / leaving_name, ignored);
  }

  /// `fill(folder)` writes and flushes the files. Only the newest `keep` checkpoints stay; with `is_alone`, only this.
  void add(std::int64_t step, std::int64_t epoch, const Fill& fill, int keep, bool is_alone) const {
    std::error_code ignored;
    try {
      write_unfinished(fill);
      if (is_alone) keep_newest(0);
      remove(replaced(), ignored);
      rename_durably(unfinished(), path_ / checkpoint_name(step, epoch));
    } catch (...) {
      remove_all(unfinished(), ignored);
      throw;
    }
    // The one from before this epoch's validation has the same weights, and must not push out an older one.
    if (const auto twin = path_ / checkpoint_name(step, epoch - 1); exists(twin, ignored)) remove_checkpoint(twin);
    keep_newest(keep);
  }

  /// Until the new run has a checkpoint, a resume would take an old one for it.
  void mark_as_replaced() const { replace_file(replaced(), ""); }
  void refuse_if_replaced() const {
    if (std::error_code ignored; !exists(replaced(), ignored)) return;
    fail<FileError>(
        path_, ": a run that was to overwrite these checkpoints stopped before its first; overwrite again, or delete ",
        replaced(), " to resume the old run");
  }

  /// Takes a checkpoint out of the list, but keeps its files.
  static std::filesystem::path set_aside(const std::filesystem::path& checkpoint) {
    std::string name = checkpoint.native() + damaged_suffix;
    for (std::error_code ignored; std::filesystem::exists(name, ignored);) name += '~';
    rename_durably(checkpoint, name);
    return name;
  }

 private:
  [[nodiscard]] std::filesystem::path unfinished() const { return path_ / ".unfinished"; }
  [[nodiscard]] std::filesystem::path replaced() const { return path_ / "being-overwritten"; }

  void write_unfinished(const Fill& fill) const {
    for (std::error_code error;; remove_all(unfinished(), error)) {
      try {
        if (create_directory(unfinished(), error); error) fail_with_errno(unfinished(), "create", error.value());
        return fill(unfinished());
      } catch (const SystemFileError& failure) {
        if (!is_disk_full(failure) || !remove_oldest_checkpoint(path_, say_)) throw;
      }
    }
  }

  void keep_newest(std::size_t count) const {
    for (auto all = train::list_checkpoints(path_); all.size() > count; all.pop_back()) remove_checkpoint(all.back());
  }

  std::filesystem::path path_;
  std::function<void(const std::string&)> say_;
  FolderLock lock_;
};

}  // namespace detail
}  // namespace tensorlab
