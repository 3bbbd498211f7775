// The prefix tree of a lexicon's pronunciations.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace tensorlab::detail {

/// It never changes, so a node's children lie side by side and are found by bisection: a syllable of Chinese has
/// hundreds. A parent comes before its children.
class PronunciationTrie {
 public:
  static constexpr std::int32_t root = 0;
  static constexpr std::int32_t none = -1;

  /// A word that ends at a node, and the logarithm of the probability that it is said so.
  struct Ending {
    std::int32_t word;
    float score;
  };

  /// What a trie is built from.
  class Entries {
   public:
    void add(std::span<const std::int32_t> letters, std::int32_t word, double probability) {
      all_.push_back({letters_.size(), letters.size(), {word, static_cast<float>(std::log(probability))}});
      letters_.insert(letters_.end(), letters.begin(), letters.end());
      words_ = std::max(words_, word + 1);
    }

   private:
    friend PronunciationTrie;
    struct Entry {
      std::size_t begin, length;
      Ending ending;
    };
    std::vector<std::int32_t> letters_;
    std::vector<Entry> all_;
    std::int32_t words_ = 0;
  };

  PronunciationTrie() = default;

  explicit PronunciationTrie(Entries entries) {
    using Entry = Entries::Entry;
    std::vector<std::pair<std::span<Entry>, std::size_t>> below{{entries.all_, 0}};  // and the depth, for each node
    std::vector<std::int32_t> last_ending(entries.words_, none);
    letters_.push_back(none);
    for (std::size_t node = 0; node < below.size(); ++node) {
      auto [rest, depth] = below[node];
      const auto next_letter = [&entries, at = depth](const Entry& entry) {
        return at == entry.length ? none : entries.letters_[entry.begin + at];
      };
      std::ranges::sort(rest, {}, [&](const Entry& entry) { return std::pair(next_letter(entry), entry.begin); });
      nodes_.push_back({size(), static_cast<std::int32_t>(endings_.size())});
      for (; !rest.empty() && next_letter(rest[0]) == none; rest = rest.subspan(1))
        add_ending(rest[0].ending, last_ending[rest[0].ending.word]);
      while (!rest.empty()) {
        letters_.push_back(next_letter(rest[0]));
        const std::size_t count = std::ranges::upper_bound(rest, letters_.back(), {}, next_letter) - rest.begin();
        below.emplace_back(rest.first(count), depth + 1);
        rest = rest.subspan(count);
      }
    }
    nodes_.push_back({size(), static_cast<std::int32_t>(endings_.size())});
  }

  [[nodiscard]] std::int32_t size() const { return static_cast<std::int32_t>(letters_.size()); }
  [[nodiscard]] bool is_leaf(std::int32_t node) const { return nodes_[node].child == nodes_[node + 1].child; }
  [[nodiscard]] auto children(std::int32_t node) const {
    return std::views::iota(nodes_[node].child, nodes_[node + 1].child);
  }
  [[nodiscard]] std::span<const Ending> endings(std::int32_t node) const {
    return {endings_.data() + nodes_[node].ending, endings_.data() + nodes_[node + 1].ending};
  }

  [[nodiscard]] std::int32_t child(std::int32_t node, std::int32_t letter) const {
    const auto end = letters_.begin() + nodes_[node + 1].child;
    const auto found = std::lower_bound(letters_.begin() + nodes_[node].child, end, letter);
    return found != end && *found == letter ? static_cast<std::int32_t>(found - letters_.begin()) : none;
  }

 private:
  struct Node {
    std::int32_t child, ending;  // the first of each
  };

  /// Of homophones that nothing else tells apart, the first in the file wins: ASRT lists the commonest first.
  void add_ending(Ending ending, std::int32_t& last_of_word) {
    constexpr float step = 1e-5F;
    const std::int32_t place = static_cast<std::int32_t>(endings_.size());
    ending.score -= step * static_cast<float>(place - nodes_.back().ending);
    if (last_of_word >= nodes_.back().ending) {
      endings_[last_of_word].score = std::max(endings_[last_of_word].score, ending.score);
    } else {
      last_of_word = place;
      endings_.push_back(ending);
    }
  }

  std::vector<Node> nodes_;
  std::vector<std::int32_t> letters_;  // that lead to each node
  std::vector<Ending> endings_;
};

}  // namespace tensorlab::detail
