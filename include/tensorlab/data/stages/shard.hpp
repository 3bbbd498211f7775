// Shards of a stream whose order changes between epochs. They are cut at the sources, before any shuffle, so that an
// item stays in its shard for every epoch and seed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tensorlab/data/stages/order.hpp"

namespace tensorlab::detail {

/// With `drop_last` it walks all shards side by side, to end with the shortest. Its input must drop nothing.
template <class Item>
class SourceShardCursor final : public Cursor<Item> {
 public:
  /// A position that was saved by a StrideCursor goes on with one, to the end of that epoch.
  static CursorPointer<Item> open(const OpenCursor<Item>& input, Shard own, bool drop_last, const Pass& pass,
                                  SavedState& saved) {
    if (SavedState(saved).take_or(mark) != mark)
      return std::make_unique<StrideCursor<Item>>(input, own.index, own.count, INT64_MAX, drop_last, pass, saved);
    (void)saved.take();
    auto cursor = std::make_unique<SourceShardCursor>();
    for (std::int64_t index = drop_last ? 0 : own.index; index < (drop_last ? own.count : own.index + 1); ++index) {
      if (index == own.index) cursor->own_ = cursor->shards_.size();
      Pass of_shard = pass;
      of_shard.shard = {index + own.count * pass.shard.index, own.count * pass.shard.count};
      cursor->shards_.push_back(input(of_shard, saved));
    }
    return cursor;
  }

  std::optional<Promised<Item>> next() override {
    std::optional<Promised<Item>> chosen;
    for (std::size_t i = 0; i < shards_.size(); ++i) {
      auto promised = shards_[i]->next();
      if (!promised) return std::nullopt;
      if (i == own_) chosen = std::move(promised);
    }
    return chosen;
  }

  void save(CursorState& state) const override {
    state.push_back(mark);
    for (const auto& shard : shards_) shard->save(state);
  }

 private:
  static constexpr std::int64_t mark = INT64_MAX;

  std::vector<CursorPointer<Item>> shards_;
  std::size_t own_ = 0;
};

/// For a source that knows nothing of shards: the one that `pass` asks for.
template <class Item>
CursorPointer<Item> shard_of_source(CursorPointer<Item> source, const Pass& pass) {
  if (pass.shard.count == 1) return source;
  return std::make_unique<DealCursor<Item>>(std::move(source), pass.shard.index, pass.shard.count);
}

}  // namespace tensorlab::detail
