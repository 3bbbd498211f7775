// What a step reads and changes on the host. A replay of its CUDA graph runs no host code, so it is valid only while
// all that was read is unchanged, and it has to repeat the changes.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/base/host_observer.hpp"

namespace tensorlab::detail {

class HostState final : public HostObserver {
 public:
  void read(const std::shared_ptr<const void>& owner, const void* place, std::size_t size) override {
    reads_.push_back({owner, place, std::string(static_cast<const char*>(place), size)});
  }

  void write(const std::shared_ptr<const void>& owner, bool& flag, bool reads_first) override {
    Flag& noted_flag = flags_[&flag];
    if (noted_flag.owner.expired()) noted_flag = {owner, reads_first ? std::optional(flag) : std::nullopt};
  }

  void on_replay(const std::shared_ptr<const void>& object, void (*change)(const void*)) override {
    changes_.push_back({object, change});
  }

  void before_replay(const std::shared_ptr<const void>& object, void (*prepare)(const void*)) override {
    preparations_.push_back({object, prepare});
  }

  /// At the end of the step. It forgets the step's own temporaries.
  void finish() {
    modes_ = all_modes;
    std::erase_if(reads_, [](const Read& each) { return each.owner.expired(); });
    std::erase_if(flags_, [](const auto& each) { return each.second.owner.expired(); });
    for (auto& [place, flag] : flags_) flag.after = *place;
  }

  /// Whether the step would do the same again. A graph needs all that it used to be there still.
  [[nodiscard]] bool holds(bool has_graph) const {
    for (const Read& each : reads_) {
      if (each.owner.expired() ? has_graph : std::memcmp(each.place, each.bytes.data(), each.bytes.size()) != 0)
        return false;
    }
    for (const auto& [place, flag] : flags_) {
      if (flag.owner.expired() ? has_graph : flag.before.value_or(*place) != *place) return false;
    }
    return modes_ == all_modes;
  }

  void prepare_replay() const {
    for (const Change& each : preparations_) each.apply(each.object.get());
  }

  /// After a replay, for which `holds` was true.
  void repeat_changes() const {
    for (const auto& [place, flag] : flags_) *place = flag.after;
    for (const Change& each : changes_) each.apply(each.object.get());
  }

 private:
  struct Read {
    std::weak_ptr<const void> owner;
    const void* place;
    std::string bytes;
  };
  struct Flag {
    std::weak_ptr<const void> owner;
    std::optional<bool> before;
    bool after = false;
  };
  struct Change {
    std::shared_ptr<const void> object;
    void (*apply)(const void*);
  };

  std::vector<Read> reads_;
  std::unordered_map<bool*, Flag> flags_;
  std::uint64_t modes_ = 0;
  std::vector<Change> changes_, preparations_;
};

}  // namespace tensorlab::detail
