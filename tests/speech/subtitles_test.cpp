#include <tensorlab/speech/subtitles.hpp>
#include <tensorlab/speech/transcript.hpp>

#include "support/files.hpp"

namespace subtitles_test {

namespace tl = tensorlab;
using namespace tl::speech;

std::string text_in(const std::string& content) {
  const test::TemporaryFolder folder;
  return read_spoken_text(folder.write("text", content));
}

std::string cue_of(const std::vector<std::string>& texts) {
  std::vector<Word> words;
  words.reserve(texts.size());
  for (const std::string& text : texts) words.push_back({text, 0, 1});
  const std::string head = "1\n00:00:00,000 --> 00:00:01,300\n", subtitles = to_srt(words);
  REQUIRE(subtitles.starts_with(head));
  REQUIRE(subtitles.ends_with("\n\n"));
  return subtitles.substr(head.size(), subtitles.size() - head.size() - 2);
}

TEST_CASE("SubRip gives its text without numbers, times and markup") {
  CHECK(
      text_in("\xEF\xBB\xBF"
              "1\r\n00:00:01,000 --> 00:00:02,000 X1:40\r\n{\\an8}<i>It was</i>\\N<font color=\"red\">in</font>\r\n\r\n"
              "2\r\n00:00:02,000 --> 00:00:03,000\r\n1984\r\n\r\n3\r\n00:00:03,000 --> 00:00:04,000\r\n\r\n"
              "4\r\n0:0:4.5-->0:0:5\r\nR&amp;D, a < b > c\r\n5\r\n00:00:06,000 --> 00:00:07,000\r\n42") ==
      "It was in\n1984\nR&D, a < b > c\n42\n");
  CHECK(text_in("00:00:01,000 --> 00:00:02,000\n7\n\n00:00:02,000 --> 00:00:03,000\nup\n") == "7\nup\n");
  CHECK(text_in("1\r\r\n00:00:01,000 --> 00:00:02,000\r\r\na\r\r\n\r\r\n2\r\r\n00:00:02,000 --> 00:00:03,000\r\r\nb") ==
        "a\nb\n");
}

TEST_CASE("WebVTT gives its text without names, notes, styles and repeated lines") {
  CHECK(text_in("WEBVTT - a title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.000 "
                "align:start\n"
                "<v Ann>It&#39;s <ruby>漢<rt>kan</rt></ruby>\nNOTE this\n\nNOTE not\nthis\n\nempty\n00:02.000 --> "
                "00:03.000\n\n"
                "last\n00:03.000 --> 00:04.000\n&lt;no&gt;\n&lt;no&gt;\n") == "It's 漢\nNOTE this\n<no>\n<no>\n");
  CHECK(
      text_in("WEBVTT\n\n00:01.000 --> 00:02.000\n \nso<00:01.500><c> far</c>\n\n00:02.000 --> 00:02.010\nso far\n \n\n"
              "00:02.010 --> 00:03.000\nso far\nso<00:02.500><c> good</c>\n") == "so far\nso good\n");
  CHECK(text_in("WEBVTT\n").empty());
}

TEST_CASE("plain text is not taken for subtitles") {
  const std::string text = "1\n<i>At</i> 10:30 --> lunch &amp;\n\n10:30 - 11:00\n";
  CHECK(text_in(text) == text);
}

TEST_CASE("no word becomes markup or a control character in subtitles") {
  CHECK(cue_of({"<i>a</i>", "{\\an8}b\\Nc", "-->", "&lt;"}) == "＜i＞a＜/i＞ ｛\\an8｝b＼Nc --＞ ＆lt;");
  CHECK(cue_of({"<", "b", ">", "{y:i}", "<font"}) == "＜ b ＞ ｛y:i｝ ＜font");
  CHECK(cue_of({"a\n\n2\r", "\x1B[2J\x7F\u009B", "\a", "<\ai>", "--\u200B>", "\xFF"}) == "a 2 [2J ＜i＞ --＞ \uFFFD");
  CHECK(cue_of({"R&D,", "x", "<", "3", ">", "y", "a\\b", "[noise]", "<3", "->"})
            .starts_with("R&D, x < 3 > y a\\b [noise]"));
  CHECK(cue_of({">>", "I", "<3", "you", ":-{"}) == ">> I <3 you :-{");
  CHECK(to_srt(std::vector<Word>{{"\a", 0, 1}}).empty());
}

TEST_CASE("JSON has no raw control character, and reads back as the same text") {
  const std::string text = "a\x1B\x7F\u0085\u009B\u2028\"é";
  const std::string json = to_json({.text = text, .words = {{text}, {"\xFF"}}}, text, text);
  CHECK(json.starts_with(R"({"id":"a\u001B\u007f\u0085\u009b\u2028\"é")"));
  CHECK(tl::detail::printable(json) == json);
  CHECK(tl::detail::Json::parse(json)["words"].items().at(0)["word"].text() == text);
}

TEST_CASE("a word ends at a long pause and before a token that starts with a space") {
  const auto vocabulary = Vocabulary::from_classes(TokenKind::chars, {"", " the", " c", "at", "好"}, 0);
  const std::vector<TokenSpan> tokens{{1, 0, 1, 1},   {2, 2, 3, 1},   {3, 10, 11, 1},
                                      {3, 40, 41, 1}, {4, 90, 91, 1}, {4, 190, 191, 1}};
  const std::vector<Word> words = words_of(tokens, vocabulary, 0.1);
  REQUIRE(words.size() == 5);
  CHECK(text_of(words) == "the cat at好好");
  CHECK(words[1].end == doctest::Approx(1.1));
}

}  // namespace subtitles_test
