// The folder that a run writes: when it may, and how the model finds room there.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/distributed/group.hpp"
#include "tensorlab/speech/model_folder.hpp"
#include "tensorlab/speech/options.hpp"
#include "tensorlab/train/checkpoints.hpp"

namespace tensorlab::detail {

inline std::filesystem::path checkpoint_folder(const speech::TrainOptions& options) {
  return options.out / "checkpoints";
}

/// No other run can use the folder while this lives. In a job, all ranks make one.
class OutputFolder {
 public:
  OutputFolder(const speech::TrainOptions& options, const speech::ModelConfig& config) : options_(options) {
    const distributed::Group& group = distributed::world();
    group.together([&, this] {
      if (group.rank() > 0) return;
      speech::check_output_folder(options.out, config);
      lock_.emplace(options.out);
      check_may_write(config);
    });
  }

  /// Calls `save`. If the disk is full, the run's checkpoints make room, the oldest first.
  void save_model(const std::function<void()>& save, const speech::MessageHandler& say) const {
    const std::filesystem::path folder = checkpoint_folder(options_);
    for (bool had_several = false;;) {
      try {
        return save();
      } catch (const SystemFileError& error) {
        if (!is_disk_full(error) || !is_on_the_same_disk(folder / ".")) throw;
        const std::vector<std::filesystem::path> all = train::list_checkpoints(folder);
        had_several = had_several || all.size() > 1;
        if (remove_oldest_checkpoint(folder, say)) continue;
        // A checkpoint is larger than the model, so if the room of one did not help, something else is taking it.
        if (had_several || all.empty() || !is_on_the_same_disk(all[0]) || !could_use_room()) throw;
        return save_in_place_of(all[0], save, say);
      }
    }
  }

 private:
  void check_may_write(const speech::ModelConfig& config) const {
    const train::CheckpointOptions& wanted = options_.checkpoints;
    const bool has_checkpoints = !train::list_checkpoints(checkpoint_folder(options_)).empty();
    const bool has_model = model_folder::has_weights(options_.out, config);
    if (wanted.keep == 0 && (wanted.resume || has_checkpoints))
      fail("train: a run that resumes or replaces checkpoints must keep at least one");
    if (wanted.overwrite || (wanted.resume && has_checkpoints) || (!has_model && !has_checkpoints)) return;
    const std::string resume =
        message("; pass ", option_name("CheckpointOptions::resume"), " to go on from its checkpoint, ");
    fail<FileError>(options_.out, has_model ? ": holds a finished model" : ": holds an unfinished run",
                    has_checkpoints ? resume : ", and no checkpoint; pass ",
                    option_name("CheckpointOptions::overwrite"), " to replace it, or choose another folder");
  }

  /// False for a symbolic link.
  [[nodiscard]] bool is_on_the_same_disk(const std::filesystem::path& folder) const {
    struct stat own{}, other{};
    return ::stat(options_.out.c_str(), &own) == 0 && ::lstat(folder.c_str(), &other) == 0 && S_ISDIR(other.st_mode) &&
           own.st_dev == other.st_dev;
  }

  /// Not if a disk that has room refuses even a byte, as it does for a user who is far over a quota.
  [[nodiscard]] bool could_use_room() const try {
    AtomicFile probe(options_.out / ".tensorlab-probe", Link::replace);
    probe.write_at(0, "", 1);
    probe.flush();
    return true;
  } catch (const FileError&) {
    std::error_code ignored;
    return space(options_.out, ignored).available < (1 << 20);
  }

  /// The optimizer's state is twice the model's size, so the weights are on the disk at every moment.
  static void save_in_place_of(const std::filesystem::path& checkpoint, const std::function<void()>& save,
                               const speech::MessageHandler& say) {
    say(message("the disk is full, so the model takes the place of ", checkpoint));
    std::error_code ignored;
    remove(checkpoint / "optimizer.safetensors", ignored);
    try {
      save();
    } catch (const FileError& error) {
      fail<FileError>(error.what(), "; the checkpoint's weights are still in ", checkpoint / "weights.safetensors");
    }
    remove_checkpoint(checkpoint);
  }

  const speech::TrainOptions& options_;
  std::optional<FolderLock> lock_;  // on rank 0
};

}  // namespace tensorlab::detail
