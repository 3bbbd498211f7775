// The corpus that a run is scored on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/distributed.hpp"
#include "tensorlab/speech/training/corpus_scan.hpp"

namespace tensorlab::detail {

/// Scores of different epochs must be on the same audio. In a job, all ranks make the same calls.
class Validation {
 public:
  /// What every epoch will skip is named now, and once. `manifest` must outlive this.
  Validation(const speech::Manifest& manifest, const ModelSetup& setup, const speech::MessageHandler& say)
      : manifest_(manifest) {
    std::int64_t cache_bytes = 0;
    clips_ = scan_corpus(manifest.utterances, setup, cache_bytes, true);
    const std::int64_t skipped = warn_skipped(say, manifest, clips_, is_skipped);
    if (skipped == std::ssize(clips_))
      fail<FileError>(manifest.path, ": no utterance is usable; ", skipped, " skipped");
    say(message(manifest.path, ": ", count_of(std::ssize(clips_) - skipped, "utterance"), ", ",
                skipped + std::ssize(manifest.unpaired), " skipped"));
    warn_unknown_tokens(say, setup.config.vocabulary, manifest.utterances);
    skipped_at_start_ = skipped;
    for (std::size_t i = 0; i < clips_.size(); ++i) {
      const speech::Utterance& utterance = manifest.utterances[i];
      if (!is_skipped(clips_[i])) files_.try_emplace(utterance.audio, File{&utterance, clips_[i].file});
    }
  }

  [[nodiscard]] std::span<const Clip> clips() const { return clips_; }

  /// Throws if audio that was there at the start has gone or changed. Any other new failure, such as too little memory
  /// for one recording, goes to `say`.
  [[nodiscard]] speech::Evaluation score(const speech::AnyRecognizer& recognizer, const speech::MessageHandler& say) {
    const distributed::Group& group = distributed::world();
    group.together([this] { check_files(); });
    std::vector<std::string> warnings;
    speech::Evaluation evaluation;
    try {
      evaluation = speech::evaluate_together(recognizer, manifest_.utterances,
                                             [&](const std::string& line) { warnings.push_back(line); });
    } catch (const Error&) {
      if (!warnings.empty()) say(warnings.back());
      throw;
    }
    group.together([this] { check_files(); });
    if (evaluation.skipped.utterances > skipped_at_start_) std::ranges::for_each(warnings, say);
    return evaluation;
  }

 private:
  struct File {
    const speech::Utterance* first_utterance;
    FileVersion version;
  };

  static bool is_skipped(const Clip& clip) {
    return clip.defect == Defect::missing || clip.defect == Defect::unreadable;
  }

  void check_files() {
    for (auto& entry : files_) {
      File& file = entry.second;
      require_unchanged(*file.first_utterance, [&] { return file.version.is_current(entry.first); });
    }
  }

  const speech::Manifest& manifest_;
  std::vector<Clip> clips_;
  std::map<std::string, File> files_;
  std::int64_t skipped_at_start_ = 0;
};

}  // namespace tensorlab::detail
