// Lower and upper case by the rules of a language. Those of Turkish, Azerbaijani and Lithuanian and the final sigma are
// the ones in Unicode's SpecialCasing.txt.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tensorlab/speech/text/tags.hpp"

namespace tensorlab::detail {

/// "tr" for "tr", "TR", "tr-TR" and "tr_TR".
inline std::string primary_language(std::string_view code) {
  return lower_case(code.substr(0, code.find_first_of("-_")));
}

class CaseConverter {
 public:
  /// Without a language, each code point is converted alone.
  CaseConverter(bool to_upper, std::string_view language) : to_upper_(to_upper), has_language_(!language.empty()) {
    if (!has_language_) return;
    const std::string code = primary_language(language);
    is_turkic_ = code == "tr" || code == "tur" || code == "az" || code == "aze";
    is_lithuanian_ = code == "lt" || code == "lit";
    is_greek_ = code == "el" || code == "ell" || code == "gre";
  }

  [[nodiscard]] std::string operator()(std::string text) const {
    if (is_ascii(text) && !is_turkic_) {
      const char from = to_upper_ ? 'a' : 'A', to = to_upper_ ? 'A' : 'a';
      for (char& c : text) c = c >= from && c < from + 26 ? static_cast<char>(c - from + to) : c;
      return text;
    }
    // These two languages add and remove accents, which are easier to see apart from their letters.
    if (is_lithuanian_ || (is_greek_ && to_upper_)) text = decomposed(text);
    std::u32string points;
    for_each_code_point(text, [&](const CodePoint& point) { points += static_cast<char32_t>(point.value); });
    text.clear();
    for (std::size_t at = 0; at < points.size(); ++at)
      to_upper_ ? append_upper(text, points, at) : append_lower(text, points, at);
    return text;
  }

 private:
  static constexpr char32_t dot_above = 0x307, acute = 0x301, diaeresis = 0x308, ogonek = 0x328;

  static bool is_among(char32_t point, std::u32string_view set) { return set.find(point) != std::u32string_view::npos; }
  static char32_t point_at(std::u32string_view points, std::size_t at) { return at < points.size() ? points[at] : ' '; }
  static bool has_letter_at(std::u32string_view points, std::size_t at) { return is_letter(point_at(points, at)); }

  void append_lower(std::string& text, std::u32string_view points, std::size_t at) const {
    constexpr int class_above = 230;
    const char32_t point = points[at];
    if (is_turkic_ && point == 'I') return append_code_point(text, U'ı');
    if (has_language_ && point == U'Σ' && has_letter_at(points, at - 1) && !has_letter_at(points, at + 1))
      return append_code_point(text, U'ς');
    append_code_point(text, utf8proc_tolower(point));
    if (!is_lithuanian_ || !is_among(point, U"IJ")) return;
    // A small i keeps its dot under an accent.
    const char32_t next = point_at(points, at + (point_at(points, at + 1) == ogonek ? 2 : 1));
    if (next != dot_above && utf8proc_get_property(next)->combining_class == class_above)
      append_code_point(text, dot_above);
  }

  void append_upper(std::string& text, std::u32string_view points, std::size_t at) const {
    const char32_t point = points[at], last = point_at(points, at - 1), before_last = point_at(points, at - 2);
    if (is_turkic_ && point == 'i') return append_code_point(text, U'İ');
    if (is_lithuanian_ && point == dot_above && is_among(last == ogonek ? before_last : last, U"ij")) return;
    // Greek capitals have no accent, except for the word ή, "or".
    const char32_t vowel = utf8proc_tolower(last == diaeresis ? before_last : last);
    const bool is_or = vowel == U'η' && !has_letter_at(points, at - 2) && !has_letter_at(points, at + 1);
    if (is_greek_ && point == acute && is_among(vowel, U"αεηιουω") && !is_or) return;
    append_code_point(text, utf8proc_toupper(point));
    // Where that accent kept two vowels apart, a diaeresis now does: άι becomes ΑΪ.
    if (is_greek_ && last == acute && point_at(points, at + 1) != diaeresis &&
        is_among(utf8proc_tolower(before_last), point == U'ι'   ? U"αεου"
                                                : point == U'υ' ? U"αεο"
                                                                : U"")) {
      append_code_point(text, diaeresis);
    }
  }

  bool to_upper_;
  bool has_language_;
  bool is_turkic_ = false;
  bool is_lithuanian_ = false;
  bool is_greek_ = false;
};

}  // namespace tensorlab::detail
