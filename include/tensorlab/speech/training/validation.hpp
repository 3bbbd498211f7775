// The corpus that a run is scored on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/speech/distributed.hpp"
#include "tensorlab/speech/training/survey.hpp"

namespace tensorlab::detail {

/// Scores of different epochs must be on the same audio. In a job, all ranks make the same calls.
class Validation {
 public:
  /// What every epoch will skip is named now, and once. `manifest` must outlive this.
  Validation(const speech::Manifest& manifest, const ModelPlan& plan, const speech::MessageHandler& say)
      : manifest_(manifest) {
    std::int64_t cache_bytes = 0;
    clips_ = survey(manifest.utterances, plan, cache_bytes, true);
    const std::int64_t skipped = warn_skipped(say, manifest, clips_, is_skipped);
    if (skipped == std::ssize(clips_))
      fail<FileError>(manifest.path, ": no utterance is usable; ", skipped, " skipped");
    say(message(manifest.path, ": ", count_of(std::ssize(clips_) - skipped, "utterance"), ", ",
                skipped + std::ssize(manifest.unpaired), " skipped"));
    warn_unknown_tokens(say, plan.config.vocabulary, manifest.utterances);
    // A recording that is too long to learn from is scored, but has not been decoded yet.
    most_skipped_ = skipped + std::ranges::count(clips_, Defect::too_long, &Clip::defect);
  }

  [[nodiscard]] std::span<const Clip> clips() const { return clips_; }

  /// Throws if audio that was there at the start has gone or changed.
  [[nodiscard]] speech::Evaluation score(const speech::AnyRecognizer& recognizer) const {
    const distributed::Group& group = distributed::world();
    group.together([this] { check_files(); });
    speech::Evaluation evaluation = speech::evaluate_together(recognizer, manifest_.utterances);
    group.together([&, this] {
      check_files();
      if (evaluation.skipped.utterances <= most_skipped_) return;
      fail<FileError>(manifest_.path, ": ", count_of(evaluation.skipped.utterances - most_skipped_, "utterance"),
                      " that could be read when the run started could not be scored");
    });
    return evaluation;
  }

 private:
  static bool is_skipped(const Clip& clip) {
    return clip.defect == Defect::missing || clip.defect == Defect::unreadable;
  }

  void check_files() const {
    const std::string* checked = nullptr;
    for (std::size_t i = 0; i < clips_.size(); ++i) {
      const speech::Utterance& utterance = manifest_.utterances[i];
      if (is_skipped(clips_[i]) || (checked != nullptr && *checked == utterance.audio)) continue;
      require_unchanged(utterance, [&, this] { return clips_[i].file.is_current(utterance.audio); });
      checked = &utterance.audio;
    }
  }

  const speech::Manifest& manifest_;
  std::vector<Clip> clips_;
  std::int64_t most_skipped_ = 0;
};

}  // namespace tensorlab::detail
