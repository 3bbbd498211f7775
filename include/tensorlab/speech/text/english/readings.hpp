// Written English often has several right readings. These are the means to list them and to choose one.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <vector>

#include "tensorlab/io/unicode.hpp"

namespace tensorlab::detail::english {

/// Each is some words in lower case. The usual one comes first.
using Readings = std::vector<std::string>;

inline void append_words(std::string& text, std::string_view words) {
  text.append(text.empty() || words.empty() ? "" : " ").append(words);
}

inline std::string joined(std::string first, std::string_view second) {
  append_words(first, second);
  return first;
}

/// Each of `first` before each of `second`.
inline Readings followed_by(const Readings& first, const Readings& second) {
  Readings all;
  for (const std::string& start : first) {
    for (const std::string& end : second) all.push_back(joined(start, end));
  }
  return all;
}

inline Readings either(Readings first, const Readings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The words and the pairs of neighbouring words in some text.
class Phrases {
 public:
  Phrases() = default;
  explicit Phrases(std::string_view text) { add(text); }

  /// `text` is normalised, in any letter case.
  void add(std::string_view text) {
    for_each_phrase(lower_case(text), [this](std::string_view phrase) { phrases_.emplace(phrase); });
  }

  /// The share of the reading's words and pairs that the text has.
  [[nodiscard]] double share_of(std::string_view reading) const {
    double found = 0, all = 0;
    for_each_phrase(reading, [&, this](std::string_view phrase) {
      found += phrases_.contains(std::string(phrase)) ? 1 : 0;
      ++all;
    });
    return found / std::max(all, 1.0);
  }

  /// The usual reading, unless the text has more of another one, and at least half of it. Between equal ones, the word
  /// `before` decides: "may the fourth" has all of "fourth" too.
  [[nodiscard]] const std::string& closest(const Readings& readings, std::string_view before) const {
    if (phrases_.empty() || readings.size() == 1) return readings[0];
    const auto rank = [&, this](const std::string& reading) {
      const bool is_usual = &reading == readings.data();
      const double share = share_of(reading);
      const bool follows = phrases_.contains(joined(std::string(before), reading.substr(0, reading.find(' '))));
      return std::tuple(is_usual || share >= 0.5, share, follows, is_usual, reading.size());
    };
    return *std::ranges::max_element(readings, {}, rank);
  }

 private:
  template <class Use>
  static void for_each_phrase(std::string_view text, const Use& use) {
    const char* last = nullptr;
    for (std::string_view word; !(word = take_field(text)).empty(); last = word.data()) {
      use(word);
      if (last != nullptr) use({last, word.data() + word.size()});
    }
  }

  std::unordered_set<std::string> phrases_;
};

}  // namespace tensorlab::detail::english
