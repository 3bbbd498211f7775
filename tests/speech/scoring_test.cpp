#include <tensorlab/speech/evaluation.hpp>

#include "support/files.hpp"

namespace scoring_test {

using namespace tensorlab::speech;

TEST_CASE("metrics: spaces are not errors in scripts that are written without them") {
  for (const auto& [said, heard] :
       {std::pair("今天 天气 很 好", "今天天气很好"), std::pair("我用iPhone打电话", "我 用 iPhone 打 电话"),
        std::pair("これ は ペン です 。 OK", "これはペンです。OK"), std::pair("สวัสดี ครับ", "สวัสดีครับ")}) {
    INFO(said);
    ErrorRates rates;
    rates.add(said, heard);
    CHECK(rates.words.errors() + rates.chars.errors() == 0);
    CHECK(rates.leads_with_cer());
  }
  ErrorRates mixed;
  mixed.add("我 用 my phone", "我有myphone");
  CHECK(mixed.words == EditCounts{4, 2, 0, 1});
  CHECK(mixed.chars == EditCounts{10, 1, 0, 1});
  ErrorRates spaced;
  spaced.add("안녕 하세요 the word 好", "안녕하세요 the word 好");
  CHECK(spaced.chars.deletions == 1);
  CHECK_FALSE(spaced.leads_with_cer());
}

TEST_CASE("evaluation: a Chinese corpus leads with CER") {
  Evaluation evaluation;
  evaluation.add({.audio = "a.wav", .text = "你好 世界"}, "你好世界", {}, 5);
  evaluation.add({.audio = "b.wav", .text = "今天 天气 ok"}, "今天天器ok", {}, 5);
  evaluation.skipped.add("再 见", "");
  CHECK(evaluation.string().starts_with(
      "CER 10.00%, WER 11.11% on 2 utterances with 10 characters; 1 skipped, and if their characters count as errors, "
      "CER 25.00%\ncharacters: 1 substitution, 0 insertions, 0 deletions\nwords: "));
  CHECK(evaluation.worst.size() == 1);
  CHECK(evaluation.string().c_str() == doctest::Contains("said:  今 天 天 气 o k\n"));
}

TEST_CASE("evaluation: control characters of paths and texts are shown as escapes") {
  Evaluation evaluation;
  const SourceLine source{std::make_shared<const std::string>("m\r"), 2};
  evaluation.add({.audio = "a\n.wav", .text = "\033[2J b\u009B", .source = source}, "c b\u009B", {}, 1);
  CHECK(
      evaluation.string().ends_with("m\\r:2 (a\\n.wav): 1 error in 2 words\n"
                                    "  said:  \\x1b[2J b\\u009b\n"
                                    "  heard: c       b\\u009b\n"
                                    "         S"));
  CHECK(evaluation.json().c_str() == doctest::Contains(R"("hypothesis":"c b\u009b")"));
}

}  // namespace scoring_test
