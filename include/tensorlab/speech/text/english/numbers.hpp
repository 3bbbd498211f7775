// Numbers as English words.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tensorlab/speech/text/english/readings.hpp"

namespace tensorlab::detail::english {

inline constexpr auto small_numbers = std::to_array<std::string_view>(
    {"zero", "one",    "two",    "three",    "four",     "five",    "six",     "seven",     "eight",    "nine",
     "ten",  "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"});
inline constexpr auto tens =
    std::to_array<std::string_view>({"twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"});
inline constexpr auto scales =
    std::to_array<std::pair<std::int64_t, std::string_view>>({{1'000'000'000'000, "trillion"},
                                                              {1'000'000'000, "billion"},
                                                              {1'000'000, "million"},
                                                              {1000, "thousand"},
                                                              {100, "hundred"}});
inline constexpr std::size_t most_digits = 15;

/// There must be at most `most_digits`.
inline std::int64_t value_of(std::string_view digits) {
  std::int64_t value = 0;
  for (const char digit : digits) value = 10 * value + (digit - '0');
  return value;
}

/// "one hundred five", or in the British way "one hundred and five".
inline std::string cardinal(std::int64_t value, bool with_and = false) {
  for (const auto& [size, name] : scales) {
    if (value < size) continue;
    std::string words = joined(cardinal(value / size, with_and), name);
    const std::int64_t rest = value % size;
    if (with_and && rest > 0 && rest < 100) append_words(words, "and");
    return rest == 0 ? words : joined(words, cardinal(rest, with_and));
  }
  if (value < 20) return std::string(small_numbers[value]);
  return joined(std::string(tens[value / 10 - 2]), value % 10 == 0 ? "" : small_numbers[value % 10]);
}

/// With "zero", and with "oh".
inline Readings digit_by_digit(std::string_view digits) {
  Readings readings(2);
  for (const char digit : digits) {
    append_words(readings[0], small_numbers[digit - '0']);
    append_words(readings[1], digit == '0' ? "oh" : small_numbers[digit - '0']);
  }
  return readings;
}

/// The second half of a year or a time: "oh five", "thirty".
inline std::string two_digits(std::int64_t value) { return joined(value < 10 ? "oh" : "", cardinal(value)); }

/// A quantity, such as a price or a number with commas, is usually not read as a year or a code.
inline Readings integer_readings(std::string_view digits, bool is_quantity) {
  if (digits.size() > most_digits) return digit_by_digit(digits);
  const std::int64_t value = value_of(digits), high = value / 100, low = value % 100;
  Readings counted{cardinal(value), cardinal(value, true)}, paired;
  for (int i = 0; i < 2 && value >= 100 && counted[i].starts_with("one "); ++i)
    counted.push_back("a" + counted[i].substr(3));
  if (value >= 100 && value <= 9999) {
    if (low > 0) paired.push_back(joined(cardinal(high), two_digits(low)));
    if (high > 10 && high % 10 != 0) {
      const Readings rest = low == 0 ? Readings{""} : Readings{cardinal(low), "and " + cardinal(low)};
      paired = either(paired, followed_by({cardinal(high) + " hundred"}, rest));
    }
  }
  const bool is_year = (value >= 1100 && value < 2000) || (value >= 2010 && value < 2100);
  const bool is_code = digits.size() > 1 && (digits[0] == '0' || (digits.size() > 6 && !digits.ends_with("000")));
  if (is_quantity) return either(counted, paired);
  if (is_code) return either(digit_by_digit(digits), counted);
  return either(is_year ? either(paired, counted) : either(counted, paired), digit_by_digit(digits));
}

/// A number as it is written, without its commas.
struct Number {
  std::string whole;          ///< Empty in ".5".
  std::string_view decimals;  ///< Empty if there is no point.
  bool has_commas = false;

  [[nodiscard]] bool is_one() const { return whole == "1" && decimals.empty(); }

  [[nodiscard]] Readings readings(bool is_quantity) const {
    if (decimals.empty()) return integer_readings(whole, is_quantity || has_commas);
    Readings after = digit_by_digit(decimals);
    if (decimals.size() == 2 && decimals[0] != '0') after.push_back(cardinal(value_of(decimals)));
    const Readings before = whole.empty()  ? Readings{"", "zero"}
                            : whole == "0" ? Readings{"zero", "", "oh", "nought"}
                                           : integer_readings(whole, true);
    return followed_by(before, followed_by({"point"}, after));
  }
};

/// "twenty one" becomes "twenty first".
inline std::string ordinal(std::string words) {
  constexpr auto endings = std::to_array<std::pair<std::string_view, std::string_view>>({{"one", "first"},
                                                                                         {"two", "second"},
                                                                                         {"three", "third"},
                                                                                         {"ve", "fth"},
                                                                                         {"eight", "eighth"},
                                                                                         {"nine", "ninth"},
                                                                                         {"y", "ieth"}});
  for (const auto& [from, to] : endings) {
    if (words.ends_with(from)) return words.replace(words.size() - from.size(), from.size(), to);
  }
  return words + "th";
}

/// "nineteen ninety" becomes "nineteen nineties".
inline std::string plural(std::string words) {
  if (words.ends_with('y')) return words.replace(words.size() - 1, 1, "ies");
  return words + (words.ends_with('x') ? "es" : "s");
}

inline Readings fraction_readings(std::int64_t above, std::int64_t below) {
  const std::string part = ordinal(cardinal(below)) + (above > 1 ? "s" : "");
  const Readings parts = below == 2   ? Readings{"half"}
                         : below == 4 ? Readings{above > 1 ? "quarters" : "quarter", part}
                                      : Readings{part};
  return followed_by(above == 1 ? Readings{"one", below == 8 ? "an" : "a", ""} : Readings{cardinal(above)}, parts);
}

}  // namespace tensorlab::detail::english
