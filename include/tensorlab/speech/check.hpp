// What a corpus holds, and what in it a model could not learn from.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/speech/manifest.hpp"
#include "tensorlab/speech/training/corpus_scan.hpp"

namespace tensorlab::speech {

/// Why training would skip an utterance.
struct CorpusProblem {
  /// "missing", "unreadable", "too long", "too short", "unknown tokens", "silent" or "unpaired".
  std::string kind;
  std::string message;  ///< With the manifest's line.
};

/// What `check_corpus` gives.
struct CorpusReport {
  /// Bar i of the histogram counts the lengths from edge i to below edge i + 1, in seconds.
  static constexpr auto edges = std::to_array<double>({0, 1, 2, 4, 6, 8, 12, 16, 20, 30, 60, max_utterance_seconds});

  std::filesystem::path path;
  std::string format;
  ModelConfig model;  ///< That the utterances were fitted to.
  std::int64_t utterances = 0;
  std::int64_t usable = 0;
  std::int64_t empty_transcripts = 0;
  double seconds = 0;  ///< Of all that could be decoded, as are the next three.
  std::array<std::int64_t, edges.size() - 1> histogram{};
  std::map<int, std::int64_t> sample_rates;
  std::map<int, std::int64_t> channels;
  double usable_seconds = 0;
  std::map<std::string, std::int64_t> tokens;          ///< How often each is in the transcripts.
  std::map<std::string, std::int64_t> unknown_tokens;  ///< Those that a given vocabulary lacks.
  std::vector<CorpusProblem> problems;
  std::string missing_files;  ///< If many are missing, one line about all of them.

  /// For people: every problem on a line of its own, but `missing_files` for many missing ones; and then the summary.
  [[nodiscard]] std::string string() const;

  /// One line of JSON.
  [[nodiscard]] std::string json() const;

 private:
  /// "'a' (3), 'b' (1)".
  template <class Key>
  static std::string counted(const std::map<Key, std::int64_t>& counts, const char* before, const char* after,
                             bool rarest_first) {
    constexpr std::size_t most = 20;
    std::vector<std::pair<Key, std::int64_t>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, {},
                             [=](const auto& entry) { return rarest_first ? entry.second : -entry.second; });
    std::string text = sorted.empty() ? "none" : "";
    for (std::size_t i = 0; i < std::min(sorted.size(), most); ++i) {
      text += detail::message(i == 0 ? "" : ", ", before, sorted[i].first, after, " (", sorted[i].second, ')');
    }
    return detail::printable(sorted.size() > most ? detail::message(text, " and ", sorted.size() - most, " more")
                                                  : text);
  }

  [[nodiscard]] std::string bars() const;
};

/// Decodes all of a corpus's audio, on all threads, and judges each utterance as training with `model` would.
CorpusReport check_corpus(const std::filesystem::path& path, const ModelOptions& model = {},
                          const ManifestOptions& options = {}, const Catalog& catalog = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::string CorpusReport::string() const {
  using detail::count_of, detail::fixed, detail::message, detail::printable;
  std::string text;
  std::map<std::string, std::int64_t> kinds;
  for (const CorpusProblem& problem : problems) {
    if (missing_files.empty() || problem.kind != "missing") text += printable(problem.message) + '\n';
    ++kinds[problem.kind];
  }
  if (!missing_files.empty()) text += printable(missing_files) + '\n';
  text += message(problems.empty() ? "" : "\n", printable(path.native()), " (", format,
                  "): ", count_of(utterances, "utterance"), ", ", fixed(seconds / 3600, 2), " hours (",
                  detail::clock_time(seconds), ")\n");
  text += message("usable: ", usable, " (", detail::clock_time(usable_seconds), ") by ", model.name, ", which gives ",
                  static_cast<double>(model.features.sample_rate) / static_cast<double>(model.frame_samples()),
                  " frames a second\n");
  text += message("problems: ", counted(kinds, "", "", false),
                  kinds.contains("too short") ? detail::hint_for_short_clips(model) : "", '\n');
  text += message("sample rates: ", counted(sample_rates, "", " Hz", false), '\n');
  text += message("channels: ", counted(channels, "", "", false), '\n');
  if (empty_transcripts > 0) text += message("empty transcripts: ", empty_transcripts, '\n');
  const std::string noun = detail::token_noun(model.vocabulary.kind());
  text += message(count_of(std::ssize(tokens), "different " + noun), "; the rarest: ", counted(tokens, "'", "'", true),
                  '\n');
  text += message("unknown ", noun, "s: ", counted(unknown_tokens, "'", "'", false), "\nlengths:");
  return text + bars();
}

TENSORLAB_COMPILED std::string CorpusReport::json() const {
  using detail::Json;
  const auto object = [](const auto& counts) {
    Json json = Json::object();
    for (const auto& [key, count] : counts) json.add(detail::message(key), count);
    return json;
  };
  std::vector<Json> listed;
  for (const CorpusProblem& problem : problems) {
    listed.emplace_back(Json::object()).add("kind", problem.kind).add("message", problem.message);
  }
  Json root = Json::object();
  root.add("format", format).add("model", model.name).add("utterances", utterances).add("usable", usable);
  root.add("hours", seconds / 3600)
      .add("usable_hours", usable_seconds / 3600)
      .add("empty_transcripts", empty_transcripts);
  root.add("histogram_edges", Json::array(edges)).add("histogram", Json::array(histogram));
  root.add("sample_rates", object(sample_rates)).add("channels", object(channels)).add("tokens", object(tokens));
  root.add("unknown_tokens", object(unknown_tokens)).add("problems", Json::array(listed));
  return detail::printable_json(root);
}

TENSORLAB_COMPILED std::string CorpusReport::bars() const {
  const std::int64_t tallest = std::ranges::max(histogram);
  std::size_t first = 0, last = histogram.size();
  while (first < last && histogram[first] == 0) ++first;
  while (first < last && histogram[last - 1] == 0) --last;
  std::string text = tallest == 0 ? " none" : "";
  for (std::size_t i = first; i < last; ++i) {
    std::array<char, 64> label{};
    std::snprintf(label.data(), label.size(), "\n%5g to %3g s %8lld ", edges[i], edges[i + 1],
                  static_cast<long long>(histogram[i]));
    text.append(label.data()).append(detail::ceil_div(40 * histogram[i], tallest), '#');
  }
  return text;
}

TENSORLAB_COMPILED CorpusReport check_corpus(const std::filesystem::path& path, const ModelOptions& model,
                                             const ManifestOptions& options, const Catalog& catalog) {
  const Manifest manifest = read_manifest(path, options);
  const detail::ModelSetup setup({.manifests = options, .model = model}, {&manifest, 1}, catalog);
  const Vocabulary& vocabulary = setup.config.vocabulary;
  std::int64_t cache_bytes = 0;
  const std::vector<detail::Clip> clips = detail::scan_corpus(manifest.utterances, setup, cache_bytes);

  CorpusReport report{.path = path, .format = manifest.format, .model = setup.config, .utterances = std::ssize(clips)};
  for (std::size_t i = 0; i < clips.size(); ++i) {
    const detail::Clip& clip = clips[i];
    const Utterance& utterance = manifest.utterances[i];
    const auto tokens = vocabulary.split(utterance.text);
    report.empty_transcripts += tokens.empty() ? 1 : 0;
    for (const std::string& token : tokens) {
      ++report.tokens[token];
      if (!setup.takes_tokens_from_corpus && !vocabulary.find(token)) ++report.unknown_tokens[token];
    }
    const double seconds = clip.seconds;
    if (clip.defect == detail::Defect::none) {
      ++report.usable;
      report.usable_seconds += seconds;
    } else {
      report.problems.push_back({to_string(clip.defect), detail::message(utterance.source, ": ", clip.cause)});
    }
    if (clip.info.channels == 0) continue;
    report.seconds += seconds;
    ++report.sample_rates[clip.info.sample_rate];
    ++report.channels[clip.info.channels];
    const auto& edges = CorpusReport::edges;
    ++report.histogram[std::upper_bound(edges.begin() + 1, edges.end() - 1, seconds) - edges.begin() - 1];
  }
  for (const std::string& line : manifest.unpaired) report.problems.push_back({"unpaired", line});
  report.missing_files = detail::missing_files(manifest.utterances, clips).summary();
  return report;
}
#endif

}  // namespace tensorlab::speech
