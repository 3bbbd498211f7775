#include <atomic>
#include <tensorlab/speech/decoding/weight_search.hpp>
#include <tensorlab/speech/folder/language_model.hpp>
#include <tensorlab/speech/tuning.hpp>

#include "support/decoding.hpp"

namespace tuning_test {

using namespace test::decoding;
namespace fs = std::filesystem;

constexpr int rate = 1000, frame = 20;

/// A frame's first three samples tell the likeliest class, its rival, and how far behind that is.
struct Parrot final : AcousticModel {
  Vocabulary tokens = letters("a bc");
  mutable std::atomic<std::size_t> samples{0};

  [[nodiscard]] const Vocabulary& vocabulary() const override { return tokens; }
  [[nodiscard]] int sample_rate() const override { return rate; }
  [[nodiscard]] std::int64_t frame_samples() const override { return frame; }
  [[nodiscard]] std::vector<tl::Tensor<float>> logits(std::span<const Samples> clips) const override {
    std::vector<tl::Tensor<float>> rows;
    for (const Samples clip : clips) {
      samples += clip.size();
      const auto& row = rows.emplace_back(tl::zeros({std::ssize(clip) / frame, tokens.classes()}));
      for (std::int64_t t = 0; t < row.size(0); ++t) {
        const auto at = [&](int i) { return std::lround(16 * clip[t * frame + i]); };
        row.data()[t * tokens.classes() + at(1)] = static_cast<float>(40 - at(2));
        row.data()[t * tokens.classes() + at(0)] = 40;
      }
    }
    return rows;
  }
};

struct Corpus {
  test::TemporaryFolder folder;
  std::shared_ptr<Parrot> model = std::make_shared<Parrot>();
  std::vector<Utterance> utterances;

  /// Where `heard` differs from `said`, the right token is `behind` it. A dot is two seconds of digital silence.
  void add(const std::string& said, const std::string& heard, int behind = 0) {
    std::vector<float> samples;
    const auto add_frame = [&](std::int64_t first, std::int64_t second) {
      for (const std::int64_t value : {first, second, std::int64_t{behind}})
        samples.push_back(static_cast<float>(value) / 16);
      for (int i = 3; i < frame; ++i) samples.push_back(i % 2 == 0 ? 0.5F : -0.5F);
    };
    std::string text;
    const auto right = tokenize(said, TokenKind::chars), wrong = tokenize(heard, TokenKind::chars);
    for (std::size_t i = 0; i < right.size(); ++i) {
      text += right[i] == "." ? " " : right[i];
      if (right[i] == ".") {
        samples.resize(samples.size() + std::size_t{2} * rate);
        continue;
      }
      add_frame(model->tokens.find(wrong[i]).value(), model->tokens.find(right[i]).value());
      add_frame(0, 0);
    }
    const fs::path path = folder / tl::detail::message(utterances.size(), ".wav");
    tl::io::write_wav(path, samples, rate);
    utterances.push_back({.audio = path, .text = text});
  }

  [[nodiscard]] Tuning tune(const BeamSearchOptions& beam, const MessageHandler& warn = {}) const {
    return tune_search(model, utterances, {.recognizer = {.beam = beam}}, warn);
  }
};

std::string repeated(const std::string& text, int count) {
  std::string all = text;
  while (--count > 0) all += ' ' + text;
  return all;
}

TEST_CASE("the weight search ends in the middle of a flat optimum, and follows a slanted valley") {
  using tl::detail::SearchWeights, tl::detail::WeightSearch;
  const auto search = [](const auto& errors) {
    return WeightSearch({0, -1, -2, -4}, 0, [&](std::span<const SearchWeights> all) {
      std::vector<std::int64_t> counts;
      for (const SearchWeights& weights : all) counts.push_back(std::llround(errors(weights)));
      return counts;
    });
  };
  const auto flat = search([](const SearchWeights& w) {
    return w.lm_weight >= 0.8 && w.lm_weight <= 2 && w.word_score >= 2 && w.word_score <= 5 ? 3.0 : 9.0;
  });
  CHECK(flat.best() == SearchWeights{1.3, 3, 0});
  const auto valley = search([](const SearchWeights& w) {
    return 20 * std::abs(w.word_score - 2 * w.lm_weight) + 50 * std::abs(w.lm_weight - 2.5) +
           10 * std::abs(w.unknown_score + 2);
  });
  CHECK(valley.best() == SearchWeights{2.5, 5, -2});
  CHECK(valley.errors() == 0);
  CHECK(valley.trials() < 100);
}

TEST_CASE("tuning runs the network once, and its figures are those of evaluate") {
  Corpus corpus;
  corpus.add("ab ab", "ab ac", 3);  // needs a weight above 3 / (2 ln 10) = 0.65
  corpus.add("ac ab", "ac ab");
  corpus.add("ab.ab", "ac.ab", 3);
  corpus.add(repeated("ab", 60), repeated("ab ac ab", 20), 3);  // goes in chunks
  corpus.utterances.push_back({.audio = corpus.folder.write("bad.wav", "no audio"), .text = "ab"});
  RecognizerOptions options{.beam = BeamSearchOptions{.lm = bigrams({"-1 ab", "-3 ac"})}, .chunk_seconds = 2};
  std::vector<std::string> warnings;
  const Tuning tuning =
      tune_search(corpus.model, corpus.utterances, {options}, [&](const auto& line) { warnings.push_back(line); });
  const std::size_t samples = corpus.model->samples.exchange(0);

  CHECK(tuning.greedy.scored.words.errors() == 22);
  CHECK(tuning.untuned.scored.words.errors() == 22);
  CHECK(tuning.tuned.scored.words.errors() == 0);
  CHECK(tuning.tuned.skipped.utterances == 1);
  CHECK(tuning.left_out == 0);
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].find("bad.wav") != std::string::npos);
  REQUIRE(tuning.best);
  CHECK(tuning.best->lm_weight >= 1);
  CHECK(tuning.best->lm_weight <= 2.5);

  options.beam = tuning.best;
  CHECK(AnyRecognizer(corpus.model, options).evaluate(corpus.utterances).json() == tuning.tuned.json());
  CHECK(corpus.model->samples == samples);
  options.beam.reset();
  CHECK(AnyRecognizer(corpus.model, options).evaluate(corpus.utterances).json() == tuning.greedy.json());

  const auto json = tl::detail::Json::parse(tuning.json());
  CHECK(json["tuned"]["lm_weight"].number() == tuning.best->lm_weight);
  CHECK(json["greedy"]["wer"].number() == doctest::Approx(22.0 / 66));
  CHECK(tuning.string().find("untuned   33.33%") != std::string::npos);
}

TEST_CASE("tuning never chooses what is worse than greedy decoding") {
  Corpus corpus;
  corpus.add("ac", "ac");
  BeamSearchOptions beam{.lm = bigrams({"-1 ab", "-1 ac"}), .hot_words = {"ab"}, .token_margin = 200};
  beam.hot_word_score = beam.beam_margin = 200;
  beam.width = 200;
  const Tuning tuning = corpus.tune(beam);
  CHECK(tuning.untuned.scored.words.errors() > 0);
  CHECK(tuning.tuned.scored.words.errors() == 0);
  CHECK_FALSE(tuning.best);
  CHECK_FALSE(tl::detail::Json::parse(tuning.json())["uses_lm"].boolean());
}

TEST_CASE("tuning counts characters in Chinese, and works through a lexicon") {
  Corpus chinese;
  chinese.model->tokens = letters("你好号");
  chinese.add("你好你好", "你号你好", 3);
  const Tuning by_character = chinese.tune({.lm = bigrams({"-1 你", "-1 好", "-3 号"})});
  CHECK(by_character.untuned.scored.chars.errors() == 1);
  CHECK(by_character.tuned.scored.chars.errors() == 0);
  CHECK(by_character.string().find("CER") < by_character.string().find("WER"));

  Corpus corpus;
  corpus.add("ab ab", "ab ac", 3);
  const auto lexicon = std::make_shared<const Lexicon>(Lexicon::from_text("ab a b\nac a c\n"));
  const Tuning tuning = corpus.tune({.lexicon = lexicon, .lm = bigrams({"-1 ab", "-3 ac"})});
  CHECK(tuning.has_lexicon);
  CHECK(tuning.untuned.scored.words.errors() == 1);
  CHECK(tuning.tuned.scored.words.errors() == 0);
  CHECK(tuning.best.value().lexicon == lexicon);
}

TEST_CASE("beyond its memory, tuning takes one sample from all over the corpus") {
  Corpus corpus;
  for (int i = 0; i < 300; ++i) corpus.add("ab", i < 150 ? "ab" : "ac", 3);
  constexpr std::int64_t each = std::int64_t{4} * 5 * 4;  // frames, classes and bytes
  TuningOptions options{{.beam = BeamSearchOptions{.lm = bigrams({"-1 ab", "-3 ac"})}}, 40 * each};
  const Tuning tuning = tune_search(corpus.model, corpus.utterances, options);
  CHECK(tuning.greedy.scored.utterances == 40);
  CHECK(tuning.left_out == 260);
  CHECK(std::abs(tuning.greedy.scored.wer() - 0.5) < 0.25);
  CHECK(corpus.model->samples < 150 * 4 * frame);
  CHECK(tune_search(corpus.model, corpus.utterances, options).greedy.json() == tuning.greedy.json());
  options.cache_bytes = each - 1;
  CHECK_THROWS_SAYING(tl::Error, tune_search(corpus.model, corpus.utterances, options), "raise TuningOptions::cache");
}

TEST_CASE("tuning refuses what it cannot work with") {
  Corpus corpus;
  const auto lm = bigrams({"-1 ab"});
  CHECK_THROWS_SAYING(tl::Error, corpus.tune({.lm = lm}), "there are no utterances");
  corpus.add("ab", "ab");
  CHECK_THROWS_SAYING(tl::Error, corpus.tune({}), "no language model");
  CHECK_THROWS_SAYING(tl::Error, corpus.tune({.lm = bigrams({"-1 xy"})}), "none of its words");
  CHECK(corpus.model->samples == 0);
  corpus.utterances[0].text = "";
  CHECK_THROWS_SAYING(tl::Error, corpus.tune({.lm = lm}), "no words to score");
  corpus.utterances[0].audio += ".missing";
  CHECK_THROWS_SAYING(tl::Error, corpus.tune({.lm = lm}), "could be scored");
}

struct Folder : test::TemporaryFolder {
  static std::string arpa(const std::string& word) {
    return "\\data\\\nngram 1=2\n\n\\1-grams:\n-1\t<unk>\n-1\t" + word + "\n\n\\end\\\n";
  }
  Folder() { create_directory(model()); }

  [[nodiscard]] fs::path model() const { return *this / "model"; }
  [[nodiscard]] fs::path stored(const std::string& name) const { return model() / "language_model" / name; }
  [[nodiscard]] std::set<std::string> names() const { return tl::detail::model_folder::names_in(stored("")); }
  [[nodiscard]] BeamSearchOptions with(const std::string& name, const std::string& word) const {
    return {.lm = std::make_shared<const NgramModel>(write(name, arpa(word)))};
  }
  [[nodiscard]] BeamSearchOptions read() const {
    return tl::detail::model_folder::find_language_model(model()).value().added_to();
  }
};

TEST_CASE("a saved language model has pyctcdecode's layout, and its settings come back exactly") {
  const Folder folder;
  const tl::io::TextOptions latin{"cp1252"};
  const auto source = folder.write("words.txt.gz", "\\data\\\r\nngram 1=1\r\n\\1-grams:\r\n-1\t\xE9\r\n\\end\\\r\n");
  BeamSearchOptions search{.lm = std::make_shared<const NgramModel>(source, latin), .lm_weight = 1, .word_score = -2};
  save_language_model(folder.model(), search, {.text = latin});
  CHECK(folder.names() == std::set<std::string>{"__tensorlab.json", "attrs.json", "unigrams.txt", "words.arpa"});
  CHECK(tl::io::read_file(folder.stored("attrs.json")) ==
        "{\"alpha\":1.0,\"beta\":-2.0,\"unk_score_offset\":-10.0,\"score_boundary\":true}\n");
  CHECK(tl::io::read_file(folder.stored("unigrams.txt")) == "é\n");
  CHECK(folder.read().lm->spelling(0) == "é");
  CHECK(folder.read().unknown_token_score == 0);

  search.lm_unit = LmUnit::token;
  search.lexicon = std::make_shared<const Lexicon>(Lexicon::from_text("é a b\n"));
  for (const double value : {0.1, 1.0 / 3, 0.7, 2.9, 1e-9, 123.456}) {
    search.lm_weight = search.word_score = value;
    search.unknown_token_score = search.unknown_word_score = -value;
    save_language_model(folder.model(), search, {.text = latin});
    const BeamSearchOptions found = folder.read();
    CHECK(std::array{found.lm_weight, found.word_score, -found.unknown_token_score, -found.unknown_word_score} ==
          std::array{value, value, value, value});
    CHECK(found.lm_unit == LmUnit::token);
    CHECK(found.lexicon->string() == search.lexicon->string());
  }
  search.lexicon = nullptr;
  CHECK_THROWS_SAYING(tl::FileError, save_language_model(folder.model(), search, {.text = latin}), "this lexicon");

  tl::io::write_file(folder.stored("attrs.json"), R"({"unk_score_offset": -6})");
  CHECK(folder.read().unknown_token_score == doctest::Approx(-std::numbers::ln10));
  tl::io::write_file(folder.stored("attrs.json"), R"({"unk_score_offset": 0})");
  CHECK(folder.read().unknown_token_score < 0);
  CHECK(folder.read().unknown_token_score > -1e-300);
}

TEST_CASE("saving loses no language model unasked, and no other file at all") {
  const Folder folder;
  const BeamSearchOptions other = folder.with("other.arpa", "b");
  BeamSearchOptions own = folder.with("model/language_model/own.arpa", "a");
  folder.write("model/language_model/own.bin", "the same for KenLM");
  folder.write("model/language_model/notes/README", "mine");
  const auto before = folder.names();
  CHECK_THROWS_SAYING(tl::FileError, check_language_model_folder(folder.model(), other),
                      "own.arpa: the folder already");
  CHECK_THROWS_SAYING(tl::FileError, save_language_model(folder.model(), other), "SaveLanguageModelOptions::overwrite");
  CHECK_THROWS_SAYING(tl::FileError, save_language_model(folder / "none", other), "is not a folder");
  {
    const test::FileSizeLimit full(20);
    CHECK_THROWS_SAYING(tl::FileError, save_language_model(folder.model(), other, {.overwrite = true}), "cannot write");
  }
  CHECK(folder.names() == before);

  own.lm_weight = 2;
  save_language_model(folder.model(), own);
  CHECK(folder.read().lm_weight == 2);
  CHECK(tl::io::read_file(folder.stored("own.arpa")) == Folder::arpa("a"));
  CHECK(exists(folder.stored("own.bin")));

  save_language_model(folder.model(), other, {.overwrite = true});
  CHECK(folder.names() ==
        std::set<std::string>{"__tensorlab.json", "attrs.json", "notes", "other.arpa", "unigrams.txt"});
  CHECK(tl::io::read_file(folder.stored("unigrams.txt")) == "b\n");
  CHECK(tl::io::read_file(folder.stored("notes/README")) == "mine");
  CHECK(tl::detail::model_folder::names_in(folder.model()) == std::set<std::string>{"language_model"});
}

TEST_CASE("saving leaves alone what the folder's links lead to") {
  const Folder folder;
  folder.write("cache/blobs/1", Folder::arpa("a"));
  folder.write("cache/blobs/2", "{}");
  create_directories(folder / "cache/shared");
  fs::create_symlink("../blobs/1", folder / "cache/shared/a.arpa");
  fs::create_symlink("../blobs/2", folder / "cache/shared/attrs.json");
  fs::create_symlink("../cache/shared", folder.model() / "language_model");
  for (const double weight : {2, 3}) {
    BeamSearchOptions search = folder.read();
    search.lm_weight = weight;
    save_language_model(folder.model(), search);
    CHECK(folder.read().lm_weight == weight);
    CHECK(tl::io::read_file(folder / "cache/shared/attrs.json") == "{}");
    CHECK(tl::io::read_file(folder / "cache/shared/a.arpa") == Folder::arpa("a"));
    fs::rename(folder.stored("a.arpa"), folder / "moved");
    fs::create_symlink("../../moved", folder.stored("a.arpa"));
  }
}

}  // namespace tuning_test
