#include <tensorlab/speech/manifest.hpp>
#include <tensorlab/speech/metrics.hpp>
#include <tensorlab/speech/vocabulary.hpp>

#include "support/files.hpp"

namespace tl = tensorlab;
using tl::speech::TokenKind;

namespace {

/// Each row as "path|text", with the path relative to the manifest.
std::vector<std::string> manifest_rows(std::string_view bytes) {
  const test::TemporaryFolder folder;
  std::vector<std::string> rows;
  for (const auto& utterance : tl::speech::read_manifest(folder.write("m.tsv", bytes))) {
    rows.push_back(utterance.audio.lexically_relative(folder.path()).string() + '|' + utterance.text);
  }
  return rows;
}

}  // namespace

TEST_CASE("manifest: it reads the same however it was saved") {
  const std::u16string_view utf16 = u"\uFEFFpath\ttext\r\nx/a.wav\tcafé, 你好\r\nb.wav\t\r\n";
  for (const std::string_view bytes : std::vector<std::string_view>{
           "path\ttext\nx/a.wav\tcafé, 你好\nb.wav\t\n",
           "\xEF\xBB\xBFpath\ttext\r\nx/a.wav\tcafé, 你好\r\nb.wav\t",
           "path\ttext\rx\\a.wav\tcafé, 你好\rb.wav\t\r",
           "My corpus\n\n Text \tspeaker\tPATH\n\n café, 你好\t7\tx/a.wav\u00A0\t\n\t\t\n\t\tb.wav\n\n",
           "\"path\"\t\"text\"\n\"x/a.wav\"\t\"café, 你好\"\npath\ttext\n\"b.wav\"\t\"\"\n",
           "path,text\nx/a.wav, \"café, 你好\"\nb.wav,\n",
           "path;text\nx/a.wav;café, 你好\nb.wav;\n",
           {reinterpret_cast<const char*>(utf16.data()), 2 * utf16.size()}}) {
    INFO(std::string(bytes));
    CHECK(manifest_rows(bytes) == std::vector<std::string>{"x/a.wav|café, 你好", "b.wav|"});
  }
}

TEST_CASE("manifest: a quote never swallows a tab or a line") {
  CHECK(manifest_rows("sentence\tpath\n\"Well, no\ta\nyes\"\tb\n\"a\" or \"b\"\tc\n\"say \"\"hi\"\"\"\td\n\"\te\n") ==
        std::vector<std::string>{"a|\"Well, no", "b|yes\"", "c|\"a\" or \"b\"", "d|say \"hi\"", "e|\""});
}

TEST_CASE("manifest: utterances and errors name their line") {
  const test::TemporaryFolder folder;
  const auto utterances = tl::speech::read_manifest(folder.write("m.tsv", "path\ttext\r\n\r\n/abs/a.wav\tx\r\n"));
  CHECK(utterances.at(0).source == (folder / "m.tsv:3").string());
  CHECK(utterances.at(0).audio == "/abs/a.wav");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("a.wav\tone\n"), "m.tsv:1: no header");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows(""), "m.tsv:1: no header");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\n"), "m.tsv: has a header but no utterances");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\tText\n"), "m.tsv:1: two columns are named 'text'");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\na.wav one\n"),
                      "m.tsv:2: has 1 column, but the header has 2");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\na.wav\tone\ttwo\n"), "m.tsv:2: has 3 columns");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path,text\na.wav,\"one\ntwo, three\"\n"),
                      "m.tsv:2: a quote is not closed");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\tage\na\t\"one\ntwo\"\t7\n"),
                      "m.tsv:2: a quote is not closed");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\n\tone\n"), "m.tsv:2: the path is empty");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("path\ttext\na\tb\nc\tcaf\xE9\n"),
                      "m.tsv:3: this is not UTF-8 text");
  CHECK_THROWS_SAYING(tl::FileError, manifest_rows("\xFF\xFEp"), "m.tsv:1: damaged UTF-16");
}

TEST_CASE("manifest: files from Common Voice and DeepSpeech") {
  const auto samples = test::format_samples();
  if (!samples) return;
  const auto welsh = tl::speech::read_manifest(*samples / "manifests/common_voice_cy.tsv");
  REQUIRE(welsh.size() == 20);
  CHECK(welsh[6].text == "Dw i'n fyfyriwr.");
  const auto russian = tl::speech::read_manifest(*samples / "manifests/deepspeech_ru.csv");
  CHECK(tl::speech::tokenize(russian.at(0).text, TokenKind::chars).size() == 44);
  CHECK(tl::speech::tokenize(russian.at(0).text, TokenKind::words).size() == 9);
}

TEST_CASE("vocabulary: the blank is class 0, and tokens are whole, composed characters or words") {
  using Labels = std::vector<std::int64_t>;
  const std::vector<std::string> texts{"  b\u00A0 e\u0301 ", "你\u3000é\u200B"};
  const auto chars = tl::speech::Vocabulary::from_texts(TokenKind::chars, texts);
  CHECK(chars.tokens() == std::vector<std::string>{" ", "b", "é", "你"});
  CHECK(chars.classes() == 5);
  CHECK(chars.encode("你b  e\u0301") == Labels{4, 2, 1, 3});
  CHECK(chars.decode(Labels{1, 2, 0, 2, 1, 1, 4, 1}) == "bb 你");
  const auto words = tl::speech::Vocabulary::from_texts(TokenKind::words, texts);
  CHECK(words.encode("你 b") == Labels{3, 1});
  CHECK(words.decode(Labels{3, 1}) == "你 b");
  CHECK(words.encode(" ").empty());
  CHECK_THROWS_SAYING(tl::Error, words.decode(Labels{4}), "class 4 is not below 4");
  CHECK_THROWS_SAYING(tl::Error, tl::speech::Vocabulary(TokenKind::words, {"a", "a"}), "'a' is listed twice");
  CHECK_THROWS_SAYING(tl::Error, tl::speech::Vocabulary(TokenKind::words, {"a b"}), "'a b' is not one normalised word");
}

TEST_CASE("vocabulary: upper case against a lower-case alphabet is reported, not dropped") {
  const tl::speech::Vocabulary alphabet(TokenKind::chars, {"h", "e", "l", "o"});
  CHECK(alphabet.unknown_tokens("hello").empty());
  CHECK_THROWS_SAYING(tl::Error, alphabet.encode("HELLO"), "unknown tokens 'E', 'H', 'L', 'O'");
}

TEST_CASE("metrics: edits are summed over the corpus") {
  CHECK(tl::speech::edit_distance<std::string>("kitten", "sitting") == 3);
  CHECK(tl::speech::edit_distance<std::string>("abc", "") == 3);
  tl::speech::ErrorRates rates;
  rates.add("你好", "你号");
  rates.add("a b c d e f g h é", "a b c d e f g h  e\u0301");
  CHECK(rates.utterances == 2);
  CHECK(rates.wer() == doctest::Approx(0.1));
  CHECK(rates.cer() == doctest::Approx(1.0 / 19));
}

TEST_CASE("metrics: an empty reference adds insertions and no division by zero") {
  tl::speech::ErrorRates rates;
  CHECK(rates.wer() == 0);
  rates.add("", "a b");
  CHECK(rates.word_errors == 2);
  CHECK(rates.wer() == 2);
}
