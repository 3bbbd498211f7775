#include <random>
#include <tensorlab/speech/text_alignment.hpp>

#include "support/files.hpp"

namespace text_alignment_test {

namespace tl = tensorlab;
using namespace tl::speech;

Vocabulary english() { return {TokenKind::chars, tokenize("a bcdefghijklmnopqrstuvwxyz'", TokenKind::chars)}; }

/// A frame for each label, in which the model is sure of it.
tl::Tensor<float> sure_of(const Vocabulary& vocabulary, const std::vector<std::int64_t>& path) {
  std::vector<float> logits(path.size() * vocabulary.classes(), -30);
  for (std::size_t t = 0; t < path.size(); ++t) logits[t * vocabulary.classes() + path[t]] = 0;
  return tl::tensor(logits).reshape({std::ssize(path), vocabulary.classes()});
}

/// Two frames for each token: its own and a blank. _ is two blanks, and in a token it is a space.
tl::Tensor<float> heard(const Vocabulary& vocabulary, std::string_view said, TokenKind cut = TokenKind::chars) {
  std::vector<std::int64_t> path;
  for (std::string token : tokenize(said, cut)) {
    if (token.size() > 1) std::ranges::replace(token, '_', ' ');
    path.insert(path.end(), {token == "_" ? vocabulary.blank() : vocabulary.find(token).value(), vocabulary.blank()});
  }
  return sure_of(vocabulary, path);
}

constexpr double frame = 0.02;

/// "word first-last", with the places in `heard`'s text of the first token and the last.
std::string places(const tl::Tensor<float>& logits, std::string_view text, const Vocabulary& vocabulary) {
  std::string result;
  for (const Word& word : align_text(logits, text, vocabulary, frame).words) {
    result += tl::detail::message(result.empty() ? "" : ", ", word.text, ' ', std::lround(word.begin / frame) / 2, '-',
                                  (std::lround(word.end / frame) - 1) / 2);
  }
  return result;
}

std::string places(std::string_view said, std::string_view text) {
  return places(heard(english(), said), text, english());
}

TEST_CASE("an aligned text keeps its case and punctuation") {
  CHECK(places("he isn't ill disposed cafe", "“He isn’t\nILL-disposed,” Café!") ==
        "“He 0-1, isn’t 3-7, ILL-disposed,” 9-20, Café! 22-25");
  const Transcript transcript = align_text(heard(english(), "go on"), " Go,  on. ", english(), frame, 10);
  CHECK(transcript.text == "Go, on.");
  CHECK(transcript.words.at(1).begin == doctest::Approx(10.12));
  CHECK(transcript.words.at(1).confidence == doctest::Approx(1));
}

TEST_CASE("words that cannot be spelled get the speech between their neighbours") {
  CHECK(places("ten men paid six euros", "10 men paid 6 €") == "10 0-2, men 4-6, paid 8-11, 6 13-15, € 17-21");
  CHECK(places("in moscow and covid nineteen too", "in Москва & COVID-19 too") ==
        "in 0-1, Москва 3-8, & 10-12, COVID-19 14-27, too 29-31");
  CHECK(align_text(heard(english(), "a ten b"), "a 10 b", english(), frame).words.at(1).confidence == 0);
  const std::string pause(100, '_');
  CHECK(places("we had ten" + pause + "six left", "We had 10. 6 left") ==
        "We 0-1, had 3-5, 10. 7-9, 6 110-112, left 114-117");
}

TEST_CASE("tags and marks are shown, and move no word") {
  const auto words =
      align_text(heard(english(), "___go ___home now"), "[door slams] Go <unk> home — now [go]", english(), frame)
          .words;
  REQUIRE(words.size() == 7);
  CHECK(text_of(words) == "[door slams] Go <unk> home — now [go]");
  CHECK(words[1].begin == doctest::Approx(6 * frame));
  CHECK(words[3].begin == doctest::Approx(18 * frame));
  CHECK(words[5].end == doctest::Approx(33 * frame));
  for (std::size_t i = 1; i < words.size(); ++i) {
    CHECK(words[i - 1].end <= words[i].begin);
    CHECK(words[i].begin <= words[i].end);
  }
  const auto tagged = Vocabulary::from_classes(TokenKind::chars, {"", "a", "b", "[noise]"}, 0);
  CHECK(places(heard(tagged, "a _ [noise] b", TokenKind::words), "a [noise] b", tagged) == "a 0-0, [noise] 2-2, b 3-3");
}

TEST_CASE("speech that the text lacks is passed over, and words that are not spoken move nothing") {
  CHECK(places("the hen was here he was not then we sat", "he was not") == "he 17-18, was 20-22, not 24-26");
  const std::string pause(15, '_');
  CHECK(places("hello there" + pause + "ten green men" + pause + "goodbye", "10 green 3") ==
        "10 26-28, green 30-34, 3 36-38");
  std::string passage;
  for (int i = 0; i < 100; ++i) passage += "the next words ";
  CHECK(places("good day " + passage + "and now we must really stop", "good day and now we must really stop")
            .starts_with("good 0-3, day 5-7, and 1509-1511"));
  CHECK(places("we walked along the river today", "we walked along the river today Qqqqqqqqqqqq")
            .starts_with("we 0-1, walked 3-8, along 10-14, the 16-18, river 20-24, today 26-30"));
}

TEST_CASE("no aligned word spans a long pause") {
  CHECK(places("we are her" + std::string(200, '_') + "e now", "we are here now") ==
        "we 0-1, are 3-5, here 7-9, now 212-214");
  CHECK(places("an ill" + std::string(200, '_') + "disposed man", "an ill-disposed man") ==
        "an 0-1, ill-disposed 206-213, man 215-217");
}

TEST_CASE("Chinese gets a word for each character, whatever the tokens are") {
  const Vocabulary chinese(TokenKind::chars, tokenize("你好他说三个吗ok", TokenKind::chars));
  const auto logits = heard(chinese, "他说你好三个ok吗");
  CHECK(places(logits, "他说：「你好，3个OK吗？」", chinese) ==
        "他 0-0, 说： 1-1, 「你 2-2, 好， 3-3, 3 4-4, 个 5-5, OK 6-7, 吗？」 8-8");
  CHECK(align_text(logits, "他说：“你好 三个", chinese, frame).text == "他说：“你好 三个");
  const Vocabulary words(TokenKind::words, {"你好", "他", "说"});
  CHECK(places(heard(words, "他 说 你好 你好", TokenKind::words), "他说你好。你好", words)
            .starts_with("他 0-0, 说 1-1, 你 2-2, 好。 2-2, 你 3-3"));
  const Vocabulary syllables(TokenKind::syllables, {"ni3", "hao3", "ma5"});
  CHECK(places(heard(syllables, "ni3 hao3 ma5", TokenKind::words), "Ni3hao3, ma5?", syllables) ==
        "Ni3hao3, 0-1, ma5? 2-2");
}

TEST_CASE("whole words and tokens of several letters align") {
  const Vocabulary digits(TokenKind::words, {"one", "two", "three"});
  CHECK(places(heard(digits, "one three two", TokenKind::words), "One, tree, two.", digits) ==
        "One, 0-0, tree, 1-1, two. 2-2");
  const auto pieces =
      Vocabulary::from_classes(TokenKind::chars, {"", " ", "t", "h", "e", "c", "a", " the", " c", "at"}, 0);
  const auto logits = heard(pieces, "_the _c at _c a", TokenKind::words);
  CHECK(places(logits, "The cat, ca", pieces) == "The 0-0, cat, 1-2, ca 3-4");
  CHECK(align_text(logits, "The cat", pieces, frame).words.at(1).confidence == doctest::Approx(1));
}

TEST_CASE("an empty or foreign text fails, and a right one survives a weak model") {
  const std::string text = "he was not an ill disposed young man";
  const auto fails = [&](std::string_view said, std::string_view given, const char* cause) {
    CHECK_THROWS_SAYING(tl::Error, places(said, given), cause);
  };
  fails(text, " \n", "the text to align is empty");
  fails(text, "... [noise]", "has no words");
  fails(text, "caf\xE9", "is not UTF-8");
  fails(text, "1984", "cannot spell any of the words to align, such as '1984'");
  fails(text, "он не был плохим a", "cannot spell most of the words to align, such as 'он'");
  fails(text, "we should all go down to the river tomorrow", "is not what is spoken");
  fails(text, "er war kein schlechter Mensch", "the model hears 'he was not an ill disposed young man'");
  fails("______", "he", "hears no speech");
  fails("a", std::string(99, 'a'), "too long for the recording");
  fails("a", "a a a", "too long for the recording");
  CHECK(places("he wos nut a ill dispost yung men", text).ends_with("man 30-32"));
  CHECK(places(text, "he was never an ill young fellow").starts_with("he 0-1, was 3-5"));
}

TEST_CASE("a text aligns in more frames than the table holds, around what it leaves out") {
  const Vocabulary vocabulary = english();
  std::mt19937 bits(1);
  std::string said, text;
  std::vector<double> starts;
  for (int i = 0; i < 600; ++i) {
    std::string word;
    while (word.size() < 5) word += static_cast<char>('a' + bits() % 26);
    if (i % 100 < 80) {
      starts.push_back(2 * frame * static_cast<double>(said.size()));
      text += i % 10 == 5 ? "7 " : word + ' ';
    }
    said += word + ' ';
  }
  const auto words = align_text(heard(vocabulary, said), text, vocabulary, frame).words;
  REQUIRE(words.size() == starts.size());
  for (std::size_t i = 0; i < words.size(); ++i) REQUIRE(words[i].begin == doctest::Approx(starts[i]));
}

}  // namespace text_alignment_test
