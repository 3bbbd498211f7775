#include <malloc.h>

#include <map>
#include <random>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/speech/beam_search.hpp>
#include <tensorlab/speech/objectives/transducer.hpp>
#include <tensorlab/speech/phones.hpp>
#include <thread>

#include "support/files.hpp"
#if defined(TENSORLAB_USES_INSTANCES)
#include <tensorlab/prebuilt/instances.hpp>
#endif

namespace transducer_test {

namespace tl = tensorlab;
using namespace tl::speech;
using Labels = std::vector<std::int64_t>;
using Beam = std::optional<BeamSearchOptions>;

Transcript decode(const Search& search, const tl::Tensor<float>& frames, std::int64_t passage_frames = 1000) {
  const auto decoder = search.start(passage_frames);
  decoder->push(frames);
  return decoder->finish(0.5, 10);
}

std::shared_ptr<const NgramModel> bigrams(const std::vector<std::string>& words,
                                          const std::vector<std::string>& pairs) {
  const test::TemporaryFolder folder;
  std::string text =
      tl::detail::message("\\data\\\nngram 1=", words.size(), "\nngram 2=", pairs.size(), "\n\\1-grams:\n");
  for (const std::string& line : words) text += line + '\n';
  text += "\\2-grams:\n";
  for (const std::string& line : pairs) text += line + '\n';
  return std::make_shared<NgramModel>(folder.write("lm", text + "\\end\\\n"));
}

/// A transducer that writes what its frames name. After a class it holds back that class, and those `alike` it.
struct Scripted {
  Vocabulary vocabulary;
  std::int64_t classes = vocabulary.classes();
  TransducerHead<> head{{classes, vocabulary.blank()},
                        {.joint_size = classes,
                         .joint_activation = "relu",
                         .predictor_size = classes,
                         .predictor_context = 1,
                         .max_symbols = 3}};

  explicit Scripted(const std::vector<std::string>& tokens, const Labels& alike = {})
      : vocabulary(Vocabulary::from_classes(TokenKind::chars, tokens, 0)) {
    const tl::NoGrad no_grad;
    tl::nn::for_each_parameter(head, [](const std::string& /*key*/, const auto& weight) { weight.fill_(0); });
    head.convolution->weight.fill_(1);
    for (std::int64_t c = 0; c < classes; ++c) {
      head.embedding.weight.data()[c * classes + c] = head.output.weight.data()[c * classes + c] = 1;
      head.projection.weight.data()[c * classes + c] = c == 0 ? 0 : -99;
    }
    for (const std::int64_t a : alike) {
      for (const std::int64_t b : alike) head.projection.weight.data()[a * classes + b] = -99;
    }
  }

  /// The blank's logit is 12 in each frame, and that of each listed class is 24 less its place in the list.
  [[nodiscard]] tl::Tensor<float> frames(const std::vector<Labels>& likely) const {
    const auto result = tl::zeros({std::ssize(likely), 2 * classes});
    for (float* row = result.data() + classes; const Labels& frame : likely) {
      row[0] = 12;
      for (float logit = 24; const std::int64_t label : frame) row[label] = logit--;
      if (&frame != &likely.back()) row += 2 * classes;
    }
    return result;
  }

  [[nodiscard]] std::string text(const std::vector<Labels>& likely, const Beam& beam) const {
    return decode(*head.search(vocabulary, beam), frames(likely)).text;
  }
};

/// The probability of each sequence of labels, from every path, through the layers that training uses.
std::map<Labels, double> enumerate(const TransducerHead<>& head, const tl::Tensor<float>& frames) {
  const tl::NoGrad no_grad;
  const std::int64_t classes = head.output.weight.size(0);
  std::map<Labels, double> reached{{{}, 1}};
  for (std::int64_t t = 0; t < frames.size(0); ++t) {
    std::map<Labels, double> next;
    const auto visit = [&](const auto& self, const Labels& labels, double probability, std::int64_t symbols) -> void {
      const auto predicted = head.predict(tl::Padded{tl::tensor<std::int64_t>(labels).unsqueeze(0)}).select(1, -1);
      const auto p =
          tl::softmax(head.output(tl::tanh(predicted + frames.select(0, t).slice(0, classes))), 1).to_vector();
      next[labels] += probability * p[head.blank];
      for (std::int64_t c = 0; c < classes && symbols < head.options.max_symbols; ++c) {
        Labels longer = labels;
        longer.push_back(c);
        if (c != head.blank) self(self, longer, probability * p[c], symbols + 1);
      }
    };
    for (const auto& [labels, probability] : reached) visit(visit, labels, probability, 0);
    reached = std::move(next);
  }
  return reached;
}

/// What the CTC search adds to the acoustic score of a text.
double bonus_by_ctc(const Vocabulary& vocabulary, BeamSearchOptions options, const std::string& text) {
  const Labels labels = vocabulary.encode(text);
  const auto logits = tl::zeros({2 * std::ssize(labels), vocabulary.classes()});
  for (std::int64_t t = 0; t < logits.size(0); ++t) {
    logits.data()[t * vocabulary.classes() + (t % 2 == 0 ? labels[t / 2] : vocabulary.blank())] = 99;
  }
  options.width = options.n_best = 1;
  const Hypothesis best = BeamSearch(vocabulary, options)(logits)[0];
  REQUIRE(best.text == text);
  return best.score - best.acoustic_score;
}

TEST_CASE(
    "on tiny inputs a transducer's beam search equals exhaustive search, with a language model and hot words too") {
  const auto lm = bigrams({"-99 <s> -0.3", "-1 </s>", "-2 <unk>", "-0.7 a -0.2", "-1.1 ab -0.4", "-1.3 bab"},
                          {"-0.1 <s> ab", "-0.2 a a", "-0.3 ab </s>"});
  for (std::int64_t seed = 0; seed < 6; ++seed) {
    INFO("seed ", seed);
    tl::manual_seed(seed);
    const Vocabulary vocabulary(TokenKind::chars, {"a", " ", "b"}, {seed < 3 ? BlankPlace::first : BlankPlace::last});
    const TransducerHead<> head({4, vocabulary.blank()}, {.joint_size = 5,
                                                          .predictor = seed % 2 == 0 ? "stateless" : "lstm",
                                                          .predictor_size = 6,
                                                          .predictor_context = 1 + seed / 2,
                                                          .predictor_layers = 2,
                                                          .max_symbols = seed < 4 ? 2 : 1});
    const auto frames = tl::randn({seed < 4 ? 2 : 5, 9});
    BeamSearchOptions options{.width = 5000, .n_best = 5000, .token_margin = HUGE_VAL, .beam_margin = HUGE_VAL};
    if (seed % 3 >= 1) options.lm = lm, options.lm_unit = LmUnit::word;
    if (seed % 3 == 2) options.hot_words = {"a", "a ab"};

    std::map<std::string, double> totals;
    for (const auto& [labels, probability] : enumerate(head, frames)) totals[vocabulary.decode(labels)] += probability;
    const Transcript found = decode(*head.search(vocabulary, options), frames);
    REQUIRE(found.alternatives.size() == totals.size());
    CHECK(found.text == found.alternatives[0].text);
    CHECK(std::ranges::is_sorted(found.alternatives, std::greater(), &Alternative::score));
    for (const auto& [text, score] : found.alternatives) {
      INFO("text '", text, "'");
      CHECK(score ==
            doctest::Approx(std::log(totals.at(text)) + bonus_by_ctc(vocabulary, options, text)).epsilon(1e-5));
    }
  }
}

TEST_CASE("both searches take several tokens from a frame, and give words their times and confidences") {
  const Scripted model({"", " ", "h", "i", "o", ""}, {2, 4});
  for (const Beam& beam : {Beam(), Beam(BeamSearchOptions())}) {
    const auto search = model.head.search(model.vocabulary, beam);
    const Transcript found = decode(*search, model.frames({{}, {2}, {3}, {1}, {5}, {4, 2}}));
    CHECK(found.text == "hi o");
    REQUIRE(found.words.size() == 2);
    CHECK(found.words[0].begin == 10.5);
    CHECK(found.words[0].end == 11.5);
    CHECK(found.words[0].confidence > 0.999);
    CHECK(found.words[1].begin == 12.5);
    CHECK(found.words[1].confidence == doctest::Approx(1 / (1 + std::exp(-1.0))).epsilon(1e-4));
    CHECK(found.alternatives.size() == (beam ? 1 : 0));
    CHECK(decode(*search, model.frames({})).text.empty());
  }
  // These two tokens would take turns for ever.
  CHECK(model.text({{2, 3}, {}}, {}) == "hih");
  CHECK(model.text({{2, 3}, {}}, BeamSearchOptions()).size() <= 3);

  const Scripted chained({"", "a", "b"});
  const tl::NoGrad no_grad;
  chained.head.projection.weight.data()[2 * 3 + 1] = 24;  // b follows a
  chained.head.projection.weight.data()[1 * 3 + 2] = -99;
  CHECK(chained.text({{1}}, {}) == "ab");
  CHECK(chained.text({{1}}, BeamSearchOptions()) == "ab");
}

TEST_CASE("a language model and hot words settle a transducer's doubts, with subwords too") {
  const auto lm = bigrams({"-99 <s>", "-1 </s>", "-3 <unk>", "-1 a", "-1 cat -2", "-1 cot -2"},
                          {"-0.1 a cot", "-0.1 cat </s>", "-0.1 cot </s>"});
  const auto check = [&](const Scripted& model, const std::vector<Labels>& frames) {
    CHECK(model.text(frames, BeamSearchOptions()) == "a cat");
    CHECK(model.text(frames, BeamSearchOptions{.lm = lm, .lm_unit = LmUnit::word, .lm_weight = 1}) == "a cot");
    CHECK(model.text(frames, BeamSearchOptions{.hot_words = {"cot"}}) == "a cot");
    CHECK(model.text(frames, BeamSearchOptions{.hot_words = {"ca", "tot"}}) == "a cat");
    const auto search = model.head.search(model.vocabulary, BeamSearchOptions{.n_best = 2, .hot_words = {"x"}});
    CHECK(decode(*search, model.frames(frames)).alternatives.at(1).text == "a cot");
    CHECK(search->skipped_hot_words().size() == 1);
  };
  check(Scripted({"", " ", "a", "o", "c", "t"}, {2, 3}), {{2}, {1}, {4}, {2, 3}, {5}});
  check(Scripted({"", " a", " ca", " co", "t", " t", "o"}, {2, 3}), {{1}, {2, 3}, {4}});
}

TEST_CASE("a pause ends a transducer's word, keeps the times and restarts the predictor") {
  const Scripted model({"", " ", "a", "b"});
  const auto lm = bigrams({"-99 <s>", "-1 </s>", "-3 <unk>", "-1 ab", "-1 ba"}, {"-0.1 ab ba"});
  const BeamSearchOptions options{.lm = lm, .lm_unit = LmUnit::word, .hot_words = {"ba"}};
  for (const Beam& beam : {Beam(), Beam(options)}) {
    const auto search = model.head.search(model.vocabulary, beam);
    const auto decoder = search->start(1000);
    decoder->pause(2);
    decoder->push(model.frames({{2}, {3}}));
    decoder->pause(1);
    decoder->push(model.frames({{3}, {2}}));
    const Transcript found = decoder->finish(0.1, 0);
    CHECK(found.text == "ab ba");
    CHECK(found.words.at(1).begin == doctest::Approx(0.5));
    if (beam)
      CHECK(found.alternatives[0].score ==
            doctest::Approx(bonus_by_ctc(model.vocabulary, options, "ab ba")).epsilon(1e-3));
  }
}

TEST_CASE("a long recording comes in pieces, on many threads, and needs memory only for its text") {
  const Scripted model({"", " ", "a", "o", "t"}, {2, 3});
  const auto piece = model.frames({{2, 3}, {4}, {1}, {}, {}, {}, {}, {}});
  const auto search = model.head.search(model.vocabulary, BeamSearchOptions{.width = 16, .n_best = 16});
  const auto in_use = [] { return static_cast<std::int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const auto decoder = search->start(64);
  std::string expected = "at";
  std::int64_t early = 0;
  for (int i = 0; i < 500; ++i) {
    decoder->push(piece);
    if (i > 0) expected += " at";
    if (i == 100) early = in_use();
  }
  CHECK(in_use() - early < 400'000);
  const Transcript found = decoder->finish(0.04, 0);
  CHECK(found.text == expected);
  REQUIRE(found.alternatives.size() > 1);
  for (const Alternative& other : found.alternatives) CHECK(other.text.starts_with(expected.substr(0, 1400)));

  const auto whole = tl::cat(std::vector(10, piece));
  std::array<Transcript, 3> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Transcript& result : results) threads.emplace_back([&] { result = decode(*search, whole, 64); });
  }
  const auto in_pieces = search->start(64);
  for (std::int64_t t = 0; t < 80; t += 7) in_pieces->push(whole.slice(0, t, t + 7));
  const std::string json = to_json(in_pieces->finish(0.5, 10), "");
  for (const Transcript& result : results) CHECK(to_json(result, "") == json);
}

struct Model {
  tl::nn::Embedding<> encoder;
  TransducerHead<> head;
  TENSORLAB_MEMBERS(encoder, head)
};

TEST_CASE("a tiny transducer learns to write two tokens for each frame, which CTC cannot") {
  const Vocabulary vocabulary(TokenKind::chars, {"a", "b", "c", "x", "y", "z"});
  for (const char* kind : {"stateless", "lstm"}) {
    INFO("predictor ", std::string(kind));
    tl::manual_seed(1);
    TransducerObjective objective;
    objective.set_options({{"predictor", kind}, {"joint_size", "32"}, {"predictor_size", "32"}});
    Model model{{3, objective.output_width(7)}, objective.head<float, tl::Cpu>({7, 0})};
    std::mt19937 bits(1);
    // A symbol never follows itself, since nothing would tell the two frames apart.
    const auto draw = [&](std::int64_t rows) {
      Labels symbols, labels;
      for (std::int64_t i = 0, symbol = 0; i < 4 * rows; ++i) {
        symbols.push_back(symbol = (symbol + 1 + bits() % 2) % 3);
        labels.insert(labels.end(), {1 + symbol, 4 + symbol});
      }
      return std::pair(tl::Padded{tl::tensor(symbols).reshape({rows, 4})},
                       tl::Padded{tl::tensor(labels).reshape({rows, 8})});
    };
    tl::optim::Adam optimizer(model, {.lr = 0.02});
    for (int step = 0; step < 200; ++step) {
      const auto [symbols, labels] = draw(16);
      optimizer.zero_grad();
      model.head.loss(model.encoder(symbols), labels).backward();
      optimizer.step();
    }
    const auto [symbols, labels] = draw(10);
    const tl::Tensor<float> outputs = model.encoder(symbols).values();
    for (const Beam& beam : {Beam(), Beam(BeamSearchOptions{.width = 4})}) {
      const auto search = model.head.search(vocabulary, beam);
      for (std::int64_t b = 0; b < 10; ++b)
        CHECK(decode(*search, outputs.select(0, b)).text == vocabulary.decode(labels.to_vectors()[b]));
    }
  }
}

TEST_CASE("the manual's sample of the two losses") {
  // [losses]
  const tl::Padded encoder{tl::randn({2, 50, 64}), tl::tensor<int>({50, 37})};  // [batch, time, features]
  const tl::Padded labels{tl::randint<std::int64_t>(1, 29, {2, 9}), tl::tensor<int>({9, 4})};  // [batch, labels]
  const auto predictor = tl::randn({2, 10, 64});  // [batch, labels + 1, features]
  const tl::nn::Linear output(64, 29);

  const auto logits = output(tl::tanh(encoder.values().unsqueeze(2) + predictor.unsqueeze(1)));
  const auto loss = tl::rnnt_loss(encoder.with_values(logits), labels, {.blank = 0});
  // The same loss, without the logits:
  const auto fused = tl::rnnt_joint_loss(encoder, predictor, output.weight, output.bias, labels, {.blank = 0});
  // [/losses]
  CHECK(fused.item() == doctest::Approx(loss.item()));
}

TEST_CASE("a transducer's search keeps the weights that it was made with") {
  const Scripted model({"", "a"});
  const auto search = model.head.search(model.vocabulary);
  const tl::NoGrad no_grad;
  model.head.output.weight.fill_(0);
  CHECK(decode(*search, model.frames({{1}})).text == "a");
  CHECK(model.text({{1}}, {}).empty());
}

TEST_CASE("the transducer objective has its options, and names what is wrong") {
  TransducerObjective objective;
  objective.set_options({{"joint_size", "64"}, {"max_symbols", "2"}});
  CHECK(objective.output_width(30) == 94);
  CHECK(objective.frames_needed(std::vector<std::string>(5, "a")) == 3);
  CHECK(objective.options().at("predictor") == "stateless");
  const auto set = [](const std::string& name, const std::string& value) {
    TransducerObjective().set_options({{name, value}});
  };
  CHECK_THROWS_SAYING(tl::Error, set("joint_size", "0"), "transducer: joint_size is 0, outside 1 to 8192");
  CHECK_THROWS_SAYING(tl::Error, set("predictor", "gru"), "predictor must be stateless or lstm, not 'gru'");
  CHECK_THROWS_SAYING(tl::Error, set("ctc_weight", "0"), "ctc_weight is 0, but must be above 0");

  const Scripted model({"", "a"});
  const auto lexicon = std::make_shared<const Lexicon>(Lexicon::from_text("ah a\n"));
  CHECK_THROWS_SAYING(tl::Error, model.head.search(model.vocabulary, BeamSearchOptions{.lexicon = lexicon}),
                      "leave out BeamSearchOptions::lexicon");
  CHECK_THROWS_SAYING(tl::Error, model.head.search(phone_vocabulary(lexicon)), "which phones need");
  CHECK_THROWS_SAYING(tl::ShapeError, model.head.search(Vocabulary(TokenKind::chars, {"a", "b"})),
                      "has 2 classes, but the vocabulary has 3");
  for (const Beam& beam : {Beam(), Beam(BeamSearchOptions())}) {
    const auto search = model.head.search(model.vocabulary, beam);
    CHECK_THROWS_SAYING(tl::ShapeError, decode(*search, tl::zeros({3, 2})), "[3, 2] are not [frames, 4]");
    const auto frames = model.frames({{}, {1}});
    frames.data()[7] = NAN;
    CHECK_THROWS_SAYING(tl::Error, decode(*search, frames), "the logits of frame 1 hold NaN");
  }
}

}  // namespace transducer_test
