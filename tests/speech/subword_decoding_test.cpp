#include <map>
#include <numbers>
#include <tensorlab/speech/decoding/ctc/search.hpp>
#include <tensorlab/speech/subwords.hpp>

#include "support/decoding.hpp"

namespace subword_decoding_test {

using namespace test::decoding;

/// Marks the pieces that go on with a word, as WordPiece does, and not those that start one.
struct WordPiece final : Tokenizer {
  [[nodiscard]] std::string name() const override { return "wordpiece"; }
  [[nodiscard]] std::vector<std::string> split(std::string_view text) const override {
    std::vector<std::string> tokens;
    for (const std::string& word : tokenize(text, TokenKind::words)) {
      for (std::size_t i = 0; i < word.size(); ++i) tokens.push_back((i > 0 ? "##" : "") + word.substr(i, 1));
    }
    return tokens;
  }
  [[nodiscard]] bool starts_word(std::string_view token) const override { return !token.starts_with("##"); }
  [[nodiscard]] std::string text_of(std::string_view token) const override {
    return std::string(token.substr(starts_word(token) ? 0 : 2));
  }
};

Vocabulary pieces(std::vector<std::string> tokens) {
  tokens.emplace(tokens.begin());
  return Vocabulary::from_classes(TokenKind::chars, std::move(tokens), 0);
}

/// What the options add to a text, by the formula of the manual.
double bonus_of(const std::string& text, const BeamSearchOptions& options) {
  const std::vector<std::string> words = tokenize(text, TokenKind::words);
  double total = options.hot_words.empty() ? 0 : 2 * options.hot_word_score * std::ranges::count(words, "ab");
  if (!options.lm) return total;
  const NgramModel& lm = *options.lm;
  std::vector<NgramModel::Word> context{*lm.sentence_start()};
  const auto add = [&](NgramModel::Word word) {
    total += options.lm_weight * std::numbers::ln10 * lm.score(context, word).log10_probability;
    context.push_back(word);
  };
  for (const std::string& word : words) {
    add(lm.word(word));
    total += options.word_score;
    if (lm.word(word) == lm.unknown()) total += options.lm_weight * options.unknown_token_score * word.size();
  }
  add(*lm.sentence_end());
  return total;
}

TEST_CASE("with subwords the beam search equals exhaustive search, however the tokens mark words") {
  const auto lm = bigrams({"-99 <s> -0.3", "-1 </s>", "-2 <unk>", "-0.7 a -0.2", "-1.1 ab -0.4", "-1.3 bab"},
                          {"-0.1 <s> ab", "-0.2 a a", "-0.3 ab </s>"});
  const std::vector<Vocabulary> vocabularies{pieces({" ", " a", "a", "b", "ab"}),
                                             pieces({" a", " ab", " b", "b", "a"}),
                                             {std::make_shared<WordPiece>(), {"a", "b", "ab", "##a", "##b"}}};
  for (unsigned seed = 0; seed < 24; ++seed) {
    INFO("seed ", seed);
    const Vocabulary& vocabulary = vocabularies[seed % 3];
    BeamSearchOptions options{.width = 9000, .n_best = 9000, .unknown_token_score = -4};
    options.token_margin = options.beam_margin = HUGE_VAL;
    if (seed % 2 == 1) options.lm = lm;
    if (seed % 4 >= 2) options.hot_words = {"ab"};
    const auto logits = random_logits(seed < 12 ? 3 : 4, 6, seed);

    std::map<std::string, double> totals;
    for_each_path(logits, 0, [&](const Labels& labels, double p) { totals[vocabulary.decode(labels)] += p; });
    const auto hypotheses = BeamSearch(vocabulary, options)(logits);
    REQUIRE(hypotheses.size() == totals.size());
    for (const Hypothesis& hypothesis : hypotheses) {
      INFO(hypothesis.text);
      const double acoustic = std::log(totals.extract(hypothesis.text).mapped());
      CHECK(hypothesis.acoustic_score == doctest::Approx(acoustic).epsilon(1e-5));
      CHECK(hypothesis.score == doctest::Approx(acoustic + bonus_of(hypothesis.text, options)).epsilon(1e-5));
    }
  }
}

TEST_CASE("the ways to cut early words into subwords do not fill the beam") {
  const Vocabulary vocabulary = pieces({" a", " ab", "b", " c", " d"});
  std::vector<Labels> frames;
  for (int word = 0; word < 10; ++word) frames.insert(frames.end(), {{0}, {1, 2}, {3, 0}, {4}});
  // " a", "b" and " ab" both give "ab", so it has half of the paths, and "a" and "abb" a quarter each.
  const auto hypotheses = BeamSearch(vocabulary, {.width = 16, .n_best = 8})(likely_classes(vocabulary, frames));
  REQUIRE(hypotheses.size() == 8);
  CHECK(hypotheses[0].text == "ab c ab c ab c ab c ab c ab c ab c ab c ab c ab c");
  CHECK(hypotheses[0].score == doctest::Approx(10 * std::log(0.5)).epsilon(1e-3));
}

TEST_CASE("labels that were merged always fit their frames") {
  const Vocabulary vocabulary = pieces({" a", " ab", "b", "bb"});
  const auto search = ctc_search(vocabulary, BeamSearchOptions{.width = 4});
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto decoder = search->start(100);
    decoder->push(random_logits(3 + seed % 3, 5, seed));
    CHECK_NOTHROW(decoder->finish(0.01, 0));
  }
}

TEST_CASE("a narrow beam follows a known word across its subwords") {
  const Vocabulary vocabulary = pieces({" ", " ca", " ka", "ta", "da", "log", "a", "c", "d", "g", "k", "l", "o", "t"});
  const auto logits = likely_classes(vocabulary, {{2, 3}, {4, 5}, {6}});
  for (const std::string word : {"catalog", "cadalog", "katalog", "kadalog"})
    CHECK(best(vocabulary, logits, {.width = 1, .lm = bigrams({"-3 <unk>", "-2 " + word})}) == word);
}

TEST_CASE("a hot word's score makes up for what the language model charges for its first subword") {
  const Vocabulary vocabulary = pieces({" ", " a", " kat", " cat", "k", "c", "a", "t"});
  BeamSearchOptions options{.lm = bigrams({"-1 a", "-1 cat", "-30 kat"}), .unknown_token_score = -4};
  options.hot_words = {"kat"};
  const auto logits = likely_classes(vocabulary, {{2}, {3, 4}, {2}});
  CHECK(best(vocabulary, logits, options) == "a cat a");
  options.hot_word_score = 20;
  CHECK(best(vocabulary, logits, options) == "a kat a");
}

TEST_CASE("a model of words and a model of tokens are told apart by the tokenizer's marks") {
  const Vocabulary vocabulary(std::make_shared<WordPiece>(), {"a", "b", "##a", "##b"});
  const auto logits = likely_classes(vocabulary, {{1}, {3, 4}});
  for (const std::string letter : {"a", "b"}) {
    CHECK(best(vocabulary, logits, {.lm = bigrams({"-1 a", "-1 b", "-1 a" + letter})}) == "a" + letter);
    CHECK(best(vocabulary, logits, {.lm = bigrams({"-1 a", "-1 ##a", "-1 ##b"}, {"-0.1 a ##" + letter})}) ==
          "a" + letter);
  }
}

TEST_CASE("SentencePiece's subwords work with a word model, a token model, hot words and long recordings") {
#if defined(TENSORLAB_WITH_SENTENCEPIECE)
  const std::vector<std::string> texts{"the cat sat", "the mat sat", "that cat", "that mat", "the cat", "the mat"};
  const Vocabulary vocabulary = train_subwords(texts, {.size = 16});
  const auto label = [&](std::string_view spelling) {
    for (std::int64_t i = 0; i < vocabulary.classes(); ++i) {
      if (vocabulary.spelling(i) == spelling) return i;
    }
    return std::int64_t{-1};
  };
  // The second word is spelled letter by letter, which is not how the tokenizer cuts it.
  std::vector<Labels> frames;
  for (const std::int64_t token : vocabulary.encode("the")) frames.push_back({token});
  frames.insert(frames.end(), {{label(" ")}, {label("c"), label("m")}, {label("a")}, {label("t")}, {0}, {0}});
  REQUIRE(vocabulary.encode("cat").size() < 4);
  const auto logits = likely_classes(vocabulary, frames);
  for (const std::string word : {"cat", "mat"}) {
    const auto by_word = bigrams({"-3 <unk>", "-1 the", "-2 cat", "-2 mat"}, {"-0.1 the " + word});
    CHECK(best(vocabulary, logits, {.lm = by_word}) == "the " + word);
    CHECK(best(vocabulary, logits, {.lm = bigrams({"-1 \u2581the", "-2 a", "-1 " + word.substr(0, 1)})}) ==
          "the " + word);
    CHECK(best(vocabulary, logits, {.hot_words = {word}}) == "the " + word);

    const auto search = ctc_search(vocabulary, BeamSearchOptions{.n_best = 3, .lm = by_word});
    const auto decoder = search->start(std::ssize(frames) + 3);
    for (int i = 0; i < 3; ++i) decoder->push(logits);
    const Transcript transcript = decoder->finish(0.01, 0);
    CHECK(transcript.text == tl::detail::message("the ", word, " the ", word, " the ", word));
    CHECK(transcript.words.size() == 6);
    CHECK(transcript.alternatives.size() == 3);
  }
#else
  test::skip("it was built without SentencePiece");
#endif
}

}  // namespace subword_decoding_test
