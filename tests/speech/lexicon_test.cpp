#include <algorithm>
#include <numbers>
#include <tensorlab/speech/converter.hpp>
#include <tensorlab/speech/folder/vocabulary_json.hpp>
#include <tensorlab/speech/phones.hpp>

#include "support/lexicons.hpp"

namespace lexicon_test {

namespace tl = tensorlab;
using namespace tl::speech;
using Strings = std::vector<std::string>;

std::string read(std::string_view text) { return Lexicon::from_text(text).string(); }

TEST_CASE("Lexicon: each format is told by its content") {
  CHECK(read(";;; CMUdict\nREAD  R IY1 D\nREAD(1)  R EH1 D # past\n;SEMI  S EH1\n(PAREN  P ER0\n#SHARP  SH\n") ==
        "READ\tR IY1 D\nREAD\tR EH1 D\n;SEMI\tS EH1\n(PAREN\tP ER0\n#SHARP\tSH\n");
  CHECK(read("!SIL SIL\nto T UW #1\n") == "!SIL\tSIL\nto\tT UW\n");
  CHECK(read("to 1.0\tT UW\nto 0,25 T AH\ntwo 1 T UW\ntoo T UW\n") ==
        "to\t1.0\tT UW\nto\t0.25\tT AH\ntwo\t1.0\tT UW\ntoo\t1.0\tT UW\n");
  CHECK(read("to 1 T UW\ngo 1 G OW\n") == "to\tT UW\ngo\tG OW\n");
  CHECK(read("to\t0.5\t0.2\t1.1\t0.93\tT UW\n") == "to\t0.5\tT UW\n");
  CHECK(read("go\tg o |\nc#\tc # |\n") == "go\t1.0\tg o\nc#\t1.0\tc #\n");
  CHECK(read("ni3\t你拟\nhao3\t好\nm2\n") == "你\tni3\n拟\tni3\n好\thao3\n");
  CHECK(read("你 ni3\n你好 ni3 hao3\n") == "你\tni3\n你好\tni3 hao3\n");
  // X-SAMPA has digits among its phones.
  CHECK(Lexicon::from_text("eux 2\noeuf 9 f\nun 1 n\n")[1] == Pronunciation{"oeuf", {"9", "f"}});
}

TEST_CASE("Lexicon: what it writes reads back the same") {
  for (const char* text : {"un 1.0 1 n\n", "ni3 1.0 你\n", "a 0.125 # b c\nb x\n", "x A B\nx C\n"}) {
    const Lexicon lexicon = Lexicon::from_text(text), again = Lexicon::from_text(lexicon.string());
    REQUIRE(again.size() == lexicon.size());
    for (std::int64_t i = 0; i < lexicon.size(); ++i) CHECK(again[i] == lexicon[i]);
  }
}

TEST_CASE("Lexicon: a file as people save it reads like a clean one") {
  const test::TemporaryFolder folder;
  const std::string clean = "caf\u00E9\tK AE F EY\ngo\tG OW\n";
  CHECK(Lexicon(folder.write("a", "\uFEFFcafe\u0301 \t K  AE\u00A0F EY \r\n\r\n# mine\r\n  go G OW")).string() ==
        clean);
  CHECK(Lexicon(folder.write("b", "caf\xE9 K AE F EY\rgo G OW\r"), {"cp1252"}).string() == clean);
  CHECK_THROWS_SAYING(tl::FileError, Lexicon(folder / "b"), "b:1: this is not UTF-8");
}

TEST_CASE("Lexicon: what fits no format is refused, with the line") {
  CHECK_THROWS_SAYING(tl::FileError, read(";;; nothing\n"), "lists no pronunciation");
  CHECK_THROWS_SAYING(tl::FileError, read("go G OW\n\nhome\n"), "lexicon:3: 'home' has no pronunciation");
  CHECK_THROWS_SAYING(tl::FileError, read("go 1.0 G OW\nto -0.7 T UW\n"), ":2: the probability -0.7 is not above 0");
  CHECK_THROWS_SAYING(tl::FileError, read("new york\tN UW Y\n"), ":1: the word 'new york' has a space");
  CHECK_THROWS_SAYING(tl::FileError, read("go,G OW\nto,T UW\n"), "a comma");
  CHECK_THROWS_SAYING(tl::FileError, read("\"go\"\t\"G OW\"\n"), "in quotes");
  CHECK_THROWS_SAYING(tl::FileError, read("你拟\tni3\n"), "put the syllable first");
  CHECK_THROWS_SAYING(tl::FileError, read("ni3\t你拟\tnote\n"), ":1: most lines have a syllable");
  CHECK_THROWS_SAYING(tl::FileError, read("a1 阿\nba1 八\n你 ni3\n"), ":3: most lines have a syllable");
  CHECK_THROWS_SAYING(tl::FileError, read("阿 a1\n八 ba1\nni3 你拟\n"), ":3: this line has a syllable");
  CHECK_THROWS_SAYING(tl::FileError, read("g\x1Bo G OW\n"), "'g\\x1bo' has a control character");
}

TEST_CASE("Lexicon: a header, a title or a further column never becomes tokens") {
  const std::string clean = "go\tG OW\nto\tT UW\ntoe\tT OW\ngoo\tG UW\ngoat\tG OW T\n";
  CHECK(read("Word\tPronunciation\n" + clean) == clean);
  CHECK(read("word prob phones\nto 1 T UW\n") == "to\tT UW\n");
  CHECK(read("word W ER D\n") == "word\tW ER D\n");
  CHECK_THROWS_SAYING(tl::FileError, read("\nMy first lexicon\n" + clean), ":2: this line seems to be a title");
  CHECK_THROWS_SAYING(tl::FileError, read("Export 2024\nword phones\n" + clean), ":1: this line seems to be a title");
  for (const char* rare : {"<unk>\tgarbage\n", "UNK\tSPN\n", "NOISE\t+NOISE+\n", "装\tzhuang\n", "zero\tZERO\n"})
    CHECK(read(rare + clean) == rare + clean);

  CHECK_THROWS_SAYING(tl::FileError, read("go\tG OW\tverb\n"), ":1: 'go' has a further column, at 'verb'");
  CHECK_THROWS_SAYING(tl::FileError, read("7\tgo\tG OW\n"), ":1: '7' has a further column");
  CHECK_THROWS_SAYING(tl::FileError, read("go\t0.5\tG OW\tverb\n"), "a further column, at 'verb'");
  CHECK_THROWS_SAYING(tl::FileError, read("你\tni3\t1200\n"), "a further column, at '1200'");
  CHECK(read("go\tG\tOW\t\nto\tT UW\t# mine\ntoo\tT UW\t#1\n") == "go\tG OW\nto\tT UW\ntoo\tT UW\n");
}

TEST_CASE("Lexicon: ASRT's dict.txt and AN4's dictionary" * doctest::test_suite("samples")) {
  const auto samples = test::format_samples();
  if (!samples) return;
  const Lexicon asrt(*samples / "asrt/dict.txt"), an4(*samples / "../an4/an4.dic");
  CHECK(asrt.tokens().size() == 1426);  // heng5 has two of the 1,427 lines
  CHECK(asrt[1] == Pronunciation{"啊", {"a1"}});
  CHECK(an4.size() == 130);
  CHECK(an4[1] == Pronunciation{"A", {"EY"}});
}

TEST_CASE("a vocabulary of phones looks words up in any case, and names those that it lacks") {
  const auto lexicon = test::lexicon("TO 0.2 T AH\nTO 1.0 T UW\nBEE B IY\nBEE(2) B AH\nDON'T D T\n");
  const Vocabulary phones = phone_vocabulary(lexicon);
  CHECK(phones.tokens() == Strings{"", "AH", "B", "D", "IY", "T", "UW"});
  CHECK(phones.split("to [noise] Bee don\u2019t") == Strings{"T", "UW", "B", "IY", "D", "T"});
  CHECK(phones.unknown_tokens("to home B") == std::set<std::string>{"B (the word)", "HOME"});
  CHECK(lexicon_of(phones) == lexicon);
  CHECK(lexicon_of(Vocabulary()) == nullptr);
  CHECK(phones.tokenizer()->file() == TokenizerFile{"lexicon.txt", lexicon->string()});

  CHECK(phones.normalizer().letter_case == LetterCase::upper);
  CHECK(phone_vocabulary(lexicon, Strings{"to bee"}).normalizer().letter_case == LetterCase::lower);
  CHECK(phone_vocabulary(test::lexicon("你 n i\n你好 n i h ao\n好吗 h ao m a\n")).split("你好吗你好") ==
        Strings{"n", "i", "h", "ao", "m", "a", "n", "i", "h", "ao"});
}

TEST_CASE("a stored vocabulary of phones comes back, with the words that were added to its lexicon") {
  namespace stored = tl::detail::model_folder;
  const Vocabulary phones = phone_vocabulary(test::lexicon("TO 0.2 T AH\nTO 1.0 T UW\n"));
  const auto reopened = [&](const std::string& added) {
    return stored::vocabulary_from(stored::to_json(phones), [&](const std::string& name) {
      CHECK(name == "lexicon.txt");
      return lexicon_of(phones)->string() + added;
    });
  };
  CHECK(reopened("") == phones);
  CHECK(reopened("toot T UW T\r\n").split("to TOOT") == Strings{"T", "UW", "T", "UW", "T"});
  CHECK_THROWS_SAYING(tl::FileError, reopened("toot\n"), "lexicon.txt:3: 'toot' has no pronunciation");
}

TEST_CASE("a vocabulary of phones matches cases by the rules of its language, also once it is stored") {
  namespace stored = tl::detail::model_folder;
  const auto turkish = test::lexicon("KIR k 1 r\nKİR k i r\n");
  const Vocabulary phones = phone_vocabulary(turkish, Strings{"kır kir"}, {.normalizer = {.language = "tr"}});
  const Vocabulary reopened =
      stored::vocabulary_from(stored::to_json(phones), [&](const std::string&) { return turkish->string(); });
  for (const Vocabulary* vocabulary : {&phones, &reopened})
    CHECK(vocabulary->split("kir kır") == Strings{"k", "i", "r", "k", "1", "r"});
  const VocabularyOptions capitals{.normalizer = {.letter_case = LetterCase::upper, .language = "el"}};
  CHECK(phone_vocabulary(test::lexicon("οδός o D o s\n"), {}, capitals).split("οδός") == Strings{"o", "D", "o", "s"});
}

const char* const pinyin =
    "ni3\t拟你\nni2\t泥\nhao3\t好\nhao4\t号\nma1\t妈\nma5\t吗\nlv3\t旅\nlu3\t鲁\nlve4\t略\nqu4\t去\n"
    "xi1\t西\nan1\t安\nxian1\t先\nxie4\t谢\nna3\t哪\ner5\t儿\n";

std::shared_ptr<const NgramModel> characters() {
  Strings singles{"-99 <s>", "-1 </s>", "-6 <unk>"};
  for (const std::string& character : tokenize("拟你泥好号妈吗旅鲁略去西安先谢哪儿", TokenKind::chars))
    singles.push_back("-2 " + character);
  return test::ngrams({singles, {"-0.2 你 好", "-0.5 好 吗"}});
}

TEST_CASE("Converter: pinyin as people type it") {
  const Converter convert(test::lexicon(pinyin), {.lm = characters()});
  for (const char* typed :
       {"ni3 hao3 ma5", "ni3hao3ma0", "ni3 hao3 ma", "nǐ hǎo ma", "Nǐhǎo ma", "nihaoma", "NI HAO MA",
        "ni\u030C ha\u030Co ma", "ni'hao-ma", "ｎｉ３ ｈａｏ３ ｍａ", "\uFEFF nĭ\thăo ma\r"}) {
    CHECK_MESSAGE(convert(typed).text == "你好吗", typed);
  }
  for (const char* typed : {"lv3", "lu:3", "lü3", "lǚ", "LÜ", "lu:", "lv"}) CHECK(convert(typed).text == "旅");
  CHECK(convert("lu3 lue4 lüè qv4 qù").text == "鲁略略去去");
  CHECK(convert("xian xi'an xi\u2019an xīān xi1an1").text == "先西安西安西安西安");
  CHECK(convert("xie4xie5 nǎr").text == "谢谢哪儿");
  CHECK(convert("ni2 hao4").text == "泥号");
  CHECK(convert("").text.empty());
  CHECK_THROWS_SAYING(tl::Error, convert("n\xFF"), "not UTF-8");
}

TEST_CASE("Converter: other text stays as it is, and characters are context") {
  const Converter convert(test::lexicon(pinyin), {.lm = characters()});
  const Conversion result = convert("ni3hao3, Python 3.11 ma1! 2024hao4");
  CHECK(result.text == "你好, Python 3.11 妈! 2024号");
  CHECK(result.unconverted == Strings{"Python"});
  CHECK(convert("ni好").text == "你好");
  CHECK(convert("qu9").text == "去9");
}

TEST_CASE("Converter: without a language model the first homophone wins, unless another is a hot word") {
  CHECK(Converter(test::lexicon(pinyin))("ni3 hao3").text == "拟好");
  const Converter convert(test::lexicon(pinyin), {.lm = characters(), .hot_words = {"泥号", "京"}});
  CHECK(convert("nihao ni3hao3").text == "泥号你好");
  CHECK(convert.warnings() == Strings{"hot word '京': the lexicon lacks '京'"});
}

TEST_CASE("Converter: a lexicon of Chinese words is scored by a model of characters, and no text comes twice") {
  const Converter convert(test::lexicon("拟 ni3\n你 ni3\n好 hao3\n你好 ni3 hao3\n"), {.lm = characters(), .n_best = 3});
  const Conversion result = convert("nihao");
  REQUIRE(result.alternatives.size() == 2);
  CHECK(result.text == "你好");
  CHECK(result.alternatives[0].score == doctest::Approx(-3.2 * std::numbers::ln10).epsilon(1e-4));
}

TEST_CASE("Converter: phones, with or without their stress") {
  const auto lm = test::ngrams({{"-99 <s>", "-1 </s>", "-1 i", "-1 scream", "-1 ice", "-1 cream"}, {"-0.1 ice cream"}});
  const Converter convert(test::lexicon("I AY1\nSCREAM S K R IY1 M\nICE AY1 S\nCREAM K R IY1 M\n"), {.lm = lm});
  CHECK(convert("AY1 S K R IY1 M").text == "ICE CREAM");
  CHECK(convert("ay s k r iy m").text == "ICE CREAM");
  CHECK(convert("AY | S K R IY M").text == "I SCREAM");
  const Conversion result = convert("AY ZH K R IY M R");
  CHECK(result.text == "I ZH CREAM R");
  CHECK(result.unconverted == Strings{"ZH", "R"});
}

TEST_CASE("Converter: the n best are those of exhaustive search") {
  const Strings words{"甲乙丙", "丁戊", "己庚甲"};
  const auto lm = test::ngrams({{"-99 <s> -0.31", "-1.2 </s>", "-1.01 甲 -0.23", "-1.13 乙 -0.47", "-1.29 丙 -0.11",
                                 "-0.83 丁 -0.59", "-1.41 戊 -0.07", "-0.97 己 -0.37", "-1.53 庚"},
                                {"-0.43 <s> 乙 -0.19", "-0.21 甲 丁 -0.53", "-0.67 乙 丁 -0.03", "-0.33 丁 庚 -0.29",
                                 "-0.13 戊 甲", "-0.79 己 丙", "-0.17 丙 </s>"},
                                {"-0.05 甲 丁 庚", "-0.09 <s> 乙 丁", "-0.71 乙 丁 庚"}});
  const auto lexicon = test::lexicon("ba1 " + words[0] + "\nma1 " + words[1] + "\nda1 " + words[2]);
  std::vector<std::string> texts{""};
  for (const int syllable : {0, 1, 2, 0, 1, 2, 0}) {
    for (const std::string& text : std::exchange(texts, {})) {
      for (const std::string& word : tokenize(words[syllable], TokenKind::chars)) texts.push_back(text + word);
    }
  }
  const auto score_of = [&](const std::string& text) {
    return test::sentence_score(*lm, tokenize(text, TokenKind::chars)) * std::numbers::ln10;
  };
  std::vector<double> scores(texts.size());
  std::ranges::transform(texts, scores.begin(), score_of);
  std::ranges::sort(scores, std::greater());
  for (const int n : {1, 10}) {
    const Conversion result = Converter(lexicon, {.lm = lm, .width = 100, .n_best = n})("bamadabamadaba");
    REQUIRE(std::ssize(result.alternatives) == n);
    for (int i = 0; i < n; ++i) {
      CHECK(result.alternatives[i].score == doctest::Approx(scores[i]).epsilon(1e-4));
      CHECK(score_of(result.alternatives[i].text) == doctest::Approx(scores[i]).epsilon(1e-4));
    }
  }
}

TEST_CASE("Converter: a long line") {
  std::string typed, text;
  for (int i = 0; i < 3000; ++i) typed += "nihaoma", text += "你好吗";
  CHECK((Converter(test::lexicon(pinyin), {.lm = characters()})(typed).text == text));
}

}  // namespace lexicon_test
