#include <random>
#include <tensorlab/speech/folder/normalizer_json.hpp>
#include <tensorlab/speech/metrics.hpp>

#include "support/files.hpp"

namespace normalizer_test {

using namespace tensorlab::speech;
using Pairs = std::vector<std::pair<std::string, std::string>>;

const TextNormalizer& english() {
  static const TextNormalizer normalizer{.drop_tags = true, .kept_tags = {"[Noise]"}, .english = true};
  return normalizer;
}

EditCounts edits(std::string_view reference, std::string_view hypothesis) {
  ErrorRates rates;
  rates.add(reference, hypothesis, english());
  return rates.words;
}

std::string lower(const char* language, const char* text) {
  return TextNormalizer{.letter_case = LetterCase::lower, .language = language}(text);
}
std::string upper(const char* language, const char* text) {
  return TextNormalizer{.letter_case = LetterCase::upper, .language = language}(text);
}

TEST_CASE("case: it follows the language, and without one it goes code point by code point") {
  for (const char* code : {"tr", "TR", "tr-TR", "az_AZ", "tur"}) {
    CHECK(lower(code, "ISPARTA İstanbul I\u0307Z") == "ısparta istanbul iz");
    CHECK(upper(code, "ılık iz") == "ILIK İZ");
  }
  CHECK(lower("tr", "IRMAK") == "ırmak");
  CHECK(lower("el", "ΟΔΟΣ, ΣΟΦΟΣ Σ") == "οδος, σοφος σ");
  CHECK(upper("el", "οδός ή Μάιος, πρωτεΐνη αυτή") == "ΟΔΟΣ Ή ΜΑΪΟΣ, ΠΡΩΤΕΪΝΗ ΑΥΤΗ");
  CHECK(lower("lt", "ÌR Į\u0303 J\u0303 IŠ") == "i\u0307\u0300r į\u0307\u0303 j\u0307\u0303 iš");
  CHECK(upper("lt", "i\u0307\u0300r į\u0307\u0303 ė") == "ÌR Į\u0303 Ė");
  CHECK(lower("", "Iİ ΟΔΟΣ Ì") == "ii οδοσ ì");
  CHECK(upper("", "iı οδός") == "II ΟΔΌΣ");
  CHECK(lower("de", "IN") == "in");
  const TextNormalizer tagged{
      .letter_case = LetterCase::upper, .drop_tags = true, .kept_tags = {"[sil]"}, .language = "tr"};
  CHECK(tagged("iz [SIL] iz") == "İZ [sil] İZ");
}

TEST_CASE("normaliser: added steps see the text before the model's own") {
  const TextNormalizer model{.letter_case = LetterCase::lower, .strip_punctuation = true, .kept_marks = "-"};
  CHECK(model.with({}) == model);
  CHECK(model.with({.language = "tr"})("Irmak-a!") == "ırmak-a");
  CHECK(model.with({.letter_case = LetterCase::upper, .strip_punctuation = true})("a-b") == "A B");
  CHECK(model.with({.english = true})("3.5%") == "three point five percent");
}

TEST_CASE("normaliser: the language and English are stored only if they are set") {
  namespace format = tensorlab::detail::model_folder;
  const TextNormalizer plain{LetterCase::lower}, full{.language = "tr", .english = true};
  CHECK(format::to_json(plain).find("language") == nullptr);
  CHECK(format::normalizer_from(format::to_json(plain)) == plain);
  CHECK(format::normalizer_from(format::to_json(full)) == full);
}

TEST_CASE("English: written forms become the words that are spoken") {
  for (const auto& [written, spoken] : Pairs{
           {"Mr. Li’s $25!", "mister li's twenty five dollars"},
           {"0, 13, 40, 105, 1,234,567",
            "zero thirteen forty one hundred five one million two hundred thirty four "
            "thousand five hundred sixty seven"},
           {"in 1905, 1900, 2005 and 2024",
            "in nineteen oh five nineteen hundred two thousand five and twenty twenty four"},
           {"1,995 1995 km", "one thousand nine hundred ninety five one thousand nine hundred ninety five kilometers"},
           {"007 5551234 2000000", "zero zero seven five five five one two three four two million"},
           {"1st 2nd 3rd 5th 12th 20th 28th 100th",
            "first second third fifth twelfth twentieth twenty eighth one hundredth"},
           {"the 1990s and '80's", "the nineteen nineties and eighties"},
           {"3.14 .5 0.05% -4 10-12",
            "three point one four point five zero point zero five percent minus four ten twelve"},
           {"$1 $0.01 £2.50 $3.00", "one dollar one cent two pounds and fifty pence three dollars"},
           {"$2.5 million, €5bn, 7€, $4 dollars",
            "two point five million dollars five billion euros seven euros four dollars"},
           {"3:05pm 7:00 9:00 a.m. 6 am I am", "three oh five p m seven o'clock nine a m six a m i am"},
           {"1/2 3/4 2½ 24/7 1/2/99", "one half three quarters two and a half twenty four seven one two ninety nine"},
           {"Jan. 5, No. 9, #2", "january fifth number nine number two"},
           {"St. Paul on Main St. with Dr. No", "saint paul on main street with doctor no"},
           {"Gen. Lee, a gen. set", "general lee a gen set"},
           {"1 kg, 20°C, 5° R&D mp3", "one kilogram twenty degrees celsius five degrees r and d mp three"},
           {"２５ twenty-five don't", "twenty five twenty five don't"},
           {"a [noise] <unk> [door 2] Café", "a [Noise] café"},
       }) {
    CHECK(english()(written) == spoken);
  }
  CHECK(TextNormalizer{.letter_case = LetterCase::upper, .english = true}("it's 5") == "IT'S FIVE");
}

TEST_CASE("English: every right reading scores alike, on either side") {
  for (const auto& [one, other] : Pairs{
           {"$25", "twenty-five dollars"},
           {"a $25 bill", "a twenty five dollar bill"},
           {"$3.50", "three fifty"},
           {"$3.50", "three dollars fifty cents"},
           {"Mr. and Mrs. Li", "MISTER AND MISSUS LI"},
           {"1st of May 4", "first of may the fourth"},
           {"2015", "two thousand and fifteen"},
           {"1500", "one thousand five hundred"},
           {"1,234", "1234"},
           {"105", "a hundred and five"},
           {"room 105", "room one oh five"},
           {"call 911", "call nine one one"},
           {"0.5", "point five"},
           {"10-20%", "ten to twenty per cent"},
           {"5 percent", "five per cent"},
           {"I don't, I do not", "I don't, I don't"},
           {"he's gone, we'll see, I can't", "he has gone we will see I cannot"},
           {"won't OK", "will not okay"},
       }) {
    INFO(one, " / ", other);
    CHECK(edits(one, other).errors() == 0);
    CHECK(edits(other, one).errors() == 0);
  }
}

TEST_CASE("English: one wrong word stays one error") {
  CHECK(edits("four one two six eight", "four one two nine eight") == EditCounts{5, 1, 0, 0});
  CHECK(edits("41268", "four one two nine eight") == EditCounts{5, 1, 0, 0});
  CHECK(edits("twenty one", "twenty 1 1") == EditCounts{2, 0, 1, 0});
  CHECK(edits("one two", "twelve").errors() == 2);
  CHECK(edits("1995", "nineteen ninety six") == EditCounts{3, 1, 0, 0});
  CHECK(edits("1500", "one thousand six hundred") == EditCounts{4, 1, 0, 0});
  CHECK(edits("it's red", "its red") == EditCounts{2, 1, 0, 0});
  CHECK(edits("$25", "") == EditCounts{3, 0, 0, 3});
}

TEST_CASE("English: a second pass changes nothing") {
  const std::vector<std::string> pieces{"0",  "1",   "5",   "12",  "000",     "1990",   ",",      ".",      " ",  " ",
                                        " ",  "'",   "’",   "-",   "/",       ":",      "$",      "€",      "%",  "°",
                                        "½",  "²",   "#",   "&",   "[",       "]",      "<",      "s",      "st", "Dr",
                                        "Mr", "am",  "pm",  "m",   "k",       "No",     "é",      "好",     "km", "Ms",
                                        "Co", "Jan", "May", "n't", "[noise]", "\u0301", "\u00AD", "\u00A0", "ﬁ"};
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    std::string text;
    for (auto count = random() % 9; count > 0; --count) text += pieces[random() % pieces.size()];
    const std::string once = english()(text);
    INFO(text);
    CHECK(english()(once) == once);
    CHECK(once.find_first_of("0123456789") == std::string::npos);
    CHECK(edits(text, text).errors() == 0);
  }
}

}  // namespace normalizer_test
