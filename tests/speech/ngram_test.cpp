#include <zlib.h>

#include <sstream>
#include <tensorlab/speech/ngram_model.hpp>

#include "support/files.hpp"

namespace ngram_test {

namespace tl = tensorlab;
using tl::speech::NgramModel;

tl::speech::NgramScore score(const NgramModel& model, const std::string& context, const std::string& word) {
  std::vector<NgramModel::Word> words;
  std::istringstream stream(context);
  for (std::string earlier; stream >> earlier;) words.push_back(model.word(earlier));
  return model.score(words, model.word(word));
}

constexpr std::string_view arpa =
    "\\data\\\nngram  1=     3\nngram 2=2\nngram 3=0\n\n\\1-grams:\n-inf <s> -0.5\n-1\ta\t-0.25\n-2e0 b\n"
    "\\2-grams:\n-0.125 <s> a\n-3 a b -1\n\\3-grams:\n\\end\\";

NgramModel load(std::string_view from = "", std::string_view to = "") {
  const test::TemporaryFolder folder;
  return NgramModel(folder.write("lm", std::string(arpa).replace(arpa.find(from), from.size(), to)));
}

TEST_CASE("ARPA: loose spacing, no blank line before the end, and an empty top order") {
  for (const NgramModel& model : {load(), load("\\3-grams:\n", ""), load("\\data\\\n", "\xEF\xBB\xBF\\data\\ \r\n")}) {
    CHECK(model.counts() == std::vector<std::int64_t>{3, 2, 0});
    CHECK(score(model, "<s>", "a").log10_probability == -0.125);
    CHECK(score(model, "<s>", "b").log10_probability == -2.5);
    CHECK(score(model, "b a b", "a").log10_probability == -2);
    CHECK(score(model, "a", "c").log10_probability == -100.25);
    CHECK(score(model, "", "<s>").log10_probability == -99);
  }
}

TEST_CASE("ARPA: a copy of <s> that is named </s> does not count, before the true one or after it") {
  const test::TemporaryFolder folder;
  for (const char* marks : {"0 <s> -0.5\n0 </s> -0.5\n-2 </s> 0\n", "-2 </s>\n-99 <s> -0.5\n-99 </s> -0.5\n"}) {
    const NgramModel model(folder.write("lm", std::string("\\data\\\nngram 1=4\nngram 2=1\n\\1-grams:\n") + marks +
                                                  "-1 a -0.25\n\\2-grams:\n-0.125 <s> </s>\n\\end\\\n"));
    CHECK(score(model, "a", "</s>").log10_probability == -2.25);
    CHECK(score(model, "<s>", "</s>").log10_probability == -0.125);
    CHECK(score(model, "<s>", "a").log10_probability == -1.5);
  }
}

TEST_CASE("ARPA: a gzipped file cannot reserve more n-grams than it may hold") {
  const test::TemporaryFolder folder;
  std::string text = "\\data\\\nngram 1=2000000\n";
  for (int i = 0; i < 10'000; ++i) text += std::to_string(i) + '\n';
  gzFile file = gzopen((folder / "lm").c_str(), "wb");
  gzputs(file, text.c_str());
  gzclose(file);
  CHECK_THROWS_SAYING(tl::FileError, NgramModel(folder / "lm"), "lm:2: the file is too short for 2000000 n-grams");
}

TEST_CASE("ARPA: every refusal names the file, the line and the cause") {
  for (const auto& [from, to, cause] : std::vector<std::array<const char*, 3>>{
           {"\\data\\", "data", "lm:14: the file ends without a line \\data\\"},
           {"\\data\\", "mmap lm http", "lm:1: this is KenLM's binary format"},
           {"2=2", "2=two", "lm:3: 'two' is not a count"},
           {"2=2", "4=2", "lm:3: expected the count of order 2"},
           {"2=2", "2=2000000000", "lm:3: the file is too short for 2000000003 n-grams"},
           {"2=2", "2=1", "lm:12: there are more 2-grams than the 1"},
           {"2=2", "2=3", "lm:13: there are 2 2-grams, but \\data\\ gives 3"},
           {"\\2-grams", "\\4-grams", "lm:10: expected \\2-grams:"},
           {"-2e0 b", "-2 a", "lm:9: this 1-gram is listed twice"},
           {"a b -1", "<s> a", "lm:12: this 2-gram is listed twice"},
           {"a b -1", "a c", "lm:12: 'c' is not among the 1-grams"},
           {"a b -1", "a", "lm:12: a 2-gram is a probability, 2 words and perhaps a back-off weight"},
           {"a b -1", "a b a", "lm:12: 'a' is not a back-off weight"},
           {"-3 a", "nan a", "lm:12: 'nan' is not the logarithm of a probability"},
           {"-2e0 b", "-2 \xC4\xE3", "lm:9: this is not UTF-8 text"},
           {"\\end\\", "", "lm:13: the file ends without \\end\\"}}) {
    const std::string old_text = from, new_text = to, expected = cause;
    CHECK_THROWS_SAYING(tl::FileError, load(old_text, new_text), expected);
  }
}

TEST_CASE("ARPA: the scores of files that other projects wrote" * doctest::test_suite("samples")) {
  const auto samples = test::format_samples();
  if (!samples) return;
  std::istringstream table(tl::io::read_text(*samples / "arpa/scores.tsv"));
  int rows = -1;
  for (std::string line; std::getline(table, line);) {
    if (++rows == 0) continue;
    INFO(line);
    std::array<std::string, 5> fields;
    for (std::istringstream row(line); std::string & field : fields) std::getline(row, field, '\t');
    const auto found = score(NgramModel(*samples / "arpa" / fields[0]), fields[1], fields[2]);
    CHECK(std::abs(found.log10_probability - std::stod(fields[3])) < 1e-4);
    if (fields[4] != "-") CHECK(found.length == std::stoi(fields[4]));
  }
  CHECK(rows == 53);
  CHECK(NgramModel(*samples / "arpa/test.arpa").counts() == std::vector<std::int64_t>{37, 47, 11, 6, 4});
  CHECK(NgramModel(*samples / "arpa/100.lm.gz").counts() == std::vector<std::int64_t>{400, 1082, 1307});
}

}  // namespace ngram_test
