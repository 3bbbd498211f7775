// What a profiler saw, as tables and as a trace.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "tensorlab/base/activity.hpp"
#include "tensorlab/base/numbers.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/table.hpp"
#include "tensorlab/io/json.hpp"

namespace tensorlab {

/// What `Profiler::stop` gives. Times are in seconds.
struct Profile {
  using Kind = detail::Activity::Kind;  ///< An enum of `kernel`, `transfer` and `range`.

  struct Event {
    Kind kind;
    std::string name;  ///< "Conv", "Conv backward", "Cpu to Cuda<0>", or that of a ProfileRange.
    std::string device, dtype;
    int thread = 0;                 ///< Of the host, numbered as they appear; -1 for a card's own time.
    double start = 0, seconds = 0;  ///< Since the profiler started.
    std::int64_t bytes = 0;  ///< That a transfer moved, or that were allocated for a kernel's results and workspace.
    double flops = 0;
  };

  struct Total {
    std::string name, device;
    std::int64_t calls = 0;
    double seconds = 0;
    std::int64_t bytes = 0;
    double flops = 0;
  };

  std::vector<Event> events;
  double seconds = 0;
  std::int64_t dropped_events = 0;  ///< Those beyond the profiler's `max_events`.

  /// For each name and device, the slowest first.
  [[nodiscard]] std::vector<Total> totals(Kind kind) const;

  /// Tables of the ops, the transfers and the ranges.
  [[nodiscard]] std::string string() const;

  /// JSON for ui.perfetto.dev and chrome://tracing, with a track for each thread and card.
  [[nodiscard]] std::string chrome_trace() const;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::vector<Profile::Total> Profile::totals(Kind kind) const {
  std::map<std::pair<std::string, std::string>, Total> sums;
  for (const Event& event : events) {
    if (event.kind != kind) continue;
    Total& total = sums.try_emplace({event.name, event.device}, Total{event.name, event.device}).first->second;
    ++total.calls;
    total.seconds += event.seconds;
    total.bytes += event.bytes;
    total.flops += event.flops;
  }
  std::vector<Total> sorted;
  for (const auto& [key, total] : sums) {
    sorted.insert(std::ranges::upper_bound(sorted, total.seconds, std::greater(), &Total::seconds), total);
  }
  return sorted;
}

TENSORLAB_COMPILED std::string Profile::string() const {
  using detail::fixed;
  std::vector<std::vector<std::string>> rows;
  for (const auto& [kind, title, bytes] :
       {std::tuple(Kind::kernel, "op", "allocated"), std::tuple(Kind::transfer, "transfer", "moved"),
        std::tuple(Kind::range, "range", "")}) {
    const std::vector<Total> all = totals(kind);
    if (!all.empty() && !rows.empty()) rows.emplace_back();
    if (!all.empty())
      rows.push_back({title, "device", "calls", "ms", "share", bytes, kind == Kind::kernel ? "GFLOP/s" : ""});
    for (const Total& total : all) {
      rows.push_back({total.name, total.device, detail::with_commas(total.calls), fixed(1000 * total.seconds, 2),
                      fixed(100 * total.seconds / seconds, 1) + '%',
                      kind == Kind::range ? "" : detail::bytes_text(total.bytes),
                      total.flops > 0 && total.seconds > 0 ? fixed(total.flops / total.seconds / 1e9, 1) : ""});
    }
  }
  return detail::message(
      detail::text_table(rows, 2), fixed(1000 * seconds, 2), " ms in all",
      totals(Kind::transfer).empty() ? "; no transfers between devices" : "",
      dropped_events > 0 ? detail::message("; ", dropped_events, " later events were not kept") : "");
}

TENSORLAB_COMPILED std::string Profile::chrome_trace() const {
  using detail::Json;
  std::map<std::string, std::size_t> tracks;
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  const auto put = [&](const Json& json) { (text += text.back() == '[' ? "\n" : ",\n") += json.string(); };
  for (const Event& event : events) {
    const std::string track = event.thread < 0 ? event.device : detail::message("thread ", event.thread);
    const auto [place, is_new] = tracks.try_emplace(track, tracks.size() + 1);
    const auto on_track = [id = place->second](const std::string& name, const char* phase) {
      return Json::object().add("name", name).add("ph", phase).add("pid", 1).add("tid", id);
    };
    if (is_new) put(on_track("thread_name", "M").add("args", Json::object().add("name", track)));
    Json details = Json::object();
    details.add("device", event.device).add("dtype", event.dtype).add("bytes", event.bytes).add("flops", event.flops);
    const char* category = event.kind == Kind::kernel ? "op" : event.kind == Kind::transfer ? "transfer" : "range";
    put(on_track(event.name, "X")
            .add("cat", category)
            .add("ts", 1e6 * event.start)
            .add("dur", 1e6 * event.seconds)
            .add("args", details));
  }
  return text + "\n]}\n";
}
#endif

}  // namespace tensorlab
