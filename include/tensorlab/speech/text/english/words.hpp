// English abbreviations, symbols and contractions.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "tensorlab/speech/text/english/readings.hpp"

namespace tensorlab::detail::english {

/// What is written, and one or two ways to say it.
struct Spoken {
  std::string_view written, usual, other = {};

  [[nodiscard]] Readings readings() const {
    return other.empty() ? Readings{std::string(usual)} : Readings{std::string(usual), std::string(other)};
  }
};

struct Currency {
  std::string_view written, one, many, one_cent, many_cents;
};

/// These are no words, so they need no full stop. No reading may hold a written form, or a second pass would change it.
inline constexpr auto abbreviations = std::to_array<Spoken>({
    {"mr", "mister"},
    {"mrs", "missus", "misses"},
    {"messrs", "messieurs"},
    {"dr", "doctor", "drive"},
    {"st", "saint", "street"},
    {"jr", "junior"},
    {"sr", "senior"},
    {"sgt", "sergeant"},
    {"capt", "captain"},
    {"lt", "lieutenant"},
    {"mt", "mount"},
    {"blvd", "boulevard"},
    {"rd", "road"},
    {"dept", "department"},
    {"govt", "government"},
    {"ltd", "limited"},
    {"vs", "versus"},
    {"etc", "et cetera", "etcetera"},
    {"ok", "okay"},
    {"pm", "p m"},
    {"approx", "approximately"},
    {"prof", "professor"},
});

/// These are also words or names, so they count only with a capital and a full stop.
inline constexpr auto capitalized_abbreviations = std::to_array<Spoken>({
    {"ms", "miz", "miss"},
    {"gen", "general"},
    {"col", "colonel"},
    {"gov", "governor"},
    {"sen", "senator"},
    {"rep", "representative"},
    {"rev", "reverend"},
    {"hon", "honorable", "honourable"},
    {"pres", "president"},
    {"ave", "avenue"},
    {"co", "company", "co"},
    {"corp", "corporation", "corp"},
    {"inc", "incorporated", "inc"},
    {"feb", "february"},
    {"aug", "august"},
    {"sept", "september"},
    {"oct", "october"},
    {"nov", "november"},
    {"dec", "december"},
});

/// These count only before a number.
inline constexpr auto abbreviations_before_numbers = std::to_array<Spoken>({
    {"jan", "january"},
    {"feb", "february"},
    {"mar", "march"},
    {"apr", "april"},
    {"jun", "june"},
    {"jul", "july"},
    {"aug", "august"},
    {"sep", "september"},
    {"sept", "september"},
    {"oct", "october"},
    {"nov", "november"},
    {"dec", "december"},
    {"vol", "volume"},
    {"fig", "figure"},
});

inline constexpr auto months =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});

/// After a number: the plural, and then the singular.
inline constexpr auto units = std::to_array<Spoken>({
    {"km", "kilometers", "kilometer"},
    {"cm", "centimeters", "centimeter"},
    {"mm", "millimeters", "millimeter"},
    {"kg", "kilograms", "kilogram"},
    {"mg", "milligrams", "milligram"},
    {"ml", "milliliters", "milliliter"},
    {"lb", "pounds", "pound"},
    {"lbs", "pounds", "pound"},
    {"oz", "ounces", "ounce"},
    {"ft", "feet", "foot"},
    {"mph", "miles per hour", "mile per hour"},
    {"ms", "milliseconds", "millisecond"},
    {"hz", "hertz", "hertz"},
    {"khz", "kilohertz", "kilohertz"},
    {"mhz", "megahertz", "megahertz"},
    {"ghz", "gigahertz", "gigahertz"},
    {"mb", "megabytes", "megabyte"},
    {"gb", "gigabytes", "gigabyte"},
    {"¢", "cents", "cent"},
    {"°c", "degrees celsius", "degree celsius"},
    {"°f", "degrees fahrenheit", "degree fahrenheit"},
    {"°", "degrees", "degree"},
});

/// After a price.
inline constexpr auto multipliers = std::to_array<Spoken>({
    {"thousand", "thousand"},
    {"million", "million"},
    {"billion", "billion"},
    {"trillion", "trillion"},
    {"k", "thousand"},
    {"m", "million"},
    {"b", "billion"},
    {"bn", "billion"},
});

inline constexpr auto symbols = std::to_array<Spoken>({
    {"%", "percent", "per cent"},
    {"&", "and"},
    {"+", "plus"},
    {"=", "equals"},
    {"@", "at"},
    {"×", "times", "by"},
    {"°", "degrees"},
    {"§", "section"},
});

inline constexpr auto currencies = std::to_array<Currency>({
    {"$", "dollar", "dollars", "cent", "cents"},
    {"€", "euro", "euros", "cent", "cents"},
    {"£", "pound", "pounds", "penny", "pence"},
    {"¥", "yen", "yen", "", ""},
    {"₹", "rupee", "rupees", "", ""},
});

/// Whole words that stand for several. Other contractions follow from their endings.
inline constexpr auto contractions = std::to_array<Spoken>({
    {"won't", "will not"},
    {"can't", "can not", "cannot"},
    {"cannot", "can not"},
    {"shan't", "shall not"},
    {"let's", "let us"},
    {"y'all", "you all"},
    {"gonna", "going to"},
    {"wanna", "want to"},
    {"gotta", "got to"},
    {"percent", "per cent"},
    {"alright", "all right"},
    {"etcetera", "et cetera"},
});

inline constexpr auto contracted_endings = std::to_array<Spoken>({
    {"n't", "not"},
    {"'re", "are"},
    {"'ve", "have"},
    {"'m", "am"},
    {"'ll", "will", "shall"},
    {"'d", "would", "had"},
    {"'s", "is", "has"},
});

template <class Entry, std::size_t Size>
const Entry* find_in(const std::array<Entry, Size>& table, std::string_view written) {
  const auto found = std::ranges::find(table, written, &Entry::written);
  return found == table.end() ? nullptr : &*found;
}

inline Readings long_forms(std::string_view word) {
  if (const Spoken* whole = find_in(contractions, word)) return whole->readings();
  for (const Spoken& ending : contracted_endings) {
    if (word.size() > ending.written.size() && word.ends_with(ending.written))
      return followed_by({std::string(word.substr(0, word.size() - ending.written.size()))}, ending.readings());
  }
  return {};
}

/// Writes out the contractions whose long form is among `phrases`. The others stay, so that "it's" for "its" is still
/// one error.
inline std::string with_long_forms(std::string_view text, const Phrases& phrases) {
  std::string result;
  const std::string lower = lower_case(text);
  for (std::string_view rest = lower, word; !(word = take_field(rest)).empty();) {
    const Readings forms = long_forms(word);
    const auto found = std::ranges::find_if(forms, [&](const auto& form) { return phrases.share_of(form) == 1; });
    append_words(result, found == forms.end() ? word : *found);
  }
  return result;
}

}  // namespace tensorlab::detail::english
