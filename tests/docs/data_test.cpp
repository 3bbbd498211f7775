// Samples of the manual. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/data/image_folder.hpp>
#include <tensorlab/data/image_transforms.hpp>
#include <tensorlab/data/loader.hpp>
#include <tensorlab/data/records.hpp>
#include <tensorlab/io/example_builder.hpp>
#include <tensorlab/speech/beam_search.hpp>
#include <tensorlab/speech/recognizer.hpp>
#include <tensorlab/tensorlab.hpp>

#include "support/files.hpp"

namespace data_samples {

namespace tl = tensorlab;
namespace data = tensorlab::data;
namespace io = tensorlab::io;
namespace speech = tensorlab::speech;
using Device = tl::Cpu;

TEST_CASE("a folder of images becomes batches") {
  const test::TemporaryFolder photos;
  for (const char* name : {"cat/1.png", "cat/2.png", "dog/1.png"})
    photos.write(name, io::encode_png(tl::ones<std::uint8_t>({40, 30, 3})));
  std::int64_t seen = 0;
  const auto learn = [&](const auto& images, const auto& labels) {
    CHECK(images.shape() == tl::Shape{labels.size(0), 224, 224, 3});
    seen += labels.size(0);
  };
  // [images]
  const auto augment = [](auto item, data::Random& random) {
    item.first = data::random_resized_crop(item.first, 224, random);
    return item;
  };
  const auto batches = data::ImageFolder(photos.path()).images().shuffle().map(augment).batch(64);

  auto loader = data::make_loader<Device>(batches, {.seed = 1});
  for (int epoch = 0; epoch < 10; ++epoch) {
    for (auto& [images, labels] : loader) learn(images, labels);  // Tensor<uint8_t, Device>, Tensor<int64_t, Device>
  }
  // [/images]
  CHECK(seen == 30);
}

TEST_CASE("sequences of one's own become padded batches") {
  // [sequences]
  std::vector<std::pair<tl::Tensor<float>, std::int64_t>> items;  // [time, 8] and a class
  for (std::int64_t time = 1; time <= 6; ++time) items.emplace_back(tl::randn({time, 8}), time % 2);

  auto loader = data::make_loader<Device>(data::from_vector(items).shuffle().padded_batch(3));
  const auto [features, classes] =
      *loader.next();  // Padded<float, Device> [3, longest, 8], Tensor<int64_t, Device> [3]
  // [/sequences]
  CHECK(features.lengths().to_vector()[0] % 2 == classes.to_vector()[0]);
}

TEST_CASE("a shuffled dataset is split") {
  // [split]
  const auto all = data::range(100).shuffle();
  const auto training = all.take(90), validation = all.slice(90);
  // [/split]
  std::vector<int> counts(100);
  for (const std::int64_t item : data::make_loader(training)) ++counts[item];
  for (const std::int64_t item : data::make_loader(validation)) ++counts[item];
  CHECK(counts == std::vector(100, 1));
}

TEST_CASE("a second loader goes on where the first stands") {
  const auto numbers = data::range(10).shuffle();
  auto loader = data::make_loader(numbers), later = data::make_loader(numbers);
  loader.next();
  // [position]
  const std::string text = loader.position().string();  // after the batch in hand, however far the threads are ahead
  later.seek(data::Position::parse(text));              // the same pipeline and data; any threads
  // [/position]
  CHECK(later.next() == loader.next());
}

TEST_CASE("records are written and read") {
  const test::TemporaryFolder folder;
  const std::vector<std::int64_t> ids{4, 5, 6};
  const auto tensor = tl::ones({2});
  // [records]
  io::RecordWriter writer(folder / "train", {.compression = io::Compression::gzip, .shards = 8});
  writer.write(io::ExampleBuilder().add("label", 7).add("tokens", ids).add_raw("features", tensor).serialize());
  writer.close();  // the files appear now, or when the writer goes out of scope

  const auto parse = [](const std::vector<io::Example>& rows) {
    return std::pair(io::pad_feature<std::int64_t>(rows, "tokens"), io::stack_feature<std::int64_t>(rows, "label"));
  };
  const auto examples = data::examples(io::record_files(folder / "train"), {.shuffle_files = true, .interleave = 4});
  const auto batches = examples.shuffle(10000).group(256).map(parse);
  // [/records]
  const auto [tokens, labels] = *data::make_loader(batches).next();
  CHECK(tokens.to_vectors()[0] == ids);
  CHECK(labels.item() == 7);
}

TEST_CASE("a recognizer takes a file's bytes") {
  const test::TemporaryFolder uploads;
  io::write_wav(uploads / "clip.wav", tl::rand({8000}).to_vector(), 16000);
  const std::string upload = io::read_file(uploads / "clip.wav");
  const std::filesystem::path folder = test::beside_program("wav2vec2-base");
  // [recognizer]
  const speech::Recognizer<float, tl::Cpu> recognizer(folder, {.beam = speech::BeamSearchOptions{.width = 32}});
  const speech::Transcript heard = recognizer.transcribe_bytes(upload);  // text, words with their times, alternatives
  // [/recognizer]
  CHECK(heard.seconds == 0.5);
  CHECK(heard.alternatives.at(0).text == heard.text);
}

TEST_CASE("a recognizer decodes with its folder's language model, unless it is told not to") {
  const test::TemporaryFolder folder;
  std::filesystem::copy(test::beside_program("wav2vec2-base"), folder.path());
  folder.write("language_model/words.arpa", "\\data\\\nngram 1=1\n\\1-grams:\n0 HI\n\\end\\\n");
  folder.write("language_model/attrs.json", R"({"alpha": 5, "beta": 5})");
  const std::vector<float> samples = sin(tl::arange<float>(8000)).to_vector();
  const speech::Recognizer<float, tl::Cpu> with(folder.path()), without(folder.path(), {}, speech::FolderLm::ignore);
  CHECK(with.transcribe(samples, 16000).words.at(0).text == "HI");
  CHECK(without.transcribe(samples, 16000).alternatives.empty());
}

TEST_CASE("logits become words with times") {
  const test::TemporaryFolder folder;
  const auto arpa = folder.write("words.arpa", "\\data\\\nngram 1=2\n\\1-grams:\n-1 ab\n-1 ba\n\\end\\\n");
  const speech::Vocabulary vocabulary(speech::TokenKind::chars, {" ", "a", "b"});
  const auto logits = tl::tensor({0, 0, 9, 0, 0, 0, 0, 9, 9, 0, 0, 0}).reshape({3, 4});
  // [search]
  const auto lm = std::make_shared<speech::NgramModel>(arpa);
  const speech::BeamSearch search(vocabulary, {.width = 100, .n_best = 5, .lm = lm, .hot_words = {"ab"}});
  const auto hypotheses = search(logits);  // text, labels, score; or a Padded batch, on all threads
  const auto path = speech::forced_align(logits, hypotheses[0].labels, vocabulary);
  const auto words = speech::words_of(path.tokens, vocabulary, 0.02);  // text, begin, end, confidence
  // [/search]
  REQUIRE(words.size() == 1);
  CHECK(words[0].text == "ab");
  CHECK(words[0].end == doctest::Approx(0.04));
}

}  // namespace data_samples
