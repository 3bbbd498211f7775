// One message in place of many, for a corpus whose recordings are not where its manifest says.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "tensorlab/base/numbers.hpp"
#include "tensorlab/base/option_name.hpp"
#include "tensorlab/speech/utterance.hpp"

namespace tensorlab::detail {

/// Print `summary()` unless it is empty, and leave out the messages about the utterances that it `covers`.
class MissingFiles {
 public:
  explicit MissingFiles(std::span<const speech::Utterance> utterances) {
    constexpr std::int64_t most_to_list = 5;
    const speech::Utterance* first = nullptr;
    std::int64_t affected = 0;
    for (const speech::Utterance& utterance : utterances) {
      // Only a manifest's paths can start from another folder.
      if (!utterance.source.file || !(covers(utterance) || is_missing(utterance.audio))) continue;
      if (++affected == 1) first = &utterance;
      paths_.insert(utterance.audio);
    }
    if (first == nullptr || (affected <= most_to_list && affected < std::ssize(utterances))) {
      paths_.clear();
      return;
    }
    summary_ =
        message(first->source, ": ", first->audio,
                paths_.size() > 1 ? message(" and ", count_of(std::ssize(paths_) - 1, "more file"), " are") : " is",
                " missing, for ", affected, " of ", count_of(std::ssize(utterances), "utterance"),
                "; if the paths start from another folder, name it with ", option_name("ManifestOptions::audio_root"));
  }

  /// Empty if few are missing.
  [[nodiscard]] const std::string& summary() const { return summary_; }
  [[nodiscard]] bool covers(const speech::Utterance& utterance) const { return paths_.contains(utterance.audio); }

  /// A file that may not be looked at is not missing.
  static bool is_missing(const std::filesystem::path& path) {
    std::error_code ignored;
    return status(path, ignored).type() == std::filesystem::file_type::not_found;
  }

 private:
  std::set<std::string> paths_;
  std::string summary_;
};

}  // namespace tensorlab::detail
