// What the headers of a few recordings say of the corpora, before any audio is decoded.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "tensorlab/speech/options.hpp"
#include "tensorlab/speech/recipe.hpp"
#include "tensorlab/speech/recognition/recording.hpp"

namespace tensorlab::detail {

struct AudioHeader {
  const speech::Utterance* utterance;
  int sample_rate;
  double seconds;
};

/// How the labels of some utterances fit a model's frames.
struct LabelFit {
  std::int64_t utterances = 0, misfits = 0;

  [[nodiscard]] bool is_enough() const { return 20 * misfits <= utterances; }
};

struct CorpusSample {
  std::vector<AudioHeader> headers;  ///< Of about a hundred recordings of each corpus.
  double utterances = 0;             ///< In an epoch, as is the next.
  double seconds = 0;

  /// A manifest that `weighted` lacks has the weight 1.
  CorpusSample(std::span<const speech::Manifest> manifests, std::span<const speech::WeightedManifest> weighted) {
    for (std::size_t i = 0; i < manifests.size(); ++i) add(manifests[i], i < weighted.size() ? weighted[i].weight : 1);
  }

  /// Of equally common rates, the lowest. Above 16 kHz, mel bins would go to sounds that say little about words.
  [[nodiscard]] int usual_sample_rate() const {
    constexpr int highest = 16000;
    std::map<int, int> counts{{highest, 0}};
    for (const AudioHeader& header : headers) ++counts[std::min(header.sample_rate, highest)];
    return std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
  }

  [[nodiscard]] speech::RunSize run_size(const speech::TrainOptions& options) const {
    const double steps = std::max({utterances / static_cast<double>(options.batch.size),
                                   100 * seconds / static_cast<double>(options.batch.max_frames), 1.0});
    return {seconds / 3600, std::llround(std::ceil(steps)),
            options.epochs > 0 ? std::optional(options.epochs) : std::nullopt, options.model.init.has_value(),
            !options.model.init || options.model.new_vocabulary};
  }

 private:
  void add(const speech::Manifest& manifest, double weight) {
    constexpr double longest = 600;  // a header may claim anything
    const std::size_t first = headers.size(), count = manifest.utterances.size();
    double sum = 0;
    for (std::size_t i = 0; i < count; i += headers.size() == first ? 1 : count / 100 + 1) {
      const speech::Utterance& utterance = manifest.utterances[i];
      try {
        const io::AudioReader reader = open_utterance(utterance, std::nullopt);
        if (!is_sample_rate(reader.sample_rate())) continue;
        headers.push_back({&utterance, reader.sample_rate(), std::min(reader.expected_seconds(), longest)});
        sum += headers.back().seconds;
      } catch (const FileError&) {
        continue;  // it is reported when it is read
      }
    }
    utterances += weight * static_cast<double>(count);
    if (headers.size() > first)
      seconds += weight * sum * static_cast<double>(count) / static_cast<double>(headers.size() - first);
  }
};

}  // namespace tensorlab::detail
