#include <sys/resource.h>

#include <numeric>
#include <tensorlab/data/loader.hpp>
#include <tensorlab/data/records.hpp>
#include <tensorlab/io/example_builder.hpp>
#include <tensorlab/io/image.hpp>

#include "support/files.hpp"

namespace records_test {

namespace tl = tensorlab;
using namespace tl::io;
using namespace std::string_literals;
using Payloads = std::vector<std::string>;
using Numbers = std::vector<std::int64_t>;

Payloads payloads_of(const std::filesystem::path& path) {
  Payloads payloads;
  for (RecordReader reader(path); const auto record = reader.next();) payloads.push_back(record->bytes);
  return payloads;
}

std::string file_of(const Payloads& payloads, Compression compression = Compression::none) {
  const test::TemporaryFolder folder;
  RecordWriter writer(folder / "a", {compression});
  for (const std::string& payload : payloads) writer.write(payload);
  writer.close();
  return read_file(folder / "a");
}

TEST_CASE("TFRecord: the same records come back plain or compressed, whatever the file is called") {
  const test::TemporaryFolder folder;
  std::string large(700'000, ' ');
  for (tl::data::Random random(1); char& byte : large) byte = static_cast<char>(random());
  for (const Compression compression : {Compression::none, Compression::gzip, Compression::zlib}) {
    // As plain files, the last two start with the marks of gzip and of zlib.
    for (const Payloads& payloads : {Payloads{"one", "", large}, Payloads{}, Payloads{std::string(0x8B1F, 'a')},
                                     Payloads{std::string(0x9C78, 'a')}}) {
      const std::string bytes = file_of(payloads, compression);
      CHECK(payloads_of(folder.write("a.gz", bytes)) == payloads);
      CHECK(RecordReader(folder / "a.gz").compression() == compression);
      CHECK(payloads_of(folder.write("joined", bytes + bytes)).size() == 2 * payloads.size());
    }
  }
}

TEST_CASE("TFRecord: every cut and every changed byte is noticed, and named") {
  const test::TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) { return payloads_of(folder.write("a", bytes)); };
  const std::string plain = file_of({"one", "three"}), packed = file_of({"one", "three"}, Compression::zlib);
  for (const std::string& bytes : {plain, packed}) {
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      std::string changed = bytes;
      changed[i] ^= 1;
      CHECK_THROWS_AS(read(changed), tl::FileError);
      if (i > 0 && (i != 19 || bytes != plain)) CHECK_THROWS_AS(read(bytes.substr(0, i)), tl::FileError);
    }
  }
  CHECK_THROWS_SAYING(tl::FileError, read(plain.substr(0, 33)),
                      "a: record 1, at byte 19, is cut short: it needs 9 bytes, but the file has 2 more");
  CHECK_THROWS_SAYING(tl::FileError, read(std::string(plain).replace(31, 1, "T")),
                      "a: record 1, at byte 19, fails its checksum");
  CHECK_THROWS_SAYING(tl::FileError, read(packed.substr(0, packed.size() - 1)),
                      "a: the compressed data is cut short after 40 bytes");
  CHECK_THROWS_SAYING(tl::FileError, read("path,text\na.wav,one\n"), "a: is not a TFRecord file");

  std::string large = file_of({std::string(9000, 'a')});
  large[5000] = 'b';
  CHECK_THROWS_SAYING(tl::FileError, tl::data::make_loader(tl::data::records({folder.write("a", large)})).next(),
                      "fails its checksum");
  CHECK_THROWS_SAYING(tl::FileError,
                      tl::data::make_loader(tl::data::records({folder.write("a", large.substr(0, 5000))})).next(),
                      "is cut short");
}

TEST_CASE("TFRecord: shards are written in turn, appear together, and are found by their prefix") {
  const test::TemporaryFolder folder;
  const auto prefix = folder / "a[1]";
  RecordWriter writer(prefix, {.shards = 3});
  for (const char* payload : {"a", "b", "c", "d"}) writer.write(payload);
  CHECK_THROWS_SAYING(tl::FileError, record_files(prefix), "there is no such file, and no file matches it");
  writer.close();
  CHECK_THROWS_SAYING(tl::Error, writer.write("e"), "it is closed");
  CHECK(record_files(prefix) == writer.paths());
  CHECK(record_files(folder / "*-of-*") == writer.paths());
  CHECK(payloads_of(folder / "a[1]-00000-of-00003") == Payloads{"a", "d"});
  std::string order;
  for (const Record& record : tl::data::make_loader(tl::data::records(writer.paths(), {.interleave = 8})))
    order += record.bytes;
  CHECK(order == "abcd");
  std::filesystem::remove(writer.paths()[1]);
  CHECK_THROWS_SAYING(tl::FileError, record_files(prefix), "one is missing");
  CHECK_THROWS_SAYING(tl::FileError, tl::data::records(writer.paths()), "00001-of-00003: cannot open");
}

TEST_CASE("TFRecord: no name hides a missing shard, or mixes two versions of the data") {
  const test::TemporaryFolder folder;
  for (const char* name : {"a-00000-of-00003.gz", "a-00002-of-00003.gz", "b-1-of-2", "b-2-of-2", "c-00000-of-00001",
                           "c-00000-of-00001.index"}) {
    folder.write(name, "");
  }
  for (const char* name : {"a", "a-*", "*.gz", "a-0000?-of-00003.gz"}) {
    CHECK_THROWS_SAYING(tl::FileError, record_files(folder / name),
                        "a-00001-of-00003.gz: of 3 shards, this one is missing");
  }
  CHECK(record_files(folder / "a-0000[02]-*").size() == 2);
  CHECK(record_files(folder / "a-00002-of-00003.gz").size() == 1);
  CHECK(record_files(folder / "b").size() == 2);
  CHECK(record_files(folder / "c") == std::vector{folder / "c-00000-of-00001"});
  folder.write("b", "");
  CHECK_THROWS_SAYING(tl::FileError, record_files(folder / "b"), "b: is both a file and the prefix of shards");
  CHECK_THROWS_SAYING(tl::FileError, record_files(folder / "b*"), "b: this and b-1-of-2 are two versions");
  RecordWriter(folder / "c", {.shards = 2}).close();
  for (const char* name : {"c", "c-*"}) CHECK_THROWS_SAYING(tl::FileError, record_files(folder / name), "two versions");
}

TEST_CASE("TFRecord: a small file cannot unpack to a huge record, and nothing after its compressed data is dropped") {
  const test::TemporaryFolder folder;
  const std::string zeros(1 << 20, '\0'), packed = file_of({zeros, zeros}, Compression::gzip);
  CHECK(payloads_of(folder.write("a", packed + '\0')) == Payloads{zeros, zeros});
  CHECK_THROWS_SAYING(tl::FileError, payloads_of(folder.write("a", packed + file_of({"one"}))),
                      "a: the compressed data is followed by bytes that are not compressed");
  const std::string length = "\0\0\0\x40\0\0\0\0"s;
  const std::uint32_t checksum = tl::detail::tfrecord::checksum(length);
  tl::detail::tfrecord::ByteWriter writer(folder / "a", Compression::gzip);
  writer.write(length + std::string(reinterpret_cast<const char*>(&checksum), 4) + zeros);
  writer.finish();
  writer.commit();
  CHECK_THROWS_SAYING(tl::FileError, payloads_of(folder / "a"),
                      "has 1073741824 bytes, which is above the limit of 64 MiB");
}

TEST_CASE("Example: among many features each is found, and the later of two counts") {
  ExampleBuilder builder;
  for (int i = 0; i < 200; ++i) builder.add(std::to_string(i), i);
  const Example example(builder.serialize() + ExampleBuilder().add("17", -1).add("\033[2J", 0).serialize());
  for (int i = 0; i < 200; ++i) CHECK(example.value<std::int64_t>(std::to_string(i)) == (i == 17 ? -1 : i));
  CHECK_THROWS_SAYING(tl::FileError, example.value<float>("200"), "is missing; it has ?[2J, 0, 1, 10, 100");
  std::string entries;
  for (std::size_t i = 0; i <= Example::max_features; ++i) entries += "\n\2\n\0"s;
  CHECK_THROWS_SAYING(tl::FileError, Example(entries), "has more features than the limit of 1,000,000");
}

TEST_CASE("TFRecord: more shards than a process may have open, beside a folder of the same name") {
  const test::TemporaryFolder folder;
  folder.write("train/a.png", "");
  CHECK_THROWS_SAYING(tl::FileError, record_files(folder / "train"), "is a folder; name its files");
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit few{32, usual.rlim_max};
  const std::unique_ptr<rlimit, void (*)(rlimit*)> restore(&usual,
                                                           [](rlimit* limit) { ::setrlimit(RLIMIT_NOFILE, limit); });
  ::setrlimit(RLIMIT_NOFILE, &few);
  RecordWriter writer(folder / "train", {.shards = 50});
  for (int i = 0; i < 100; ++i) writer.write(std::string(5000, 'a'));
  writer.close();
  CHECK(record_files(folder / "t*") == writer.paths());
  CHECK(
      tl::data::make_loader(tl::data::records(record_files(folder / "train")).shuffle(100).group(200)).next()->size() ==
      100);
}

TEST_CASE("Example: raw pixels in the wrong shape, or taken for a JPEG, are named with their file and record") {
  const test::TemporaryFolder folder;
  const std::string pixels = ExampleBuilder().add_raw("image", tl::zeros<std::uint8_t>({32, 32, 3})).serialize();
  const Example example(*RecordReader(folder.write("a", file_of({pixels}))).next());
  CHECK_THROWS_SAYING(tl::FileError, example.raw<std::uint8_t>("image", {64, 64, 3}),
                      "a: record 0: the feature 'image' has 3,072 values, but [64, 64, 3] needs 12,288");
  CHECK_THROWS_SAYING(tl::FileError, decode_image(example, "image"),
                      "a: record 0: the feature 'image': is not a JPEG or PNG image, but 3,072 other bytes");
}

TEST_CASE("Example: raw bytes of a batch are stacked, and a row of another size is refused") {
  std::vector<Example> rows;
  for (const auto& values : {std::vector<std::int16_t>{1, -2}, {300, 4}, {5}})
    rows.emplace_back(Record{ExampleBuilder().add_raw("x", tl::tensor<std::int16_t>(values)).serialize()});
  const auto stacked = stack_raw<std::int16_t>(std::span(rows).first(2), "x", {2, 1});
  CHECK(stacked.shape() == tl::Shape{2, 2, 1});
  CHECK(stacked.to_vector() == std::vector<std::int16_t>{1, -2, 300, 4});
  CHECK_THROWS_SAYING(tl::FileError, stack_raw<std::int16_t>(rows, "x", {2, 1}), "has 1 value, but [2, 1] needs 2");
}

TEST_CASE("TFRecord: a writer that goes out of scope keeps its records, unless an exception ends it") {
  const test::TemporaryFolder folder;
  RecordWriter(folder / "a").write("kept");
  CHECK(payloads_of(folder / "a") == Payloads{"kept"});
  const auto fails = [&] {
    RecordWriter writer(folder / "a");
    writer.write("half of it");
    throw tl::Error("the source failed");
  };
  CHECK_THROWS_AS(fails(), tl::Error);
  CHECK(payloads_of(folder / "a") == Payloads{"kept"});
}

TEST_CASE("TFRecord: a write that fails leaves the previous file") {
  const test::TemporaryFolder folder;
  folder.write("a", file_of({"old"}));
  {
    const test::FileSizeLimit full_disk(4096);
    RecordWriter writer(folder / "a");
    CHECK_THROWS_SAYING(tl::FileError, writer.write(std::string(1 << 20, 'a')), "File too large");
    CHECK_THROWS_SAYING(tl::Error, writer.close(), "an earlier write failed");
  }
  CHECK(payloads_of(folder / "a") == Payloads{"old"});
  CHECK(folder.count_files() == 1);
}

TEST_CASE("Example: features of fixed and variable length, and raw bytes") {
  const auto matrix = tl::tensor<std::int16_t>({1, -2, 3, 4, 5, 6}).reshape({2, 3});
  ExampleBuilder builder;
  builder.add("label", -7).add("ids", Numbers{1, INT64_MIN, 300}).add("weight", 0.5).add("name", "a\0b"s);
  builder.add("words", Payloads{"x", ""})
      .add("none", Numbers{})
      .add("matrix", matrix)
      .add_raw("raw", matrix.transpose(0, 1));
  const Example example(builder.serialize());
  CHECK(example.names() == Payloads{"ids", "label", "matrix", "name", "none", "raw", "weight", "words"});
  CHECK(example.value<std::int64_t>("label") == -7);
  CHECK(example.list<std::int64_t>("ids") == Numbers{1, INT64_MIN, 300});
  CHECK(example.value<float>("weight") == 0.5);
  CHECK(example.value<float>("absent", 2) == 2);
  CHECK(example.bytes("name") == "a\0b"s);
  CHECK(example.list<std::string_view>("words") == std::vector<std::string_view>{"x", ""});
  CHECK(example.type("none") == FeatureType::ints);
  CHECK(example.tensor<std::int64_t>("matrix", {-1, 3}).at({0, 1}) == -2);
  CHECK(example.raw<std::int16_t>("raw", {3, 2}).to_vector() == matrix.transpose(0, 1).to_vector());

  const std::vector batch{example, Example(ExampleBuilder().add("ids", 9).serialize())};
  CHECK(stack_feature<float>(batch, "weight", {1}, -1).to_vector() == std::vector{0.5F, -1.0F});
  CHECK(pad_feature<std::int64_t>(batch, "ids").values().to_vector() == Numbers{1, INT64_MIN, 300, 9, 0, 0});
  CHECK(pad_feature<float>(batch, "weight").lengths().to_vector() == std::vector{1, 0});
  CHECK_THROWS_SAYING(tl::FileError, stack_feature<std::int64_t>(batch, "ids", {3}),
                      "the feature 'ids' has 1 value, but needs 3");
  CHECK_THROWS_SAYING(tl::FileError, stack_feature<float>(batch, "weight"),
                      "the feature 'weight' is missing; it has ids");
  CHECK_THROWS_SAYING(tl::FileError, example.value<float>("label"), "the feature 'label' holds int64, not float");
  CHECK_THROWS_SAYING(tl::FileError, example.raw<double>("raw"), "has 12 bytes, which are no whole number of double");
  CHECK_THROWS_SAYING(tl::FileError, example.raw<std::uint8_t>("raw", {5}), "has 12 values, but [5] needs 5");
  CHECK_THROWS_SAYING(tl::FileError, example.raw<std::uint8_t>("raw", {-1, 5}), "[-1, 5] needs a multiple of 5");
  CHECK_THROWS_SAYING(tl::FileError, example.tensor<float>("wieght"), "'wieght' is missing; it has ids, label");
  CHECK_THROWS_SAYING(tl::Error, builder.add("label", 1), "'label' is added twice");
}

TEST_CASE("Example: numbers that are not packed, examples that were joined, and bytes that are none") {
  CHECK(Example("\n\x0D\n\x0B\n\1a\x12\6\x1A\4\x08\5\x08\6"s).list<std::int64_t>("a") == Numbers{5, 6});
  CHECK(Example("\n\x0E\n\x0C\n\1a\x12\7\x12\5\x0D\0\0\x80\x3F"s).value<float>("a") == 1);
  const Example joined(ExampleBuilder().add("a", 1).add("b", 2).serialize() + ExampleBuilder().add("a", 3).serialize());
  CHECK(joined.names() == Payloads{"a", "b"});
  CHECK(joined.value<std::int64_t>("a") == 3);
  CHECK_THROWS_SAYING(tl::FileError, Example("plain text"s), "a record: is not a tf.train.Example");
  CHECK_THROWS_SAYING(tl::FileError, Example("\n\x0C\n\x0A\n\1a\x12\5\x1A\3\n\1\x80"s).list<std::int64_t>("a"),
                      "'a' is malformed");
}

TEST_CASE("TFRecord: files that other projects wrote" * doctest::test_suite("samples")) {
  const auto samples = test::format_samples();
  if (!samples) return;
  const auto read = [&](const char* name) {
    return tl::data::make_loader(tl::data::examples({*samples / "tfrecord" / name}).group(1000)).next().value();
  };
  const auto sum_of = [](const std::vector<Example>& examples, const char* name) {
    const Numbers values = stack_feature<std::int64_t>(examples, name).to_vector();
    return std::accumulate(values.begin(), values.end(), std::int64_t{0});
  };
  const auto cifar = read("cifar10_tiny.tfrecord"), penguins = read("penguin.tfrecord.gz"),
             taxi = read("taxi.tfrecord.gz");
  CHECK(std::array{cifar.size(), penguins.size(), taxi.size()} == std::array<std::size_t, 3>{100, 100, 424});
  CHECK(cifar[0].bytes("id") == "test_09933");
  CHECK(cifar[0].value<std::int64_t>("label") == 7);
  CHECK(cifar[0].bytes("image").size() == 1992);
  CHECK(decode_image(cifar[0].bytes("image"), {.channels = 0}).shape() == tl::Shape{32, 32, 3});
  CHECK(sum_of(cifar, "label") == 401);
  CHECK(penguins[0].names().size() == 5);
  CHECK(penguins[0].value<std::int64_t>("species") == 0);
  CHECK(penguins[0].value<float>("body_mass_g") == doctest::Approx(0.2569444));
  CHECK(sum_of(penguins, "species") == 84);
  CHECK(taxi[0].names().size() == 18);
  CHECK(taxi[0].value<float>("fare") == 12.25);
  CHECK(taxi[0].bytes("payment_type") == "Credit Card");
  CHECK(taxi[0].value<std::int64_t>("dropoff_census_tract") == 17031080100);
  CHECK(taxi[0].type("company") == FeatureType::none);
  CHECK(std::ranges::count_if(taxi, [](const Example& trip) { return trip.type("company") == FeatureType::none; }) ==
        131);
  const Payloads others = payloads_of(*samples / "tfrecord/not_examples.tfrecord");
  CHECK(others.size() == 10);
  CHECK(others[9].size() == 200);
  CHECK_THROWS_SAYING(tl::FileError, read("not_examples.tfrecord"),
                      "not_examples.tfrecord: record 0: is not a tf.train.Example");
  CHECK(file_of(payloads_of(*samples / "tfrecord/cifar10_tiny.tfrecord")) ==
        read_file(*samples / "tfrecord/cifar10_tiny.tfrecord"));
}

}  // namespace records_test
