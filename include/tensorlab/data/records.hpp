// TFRecord files as streams.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tensorlab/data/stream.hpp"
#include "tensorlab/io/example.hpp"

namespace tensorlab {
namespace data {

struct RecordOptions {
  bool shuffle_files = false;  ///< Take the files in another order in each epoch.
  int interleave = 1;          ///< The files that are read at once, a record from each in turn.
};

}  // namespace data

namespace detail {

class RecordCursor final : public Cursor<io::Record> {
 public:
  RecordCursor(std::vector<std::filesystem::path> files, const data::RecordOptions& options, const Pass& pass,
               SavedState& saved)
      : files_(std::move(files)),
        shuffles_(options.shuffle_files),
        key_(pass.key),
        shard_(pass.shard),
        opened_(saved.take(std::ssize(files_))) {
    saved.expect(std::ssize(files_));
    const std::int64_t open = saved.take(options.interleave);
    for (std::int64_t i = 0; i < open; ++i) {
      const std::int64_t file = saved.take(std::ssize(files_) - 1), offset = saved.take(), index = saved.take();
      tfrecord::Scanner& scanner = open_.emplace_back(file, tfrecord::Scanner(files_[file])).second;
      saved.expect(scanner.file_size());
      SavedState::require(scanner.seek(offset, index));
    }
    while (open == 0 && std::ssize(open_) < options.interleave && opened_ < std::ssize(files_)) open_next();
  }

  std::optional<Promised<io::Record>> next() override {
    // A smaller payload shares its page with its header, and a read of its own would cost more than it saves.
    constexpr std::int64_t largest_read = 4096;
    while (!open_.empty()) {
      auto [file, scanner] = std::move(open_.front());
      open_.pop_front();
      if (auto pending = scanner.next(largest_read)) {
        const std::uint64_t key = mixed_bits(mixed_bits(key_, file), pending->record.index);
        open_.emplace_back(file, std::move(scanner));
        if ((file + pending->record.index) % shard_.count != shard_.index) continue;
        return Promised<io::Record>{key,
                                    [pending = std::move(*pending)]() mutable { return std::move(pending).finish(); }};
      }
      if (opened_ < std::ssize(files_)) open_next();
    }
    return std::nullopt;
  }

  void save(CursorState& state) const override {
    state.insert(state.end(), {opened_, std::ssize(files_), std::ssize(open_)});
    for (const auto& [file, scanner] : open_)
      state.insert(state.end(), {file, scanner.offset(), scanner.index(), scanner.file_size()});
  }

 private:
  void open_next() {
    const std::int64_t file = shuffles_ ? permuted(opened_, std::ssize(files_), ~key_) : opened_;
    open_.emplace_back(file, tfrecord::Scanner(files_[file]));
    ++opened_;
  }

  std::vector<std::filesystem::path> files_;
  bool shuffles_;
  std::uint64_t key_;
  Shard shard_;
  std::int64_t opened_;
  std::deque<std::pair<std::int64_t, tfrecord::Scanner>> open_;  // whose turn it is comes first
};

}  // namespace detail

namespace data {

/// The records of the files, such as those of `io::record_files`. The loader's threads check their checksums.
inline Stream<io::Record> records(std::vector<std::filesystem::path> files, const RecordOptions& options = {}) {
  detail::check_at_least("records", "interleave", options.interleave, 1);
  for (const std::filesystem::path& path : files) (void)detail::InputFile(path);  // not hours into an epoch
  return Stream<io::Record>(
      [files = std::move(files), options](const detail::Pass& pass, detail::SavedState& saved) {
        return std::make_unique<detail::RecordCursor>(files, options, pass, saved);
      },
      {.is_shuffled = options.shuffle_files});
}

/// The same, parsed.
inline Stream<io::Example> examples(std::vector<std::filesystem::path> files, const RecordOptions& options = {}) {
  return records(std::move(files), options).map([](io::Record record) { return io::Example(std::move(record)); });
}

}  // namespace data
}  // namespace tensorlab
