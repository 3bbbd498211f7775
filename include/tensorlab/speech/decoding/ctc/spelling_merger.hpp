// Joins the prefixes that cut one text into different subwords.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensorlab/speech/decoding/lm/ngram_tables.hpp"
#include "tensorlab/speech/decoding/log_probs.hpp"
#include "tensorlab/speech/text/alphabet.hpp"

namespace tensorlab::detail {

/// " c", "at", " sat" and " cat", " sat" have the same letters and the same last token, and so the same future. The
/// likelier takes the paths of the other. Otherwise the ways to cut a few early words would fill the beam.
class SpellingMerger {
 public:
  explicit SpellingMerger(const Alphabet& alphabet) : alphabet_(alphabet) {}

  /// Call it for each node of the tree of prefixes, in the order of their numbers. A known one is passed over.
  void add(std::int32_t node, std::int32_t parent, std::int32_t label) {
    if (node == std::ssize(spellings_)) spellings_.push_back(extended(spellings_[parent], label));
  }

  /// Call it once for each frame, with the beam search's entries.
  template <class Entry>
  void merge(std::vector<Entry>& entries) {
    ++frames_;
    keys_.clear();
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Spelling& known = spellings_[entries[i].node];
      const Spelling spelling = entries[i].added < 0 ? known : extended(known, entries[i].added);
      // Labels that need every frame so far might not fit their frames if they took paths that end in a blank.
      if (spelling.frames < frames_) keys_.emplace_back(with_earlier_word(spelling.text, spelling.last), i);
    }
    std::ranges::sort(keys_);
    for (std::size_t i = 1; i < keys_.size(); ++i) {
      if (keys_[i].first != keys_[i - 1].first) continue;
      if (entries[keys_[i].second].score() <= entries[keys_[i - 1].second].score()) std::swap(keys_[i], keys_[i - 1]);
      Entry &kept = entries[keys_[i].second], &other = entries[keys_[i - 1].second];
      kept.in_blank = log_add(kept.in_blank, other.in_blank);
      kept.in_label = log_add(kept.in_label, other.in_label);
      kept.total = log_add(kept.total, other.total);
      other.node = merged;
    }
    std::erase_if(entries, [](const Entry& entry) { return entry.node == merged; });
  }

 private:
  static constexpr std::int32_t merged = -1;

  struct Spelling {
    std::uint64_t text = 0;   // a hash of the letters
    std::int32_t last = 0;    // the last label, plus 1
    std::int32_t frames = 0;  // the fewest that the labels need
    bool ends_in_space = true;
  };

  [[nodiscard]] Spelling extended(Spelling spelling, std::int32_t label) const {
    spelling.frames += std::exchange(spelling.last, label + 1) == label + 1 ? 2 : 1;
    for (const std::int32_t letter : alphabet_.letters(label)) {
      const bool is_space = letter == alphabet_.space();
      if (!is_space || !spelling.ends_in_space) spelling.text = with_earlier_word(spelling.text, letter);
      spelling.ends_in_space = is_space;
    }
    return spelling;
  }

  const Alphabet& alphabet_;
  std::int64_t frames_ = 0;
  std::vector<Spelling> spellings_{Spelling()};  // of each node
  std::vector<std::pair<std::uint64_t, std::size_t>> keys_;
};

}  // namespace tensorlab::detail
