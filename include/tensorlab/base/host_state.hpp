// What a step reads and changes on the host. A replay of its CUDA graph runs no host code, so it is valid only while
// all that was read is unchanged, and it has to repeat the changes.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tensorlab::detail {

class HostState {
 public:
  /// That of the step which `train::graphed` is running on this thread, if any.
  static inline thread_local HostState* noted = nullptr;

  /// For a module of any type that goes from training to evaluation, or back. Two such changes cancel out.
  static void note_mode_change(const void* module) {
    const std::uint64_t bits = reinterpret_cast<std::uintptr_t>(module) * std::uint64_t{0x9E3779B97F4A7C15};
    all_modes ^= (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9;
  }

  /// The step depends on these bytes, which are there as long as `owner`.
  void read(std::weak_ptr<const void> owner, const void* place, std::size_t size) {
    reads_.push_back({std::move(owner), place, std::string(static_cast<const char*>(place), size)});
  }

  /// The step is about to set `flag`, and with `reads_first` it depends on the old value.
  void write(std::weak_ptr<const void> owner, bool& flag, bool reads_first) {
    Flag& noted_flag = flags_[&flag];
    if (noted_flag.owner.expired()) noted_flag = {std::move(owner), reads_first ? std::optional(flag) : std::nullopt};
  }

  void on_replay(std::function<void()> change) { changes_.push_back(std::move(change)); }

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

  /// After a replay, for which `holds` was true.
  void repeat_changes() const {
    for (const auto& [place, flag] : flags_) *place = flag.after;
    for (const auto& change : changes_) change();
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

  static inline std::atomic<std::uint64_t> all_modes{0};

  std::vector<Read> reads_;
  std::unordered_map<bool*, Flag> flags_;
  std::uint64_t modes_ = 0;
  std::vector<std::function<void()>> changes_;
};

/// A member of an object whose settings a graph would hold fixed. It tells graphs how long that object is there.
class GraphWatch {
 public:
  GraphWatch() = default;
  // NOLINTNEXTLINE(bugprone-exception-escape): it allocates one byte, and moving a layer should not throw
  GraphWatch(const GraphWatch& /*other*/) noexcept {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): the object stays where it is
  GraphWatch& operator=(const GraphWatch& /*other*/) noexcept { return *this; }
  ~GraphWatch() = default;

  /// For the object that this is a member of, or for a part of it.
  template <class Settings>
  void read(const Settings& settings) const {
    if (HostState::noted != nullptr) HostState::noted->read(lifetime_, &settings, sizeof(Settings));
  }

  void write(bool& flag, bool reads_first) const {
    if (HostState::noted != nullptr) HostState::noted->write(lifetime_, flag, reads_first);
  }

 private:
  std::shared_ptr<const char> lifetime_ = std::make_shared<char>();
};

}  // namespace tensorlab::detail
