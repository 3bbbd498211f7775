// Written English as the words that are spoken.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "tensorlab/speech/text/english/numbers.hpp"
#include "tensorlab/speech/text/english/words.hpp"
#include "tensorlab/speech/text/tags.hpp"

namespace tensorlab::detail::english {

/// NFKC without invisible characters. "1½" gets a space first, or it would become "11/2".
inline std::string in_plain_form(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  std::string plain;
  for_each_code_point(text, [&](const CodePoint& point) {
    const utf8proc_category_t category = utf8proc_category(point.value);
    const bool is_apostrophe = point.value == U'’' || point.value == U'ʼ' || point.value == U'´';
    if (category == UTF8PROC_CATEGORY_NO) plain += ' ';
    if (category != UTF8PROC_CATEGORY_CF) plain += is_apostrophe ? "'" : point.bytes;
  });
  return in_normal_form(plain, UTF8PROC_COMPOSE | UTF8PROC_COMPAT);
}

/// Gives words in lower case and tags, with one space between them. It reads each character a bounded number of times.
/// Words that are already spelled out are never joined or changed, so each wrong one stays one error.
class Speller {
 public:
  /// Whether a tag stays. If this is empty, tags are ordinary text.
  using KeepsTag = std::function<bool(std::string_view)>;

  /// Of several readings, it takes the one that is closest to `other`.
  Speller(std::string_view text, const Phrases& other, KeepsTag keeps_tag)
      : text_(in_plain_form(text)), other_(other), keeps_tag_(std::move(keeps_tag)) {}

  std::string run() && {
    while (at_ < text_.size()) {
      if (const std::string_view tag = keeps_tag_ ? tag_at(text_, at_) : ""; !tag.empty()) {
        if (keeps_tag_(tag)) append_words(result_, tag);
        at_ += tag.size();
      } else if (starts_number(at_)) {
        read_number();
      } else if (const std::string_view word = word_at(at_); !word.empty()) {
        read_word(word);
      } else {
        read_symbol();
      }
    }
    return std::move(result_);
  }

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  static bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

  /// A zero byte outside the text, on either side.
  [[nodiscard]] char byte(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  [[nodiscard]] std::string_view from(std::size_t at) const {
    return std::string_view(text_).substr(std::min(at, text_.size()));
  }
  [[nodiscard]] CodePoint point_at(std::size_t at) const {
    return at < text_.size() ? first_code_point(from(at)) : CodePoint{.value = 0};
  }
  [[nodiscard]] std::size_t after_space(std::size_t at) const { return at + (byte(at) == ' ' ? 1 : 0); }
  [[nodiscard]] bool follows_gap(std::size_t at) const {
    return at == 0 || (byte(at - 1) > 0 && is_white_space(byte(at - 1))) || byte(at - 1) == '(';
  }

  [[nodiscard]] bool starts_number(std::size_t at) const {
    if (byte(at) != '.') return is_digit(byte(at));
    return is_digit(byte(at + 1)) && (follows_gap(at) || is_digit(byte(at - 1)) || byte(at - 1) == '$');
  }

  [[nodiscard]] std::string_view digits_at(std::size_t at) const {
    return from(at).substr(0, from(at).find_first_not_of("0123456789"));
  }

  /// Letters of any script, with the apostrophes between them.
  [[nodiscard]] std::string_view word_at(std::size_t begin) const {
    std::size_t end = begin;
    for (std::int32_t last = 0;;) {
      const CodePoint point = point_at(end);
      const utf8proc_category_t category = utf8proc_category(point.value);
      const bool is_part = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO && !is_digit(byte(end));
      if (!is_part && !(point.value == '\'' && is_letter(last) && is_letter(point_at(end + 1).value))) break;
      end += point.bytes.size();
      last = point.value;
    }
    return from(begin).substr(0, end - begin);
  }

  [[nodiscard]] std::string_view last_word() const { return std::string_view(result_).substr(result_.rfind(' ') + 1); }

  void say(const Readings& readings) { append_words(result_, other_.closest(readings, last_word())); }

  void read_word(std::string_view written) {
    const std::string word = lower_case(written);
    const bool follows_name = at_ == after_name_;
    at_ += written.size();
    if (is_capital(written[0])) after_name_ = at_ + 1;
    const bool has_stop = byte(at_) == '.';
    const char next = byte(after_space(at_ + (has_stop ? 1 : 0)));
    const Spoken* spoken = find_in(abbreviations, word);
    if (spoken == nullptr && is_digit(next)) spoken = find_in(abbreviations_before_numbers, word);
    if (spoken == nullptr && has_stop && is_capital(written[0])) spoken = find_in(capitalized_abbreviations, word);
    if (word == "no" && has_stop && is_digit(next)) return say({"number", "no"});
    if (spoken == nullptr) return append_words(result_, word);
    Readings readings = spoken->readings();
    // "St. Louis" and "Dr. Who", but "Main St." and "Elm Dr."
    if ((word == "st" || word == "dr") && follows_name && !is_capital(next)) std::swap(readings[0], readings[1]);
    say(readings);
  }

  void read_symbol() {
    const std::size_t begin = at_;
    const std::string_view symbol = point_at(at_).bytes;
    at_ += symbol.size();
    const bool precedes_number = starts_number(at_) || find_in(currencies, point_at(at_).bytes) != nullptr;
    if (const Currency* currency = find_in(currencies, symbol)) {
      if (!starts_number(after_space(at_))) return append_words(result_, currency->many);
      at_ = after_space(at_);
      say_price(take_number(), *currency);
    } else if (const Spoken* spoken = find_in(symbols, symbol)) {
      say(spoken->readings());
    } else if (symbol == "#" && precedes_number) {
      say({"number"});
    } else if ((symbol == "-" || symbol == "−" || symbol == "–") && precedes_number) {
      if (follows_gap(begin)) say({"minus", "negative"});
      if (is_digit(byte(begin - 1))) after_dash_ = at_;
    }
  }

  Number take_number() {
    Number number{std::string(digits_at(at_))};
    at_ += number.whole.size();
    const bool may_have_commas = !number.whole.empty() && number.whole.size() <= 3 && number.whole[0] != '0';
    for (; may_have_commas && byte(at_) == ',' && digits_at(at_ + 1).size() == 3; at_ += 4) {
      number.whole += digits_at(at_ + 1);
      number.has_commas = true;
    }
    if (byte(at_) == '.' && is_digit(byte(at_ + 1))) {
      number.decimals = digits_at(at_ + 1);
      at_ += 1 + number.decimals.size();
    }
    return number;
  }

  /// The entry for the word or sign that comes next, perhaps after a space. That is then passed over.
  template <class Entry, std::size_t Size>
  const Entry* take_from(const std::array<Entry, Size>& table) {
    const std::size_t begin = after_space(at_);
    const std::size_t sign = word_at(begin).empty() ? point_at(begin).bytes.size() : 0;
    for (const std::size_t size : {sign + word_at(begin + sign).size(), sign}) {
      const Entry* entry = find_in(table, lower_case(from(begin).substr(0, size)));
      if (entry == nullptr || starts_number(begin + size)) continue;
      at_ = begin + size;
      return entry;
    }
    return nullptr;
  }

  void read_number() {
    const std::size_t begin = at_;
    const Number number = take_number();
    const bool is_short = number.decimals.empty() && number.whole.size() <= 2;
    if (is_short && (read_fraction(begin, value_of(number.whole)) || read_time(value_of(number.whole)))) return;
    if (number.decimals.empty() && read_ending(number)) return;
    if (const Currency* currency = take_from(currencies)) return say_price(number, *currency);
    const Spoken* unit = from(after_space(at_)).starts_with("Ms") ? nullptr : take_from(units);
    Readings readings = number.readings(unit != nullptr || byte(after_space(at_)) == '%');
    if (unit != nullptr) {
      const Readings names{std::string(unit->usual), std::string(unit->other)};
      readings = followed_by(readings, number.is_one() ? Readings{names[1]} : names);
    } else if (is_short && is_day(value_of(number.whole))) {
      const Readings day = followed_by({"", "the"}, {ordinal(cardinal(value_of(number.whole)))});
      readings = either(day, readings);
    }
    say(begin == after_dash_ ? followed_by({"", "to"}, readings) : readings);
    if (unit == nullptr && number.decimals.empty()) after_number_ = at_ + 1;
    read_morning();
  }

  [[nodiscard]] bool is_day(std::int64_t value) const {
    return value >= 1 && value <= 31 && std::ranges::count(months, last_word()) > 0;
  }

  /// As in "21st", "1990s" and "90's".
  bool read_ending(const Number& number) {
    const std::size_t begin = at_ + (byte(at_) == '\'' ? 1 : 0);
    const std::string ending = lower_case(word_at(begin));
    const bool is_ordinal = ending == "st" || ending == "nd" || ending == "rd" || ending == "th";
    if (!is_ordinal && ending != "s") return false;
    at_ = begin + ending.size();
    Readings readings = number.readings(is_ordinal);
    for (std::string& reading : readings) reading = is_ordinal ? ordinal(reading) : plural(reading);
    say(readings);
    return true;
  }

  /// "3/4", but neither "24/7" nor the date "3/4/2020".
  bool read_fraction(std::size_t begin, std::int64_t above) {
    const std::string_view bar = point_at(at_).bytes, digits = digits_at(at_ + bar.size());
    const std::size_t end = at_ + bar.size() + digits.size();
    if ((bar != "/" && bar != "⁄") || digits.size() > 2 || byte(begin - 1) == '/' || byte(end) == '/') return false;
    const std::int64_t below = value_of(digits);
    if (above < 1 || above >= below || below > 10 || byte(begin) == '0') return false;
    at_ = end;
    Readings readings = fraction_readings(above, below);
    if (begin == after_number_) {
      if (above == 1) std::swap(readings[0], readings[readings.size() / 3]);  // "one and a half"
      readings = followed_by({"and"}, readings);
    }
    say(either(readings, {joined(cardinal(above), cardinal(below))}));
    return true;
  }

  bool read_time(std::int64_t hour) {
    const std::string_view digits = byte(at_) == ':' ? digits_at(at_ + 1) : "";
    if (digits.size() != 2 || hour > 24 || value_of(digits) > 59) return false;
    at_ += 3;
    const std::string next = lower_case(from(after_space(at_)).substr(0, 3));
    const bool has_half_of_day = next == "a.m" || next == "p.m" || is_next("am") || is_next("pm");
    const Readings full = has_half_of_day ? Readings{"", "o'clock"} : Readings{"o'clock", "", "hundred"};
    say(followed_by({cardinal(hour)}, digits == "00" ? full : Readings{two_digits(value_of(digits))}));
    read_morning();
    return true;
  }

  [[nodiscard]] bool is_next(std::string_view word) const { return lower_case(word_at(after_space(at_))) == word; }

  /// Only after a number is "am" not the verb.
  void read_morning() {
    if (!is_next("am")) return;
    at_ = after_space(at_) + 2;
    say({"a m", "am"});
  }

  void say_price(const Number& number, const Currency& currency) {
    const auto counted = [](const Number& amount, std::string_view one, std::string_view many) {
      // The singular is also that of "a five dollar bill".
      if (amount.is_one()) return followed_by({"one", "a"}, {std::string(one)});
      return followed_by(amount.readings(true), {std::string(many), std::string(one)});
    };
    if (const Spoken* multiplier = take_from(multipliers)) {
      const Readings amount = followed_by(number.readings(true), multiplier->readings());
      say(followed_by(amount, {std::string(currency.many), std::string(currency.one)}));
    } else if (number.decimals.size() != 2 || currency.one_cent.empty()) {
      say(counted(number, currency.one, currency.many));
    } else {
      const Number whole{number.whole.empty() ? "0" : number.whole}, cents{message(value_of(number.decimals))};
      const Readings main = counted(whole, currency.one, currency.many);
      const Readings rest = counted(cents, currency.one_cent, currency.many_cents);
      const Readings brief = followed_by(either(whole.readings(true), main), {two_digits(value_of(cents.whole))});
      say(cents.whole == "0"   ? main
          : whole.whole == "0" ? rest
                               : either(followed_by(main, followed_by({"and", ""}, rest)), brief));
    }
    if (is_next(currency.many)) at_ = after_space(at_) + word_at(after_space(at_)).size();  // "$5 dollars"
  }

  std::string text_;
  const Phrases& other_;
  KeepsTag keeps_tag_;
  std::string result_;
  std::size_t at_ = 0;
  // Where something would start that follows a word with a capital, a whole number, or the dash in "10-20".
  std::size_t after_name_ = SIZE_MAX, after_number_ = SIZE_MAX, after_dash_ = SIZE_MAX;
};

}  // namespace tensorlab::detail::english
