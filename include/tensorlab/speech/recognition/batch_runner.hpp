// Takes recordings through a model: short ones in batches, long ones in chunks. A bad one does not stop the others.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/host_rows.hpp"
#include "tensorlab/speech/recognition/batches.hpp"
#include "tensorlab/speech/recognition/callbacks.hpp"
#include "tensorlab/speech/recognition/chunks.hpp"
#include "tensorlab/speech/recognition/result.hpp"

namespace tensorlab::detail {

class BatchRunner {
 public:
  BatchRunner(const speech::AcousticModel& model, const Chunking& chunking, const speech::BatchOptions& batch,
              RunHandlers handlers = {})
      : BatchRunner(model, chunking, batch, std::move(handlers), model.limits()) {}

  std::vector<RecordingResult> run(std::size_t count, const OpenRecording& open, const DecodeRecording& decode) const {
    std::vector<RecordingResult> results;
    while (results.size() < count) {
      std::vector<Item> items = read_group(results.size(), count, open);
      run_batches(items, decode);
      for (Item& item : items) {
        if (item.is_long) finish_long(item, decode);
        announce(item);
        results.push_back(std::move(item.result));
      }
    }
    return results;
  }

 private:
  struct Item {
    std::size_t index = 0;
    Recording recording;
    bool is_long = false;
    std::vector<Tensor<float>> logits;  // of a short one's segments
    std::size_t segments_left = 0;
    std::vector<std::size_t> doubtful;  // the segments that have sound without words
    RecordingResult result;
    double expected_seconds = 0;
    double seconds_told = 0;  // to `on_progress`
    bool is_announced = false;
  };

  BatchRunner(const speech::AcousticModel& model, const Chunking& chunking, const speech::BatchOptions& batch,
              RunHandlers handlers, const speech::SampleLimits& limits)
      : model_(model), chunking_(chunking.within(limits.clip)), batch_(batch), handlers_(std::move(handlers)) {
    batch_.max_frames = std::clamp<std::int64_t>(limits.batch / samples_in_10_ms(), 1, batch.max_frames);
  }

  [[nodiscard]] std::int64_t samples_in_10_ms() const { return ceil_div(model_.sample_rate(), 100); }

  /// Audio for a few batches: enough to sort by length, and little beside the activations of one.
  std::vector<Item> read_group(std::size_t first, std::size_t count, const OpenRecording& open) const {
    constexpr std::size_t most_recordings = 128;
    constexpr std::int64_t batches = 8;
    std::vector<Item> items(std::min(most_recordings, count - first));
    std::atomic<std::size_t> next{0};
    std::atomic<std::int64_t> samples{0};
    for_each_item(items.size(), [&, this](std::size_t) {
      if (samples / samples_in_10_ms() / batches >= batch_.max_frames) return;
      const std::size_t i = next++;
      prepare(items[i], first + i, open);
      samples += items[i].recording.length();
    });
    items.resize(next);
    return items;
  }

  template <class F>
  static void attempt(Item& item, const F& f) {
    item.result.attempt(item.recording.name, f);
  }

  [[nodiscard]] double seconds_read(const Item& item) const {
    return static_cast<double>(item.recording.length()) / model_.sample_rate();
  }

  void advance_to(Item& item, double seconds) const {
    if (handlers_.on_progress && seconds > item.seconds_told)
      handlers_.on_progress(seconds - std::exchange(item.seconds_told, seconds));
  }

  /// Tells of a recording that is finished or has failed, once. What is left of one that failed counts as done.
  void announce(Item& item) const {
    if (std::exchange(item.is_announced, true)) return;
    advance_to(item, item.result.failure ? item.expected_seconds : item.result.transcript.seconds);
    if (handlers_.on_result) handlers_.on_result(item.index, item.result.transcript);
  }

  void finish(Item& item, const DecodeRecording& decode, const LogitsFeed& feed) const {
    attempt(item, [&, this] {
      speech::Transcript& transcript = item.result.transcript = decode(item.index, feed);
      transcript.seconds = seconds_read(item);
      transcript.truncated = item.recording.truncated();
    });
    item.recording = {};
    item.logits.clear();
  }

  void prepare(Item& item, std::size_t index, const OpenRecording& open) const {
    item.index = index;
    attempt(item, [&, this] {
      item.recording = open(index);
      item.expected_seconds = item.recording.expected_seconds;
      item.is_long = item.expected_seconds * model_.sample_rate() > static_cast<double>(chunking_.samples()) ||
                     !item.recording.read_whole(chunking_.samples());
    });
  }

  void finish_long(Item& item, const DecodeRecording& decode) const {
    finish(item, decode, [&, this](const LogitsSink& sink) {
      std::int64_t done = 0;
      const auto count = [&, this](std::int64_t frames) {
        done += frames;
        advance_to(item, std::min(static_cast<double>(done) * model_.frame_seconds(), seconds_read(item)));
      };
      const auto push = [&](const Tensor<float>& logits) {
        sink.push(logits);
        count(logits.size(0));
      };
      const auto pause = [&](std::int64_t frames) {
        sink.pause(frames);
        count(frames);
      };
      chunking_.run(item.recording, {push, pause});
    });
  }

  void finish_short(Item& item, const DecodeRecording& decode) const {
    finish(item, decode, [&, this](const LogitsSink& sink) {
      Timeline timeline(sink, model_.frame_samples());
      for (std::size_t i = 0; i < item.logits.size(); ++i) {
        timeline.start(item.recording.segments()[i]);
        if (item.logits[i].defined()) timeline.push(item.logits[i]);
      }
    });
  }

  [[nodiscard]] bool is_at_risk(const Item& item) const {
    return PhraseRunner::is_at_risk(model_, item.recording.length());
  }

  static void find_doubtful_segments(Item& item, const PhraseRunner& phrases) {
    attempt(item, [&] {
      for (std::size_t i = 0; i < item.logits.size(); ++i) {
        if (item.logits[i].defined() && phrases.passes_over(item.recording.segments()[i].samples, item.logits[i]))
          item.doubtful.push_back(i);
      }
    });
  }

  /// A recording in which the model has passed over speech goes through it again, as a long one does. Other sound, such
  /// as applause, is no reason to cut its sentences.
  void finish_doubtful(Item& item, const PhraseRunner& phrases, const DecodeRecording& decode) const {
    attempt(item, [&] {
      item.is_long = std::ranges::any_of(item.doubtful, [&](std::size_t i) {
        return phrases.gains_words(item.recording.segments()[i].samples, item.logits[i]);
      });
    });
    if (!item.is_long && !item.result.failure) finish_short(item, decode);
  }

  /// A batch that does not fit in memory is tried again one by one.
  void run_batches(std::vector<Item>& items, const DecodeRecording& decode) const {
    std::vector<std::pair<Item*, std::size_t>> owners;  // of each clip, with the index of its segment
    std::vector<speech::Samples> clips;
    std::vector<std::int64_t> lengths;
    for (Item& item : items) {
      if (item.is_long || item.result.failure) continue;
      item.logits.resize(item.recording.segments().size());
      for (std::size_t i = 0; i < item.logits.size(); ++i) {
        if (item.recording.segments()[i].samples.empty()) continue;
        owners.emplace_back(&item, i);
        lengths.push_back(std::ssize(clips.emplace_back(item.recording.segments()[i].samples)));
        ++item.segments_left;
      }
      if (item.segments_left == 0) finish_short(item, decode);
    }
    std::optional<PhraseRunner> phrases;
    for (std::vector<Batch> waiting = group_by_length(lengths, model_.sample_rate(), batch_); !waiting.empty();) {
      const Batch batch = std::move(waiting.back());
      waiting.pop_back();
      std::vector<Tensor<float>> rows;
      const auto run = [&, this] {
        std::vector<speech::Samples> chosen;
        for (const std::size_t i : batch) chosen.push_back(clips[i]);
        rows = model_.outputs(chosen);
      };
      try {
        batch.size() == 1 ? attempt(*owners[batch[0]].first, run) : run();
      } catch (const OutOfMemory&) {
        for (const std::size_t i : batch) waiting.push_back({i});
      }
      std::vector<Item*> complete;
      for (std::size_t b = 0; b < rows.size(); ++b) {
        const auto [item, segment] = owners[batch.at(b)];
        item->logits[segment] = rows[b];
        if (--item->segments_left == 0) complete.push_back(item);
      }
      if (!phrases && std::ranges::any_of(complete, [this](const Item* item) { return is_at_risk(*item); }))
        phrases.emplace(model_, chunking_.samples());
      for_each_item(complete.size(), [&, this](std::size_t i) {
        Item& item = *complete[i];
        if (phrases && is_at_risk(item)) find_doubtful_segments(item, *phrases);
        if (item.doubtful.empty() && !item.result.failure) finish_short(item, decode);
      });
      for (Item* item : complete) {
        if (!item->doubtful.empty()) finish_doubtful(*item, *phrases, decode);
        if (!item->is_long) announce(*item);
      }
    }
  }

  const speech::AcousticModel& model_;
  Chunking chunking_;
  speech::BatchOptions batch_;
  RunHandlers handlers_;
};

}  // namespace tensorlab::detail
