#include <map>
#include <tensorlab/speech/any_recognizer.hpp>
#include <tensorlab/speech/beam_search.hpp>
#include <tensorlab/speech/objectives/tdt.hpp>

#include "support/files.hpp"
#if defined(TENSORLAB_USES_INSTANCES)
#include <tensorlab/prebuilt/instances.hpp>
#endif

namespace tdt_test {

namespace tl = tensorlab;
using namespace tl::speech;
using Labels = std::vector<std::int64_t>;
using Beam = std::optional<BeamSearchOptions>;

/// The frames come `piece` at a time, and each lasts half a second.
Transcript decode(const Search& search, const tl::Tensor<float>& frames, std::int64_t piece = 1000) {
  const auto decoder = search.start(1000);
  for (std::int64_t t = 0; t < frames.size(0); t += piece) decoder->push(frames.slice(0, t, t + piece));
  return decoder->finish(0.5, 0);
}

/// The probability of each text, from every path that reaches or passes the end, through the layers that training uses.
std::map<std::string, double> enumerate(const TdtHead<>& head, const Vocabulary& vocabulary,
                                        const tl::Tensor<float>& frames) {
  const tl::NoGrad no_grad;
  const std::int64_t classes = vocabulary.classes();
  const Labels& durations = head.options.durations;
  std::map<std::string, double> texts;
  const auto visit = [&](const auto& self, const Labels& labels, std::int64_t t, std::int64_t symbols,
                         double chance) -> void {
    if (t >= frames.size(0)) return void(texts[vocabulary.decode(labels)] += chance);
    const auto predicted = head.predict(tl::Padded{tl::tensor<std::int64_t>(labels).unsqueeze(0)}).select(1, -1);
    const auto logits = head.output(tl::relu(predicted + frames.select(0, t)));
    const auto p = tl::softmax(logits.slice(1, 0, classes), 1).to_vector();
    const auto q = durations.empty() ? std::vector{1.0F} : tl::softmax(logits.slice(1, classes), 1).to_vector();
    for (std::int64_t c = 0; c < classes; ++c) {
      const bool is_blank = c == head.blank;
      Labels longer = labels;
      if (!is_blank) longer.push_back(c);
      for (std::size_t i = 0; i < q.size(); ++i) {
        const std::int64_t step = durations.empty() ? std::int64_t{is_blank} : durations[i];
        if (is_blank ? step > 0 : symbols < head.options.max_symbols_per_step)
          self(self, longer, t + step, step == 0 ? symbols + 1 : 0, chance * p[c] * q[i]);
      }
    }
  };
  visit(visit, {}, 0, 0, 1);
  return texts;
}

TEST_CASE("on tiny inputs the beam search with durations equals exhaustive search, however its frames come") {
  const auto vocabulary = Vocabulary::from_classes(TokenKind::chars, {"a", "b", ""}, 2);
  for (std::int64_t seed = 0; const Labels& durations : std::vector<Labels>{{0, 1, 2}, {1, 3}, {0, 1, 4}, {}}) {
    INFO("seed ", seed);
    tl::manual_seed(seed++);
    const TdtHead<> head({3, 2},
                         {.decoder_hidden_size = 5, .durations = durations, .max_symbols_per_step = 1 + seed / 4});
    const auto frames = 2 * tl::randn({seed == 4 ? 2 : 3, 5});
    const std::map<std::string, double> texts = enumerate(head, vocabulary, frames);
    const auto search = head.search(
        vocabulary, BeamSearchOptions{.width = 999, .n_best = 999, .token_margin = HUGE_VAL, .beam_margin = HUGE_VAL});
    const Transcript found = decode(*search, frames, seed);
    REQUIRE(found.alternatives.size() == texts.size());
    for (const auto& [text, score] : found.alternatives)
      CHECK(score == doctest::Approx(std::log(texts.at(text))).epsilon(1e-5));
  }
}

/// A model that writes what its frames name, whatever it has written before.
struct Scripted {
  struct Frame {
    std::vector<std::string> likely;  ///< Each has a logit of 1 less than the one before. None stands for the blank.
    std::int64_t duration = 1;
  };

  Vocabulary vocabulary;
  std::int64_t width = vocabulary.classes() + 5;
  TdtHead<> head{{vocabulary.classes(), 0},
                 {.decoder_hidden_size = width, .num_decoder_layers = 1, .max_symbols_per_step = 3}};

  explicit Scripted(const std::vector<std::string>& tokens)
      : vocabulary(Vocabulary::from_classes(TokenKind::chars, tokens, 0)) {
    const tl::NoGrad no_grad;
    tl::nn::for_each_parameter(head, [](const std::string& /*key*/, const auto& weight) { weight.fill_(0); });
    for (std::int64_t c = 0; c < width; ++c) head.output.weight.data()[c * width + c] = 1;
  }

  [[nodiscard]] tl::Tensor<float> frames(const std::vector<Frame>& script) const {
    const auto result = tl::zeros({std::ssize(script), width});
    for (std::int64_t t = 0; t < std::ssize(script); ++t) {
      float* row = result.data() + t * width;
      row[0] = 12;
      for (float logit = 24; const std::string& token : script[t].likely) row[vocabulary.find(token).value()] = logit--;
      row[vocabulary.classes() + script[t].duration] = 24;
    }
    return result;
  }

  [[nodiscard]] std::string text(const std::vector<Frame>& script, const Beam& beam) const {
    return decode(*head.search(vocabulary, beam), frames(script)).text;
  }
};

TEST_CASE("both searches pass over the frames of a duration, and time words by it") {
  const Scripted model({"", " a", " ca", "t", ".", "x", "%"});
  const Scripted::Frame skipped{{"x"}};
  const auto frames = model.frames({{{}, 2},
                                    skipped,
                                    {{" a"}, 3},
                                    skipped,
                                    skipped,
                                    {{" ca"}},
                                    {{"t"}, 2},
                                    skipped,
                                    {{}, 4},
                                    skipped,
                                    skipped,
                                    skipped,
                                    {{}},
                                    {{"."}},
                                    {{" a"}, 4},
                                    skipped});
  for (const Beam& beam : {Beam(), Beam(BeamSearchOptions())}) {
    const auto search = model.head.search(model.vocabulary, beam);
    for (const std::int64_t piece : {1, 3, 100}) {
      const Transcript found = decode(*search, frames, piece);
      REQUIRE(found.text == "a cat. a");  // the full stop comes 2.5 s after its word
      std::vector<double> times;
      for (const Word& word : found.words) times.insert(times.end(), {word.begin, word.end});
      CHECK(times == std::vector{1.0, 2.5, 2.5, 4.0, 7.0, 8.0});
    }
    // A sign that is spoken keeps its time.
    CHECK(decode(*search, model.frames({{{" a"}}, {{"%"}}})).words.at(0).end == 1);
    // A duration ends at a pause.
    const auto decoder = search->start(1000);
    decoder->push(model.frames({{{" a"}, 4}}));
    decoder->pause(1);
    decoder->push(model.frames({{{"t"}}}));
    const Transcript found = decoder->finish(0.5, 0);
    REQUIRE(found.text == "a t");
    CHECK(found.words[0].end == 0.5);
    CHECK(found.words[1].begin == 1);
  }
  // Neither a blank nor a token can hold the greedy search at one frame.
  CHECK(model.text({{{}, 0}, {{"t"}, 0}, {{"x"}}}, {}) == "tttx");
}

TEST_CASE("hot words and language models need neither the case nor the punctuation of the model's text") {
  const Scripted model(
      {"", " A", " a", " Ca", " Co", " ca", " co", "t", "T", "C", "O", "c", "o", "a", "A", " ", ",", ".", "-"});
  const std::vector<Scripted::Frame> script{{{" A"}}, {{" Ca", " Co"}}, {{"t"}}, {{","}},
                                            {{" a"}}, {{" ca", " co"}}, {{"t"}}, {{"."}}};
  const test::TemporaryFolder folder;
  const auto unigrams = [&](const std::vector<std::string>& lines) {
    std::string text =
        tl::detail::message("\\data\\\nngram 1=", lines.size() + 3, "\n\\1-grams:\n-99 <s>\n-1 </s>\n-4 <unk>\n");
    for (const std::string& line : lines) text += line + '\n';
    return BeamSearchOptions{.lm = std::make_shared<NgramModel>(folder.write("lm", text + "\\end\\\n")),
                             .lm_unit = LmUnit::word,
                             .lm_weight = 1};
  };
  const auto check = [&](const BeamSearchOptions& options, const std::string& expected) {
    CHECK(model.text(script, options) == expected);
    const auto logits = model.frames(script).slice(1, 0, model.vocabulary.classes());
    CHECK(BeamSearch(model.vocabulary, options)(logits).at(0).text == expected);
  };
  check({}, "A Cat, a cat.");
  for (const char* word : {"cot", "COT", "cot."}) check({.hot_words = {word}}, "A Cot, a cot.");
  check({.hot_words = {"cot a cat"}}, "A Cot, a cat.");
  check({.hot_words = {"co"}}, "A Cat, a cat.");
  check(unigrams({"-1 a", "-1 cot", "-2 cat"}), "A Cot, a cot.");
  check(unigrams({"-1 A", "-1 COT", "-2 CAT"}), "A Cot, a cot.");
  // Those that have them are taken as they are written.
  check({.hot_words = {"Cot"}}, "A Cot, a cat.");
  check(unigrams({"-1 a", "-1 A", "-1 Cot", "-2 Cat", "-1 cat", "-2 cot"}), "A Cot, a cat.");
  check(unigrams({"-1 a", "-1 cat,", "-2 cot,", "-1 cot.", "-2 cat."}), "A Cat, a cot.");
}

/// Its words are bursts of half a second, whose sign is the speaker. Like the real ones, it writes nothing once the
/// speaker has changed, and nothing at all for a clip with digital silence. For applause alone it invents a word.
struct Forgetful final : AcousticModel {
  static constexpr int rate = 1000, frame = 100;
  static constexpr float applause = 0.3F;
  Scripted model{{"", " one", " two"}};
  mutable std::size_t longest = 0;

  [[nodiscard]] const Vocabulary& vocabulary() const override { return model.vocabulary; }
  [[nodiscard]] int sample_rate() const override { return rate; }
  [[nodiscard]] std::int64_t frame_samples() const override { return frame; }
  [[nodiscard]] bool has_ctc_logits() const override { return false; }
  [[nodiscard]] std::shared_ptr<const Search> search(const Beam& beam) const override {
    return model.head.search(model.vocabulary, beam);
  }

  [[nodiscard]] std::vector<tl::Tensor<float>> logits(std::span<const Samples> clips) const override {
    std::vector<tl::Tensor<float>> rows;
    for (const Samples clip : clips) {
      longest = std::max(longest, clip.size());
      std::vector<Scripted::Frame> script((clip.size() + frame - 1) / frame);
      bool is_lost = std::ranges::count(clip, 0.0F) > frame;
      float speaker = 0;
      for (std::size_t t = 0; t < script.size(); ++t) {
        const float first = clip[t * frame];
        if (std::abs(first) < 0.55) continue;
        is_lost = is_lost || speaker * first < 0;
        speaker = first;
        if (!is_lost) script[t] = {{std::abs(first) < 0.65 ? " one" : " two"}, 4};
      }
      if (speaker == 0 && std::abs(clip[clip.size() / 2]) == applause) script[0] = {{" two"}};
      rows.push_back(model.frames(script));
    }
    return rows;
  }
};

TEST_CASE("a long recording is cut at pauses, and what a model without CTC logits passes over is given to it again") {
  std::vector<float> samples;
  std::vector<double> begins;
  std::string expected;
  const auto hum = [&](int count, float level) {
    for (int i = 0; i < count; ++i) samples.push_back(i % 2 == 0 ? level : -level);
  };
  const auto say = [&](int words, float speaker) {
    for (int i = 0; i < words; ++i) {
      begins.push_back(static_cast<double>(samples.size()) / Forgetful::rate);
      expected += std::string(expected.empty() ? "" : " ") + (i % 2 == 0 ? "one" : "two");
      hum(100, (i % 2 == 0 ? 0.6F : 0.7F) * speaker), hum(400, 0.5F * speaker), hum(200, 0.004F);
    }
  };
  say(5, 1), hum(200, 0.004F), hum(600, 0), hum(200, 0.004F);  // digital silence that is too short to part segments
  say(4, -1), hum(5000, 0.004F);
  say(4, 1), hum(200, 0.004F), say(5, -1), hum(3000, 0);  // a quick answer
  say(40, 1);                                             // several chunks without a pause
  const auto model = std::make_shared<const Forgetful>();
  for (const Beam& beam : {Beam(), Beam(BeamSearchOptions())}) {
    const Transcript found =
        AnyRecognizer(model, {.beam = beam, .chunk_seconds = 10}).transcribe(samples, Forgetful::rate);
    REQUIRE(found.text == expected);
    for (std::size_t i = 0; i < begins.size(); ++i) CHECK(found.words[i].begin == doctest::Approx(begins[i]));
  }
  CHECK(model->longest <= 10 * Forgetful::rate);
  // One that fits a chunk is cut only once the model has failed on it.
  CHECK(AnyRecognizer(model, {.chunk_seconds = 60}).transcribe(samples, Forgetful::rate).text == expected);
  CHECK(model->longest > 20 * Forgetful::rate);
  CHECK(
      AnyRecognizer(model, {.chunk_seconds = 10}).transcribe(std::vector<float>(25'000), Forgetful::rate).text.empty());

  // Sound without speech is no reason to give up the text of the whole.
  samples.clear(), expected.clear();
  say(15, 1), hum(1000, 0.004F), hum(3000, Forgetful::applause);
  CHECK(AnyRecognizer(model, {.chunk_seconds = 60}).transcribe(samples, Forgetful::rate).text == expected);
}

TEST_CASE("the objective tdt checks its options, and knows the frames that a text needs") {
  const auto with = [](const OptionValues& values) {
    TdtObjective objective;
    objective.set_options(values);
    return objective;
  };
  const std::vector<std::string> tokens(11, "a");
  CHECK(with({}).frames_needed(tokens) == 2);
  CHECK(with({{"durations", "1,2"}}).frames_needed(tokens) == 12);
  CHECK_THROWS_SAYING(tl::Error, with({{"durations", "0,2"}}), "1 must be among them");
  CHECK_THROWS_SAYING(tl::Error, with({{"durations", "1,1"}}), "durations must rise");
  CHECK_THROWS_SAYING(tl::Error, with({{"durations", "-1,1"}}), "a duration is -1, outside 0 to 15");
  CHECK_THROWS_SAYING(tl::Error, with({{"hidden_act", "gelu"}}), "hidden_act must be relu or tanh, not 'gelu'");
}

}  // namespace tdt_test
