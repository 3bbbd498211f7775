#include <cmath>
#include <random>
#include <sstream>
#include <tensorlab/speech/decoding/lm/estimate/arpa_writer.hpp>
#include <tensorlab/speech/kneser_ney.hpp>
#include <tensorlab/speech/phones.hpp>

#include "support/files.hpp"

namespace kneser_ney_test {

namespace tl = tensorlab;
using namespace tensorlab::speech;
using Lines = std::vector<std::string>;

struct Estimated {
  explicit Estimated(const Lines& sentences, const KneserNeyOptions& options = {})
      : report(estimate_kneser_ney_from_sentences(sentences, folder / "lm.arpa", options,
                                                  [this](const std::string& line) { said += line + '\n'; })) {}

  [[nodiscard]] std::string arpa() const { return tl::io::read_file(folder / "lm.arpa"); }
  [[nodiscard]] NgramModel model() const { return NgramModel(folder / "lm.arpa"); }

  /// Without the marks, from the most frequent on.
  [[nodiscard]] std::string words() const {
    const NgramModel lm = model();
    std::string all;
    for (NgramModel::Word word = 3; word < lm.word_count(); ++word)
      all.append(word > 3 ? " " : "").append(lm.spelling(word));
    return all;
  }

  /// The last word of `ngram` has this probability after the others.
  void check(const std::string& ngram, double expected) const {
    const NgramModel lm = model();
    std::vector<NgramModel::Word> ids;
    std::istringstream stream(ngram);
    for (std::string word; stream >> word;) ids.push_back(lm.word(word));
    INFO(ngram);
    CHECK(std::abs(lm.score(std::span(ids).first(ids.size() - 1), ids.back()).log10_probability -
                   std::log10(expected)) < 2e-6);
  }

  test::TemporaryFolder folder;
  std::string said;
  KneserNeyReport report;
};

/// A few words are frequent, and most are rare.
Lines random_text(int sentences, int words) {
  std::mt19937 random(1);
  Lines lines(sentences);
  for (std::string& line : lines) {
    for (auto left = 1 + random() % 12; left > 0; --left)
      line += " w" + std::to_string(random() % (1 + random() % (1 + random() % words)));
  }
  return lines;
}

/// After each start of some sentences, and after words that the text does not have in a row.
void check_sums_to_one(const NgramModel& model, const Lines& sentences) {
  double worst = 0;
  for (const std::string& sentence : std::span(sentences).first(std::min<std::size_t>(sentences.size(), 12))) {
    std::vector context{*model.sentence_start()};
    std::istringstream stream(tl::detail::message(sentence, " unseen ", sentence, " end"));
    for (std::string next; stream >> next; context.push_back(model.word(next))) {
      double sum = 0;
      for (NgramModel::Word word = 0; word < model.word_count(); ++word)
        sum += std::pow(10.0, model.score(context, word).log10_probability);
      if (!(std::abs(sum - 1) <= worst)) worst = std::abs(sum - 1);
    }
  }
  CHECK(worst < 1e-5);
}

TEST_CASE("Kneser-Ney: the discounts and probabilities of single words, by hand") {
  // Four words (with </s>) come once, two twice, one three times and one four times, so Y = 4 / (4 + 2 * 2).
  const Estimated lm({"a b c d d e e f f f g g g g"}, {.order = 1});
  CHECK(lm.report.orders[0].discounts == std::array{0.5, 1.25, 1.0});
  CHECK(lm.said.empty());
  const double floor = (4 * 0.5 + 2 * 1.25 + 2 * 1.0) / 15 / 9;
  lm.check("<unk>", floor);
  lm.check("a", 0.5 / 15 + floor);
  lm.check("d", 0.75 / 15 + floor);
  lm.check("g", 3.0 / 15 + floor);
}

TEST_CASE("Kneser-Ney: a tiny text falls back and says so; its probabilities by hand") {
  const Lines text{"a b", "a b", "b"};
  const Estimated lm(text, {.order = 2});
  CHECK(lm.said.c_str() == doctest::Contains("discounts of order 1, so they fall back to 0.5, 1 and 1.5"));
  CHECK(lm.report.orders[0].used_fallback);
  // a, b and </s> follow 1, 2 and 1 different words. The discounts free 2 of those 4, for them and <unk>.
  const double a = 0.5 / 4 + 0.125, b = 1.0 / 4 + 0.125, end = a;
  lm.check("a", a);
  lm.check("b", b);
  lm.check("<unk>", 0.125);
  // The bigrams come 1, 2, 2 and 3 times, so Y = 1/5, and the discounts are 0.2, 1.7 and 3.
  lm.check("<s> a", 0.3 / 3 + 1.9 / 3 * a);
  lm.check("<s> b", 0.8 / 3 + 1.9 / 3 * b);
  lm.check("a b", 0.3 / 2 + 1.7 / 2 * b);
  lm.check("a </s>", 1.7 / 2 * end);
  lm.check("b </s>", end);

  const Estimated pruned(text, {.order = 2, .prune = {0, 1}});
  CHECK(pruned.report.orders[1].ngrams == 3);
  CHECK(pruned.report.orders[1].pruned == 1);
  pruned.check("<s> a", 0.3 / 3 + 2.7 / 3 * a);
  pruned.check("<s> b", 2.7 / 3 * b);

  // In the middle order "a b" counts its one earlier word, while "<s> a" keeps its two occurrences.
  const Estimated longer(text, {.order = 3});
  longer.check("a b", 0.5 + 0.5 * b);
  longer.check("<s> a", 1.0 / 3 + 0.5 * a);
  longer.check("<s> a b", 0.5 + 0.5 * (0.5 + 0.5 * b));
}

TEST_CASE("Kneser-Ney: the probabilities after every context sum to 1") {
  for (const Lines& text : {random_text(150, 90), Lines{"a"}, Lines(5, "a a a a a a a"), Lines{"a <unk> b", "<unk>"}}) {
    for (const KneserNeyOptions& options : {KneserNeyOptions{.order = 1},
                                            {.order = 3},
                                            {.order = 6},
                                            {.order = 16},
                                            {.order = 4, .prune = {0, 0, 1}},
                                            {.order = 3, .prune = {2, 2, 3}},
                                            {.order = 2, .prune = {1000}},
                                            {.order = 3, .max_words = 10}}) {
      INFO(text[0], ", order ", options.order);
      check_sums_to_one(Estimated(text, options).model(), text);
    }
  }
}

TEST_CASE("Kneser-Ney: the file depends on neither the memory nor the order of the sentences") {
  // Order 12 needs keys of 32 bytes here, and the words leave less than 2 MB for them.
  Lines text = random_text(14'000, 16'000);
  KneserNeyOptions options{.order = 12, .prune = {0, 0, 0, 1}};
  const std::string whole = Estimated(text, options).arpa();
  std::ranges::reverse(text);
  options.memory_bytes = 11'000'000;
  const Estimated spilled(text, options);
  CHECK(spilled.report.words * 32 > 2'000'000);
  CHECK((spilled.arpa() == whole));
  CHECK(spilled.folder.count_files() == 1);
}

TEST_CASE("Kneser-Ney: back-off weights that do not fit in memory are read through windows") {
  const test::TemporaryFolder folder;
  tl::detail::kneser_ney::TemporaryFile file(folder.path());
  const std::vector<std::uint32_t> costs{10, 11, 12, 13, 14, 20, 30, 31, 32};
  file.append(costs.data(), 4 * std::ssize(costs));
  const std::vector<std::int64_t> by_word{5, 0, 1, 3};
  for (const int bytes : {12, 20, 32, 36}) {
    tl::detail::kneser_ney::BackoffReader reader(file, by_word, bytes);
    std::vector<std::uint32_t> read;
    for (const int word : {3, 0, 0, 1, 3, 0, 2, 0, 3, 0}) read.push_back(reader.next(word));
    CHECK(read == std::vector<std::uint32_t>{30, 10, 11, 0, 31, 12, 20, 13, 32, 14});
  }
}

TEST_CASE("Kneser-Ney: marks in the text, and limits on the words") {
  const KneserNeyOptions upper{.normalizer = {LetterCase::upper, true}};
  CHECK(Estimated({"<s> a b </s> <S>b, <UNK></s>", "", "[noise]"}, upper).arpa() ==
        Estimated({"A B", "B <unk>"}).arpa());
  const Estimated limited({"c a b a", "b a d"}, {.max_words = 2});
  CHECK(limited.arpa() == Estimated({"<unk> a b a", "b a <unk>"}).arpa());
  CHECK(limited.report.unknown_words == 2);

  const test::TemporaryFolder folder;
  const auto list = folder.write("list", ";;; a comment\nB  B IY\nB(2) B EH\n<sil> SIL\nZ\tZ IY\n");
  const Estimated listed({"a b b"}, {.prune = {5}, .word_list = list, .normalizer = {LetterCase::lower}});
  CHECK(listed.words() == "b z");
  check_sums_to_one(listed.model(), {"a b b z"});
}

TEST_CASE("Kneser-Ney: ASRT's dict.txt lists the words of a text in characters, and of one in pinyin") {
  const test::TemporaryFolder folder;
  const KneserNeyOptions options{.word_list = folder.write("dict.txt", "ni3\t你拟\nhao3\t好\n")};
  const Estimated characters({"你好你吗"}, options);
  CHECK(characters.words() == "你 好 拟");
  CHECK(characters.report.unknown_words == 1);
  CHECK(Estimated({"ni3 hao3 ni3"}, options).words() == "ni3 hao3");
}

TEST_CASE("Kneser-Ney: a model of phones gets words, and those that its lexicon lacks are named") {
  const Vocabulary phones = phone_vocabulary(std::make_shared<const Lexicon>(Lexicon::from_text("GO G OW\n")));
  const Estimated words({"go g go"}, {.vocabulary = phones});
  CHECK(words.words() == "GO G");
  CHECK(words.said.c_str() == doctest::Contains("lexicon lacks 1 of the 2 different words, such as 'G'"));
}

TEST_CASE("Kneser-Ney: the unit follows the script and the acoustic model") {
  const auto of = [](TokenKind kind, const Lines& tokens) {
    return Vocabulary(kind, tokens, {.normalizer = {LetterCase::lower}});
  };
  const Vocabulary letters = of(TokenKind::chars, {" ", "a", "b"}), pinyin = of(TokenKind::syllables, {"ni3", "hao3"});
  const Estimated words({"AB ab c"}, {.vocabulary = letters});
  CHECK(words.words() == "ab c");
  CHECK(words.said.c_str() == doctest::Contains("cannot spell 1 of the 2 different words, such as 'c'"));
  CHECK(Estimated({"AB a"}, {.unit = LmUnit::token, .vocabulary = letters}).words() == "a <space> b");
  CHECK(Estimated({"ab"}, {.vocabulary = of(TokenKind::chars, {"a", "b"})}).words() == "a b");
  CHECK(Estimated({"ni3hao3 ni3"}, {.vocabulary = pinyin}).words() == "ni3 hao3");
  CHECK(Estimated({"好 你好"}, {.vocabulary = pinyin}).words() == "好 你");
  CHECK(Estimated({"好 你好"}).report.unit == LmUnit::token);
  CHECK(Estimated({"好 你好 好"}, {.unit = LmUnit::word}).words() == "好 你好");
  const Vocabulary pieces = Vocabulary::from_classes(TokenKind::chars, {"", " a", "b"}, 0);
  CHECK(Estimated({"ab a"}, {.unit = LmUnit::token, .vocabulary = pieces}).words() == "▁a b");
}

TEST_CASE("Kneser-Ney: texts, lists and manifests give their sentences, and nothing else") {
  const test::TemporaryFolder folder;
  const auto arpa_of = [&](const std::filesystem::path& input, SentenceFormat format = SentenceFormat::automatic) {
    estimate_kneser_ney({input}, folder / "out", {.format = format});
    return tl::io::read_file(folder / "out");
  };
  const std::string expected = Estimated({"go home", "stay here"}).arpa();
  folder.write("a.txt", "go home\n");
  folder.write("b.txt", "stay here\n");
  for (const char* text :
       {"go home\r\n\r\nstay here", "path\ttext\na.wav\tgo home\nb.wav\tstay here\n",
        "My corpus\nSentence,Path\ngo home,a\n\"stay here\",b\n", "a.wav,go home\nb.wav,stay here\n",
        "a.wav,a.txt\nb.wav,b.txt\n", "id\ttext\nx\tgo home\ny\tstay here\n",
        "{\"audio_filepath\": \"a.wav\", \"text\": \"go home\"}\n{\"text\": \"stay here\"}\n",
        "an1-b go home\nan2-b stay here\n", "clips/a,go home\nclips/b,stay here\n", "1\tgo home\n2\tstay here\n",
        "LJ1|go home\nLJ2|stay here\n", "<s> go home </s> (an1-b)\n<s> stay here </s> (an2-b)\n"}) {
    INFO(text);
    CHECK(arpa_of(folder.write("input", text)) == expected);
  }
  folder.write("kaldi/wav.scp", "x sox a.wav - |\ny sox b.wav - |\n");
  folder.write("kaldi/text", "x go home\ny stay here\n");
  folder.write("libri/1/1-2.trans.txt", "x go home\ny stay here\n");
  for (const char* name : {"kaldi", "kaldi/text", "libri", "libri/1/1-2.trans.txt"})
    CHECK(arpa_of(folder / name) == expected);
  CHECK(arpa_of(folder.write("input", "x go home\ny stay here\n"), SentenceFormat::ids) == expected);

  for (const Lines& prose : {Lines{"Hello, see a.wav", "Yes, I will", "No, not now"}, Lines{"ni3 hao3", "zai4 jian4"},
                             Lines{"1984 was cold", "12 men came"}, Lines{"1 2 3", "4 5 6"}, Lines{"{laughs} no", "so"},
                             Lines{"Well, text", "me, please, now", "or, better, call"}}) {
    std::string text;
    for (const std::string& line : prose) text += line + '\n';
    CHECK(arpa_of(folder.write("input", text)) == Estimated(prose).arpa());
  }
  for (const auto& [text, cause] :
       {std::pair("x a.wav\ny b.wav\n", "lists recordings"),
        {"/data\na.wav\t16000\nb.wav\t8000\n", "their lengths"},
        {"LJ1|Go|go\nLJ2|Stay|stay\n", "seems to be a table"},
        {"path,label\nclips/a,go\nclips/b,stay\n", "seems to be a table"},
        {"x\tgo home\nx\tstay\n", "seems to be a table"},
        {"[\n{\"text\": \"a\"},\n{\"text\": \"b\"},\n{\"text\": \"c\"}\n]\n", "not JSON Lines"},
        {"path\ttext\na.wav\tgo\thome\n", "input:2: has 3 columns"},
        {expected.c_str(), "is a language model"}}) {
    CHECK_THROWS_SAYING(tl::FileError, arpa_of(folder.write("input", text)), cause);
  }
}

TEST_CASE("Kneser-Ney: gzip, and the perplexity of held-out text") {
  const test::TemporaryFolder folder;
  const auto report = estimate_kneser_ney({folder.write("train", "a b\na b\nb\n")}, folder / "lm.gz",
                                          {.order = 2, .held_out = {folder.write("valid", "b c\n")}});
  CHECK(tl::io::read_file(folder / "lm.gz").starts_with("\x1F\x8B"));
  CHECK(tl::io::read_text(folder / "lm.gz") == Estimated({"a b", "a b", "b"}, {.order = 2}).arpa());
  const double known = (0.8 / 3 + 1.9 / 3 * 0.375) * 0.25, unknown = 0.125;
  CHECK(report.held_out->unknown_words == 1);
  CHECK(report.held_out->perplexity == doctest::Approx(std::pow(known * unknown, -1.0 / 3)));
  CHECK(report.held_out->perplexity_of_known == doctest::Approx(std::pow(known, -1.0 / 2)));
}

TEST_CASE("Kneser-Ney: what cannot work is refused by its cause, and nothing is lost") {
  CHECK_THROWS_SAYING(tl::Error, Estimated({"a"}, {.order = 0}), "order must be from 1 to 16");
  CHECK_THROWS_SAYING(tl::Error, Estimated({"a"}, {.prune = {1, 0}}), "must not decrease");
  CHECK_THROWS_SAYING(tl::Error, Estimated({"a"}, {.order = 1, .prune = {0, 0}}), "has only 1 order");
  CHECK_THROWS_SAYING(tl::Error, Estimated({" ", "<s> </s>"}), "the text has no words");
  CHECK_THROWS_SAYING(tl::Error, Estimated({"a", "\xFF"}), "sentence 1 is not UTF-8");
  CHECK_THROWS_SAYING(tl::OutOfMemory,
                      Estimated(random_text(3000, 1'000'000), {.order = 16, .memory_bytes = 10'000'000}),
                      "different words fill the 10.0 MB");
  CHECK_THROWS_SAYING(tl::OutOfMemory, Estimated({std::string(100'000, 'a')}, {.memory_bytes = 10'000'000}),
                      "a line of 100 kB is too long");

  const test::TemporaryFolder folder;
  const auto text = folder.write("text", "a b c d e f\n"), old = folder.write("old", "kept");
  CHECK_THROWS_SAYING(tl::FileError, estimate_kneser_ney({text}, folder / "." / "text"), "is an input");
  CHECK_THROWS_SAYING(tl::FileError, estimate_kneser_ney({text, folder / "absent"}, old), "absent: cannot open");
  {
    const test::FileSizeLimit full_disk(100);
    CHECK_THROWS_SAYING(tl::FileError, estimate_kneser_ney({text}, old), "File too large");
  }
  CHECK(tl::io::read_file(old) == "kept");
  CHECK(folder.count_files() == 2);
}

}  // namespace kneser_ney_test
