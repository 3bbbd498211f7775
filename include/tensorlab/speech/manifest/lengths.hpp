// Tells lists of recordings and their lengths from corpora of spoken numbers, which look the same.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tensorlab/io/audio.hpp"
#include "tensorlab/speech/manifest/fields.hpp"

namespace tensorlab::detail::manifest {

/// A text that is only digits, perhaps with a decimal point or comma.
inline std::optional<double> as_number(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789.,") != std::string_view::npos) return std::nullopt;
  std::string digits(text);
  std::ranges::replace(digits, ',', '.');
  double number = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return parsed.ec == std::errc{} && parsed.ptr == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

inline bool has_only_numbers(const speech::Manifest& manifest) {
  return std::ranges::all_of(manifest.utterances,
                             [](const speech::Utterance& one) { return as_number(one.text).has_value(); });
}

[[noreturn]] inline void refuse_lengths(const speech::Utterance& example, std::string_view unit) {
  fail<FileError>(example.source, ": ", in_quotes(example.text), " is the recording's ", unit,
                  ", not a transcript, and so are the other rows' texts; list each recording with what is said in it "
                  "(fairseq keeps that in a .wrd file)");
}

/// fairseq's lists start with the recordings' folder, so they are known even where the audio is not at hand.
inline void check_is_not_fairseq_list(std::string_view title, const speech::Manifest& manifest) {
  if (title.empty() || manifest.utterances.empty() || !has_only_numbers(manifest)) return;
  std::error_code ignored;
  const bool is_folder = title.starts_with('/') || std::filesystem::is_directory(title, ignored) ||
                         is_directory(manifest.path.parent_path() / title, ignored);
  if (is_folder) refuse_lengths(manifest.utterances[0], "sample count");
}

inline constexpr std::string_view whole_seconds = "duration in whole seconds";

/// What `number` is of a recording, or nothing. Tools differ a little in the lengths that they find for lossy formats.
inline std::string_view length_unit(double number, double seconds, int sample_rate) {
  constexpr double slack_seconds = 0.06;
  const auto counts = [=](double per_second) { return std::abs(number / per_second - seconds) <= slack_seconds; };
  if (number >= 100 && (counts(sample_rate) || counts(16000) || counts(8000))) return "sample count";
  if (number >= 100 && counts(1000)) return "duration in milliseconds";
  if (number == std::floor(number)) return std::abs(number - seconds) < 1 ? whole_seconds : "";
  return counts(1) ? "duration in seconds" : "";
}

/// If every text is a number, it is compared with the length of its recording, in a few rows.
inline void check_texts_are_not_lengths(const speech::Manifest& manifest) {
  if (!has_only_numbers(manifest)) return;
  constexpr std::size_t most_opened = 16;
  const speech::Utterance* example = nullptr;
  std::string_view unit;
  std::set<double> numbers;
  std::size_t opened = 0, matches = 0;
  for (std::size_t i = 0; i < manifest.utterances.size(); i += manifest.utterances.size() / most_opened + 1) {
    const speech::Utterance& utterance = manifest.utterances[i];
    const double number = as_number(utterance.text).value_or(0);
    std::string_view found;
    try {
      const io::AudioReader reader(utterance.audio);
      found = length_unit(number, reader.expected_seconds(), reader.sample_rate());
    } catch (const FileError&) {
      continue;  // whoever needs the audio reports it
    }
    ++opened;
    if (found.empty()) continue;
    ++matches;
    numbers.insert(number);
    if (example == nullptr || unit == whole_seconds) example = &utterance, unit = found;
  }
  // "1" may well be said in a second, so whole seconds prove something only if they follow the lengths.
  const bool may_be_chance = unit == whole_seconds && numbers.size() < 3;
  if (example != nullptr && 4 * matches >= 3 * opened && !may_be_chance) refuse_lengths(*example, unit);
}

}  // namespace tensorlab::detail::manifest
