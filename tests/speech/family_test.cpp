#include <cmath>
#include <numbers>
#include <tensorlab/speech/recognizer.hpp>
#include <tensorlab/speech/training.hpp>
#include <tensorlab/tensorlab.hpp>

#include "support/files.hpp"

namespace family_test {

namespace tl = tensorlab;
namespace nn = tensorlab::nn;
namespace speech = tensorlab::speech;

// Otherwise each visitor of tensors would walk all the built-in models again, which doubles the time to compile them.
using BuiltIn = tl::detail::ChosenNetwork<float, tl::Cpu, speech::BuiltInModels>;
static_assert(!tl::detail::TensorTypes<BuiltIn>::contains<tl::detail::UnknownTensors>);

template <class T, class Device>
struct Network {
  nn::Conv1d<T, Device> front;
  nn::Conv1d<T, Device> middle;
  nn::Linear<T, Device> output;
  TENSORLAB_MEMBERS(front, middle, output)

  Network(const speech::NetworkOptions& given, std::int64_t hidden)
      : front(given.bins, hidden, {.kernel = 7, .stride = 4, .padding = 3}),
        middle(hidden, hidden, {.kernel = 3, .padding = 1}),
        output(hidden, given.classes) {}

  [[nodiscard]] tl::Padded<T, Device> early(const tl::Padded<T, Device>& x) const { return relu(front(x)); }
  [[nodiscard]] tl::Padded<T, Device> late(const tl::Padded<T, Device>& x) const { return x + relu(middle(x)); }
  tl::Padded<T, Device> operator()(const tl::Padded<T, Device>& x) const { return output(late(early(x))); }
};

/// Writes each word as its first letter and the rest, in WordPiece's manner.
struct Initials : speech::Tokenizer {
  [[nodiscard]] std::string name() const override { return "initials"; }
  [[nodiscard]] std::vector<std::string> split(std::string_view text) const override {
    std::vector<std::string> tokens;
    for (const std::string& word : speech::tokenize(text, speech::TokenKind::words))
      tokens.insert(tokens.end(), {word.substr(0, 1), "##" + word.substr(1)});
    return tokens;
  }
  [[nodiscard]] bool starts_word(std::string_view token) const override { return !token.starts_with("##"); }
  [[nodiscard]] std::string text_of(std::string_view token) const override {
    return std::string(token.substr(starts_word(token) ? 0 : 2));
  }
  [[nodiscard]] std::optional<speech::TokenizerFile> file() const override { return {{"initials.txt", "##"}}; }
};

struct MyFamily : speech::ModelFamily {
  std::int64_t hidden = 16;
  std::int64_t claimed_stride = 4;
  double early_weight = 0.3;
  bool freezes = false;
  int bins = 40;
  std::string head = "output.*";
  TENSORLAB_OPTIONS(hidden, claimed_stride, early_weight, freezes, bins, head)

  [[nodiscard]] std::string name() const override { return "mine"; }
  [[nodiscard]] std::int64_t stride() const override { return claimed_stride; }
  [[nodiscard]] speech::FeatureOptions features(int rate, std::optional<speech::FeatureKind> /*kind*/) const override {
    return {.sample_rate = rate, .bins = bins};
  }
  [[nodiscard]] std::string head_keys() const override { return head; }
  [[nodiscard]] std::vector<std::string> frozen_keys() const override {
    return freezes ? std::vector<std::string>{"front.*"} : std::vector<std::string>();
  }
  [[nodiscard]] std::shared_ptr<const speech::Tokenizer> tokenizer(const std::string& /*file*/) const override {
    return std::make_shared<Initials>();
  }

  template <class T, class Device>
  [[nodiscard]] auto network(const speech::NetworkOptions& given) const {
    return Network<T, Device>(given, hidden);
  }

  // [training]
  [[nodiscard]] speech::Recipe recipe(const speech::RunSize& run) const override {
    return {.epochs = run.epochs_for(240, 5, 60), .lr = 0.01, .warmup = 0.1};
  }

  [[nodiscard]] std::function<double(std::int64_t)> schedule(double lr, double warmup,
                                                             std::int64_t steps) const override {
    return tl::optim::LinearDecay{lr, steps, std::llround(warmup * static_cast<double>(steps))};
  }

  [[nodiscard]] auto optimizer(const auto& model, const speech::OptimizerSettings& given) const {
    return tl::optim::RmsProp(model, {.max_grad_norm = given.max_grad_norm, .loss_scale = given.loss_scale},
                              given.groups);
  }

  // An intermediate loss: the first layer's output must also do for recognition.
  [[nodiscard]] auto loss(const auto& network, const auto& features, const auto& objective) const {
    const auto early = network.early(features);
    return objective(network.output(network.late(early))) + early_weight * objective(network.output(early));
  }
  // [/training]
};

/// Each pitch is a word.
std::vector<float> tones(const std::string& text) {
  std::vector<float> samples;
  for (const std::string& word : speech::tokenize(text, speech::TokenKind::words)) {
    const double step = (word == "low" ? 400 : word == "mid" ? 1200 : 2600) * 2 * std::numbers::pi / 8000;
    for (int i = 0; i < 2400; ++i)
      samples.push_back(
          static_cast<float>((i > 600 && i < 1800 ? 0.5 * std::sin(step * i) : 0) + std::sin(i * i) / 99));
  }
  return samples;
}

struct Corpus : test::TemporaryFolder {
  Corpus() {
    std::string manifest = "path\ttext\n";
    for (const std::string text :
         {"low mid", "mid high", "high low", "low low", "mid low", "high mid", "mid mid", "low high high"}) {
      tl::io::write_wav(path() / (text + ".wav"), tones(text), 8000);
      manifest.append(text).append(".wav\t").append(text).append("\n");
    }
    write("train.tsv", manifest);
  }

  [[nodiscard]] speech::TrainOptions options(const std::string& out) const {
    return {.train = {{path() / "train.tsv"}}, .out = path() / out, .checkpoints = {.every_epochs = 0}, .batch = {2}};
  }
};

void train(const speech::TrainOptions& options, const speech::TrainHandlers& handlers = {}) {
  speech::train_recognizer<float, tl::Cpu, MyFamily>(options, handlers);
}

std::vector<float> weights(const std::filesystem::path& folder, const std::string& key = "output.weight") {
  return tl::io::SafetensorsReader(folder / "weights.safetensors").get(key).to_vector();
}

TEST_CASE("family: a user's own is trained, saved with its options and tokenizer, and recognised") {
  const Corpus corpus;
  const std::filesystem::path manifest = corpus / "train.tsv", folder = corpus / "model";
  const std::vector<float> samples = tones("high mid low");
  // [library]
  speech::TrainOptions options{.train = {{manifest}}, .out = folder, .batch = {.size = 2}};
  options.model.options["hidden"] = "24";
  speech::train_recognizer<float, tl::Cpu, MyFamily>(options);

  const speech::Recognizer<float, tl::Cpu, MyFamily> recognizer(folder, {.beam = speech::BeamSearchOptions()});
  const speech::Transcript heard = recognizer.transcribe(samples, 8000);
  // [/library]
  CHECK(heard.text == "high mid low");
  CHECK(recognizer.align(samples, 8000, "high mid low").words.size() == 3);
  CHECK(speech::ModelFolder(folder, speech::catalog_of<MyFamily>()).config().options ==
        speech::OptionValues{{"hidden", "24"},
                             {"claimed_stride", "4"},
                             {"early_weight", "0.3"},
                             {"freezes", "false"},
                             {"bins", "40"},
                             {"head", "output.*"}});
  CHECK(tl::io::read_file(folder / "initials.txt") == "##");
  CHECK_THROWS_SAYING(tl::FileError, speech::ModelFolder(folder), "there is no model 'mine' in this program");

  const auto checkpoint = tl::train::list_checkpoints(folder / "checkpoints").at(0);
  CHECK(tl::io::SafetensorsReader(checkpoint / "optimizer.safetensors").contains("output.weight.square_avg"));
  const std::string metrics = tl::io::read_file(folder / "metrics.jsonl");
  CHECK(metrics.c_str() == doctest::Contains(R"("epochs":60)"));
  CHECK(metrics.c_str() == doctest::Contains(R"("lr":0.005})"));  // half way through the warm-up

  speech::TrainOptions tuning = corpus.options("tuned");
  tuning.model = {.init = folder, .options = {{"freezes", "true"}}};
  tuning.epochs = 1;
  train(tuning);
  CHECK(weights(tuning.out, "front.weight") == weights(folder, "front.weight"));
  CHECK(weights(tuning.out) != weights(folder));

  tuning.out = corpus / "headless";
  tuning.model = {.init = folder, .new_vocabulary = true, .options = {{"head", "last.*"}}};
  CHECK_THROWS_SAYING(tl::Error, train(tuning), "head_keys() is 'last.*', which matches no weight");
}

TEST_CASE("family: its own loss is the one that is trained on") {
  const Corpus corpus;
  const auto first_loss = [&](const std::string& weight) {
    speech::TrainOptions options = corpus.options(weight);
    options.model.options["early_weight"] = weight;
    options.max_steps = 1;
    double loss = 0;
    train(options, {.on_epoch = [&](const speech::EpochReport& report) { loss = report.loss; }});
    return loss;
  };
  const double plain = first_loss("0"), once = first_loss("1");
  CHECK(once > 1.5 * plain);
  CHECK(first_loss("2") - plain == doctest::Approx(2 * (once - plain)));
}

TEST_CASE("family: wrong options and a wrong description are refused before training") {
  const Corpus corpus;
  const auto with = [&](const std::string& key, const std::string& value) {
    speech::TrainOptions options = corpus.options("model");
    options.model.options[key] = value;
    train(options);
  };
  CHECK_THROWS_SAYING(tl::Error, with("hiden", "8"), "mine has no option 'hiden'; its options are hidden, claimed");
  CHECK_THROWS_SAYING(tl::Error, with("hidden", "8.5"), "mine: hidden must be a whole number, not '8.5'");
  CHECK_THROWS_SAYING(tl::Error, with("freezes", "maybe"), "freezes must be true or false");
  CHECK_THROWS_SAYING(tl::ShapeError, with("claimed_stride", "2"), "its network maps 64 frames to [1, 16, 7]");
}

TEST_CASE("family: options whose members have the same name keep their paths") {
  struct Twice : speech::Configurable {
    struct {
      int hidden = 32, layers = 2;
    } encoder;
    struct {
      int hidden = 8;
    } decoder;
    TENSORLAB_OPTIONS(encoder.hidden, encoder.layers, decoder.hidden)
    [[nodiscard]] std::string name() const override { return "twice"; }
  } twice;
  twice.set_options({{"decoder.hidden", "9"}});
  CHECK(twice.options() == speech::OptionValues{{"encoder.hidden", "32"}, {"layers", "2"}, {"decoder.hidden", "9"}});
}

TEST_CASE("recipe: a resumed run keeps its choices, and ends with the average of one that never stopped") {
  const Corpus corpus;
  speech::TrainOptions whole = corpus.options("whole");
  whole.model.options["hidden"] = "8";
  whole.model.options["bins"] = "12";
  whole.epochs = 5;
  whole.average = 0.5;
  train(whole);
  const auto last = tl::train::list_checkpoints(whole.out / "checkpoints").at(0);
  CHECK(weights(whole.out) != weights(last));
  CHECK(speech::ModelFolder(whole.out, speech::catalog_of<MyFamily>()).config().features.bins == 12);

  speech::TrainOptions first = whole, rest = corpus.options("broken");
  first.out = rest.out;
  first.max_steps = 7;
  train(first);
  rest.checkpoints.resume = true;
  speech::TrainOptions changed = rest;
  changed.model.options["early_weight"] = "0.5";
  CHECK_THROWS_SAYING(tl::Error, train(changed), "was '0.3', but is '0.5'");
  train(rest);
  CHECK(weights(rest.out) == weights(whole.out));
}

TEST_CASE("recipe: the best epoch is saved, also across a resume, unless the last is asked for") {
  const Corpus corpus;
  // A model that says nothing scores best on empty transcripts, so learning makes this score worse.
  corpus.write("valid.tsv", "path\ttext\nlow mid.wav\t\nmid high.wav\t\n");
  speech::TrainOptions options = corpus.options("best");
  options.valid = corpus / "valid.tsv";
  std::vector<std::int64_t> errors;
  std::string messages;
  const speech::TrainHandlers handlers{
      [&](const std::string& line) { messages += line + '\n'; },
      [&](const speech::EpochReport& report) {
        errors.push_back(report.valid.value_or(speech::Evaluation()).scored.chars.errors());
      }};
  options.max_steps = 200;
  train(options, handlers);
  CHECK(messages.find("keeping") == std::string::npos);
  CHECK(messages.find("only blanks") == std::string::npos);
  options.max_steps = INT64_MAX;
  options.checkpoints.resume = true;
  train(options, handlers);
  REQUIRE(errors.back() > 0);
  const auto best = std::ranges::min_element(errors.rbegin(), errors.rend()).base() - errors.begin();
  CHECK(messages.c_str() == doctest::Contains(("keeping the weights of epoch " + std::to_string(best)).c_str()));

  speech::TrainOptions until_best = corpus.options("until-best");
  until_best.max_steps = 4 * best;
  messages.clear();
  train(until_best, handlers);
  CHECK(weights(options.out) == weights(until_best.out));

  options.valid.reset();
  train(options);
  CHECK(weights(options.out) == weights(until_best.out));

  options.keep_best = false;
  train(options);
  CHECK(weights(options.out) == weights(tl::train::list_checkpoints(options.out / "checkpoints").at(0)));
}

TEST_CASE("recipe: a run that ends with only blanks says so") {
  const Corpus corpus;
  struct Blanks : MyFamily {
    [[nodiscard]] speech::Recipe recipe(const speech::RunSize& /*run*/) const override {
      return {.epochs = 1, .lr = 1e-6, .blank_prior = true};
    }
  };
  speech::Engine engine = speech::engine_for<float, tl::Cpu, MyFamily>();
  engine.catalog = speech::catalog_of<Blanks>();
  std::string messages;
  speech::train_recognizer(engine, corpus.options("model"), {[&](const std::string& line) { messages += line; }});
  CHECK(messages.c_str() == doctest::Contains("the model gives only blanks"));
  CHECK(tl::io::read_file(corpus / "model/metrics.jsonl").c_str() == doctest::Contains(R"("only_blanks":true)"));
}

}  // namespace family_test
