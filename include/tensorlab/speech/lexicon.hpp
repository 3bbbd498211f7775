// Pronunciation dictionaries: the tokens that each word is spoken or spelled with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/decoding/lexicon/entries.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH)
#include "tensorlab/speech/decoding/lexicon/reader.hpp"
#endif

namespace tensorlab::speech {

/// One way to say a word.
struct Pronunciation {
  std::string word;
  std::vector<std::string> tokens;
  double probability = 1;

  friend bool operator==(const Pronunciation&, const Pronunciation&) = default;
};

/// A list of pronunciations. A word may have several, and several words may share one. Many threads may share it.
class Lexicon {
 public:
  /// Reads CMUdict's and Sphinx's format, Kaldi's lexicon.txt and lexiconp.txt, flashlight's spellings, or ASRT's
  /// dict.txt, plain or gzipped. It tells them apart by their content, and throws for a line that fits none.
  explicit Lexicon(const std::filesystem::path& path, const io::TextOptions& options = {});

  /// The same from the UTF-8 text of such a file. Messages call it `name`.
  static Lexicon from_text(std::string_view text, const std::filesystem::path& name = "lexicon");

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// The number of pronunciations.
  [[nodiscard]] std::int64_t size() const { return std::ssize(entries_.all); }
  /// They are in the file's order.
  [[nodiscard]] Pronunciation operator[](std::int64_t index) const;
  /// Each word once, without a suffix such as "(2)".
  [[nodiscard]] const std::vector<std::string>& words() const { return entries_.words; }
  /// Each token once.
  [[nodiscard]] const std::vector<std::string>& tokens() const { return entries_.tokens; }

  /// In Kaldi's format, which reads back as the same pronunciations.
  [[nodiscard]] std::string string() const;

  /// Internal: the pronunciations as numbers.
  [[nodiscard]] const detail::LexiconEntries& entries() const { return entries_; }

 private:
  Lexicon(std::filesystem::path path, detail::LexiconEntries entries)
      : path_(std::move(path)), entries_(std::move(entries)) {}

  std::filesystem::path path_;
  detail::LexiconEntries entries_;
};

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED Lexicon::Lexicon(const std::filesystem::path& path, const io::TextOptions& options)
    : Lexicon(from_text(io::read_text(path, options), path)) {}

TENSORLAB_COMPILED Lexicon Lexicon::from_text(std::string_view text, const std::filesystem::path& name) {
  if (!detail::is_text(text)) detail::fail<FileError>(name, ": is not UTF-8 text");
  if (constexpr std::string_view byte_order_mark = "\uFEFF"; text.starts_with(byte_order_mark))
    text.remove_prefix(byte_order_mark.size());
  return {name, detail::LexiconReader(text, name).read()};
}

TENSORLAB_COMPILED Pronunciation Lexicon::operator[](std::int64_t index) const {
  if (index < 0 || index >= size()) detail::fail("Lexicon: there is no pronunciation ", index, " among ", size());
  const detail::LexiconEntry& entry = entries_.all[index];
  Pronunciation result{words()[entry.word], {}, entry.probability};
  for (const std::int32_t token : entries_.tokens_of(entry)) result.tokens.push_back(tokens()[token]);
  return result;
}

TENSORLAB_COMPILED std::string Lexicon::string() const {
  // After a probability, no token can be mistaken for one, for a comment, or for the characters of a syllable.
  const auto is_ambiguous = [](const std::string& token) {
    return token.find_first_of("0123456789.-#") == 0 || detail::is_han(detail::first_code_point(token).value);
  };
  const bool has_probabilities =
      std::ranges::any_of(tokens(), is_ambiguous) ||
      std::ranges::any_of(entries_.all, [](const detail::LexiconEntry& entry) { return entry.probability != 1; });
  std::string text;
  for (const detail::LexiconEntry& entry : entries_.all) {
    text.append(words()[entry.word]) += '\t';
    if (has_probabilities) text += entry.probability == 1 ? "1.0\t" : detail::message(entry.probability, '\t');
    for (const std::int32_t token : entries_.tokens_of(entry)) text.append(tokens()[token]) += ' ';
    text.back() = '\n';
  }
  return text;
}
#endif

}  // namespace tensorlab::speech
