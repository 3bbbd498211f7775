#include <cmath>
#include <tensorlab/speech/hypotheses.hpp>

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

TEST_CASE("confidence: the interval is that of the binomial distribution, also for pooled utterances") {
  for (const int count : {400, 30'000}) {
    // A fifth of the utterances are wholly wrong, and they come at a fixed period.
    std::vector<EditCounts> utterances(count, {.reference = 7});
    for (int i = 0; i < count; i += 5) utterances[i].deletions = 7;
    const double reach = 1.96 * std::sqrt(0.2 * 0.8 / count);
    const auto interval = confidence_interval(utterances);
    CHECK(std::abs(interval->low - (0.2 - reach)) < 0.1 * reach);
    CHECK(std::abs(interval->high - (0.2 + reach)) < 0.1 * reach);
  }
}

TEST_CASE("confidence: the seed decides the draws, and one utterance gives no interval") {
  std::vector<EditCounts> utterances(50);
  for (int i = 0; i < 50; ++i) utterances[i] = {.reference = 5 + i, .substitutions = i % 4};
  CHECK(confidence_interval(utterances, 1) == confidence_interval(utterances, 1));
  CHECK(confidence_interval(utterances, 1) != confidence_interval(utterances, 2));
  CHECK(!confidence_interval(std::span(utterances).first(1)));

  Evaluation evaluation;
  evaluation.add({.text = "a b"}, "a b", {}, 0);
  evaluation.add_skipped({.text = "a"}, "no audio", {});
  CHECK(evaluation.json().c_str() == doctest::Contains(R"("wer_interval":null,"cer_interval":null)"));
  evaluation.add({.text = "a b"}, "a c", {}, 0);
  CHECK(evaluation.string().ends_with("\n95% confidence: WER 0.00% to 50.00%, CER 0.00% to 33.33%"));
  CHECK(evaluation.json().c_str() == doctest::Contains(R"("wer_interval":[0,0.5])"));
}

TEST_CASE("hypotheses: every utterance is written, and the manifest is never replaced") {
  const test::TemporaryFolder folder;
  const auto manifest = folder.write("m.tsv", "kept");
  const SourceLine source{std::make_shared<const std::string>(manifest), 2};
  const TextNormalizer plain{LetterCase::lower, true};
  Evaluation evaluation;
  evaluation.add({.audio = "a\t.wav", .text = "\"Go, home", .begin = 1, .end = 2.5, .id = "u1"}, "go on", plain, 0);
  evaluation.add_skipped({.audio = "b.wav", .text = "x", .channel = 1, .source = source}, "is missing", plain);
  save_hypotheses(evaluation, folder / "h.TSV");
  CHECK(tensorlab::io::read_file(folder / "h.TSV") ==
        "id\tpath\treference\thypothesis\twords\terrors\tsubstitutions\tinsertions\tdeletions\tchars\tchar_errors\t"
        "start\tend\tchannel\traw_reference\traw_hypothesis\tskipped\n"
        "u1\ta\\t.wav\tgo home\tgo on\t2\t1\t1\t0\t0\t7\t3\t1\t2.5\t\t\"\"\"Go, home\"\tgo on\t\n" +
            source.string() + "\tb.wav\tx\t\t1\t1\t0\t0\t1\t1\t1\t0\t\t1\tx\t\tis missing\n");
  save_hypotheses(evaluation, folder / "h.jsonl");
  CHECK(tensorlab::io::read_file(folder / "h.jsonl")
            .starts_with(R"({"id":"u1","path":"a\t.wav","reference":"go home","hypothesis":"go on","words":2,)"));
  CHECK_THROWS_SAYING(tensorlab::FileError, save_hypotheses(evaluation, folder / "h.csv"), "end in .jsonl or .tsv");
  CHECK_THROWS_SAYING(tensorlab::FileError, save_hypotheses(evaluation, manifest), "is the manifest");
  CHECK(tensorlab::io::read_file(manifest) == "kept");
  CHECK(folder.count_files() == 3);
}

}  // namespace scoring_test
