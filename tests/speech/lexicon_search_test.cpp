#include <map>
#include <numbers>
#include <random>
#include <tensorlab/speech/beam_search.hpp>
#include <tensorlab/speech/decoding/ctc/search.hpp>
#include <tensorlab/speech/decoding/lexicon/search.hpp>
#include <tensorlab/speech/text_alignment.hpp>

#include "support/lexicons.hpp"

namespace lexicon_search_test {

namespace tl = tensorlab;
using namespace tl::speech;
using Strings = std::vector<std::string>;

Vocabulary tokens(std::string_view all) { return {TokenKind::words, tokenize(all, TokenKind::words)}; }
Vocabulary letters(std::string_view all) { return {TokenKind::chars, tokenize(all, TokenKind::chars)}; }

/// A frame for each word of `frames`, with its likely tokens between slashes. _ is the blank, and + a space.
tl::Tensor<float> likely(const Vocabulary& vocabulary, std::string_view frames, float margin = 12) {
  std::vector<float> logits;
  for (std::string frame : tokenize(frames, TokenKind::words)) {
    logits.resize(logits.size() + vocabulary.classes());
    std::ranges::replace(frame, '/', ' ');
    for (std::string token : tokenize(frame, TokenKind::words)) {
      std::ranges::replace(token, '+', ' ');
      const std::int64_t label = token == "_" ? vocabulary.blank() : vocabulary.find(token).value();
      logits[logits.size() - vocabulary.classes() + label] = margin;
    }
  }
  return tl::tensor(logits).reshape({-1, vocabulary.classes()});
}

Transcript decode(const Vocabulary& vocabulary, const tl::Tensor<float>& logits,
                  const std::optional<BeamSearchOptions>& options) {
  const auto search = ctc_search(vocabulary, options);
  const auto decoder = search->start(1000);
  decoder->push(logits);
  return decoder->finish(0.1, 0);
}

std::string best(const Vocabulary& vocabulary, std::string_view frames, const BeamSearchOptions& options) {
  return decode(vocabulary, likely(vocabulary, frames), options).text;
}

/// The probability of each string of letters, summed over all paths.
std::map<std::string, double> all_strings(const Vocabulary& vocabulary, const tl::Tensor<float>& logits) {
  const std::int64_t frames = logits.size(0), classes = logits.size(1);
  std::vector<double> probabilities;
  for (std::int64_t t = 0; t < frames; ++t) {
    double total = 0;
    for (std::int64_t c = 0; c < classes; ++c) total += std::exp(double{logits.at({t, c})});
    for (std::int64_t c = 0; c < classes; ++c) probabilities.push_back(std::exp(double{logits.at({t, c})}) / total);
  }
  std::map<std::string, double> strings;
  for (std::int64_t code = 0; code < std::llround(std::pow(classes, frames)); ++code) {
    std::string text;
    double probability = 1;
    for (std::int64_t t = 0, rest = code, last = -1; t < frames; ++t, last = rest % classes, rest /= classes) {
      probability *= probabilities[t * classes + rest % classes];
      if (rest % classes != last) text += vocabulary.tokens()[rest % classes];
    }
    strings[text] += probability;
  }
  return strings;
}

/// Adds each way to cut `rest` into words. Two words without a space between them are `joined` times as likely.
void add_texts(const Lexicon& lexicon, std::string_view rest, const std::string& text, double probability,
               double joined, std::map<std::string, double>& texts) {
  if (!text.empty() && !rest.empty() && rest[0] != ' ') probability *= joined;
  while (rest.starts_with(' ')) rest.remove_prefix(1);
  if (rest.empty()) texts[text] += probability;
  for (std::int64_t i = 0; i < lexicon.size(); ++i) {
    const Pronunciation entry = lexicon[i];
    std::string spelling;
    for (const std::string& token : entry.tokens) spelling += token;
    if (!rest.starts_with(spelling)) continue;
    add_texts(lexicon, rest.substr(spelling.size()), text + (text.empty() ? "" : " ") + entry.word,
              probability * entry.probability, joined, texts);
  }
}

TEST_CASE("on tiny inputs the lexicon search equals exhaustive search") {
  const auto lexicon = test::lexicon("x 1.0 a\ny 1.0 a b\nz 0.5 a b\nx 0.25 b b\nw 1.0 b a a\n");
  const auto lm = test::ngrams({{"-99 <s> -0.3", "-1 </s>", "-2 <unk>", "-0.7 x -0.2", "-0.9 y -0.4", "-1.1 z -0.1"},
                                {"-0.2 <s> z -0.3", "-0.3 x y -0.6", "-0.1 z x -0.2", "-0.4 y </s>"},
                                {"-0.05 <s> z x", "-0.1 x y </s>"}});
  const Vocabulary pieces = Vocabulary::from_classes(TokenKind::chars, {" ", "a", "b", " a", "ab", ""}, 5);
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Vocabulary vocabulary = seed % 2 == 0 ? tokens("a b") : pieces;
    std::mt19937 bits(seed);
    std::vector<float> values((seed % 2 == 0 ? 8 : 5) * vocabulary.classes());
    for (float& logit : values) logit = static_cast<float>(bits() % 4000) / 1000;
    const auto logits = tl::tensor(values).reshape({-1, vocabulary.classes()});
    BeamSearchOptions options{.width = 100'000, .n_best = 8, .lexicon = lexicon, .unknown_word_score = -1e4};
    options.lm = seed % 4 < 2 ? lm : nullptr;
    options.lm_weight = 0.7, options.word_score = 0.4, options.token_margin = options.beam_margin = 100;
    options.hot_word_score = 1.5;
    if (seed >= 4) options.hot_words = {"x z"};

    std::map<std::string, double> texts;
    const double joined = seed % 2 == 0 ? 1 : std::exp(tl::detail::LexiconFrameSearch::missing_space_score);
    for (const auto& [string, probability] : all_strings(vocabulary, logits))
      add_texts(*lexicon, string, "", probability, joined, texts);
    std::vector<double> scores;
    for (auto& [text, score] : texts) {
      const Strings words = tokenize(text, TokenKind::words);
      const auto count = static_cast<double>(words.size());
      score = std::log(score) +
              (options.lm ? 0.7 * std::numbers::ln10 * test::sentence_score(*lm, words) + 0.4 * count : -count);
      for (std::size_t at = 0; seed >= 4 && (at = text.find("x z", at)) != std::string::npos; ++at) score += 2 * 1.5;
      scores.push_back(score);
    }
    std::ranges::sort(scores, std::greater());
    const Transcript found = decode(vocabulary, logits, options);
    REQUIRE(found.alternatives.size() == 8);
    for (std::size_t i = 0; i < 8; ++i) {
      CHECK(found.alternatives[i].score == doctest::Approx(scores[i]).epsilon(1e-4));
      CHECK(texts.at(found.alternatives[i].text) == doctest::Approx(scores[i]).epsilon(1e-4));
    }
  }
}

const char* const english =
    "GO G OW\nTO T UW\nTO(2) T AH\nTWO T UW\nHOME HH OW M\nHOMES HH OW M Z\nGOMEZ G OW M EH Z\n";

std::shared_ptr<const NgramModel> english_lm() {
  return test::ngrams({{"-99 <s>", "-1 </s>", "-1 go", "-1 to", "-1.5 two", "-1 home", "-1.2 homes", "-5 TO"},
                       {"-0.1 two homes", "-0.1 go to"}});
}

TEST_CASE("a model of phones gives words with no options, and their times") {
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  const auto logits = likely(phones, "_ G G OW _ T AH/EH _ _ HH _ OW M M _", 20);
  const Transcript heard = decode(phones, logits, std::nullopt);
  CHECK(heard.text == "GO TO HOME");
  CHECK(heard.alternatives.empty());
  const Transcript aligned =
      align_text(likely(phones, "_ G G OW _ T UW _ _ HH _ OW M M _"), "Go to home.", phones, 0.1);
  CHECK(aligned.text == "Go to home.");
  for (const Transcript* transcript : {&heard, &aligned}) {
    REQUIRE(transcript->words.size() == 3);
    for (std::size_t i = 0; const auto& [begin, end] : {std::pair(0.1, 0.4), {0.5, 0.7}, {0.9, 1.4}}) {
      CHECK(transcript->words[i].begin == doctest::Approx(begin));
      CHECK(transcript->words[i++].end == doctest::Approx(end));
    }
  }
  CHECK(heard.words[0].confidence == doctest::Approx(1));
  CHECK(heard.words[1].confidence == doctest::Approx(0.75));
  CHECK(decode(phones, logits.slice(0, 0, 0), std::nullopt).text.empty());
}

TEST_CASE("a lexicon in capitals fits a model of small letters by the rules of its language") {
  const Vocabulary turkish(TokenKind::chars, {" ", "k", "ı", "i", "r"}, {.normalizer = {.language = "tr"}});
  const BeamSearchOptions options{.lexicon = test::lexicon("KIR K I R\nKİR K İ R\n"), .hot_words = {"IRK"}};
  CHECK(best(turkish, "k i r + k ı r + ı r k", options) == "kir kır ırk");
}

TEST_CASE("the language model chooses among homophones, whatever its case") {
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  CHECK(best(phones, "G OW T UW T UW HH OW M Z", {.lm = english_lm()}) == "GO TO TWO HOMES");
  // Nothing else says how this model's transcripts are written.
  const Vocabulary plain = tokens("g ow t uw ah hh m z eh");
  const auto lower = test::ngrams({{"-2 to", "-1 two", "-1 homes"}});
  CHECK(best(plain, "t uw hh ow m z", {.lexicon = test::lexicon(english), .lm = lower}) == "two homes");
  CHECK(best(phones, "G OW M EH Z", {.lm = english_lm()}) == "GOMEZ");
  CHECK_THROWS_SAYING(tl::Error, ctc_search(phones, {{.lm = test::ngrams({{"-1 OW", "-1 G"}})}}),
                      "has none of the lexicon's words, such as 'GO'; its own are like 'OW'");
}

TEST_CASE("BeamSearch takes a lexicon too") {
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  const auto found = BeamSearch(phones, {.n_best = 2, .lm = english_lm()})(likely(phones, "T UW _ HH OW OW M Z", 20));
  REQUIRE(found.size() == 2);
  CHECK(found[0].text == "TWO HOMES");
  CHECK(found[1].text == "TO HOMES");
  CHECK(found[0].labels == phones.encode("two homes"));
  CHECK(found[0].acoustic_score == doctest::Approx(0).epsilon(1e-4));
  CHECK(BeamSearch(tokens("G OW T UW AH HH M"), {.lexicon = lexicon_of(phones)}).warnings().size() == 1);
}

TEST_CASE("spellings fit letters and subwords, and take the model's case") {
  const auto lexicon = test::lexicon("GO\tG O |\nHOME\tH O M E |\nME\tM E |\n");
  const Vocabulary vocabulary = letters("gohme x");
  CHECK(best(vocabulary, "+ g o + _ + h o m e/x +", {.lexicon = lexicon}) == "go home");
  CHECK(best(vocabulary, "g o h o m e", {.lexicon = lexicon}) == "go home");
  const Vocabulary pieces =
      Vocabulary::from_classes(TokenKind::chars, {"", " g", " go", " ho", "o", "me", " me", "h", "m", "e"}, 0);
  CHECK(best(pieces, "+g o +go +ho me +me +ho m e", {.lexicon = lexicon}) == "go go home me home");
  CHECK(best(pieces, "+g o +ho m e", {.lexicon = test::lexicon("go \u2581go\nhome _ho me\n")}) == "go home");
}

TEST_CASE("silence and noise are optional between words, and stress counts only if both sides have it") {
  const auto lexicon = test::lexicon("!SIL SIL\n++BREATH++ +BR+\nGO G OW1\nTO T UW0\n");
  const Vocabulary vocabulary =
      Vocabulary::from_classes(TokenKind::words, {"", "SIL", "+BR+", "G", "OW", "T", "UW"}, 0);
  CHECK(best(vocabulary, "SIL G OW T UW SIL _ SIL G OW SIL", {.lexicon = lexicon}) == "GO TO GO");
  CHECK(ctc_search(vocabulary, {{.lexicon = lexicon}})->warnings().empty());
  CHECK(best(tokens("G OW0 OW1"), "G OW0 G OW1", {.lexicon = test::lexicon("GO G OW\n")}) == "GO GO");
  CHECK(best(tokens("G OW0 OW1"), "G OW0 G OW1", {.lexicon = test::lexicon("A G OW1\nB G OW0\n")}) == "B A");
}

TEST_CASE("a model of syllables and ASRT's dictionary give characters") {
  const Vocabulary syllables(TokenKind::syllables, {"ni3", "hao3", "hao4", "lü4"}, {.blank = BlankPlace::last});
  const auto lm = test::ngrams({{"-99 <s>", "-1 </s>", "-1 拟", "-1 你", "-1 好", "-1 号", "-1 绿"}, {"-0.1 你 好"}});
  BeamSearchOptions options{.lexicon = test::lexicon("ni3\t拟你\nhao3\t好\nhao4\t号\nlv4\t绿\n"), .lm = lm};
  const Transcript result = decode(syllables, likely(syllables, "ni3 _ hao4/hao3 lü4"), options);
  CHECK(result.text == "你好绿");
  CHECK(text_of(result.words) == result.text);
  CHECK(result.words.size() == 3);
  options.hot_words = {"拟号"};
  CHECK(best(syllables, "ni3 _ hao4/hao3", options) == "拟号");
}

TEST_CASE("a word that the lexicon lacks is left out, and the rest is kept") {
  const Vocabulary vocabulary = letters("abcdefghijklm nopqrstuvwxyz");
  const auto lexicon = test::lexicon("go g o\nhome h o m e\ninternational i n t e r n a t i o n a l\n");
  for (const float margin : {6.0F, 12.0F, 40.0F}) {
    for (const int width : {4, 32}) {
      const auto logits = likely(vocabulary, "g o + i n t e r n a t x y z + h o m e + q u i z + g o + i n t", margin);
      CHECK(decode(vocabulary, logits, {{.width = width, .lexicon = lexicon}}).text == "go home go");
    }
  }
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  const Transcript result = decode(phones, likely(phones, "HH OW EH M AH Z _ G OW T UW", 30), std::nullopt);
  CHECK(result.text == "GO TO");
  CHECK(result.words.at(0).begin == doctest::Approx(0.7));
}

TEST_CASE("hot words settle doubt but not certainty, and a model that spells needs no entry for them") {
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  const BeamSearchOptions options{.lm = english_lm(), .hot_words = {"go two", "Rome", " "}};
  CHECK(best(phones, "G OW T UW HH OW M T UW", options) == "GO TWO HOME TO");
  CHECK(best(phones, "G OW T AH", options) == "GO TO");
  CHECK(ctc_search(phones, options)->skipped_hot_words() == Strings{"hot word 'Rome': the lexicon lacks 'ROME'"});
  CHECK(best(letters("go hmer"), "g o + r/h o m e",
             {.lexicon = test::lexicon("go g o\nhome h o m e\n"), .hot_words = {"Rome"}}) == "go rome");
}

TEST_CASE("entries that do not fit are reported, and a lexicon of another kind is refused") {
  const auto search = ctc_search(tokens("G OW T UW AH HH M"), {{.lexicon = test::lexicon(english)}});
  CHECK(search->warnings() == Strings{"lexicon: 2 of its 7 pronunciations cannot be used, such as that of 'HOMES', "
                                      "since the model's vocabulary lacks 'Z', 'EH'"});
  CHECK(search->unknown_words("GO TO HOMES go") == std::set<std::string>{"HOMES", "go"});
  CHECK(!ctc_search(tokens("G"), std::nullopt)->unknown_words("GO"));

  const Vocabulary capitals = letters("ABEGH MOTUWZ");
  CHECK_THROWS_SAYING(tl::Error, ctc_search(capitals, {{.lexicon = test::lexicon(english)}}),
                      "does not fit the model: none of its 7 pronunciations");
  CHECK_THROWS_SAYING(tl::Error, ctc_search(capitals, {{.lexicon = test::lexicon(english + std::string("MM M"))}}),
                      "only 1 of its 8");
}

TEST_CASE("no word reaches across a pause") {
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  const auto search = ctc_search(phones, std::nullopt);
  const auto decoder = search->start(1000);
  decoder->push(likely(phones, "HH OW M"));
  decoder->pause(100);
  decoder->push(likely(phones, "Z G"));
  decoder->push(likely(phones, "G OW"));
  const Transcript result = decoder->finish(0.1, 5);
  REQUIRE(result.text == "HOME GO");
  CHECK(result.words[1].begin == doctest::Approx(15.4));
}

TEST_CASE("a long recording holds little more than its result, however many homophones it has") {
  const Vocabulary phones = phone_vocabulary(test::lexicon(english));
  const tl::detail::LexiconRules rules(phones, {.n_best = 2, .lexicon = lexicon_of(phones)});
  const auto scores = tl::detail::log_probs("test", likely(phones, "T UW _ _ _ _ G OW _ _ _ _"), phones);
  tl::detail::LexiconFrameSearch search(rules);
  constexpr std::size_t repeats = 1500, words = 2 * repeats, frames = 4 * repeats;
  for (std::size_t i = 0; i < repeats; ++i) {
    for (std::int64_t t = 0; t < scores.frames(); ++t) search.advance(scores[t], t == 0 && i % 100 == 0);
  }
  CHECK(search.held() < 6 * (words + frames));
  const auto found = search.finish();
  REQUIRE(found.size() == 2);
  CHECK(found[0].words.size() == words);
  CHECK(found[0].text.find("TWO") == std::string::npos);
  CHECK(found[0].timed_words(rules.words, 1, 0).back().end == 12 * repeats - 4);
}

}  // namespace lexicon_search_test
