// From audio files to features, on all threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/features.hpp"
#include "tensorlab/speech/manifest.hpp"
#include "tensorlab/speech/options.hpp"

namespace tensorlab::detail {

struct Clip {
  Tensor<float> features;  ///< [frames, bins]; undefined if there is an error.
  double seconds = 0;
  bool truncated = false;
  std::string error;  ///< Starts with the file's name.
  std::string name;   ///< For messages: the file, or its line in a manifest.
};

inline Clip read_clip(const std::filesystem::path& path, const speech::LogMel& log_mel) {
  Clip clip;
  clip.name = path.string();
  try {
    const io::Audio audio = io::read_audio(path, {.sample_rate = log_mel.options().sample_rate, .channel = {}});
    clip.features = log_mel(audio.samples);
    clip.seconds = audio.seconds();
    clip.truncated = audio.truncated;
  } catch (const FileError& error) {
    clip.error = error.what();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    clip.error = message(path, ": ", error.what());
  }
  return clip;
}

/// Calls `f(i)` for each i below `count`. Threads take one item at a time, since files differ much in cost.
template <class F>
void for_each_file(std::int64_t count, const F& f) {
  std::atomic<std::int64_t> next{0};
  const auto threads = static_cast<int>(std::clamp<std::int64_t>(count, 1, get_num_threads()));
  cpu::parallel_parts(threads, threads, [&](int, std::int64_t, std::int64_t) {
    for (std::int64_t i = next++; i < count; i = next++) f(i);
  });
}

/// Here a truncated file is an error too, since its transcript no longer fits it.
inline std::vector<Clip> read_clips(std::span<const speech::Utterance> utterances, const speech::LogMel& log_mel) {
  std::vector<Clip> clips(utterances.size());
  for_each_file(std::ssize(utterances), [&](std::int64_t i) {
    Clip& clip = clips[i] = read_clip(utterances[i].audio, log_mel);
    if (clip.truncated) {
      clip.error = message(clip.name, ": is cut short after ", clip.seconds, " s");
      clip.features = {};
    }
    clip.name = message(utterances[i].source, " (", clip.name, ')');
  });
  return clips;
}

inline void warn_skipped(const speech::MessageHandler& warn, const speech::Utterance& utterance,
                         const std::string& cause) {
  if (warn) warn(message(utterance.source, ": ", cause, "; skipped"));
}

/// The rate that most files have, judged from about a hundred of them. Of equally common rates, the lowest.
inline int commonest_sample_rate(std::span<const speech::Utterance> utterances) {
  const std::size_t step = std::max<std::size_t>(utterances.size() / 100, 1);
  std::map<int, int> counts;
  for (std::size_t i = 0; i < utterances.size(); i += counts.empty() ? 1 : step) {
    try {
      if (const int rate = io::audio_info(utterances[i].audio).sample_rate; is_sample_rate(rate)) ++counts[rate];
    } catch (const FileError&) {
      continue;  // it is reported when it is read
    }
  }
  if (counts.empty()) return speech::LogMelOptions{}.sample_rate;
  return std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
}

}  // namespace tensorlab::detail
