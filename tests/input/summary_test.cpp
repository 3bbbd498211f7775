#include <tensorlab/io/example_builder.hpp>
#include <tensorlab/io/record_summary.hpp>

#include "support/files.hpp"

TEST_CASE("RecordSummary: types, lengths, other payloads and damage") {
  using namespace tensorlab::io;
  const test::TemporaryFolder folder;
  RecordWriter writer(folder / "a");
  writer.write(ExampleBuilder().add("ids", std::vector{1, 2, 3}).add("\033png", "abcd").serialize());
  writer.write(ExampleBuilder().add("ids", 1).add("x", 0.5).serialize());
  writer.write("text");
  writer.close();
  RecordSummary summary;
  summary.add(folder / "a");
  CHECK(summary.string() ==
        "3 records of 4 to 36 bytes in 1 file; compression: none; all checksums hold\n"
        "1 of them are not tf.train.Example\n"
        "  \\x1bpng  bytes  length 1, 4 bytes each, in 1 record\n"
        "  ids      int64  length 1 to 3\n"
        "  x        float  length 1, in 1 record");
  summary.add(folder.write("cut", read_file(folder / "a").substr(0, 70)));
  CHECK(summary.json().starts_with(R"({"records":4,"examples":3,"files":2,"compression":"none","features":[{"name":)"));
  CHECK(summary.json().c_str() ==
        doctest::Contains(R"({"name":"ids","type":"int64","records":3,"min_length":1,"max_length":3})"));
  CHECK(summary.errors.at(0).c_str() == doctest::Contains("cut: record 1, at byte 52, is cut short"));
}

TEST_CASE("RecordSummary: many features, long names and control characters") {
  using namespace tensorlab::io;
  const test::TemporaryFolder folder;
  ExampleBuilder builder;
  for (int i = 0; i < 1000; ++i) builder.add(std::to_string(i), std::vector(i % 3, 1));
  builder.add(std::string(10'000, 'x'), 1).add("\u009B2J\x7F", 1);
  RecordWriter(folder / "a").write(builder.serialize());
  RecordSummary summary;
  summary.add(folder / "a");
  CHECK(summary.features.size() == 1002);
  CHECK(summary.features.at({"998", FeatureType::ints}).length.highest == 2);
  CHECK(summary.string().size() < 100'000);
  CHECK(summary.string().c_str() == doctest::Contains(R"(\u009b2J\x7f)"));
  CHECK(summary.json().c_str() == doctest::Contains(R"("\u009b2J\u007f")"));
}

TEST_CASE("RecordSummary: shards that are named one by one must all exist, but one alone may be looked at") {
  using namespace tensorlab::io;
  const test::TemporaryFolder folder;
  RecordWriter writer(folder / "a", {.shards = 4});
  writer.close();
  const auto errors_of = [&](std::size_t count) {
    RecordSummary summary;
    summary.add_all(std::span(writer.paths()).first(count));
    return summary.errors;
  };
  CHECK(errors_of(2).empty());
  std::filesystem::remove(writer.paths()[3]);
  CHECK(errors_of(3).at(0).ends_with("a-00003-of-00004: of 4 shards, this one is missing"));
  CHECK(errors_of(1).empty());
}
