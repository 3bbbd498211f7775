#include <atomic>
#include <map>
#include <set>
#include <tensorlab/data/loader.hpp>
#include <tensorlab/data/records.hpp>

#include "input/support.hpp"
#include "support/files.hpp"

namespace pipeline_test {

namespace tl = tensorlab;
namespace data = tensorlab::data;
using test::sorted;
using test::streamed_range;
using Numbers = std::vector<std::int64_t>;
using Batches = std::vector<Numbers>;
using Stream = data::Stream<std::int64_t>;

template <class Item>
std::vector<Item> rest_of_epoch(data::Loader<Item>& loader) {
  std::vector<Item> items;
  for (Item& item : loader) items.push_back(std::move(item));
  return items;
}

template <class Item>
std::vector<Item> all(const data::Stream<Item>& stream, data::LoaderOptions options = {}) {
  options.seed = options.seed.value_or(0);
  auto loader = data::make_loader(stream, options);
  return rest_of_epoch(loader);
}

bool is_odd(std::int64_t number) { return number % 2 == 1; }
std::int64_t jittered(std::int64_t number, data::Random& random) { return number * 1000 + random.below(1000); }

TEST_CASE("the stages of a dataset and of a stream give the same items") {
  static_assert(std::ranges::input_range<data::Loader<std::int64_t>>);
  const auto check = [](const auto& seven) {
    CHECK(all(seven.map([](std::int64_t i) { return i * i; })) == Numbers{0, 1, 4, 9, 16, 25, 36});
    CHECK(all(seven.filter(is_odd)) == Numbers{1, 3, 5});
    CHECK(all(seven.shard(1, 3)) == Numbers{1, 4});
    CHECK(all(seven.shard(0, 3, {.drop_last = true})) == Numbers{0, 3});
    CHECK(all(seven.filter(is_odd).shard(0, 2)) == Numbers{1, 5});
    CHECK(all(seven.shard(0, 3).cache().prefetch(2)) == Numbers{0, 3, 6});
    CHECK(all(seven.filter(is_odd).take(2)) == Numbers{1, 3});
    CHECK(all(seven.group(3)) == Batches{{0, 1, 2}, {3, 4, 5}, {6}});
    CHECK(all(seven.group(3, {.drop_last = true})).size() == 2);
    CHECK(all(seven.filter(is_odd).group(2)) == Batches{{1, 3}, {5}});
    CHECK(all(data::concatenate(std::vector{seven.take(2), seven.take(0), seven.take(1)})) == Numbers{0, 1, 0});
    CHECK(all(seven.take(0).shuffle(4).group(2)).empty());
    CHECK_THROWS_SAYING(tl::Error, seven.shard(3, 3), "shard: there is no shard 3 of 3");
    CHECK_THROWS_SAYING(tl::Error, seven.batch(0), "batch: the size is 0, but must be at least 1");
  };
  check(data::range(7));
  check(streamed_range(7));
  CHECK(data::from_vector<std::string>({"a", "b", "c"}).slice(1).group(5)[0] == std::vector<std::string>{"b", "c"});
  CHECK_THROWS_SAYING(tl::Error, data::range(7)[7], "there is no item 7 among 7");
}

TEST_CASE("a full shuffle is a new and unbiased permutation in each epoch, and its shards part it") {
  for (const std::int64_t size : {1, 2, 63, 64, 65, 1000})
    CHECK(sorted(all(data::range(size).shuffle())) == all(data::range(size)));
  auto loader = data::make_loader(data::range(4).shuffle(), {.threads = 0});
  std::map<Numbers, int> counts;
  for (int epoch = 0; epoch < 4800; ++epoch) ++counts[rest_of_epoch(loader)];
  CHECK(counts.size() == 24);
  CHECK(std::ranges::all_of(counts, [](const auto& count) { return count.second > 140 && count.second < 260; }));

  const auto shuffled = data::range(50).shuffle();
  Numbers joined = all(shuffled.shard(0, 2), {.seed = 5});
  std::ranges::copy(all(shuffled.shard(1, 2), {.seed = 5}), std::back_inserter(joined));
  CHECK(sorted(joined) == all(data::range(50)));
}

TEST_CASE("a shuffle buffer brings no item more than its size early") {
  const Numbers order = all(streamed_range(500).shuffle(20));
  CHECK(sorted(order) == all(streamed_range(500)));
  std::int64_t earliest = 0;
  for (std::int64_t place = 0; place < 500; ++place) earliest = std::max(earliest, order[place] - place);
  CHECK(earliest == 19);
}

TEST_CASE("mix follows its weights, and ends when every part has been seen whole") {
  const auto negative = data::range(10).shuffle().map([](std::int64_t i) { return -1 - i; });
  const Numbers mixed =
      all(data::mix<std::int64_t>({{streamed_range(3000), 3}, {negative, 1}, {streamed_range(0), 1}}));
  const auto from_negative = std::ranges::count_if(mixed, [](std::int64_t i) { return i < 0; });
  CHECK(std::ssize(mixed) - from_negative == 3000);
  CHECK(from_negative == doctest::Approx(1000).epsilon(0.1));
  const auto rare = streamed_range(30000).filter([](std::int64_t i) { return i % 10 == 0; });
  CHECK(all(data::mix<std::int64_t>({{rare, 3}, {negative, 1}}), {.threads = 0}).size() ==
        doctest::Approx(4000).epsilon(0.03));
  CHECK_THROWS_SAYING(tl::Error, data::mix<std::int64_t>({{negative, 0}}), "mix: a weight is 0");
}

TEST_CASE("bucket caps padded frames, sends a longer item alone, and loses nothing") {
  const auto lengths = data::from_vector<std::int64_t>({500, 4500, 490, 510, 20, 505, 30});
  const auto itself = [](std::int64_t length) { return length; };
  CHECK(all(lengths.bucket(itself, {.max_frames = 1600, .shuffle = false})) ==
        Batches{{20, 30, 490}, {500, 505, 510}, {4500}});
  CHECK(all(lengths.bucket(itself, {.max_frames = 99999, .max_size = 2, .pool = 3, .shuffle = false})) ==
        Batches{{490, 500}, {4500}, {20, 505}, {510}, {30}});
  Batches shuffled = all(data::range(200).bucket(itself, {.max_frames = 1000}));
  CHECK(!std::ranges::is_sorted(shuffled));
  std::ranges::sort(shuffled);
  CHECK(shuffled == all(data::range(200).bucket(itself, {.max_frames = 1000, .shuffle = false})));
}

TEST_CASE("cache makes each item once, and what follows it still varies") {
  std::atomic<int> calls{0};
  const auto counted = [&](std::int64_t i) { return ++calls, i; };
  for (const Stream& cached :
       {Stream(data::range(30).map(counted).cache().shuffle()), streamed_range(30).map(counted).cache()}) {
    calls = 0;
    auto loader = data::make_loader(cached.map(jittered), {.threads = 3});
    const Numbers first = rest_of_epoch(loader), second = rest_of_epoch(loader);
    CHECK(second.size() == 30);
    CHECK(sorted(first) != sorted(second));
    CHECK(calls == 30);
  }
}

TEST_CASE("what a cache holds does not depend on who asks first, or on a loader that is dropped half way") {
  const auto source = data::range(300).map(jittered);
  const auto indexed = source.cache();
  const std::int64_t peeked = indexed[3];
  CHECK(all(indexed, {.seed = 1}) == all(source.cache(), {.seed = 2}));
  CHECK(all(indexed)[3] == peeked);
  CHECK(all(source.cache(1)) != all(indexed));

  const auto batches = source.filter(is_odd).shuffle(20).group(4);
  CHECK_THROWS_WITH_AS((void)batches.cache(), doctest::Contains("shuffle after the cache"), tl::Error);
  CHECK_THROWS_WITH_AS((void)source.shuffle().cache(), doctest::Contains("shuffle after the cache"), tl::Error);
  const auto streamed = batches.cache(0);
  data::make_loader(streamed, {.seed = 1, .threads = 2}).next();
  CHECK(all(streamed, {.seed = 2}) == all(batches.cache(0), {.seed = 3, .threads = 0}));
  auto stuck = data::make_loader(
      streamed_range(INT64_MAX).filter([](std::int64_t i) { return i == 0; }).group(1).cache(), {.threads = 2});
  CHECK(stuck.next() == Numbers{0});
}

TEST_CASE("per_epoch makes each epoch's stream anew") {
  auto loader =
      data::make_loader(data::per_epoch([](std::int64_t epoch) { return data::range(epoch + 3).filter(is_odd); }));
  CHECK(rest_of_epoch(loader) == Numbers{1});
  CHECK(rest_of_epoch(loader) == Numbers{1, 3});
}

TEST_CASE("shuffle_once splits a dataset the same way for every epoch and loader") {
  const auto shuffled = data::range(40).shuffle_once(1);
  auto training = data::make_loader(shuffled.take(30).shuffle(), {.seed = 8});
  rest_of_epoch(training);
  Numbers joined = rest_of_epoch(training);
  std::ranges::copy(all(shuffled.slice(30)), std::back_inserter(joined));
  CHECK(sorted(joined) == all(data::range(40)));
  CHECK(all(shuffled) != all(data::range(40).shuffle_once(2)));
}

TEST_CASE("a loop that is left early loses no batch, and makes no later loop empty") {
  auto loader = data::make_loader(data::range(4));
  auto place = loader.begin();
  CHECK(*place == 0);
  ++place;  // as views::take does before it stops
  for (const std::int64_t number : loader) {
    CHECK(loader.position().batches == number + 1);
    if (number == 3) break;
  }
  CHECK(rest_of_epoch(loader) == Numbers{0, 1, 2, 3});
  ++loader.begin();
  CHECK(rest_of_epoch(loader) == Numbers{1, 2, 3});
}

/// Pipelines with every stage. Each counts what it reads.
struct Pipelines {
  test::TemporaryFolder folder;
  std::atomic<int> reads{0};
  std::vector<data::Stream<Numbers>> each;

  Pipelines() {
    const auto read = [this](std::int64_t number, data::Random& random) { return ++reads, jittered(number, random); };
    const auto records = [&, this](tl::io::Compression compression, std::size_t padding) {
      tl::io::RecordWriter writer(folder / std::to_string(each.size()), {compression, 3});
      for (int i = 0; i < 400; ++i) writer.write(std::to_string(i) + std::string(padding, ' '));
      writer.close();
      return data::records(writer.paths(), {.shuffle_files = true, .interleave = 2})
          .map([](const tl::io::Record& record) -> std::int64_t { return std::stoll(record.bytes); })
          .map(read);
    };
    const auto indexed = data::range(400).shuffle().map(read);
    each.push_back(indexed.group(8));
    each.push_back(streamed_range(400).map(read).shuffle(50).shard(1, 2).group(4));
    each.push_back(indexed.filter(is_odd).shuffle(50).group(4));
    each.push_back(indexed.bucket([](std::int64_t i) { return i % 10; }, {.max_frames = 40, .pool = 30}));
    each.push_back(data::mix<std::int64_t>({{indexed, 4}, {data::range(20).map(read), 1}}).group(10));
    each.push_back(data::concatenate<std::int64_t>({indexed.take(90), indexed.prefetch(5)}).take(480).group(10));
    each.push_back(records(tl::io::Compression::none, 0).group(8));
    each.push_back(records(tl::io::Compression::none, 5000).shuffle(30).group(8));
    each.push_back(records(tl::io::Compression::gzip, 0).group(8));
    each.push_back(data::range(400).shuffle().cache(0).map(read).group(8));
  }
};

TEST_CASE("one seed gives the same batches with any threads, and augmentation differs between items and epochs") {
  const Pipelines pipelines;
  for (const auto& pipeline : pipelines.each) {
    INFO("pipeline ", &pipeline - pipelines.each.data());
    const auto two_epochs = [&](std::uint64_t seed, int threads) {
      auto loader = data::make_loader(pipeline, {.seed = seed, .threads = threads});
      return std::array{rest_of_epoch(loader), rest_of_epoch(loader)};
    };
    const auto serial = two_epochs(7, 0);
    CHECK(two_epochs(7, 1) == serial);
    CHECK(two_epochs(7, 4) == serial);
    CHECK(two_epochs(8, 4) != serial);
    CHECK(serial[0] != serial[1]);
    std::set<std::int64_t> jitters;
    for (const Numbers& batch : serial[0]) {
      for (const std::int64_t number : batch) jitters.insert(number % 1000);
    }
    CHECK(jitters.size() > 130);
  }
}

TEST_CASE("a loader goes on from any position, and does not read what it skips") {
  Pipelines pipelines;
  for (const auto& pipeline : pipelines.each) {
    INFO("pipeline ", &pipeline - pipelines.each.data());
    auto loader = data::make_loader(pipeline, {.seed = 3, .threads = 2, .epochs = 2});
    rest_of_epoch(loader);
    std::vector<std::string> positions{loader.position().string()};
    Batches batches;
    for (const Numbers& batch : loader) {
      batches.push_back(batch);
      positions.push_back(loader.position().string());
    }
    for (std::size_t done = 0; done <= batches.size(); done += done + 9 < batches.size() ? 7 : 1) {
      auto resumed = data::make_loader(pipeline, {.threads = static_cast<int>(done % 3), .epochs = 2});
      resumed.seek(data::Position::parse(positions[done]));
      pipelines.reads = 0;
      REQUIRE(rest_of_epoch(resumed) == Batches(batches.begin() + done, batches.end()));
      CHECK(resumed.position() == data::Position{.seed = 3, .epoch = 2});
      if (done + 1 == batches.size()) CHECK(pipelines.reads <= 30);
    }
  }
}

TEST_CASE("resuming at batch 50,000 reads batch 50,001 first") {
  Numbers read;
  const auto batches = data::range(60'000 * 2).shuffle().group(2);
  auto skipping = data::make_loader(batches, {.threads = 0});
  for (int i = 0; i < 50'000; ++i) skipping.next();
  auto resumed = data::make_loader(
      data::range(60'000 * 2).shuffle().map([&](std::int64_t i) { return read.emplace_back(i); }).group(2),
      {.threads = 0});
  resumed.seek(skipping.position());
  CHECK(resumed.next() == skipping.next());
  CHECK(read.size() == 2);
  CHECK(resumed.position().batches == 50'001);

  auto other = data::make_loader(data::range(7).group(2));
  other.seek(skipping.position());
  CHECK_THROWS_SAYING(tl::Error, other.next(), "the position is from another pipeline");
  for (const char* text :
       {"", "tensorlab-position-1 1 2", "tensorlab-position-1 1 -2 3", "tensorlab-position-1 1 2 3 x"}) {
    CHECK_THROWS_SAYING(tl::Error, data::Position::parse(text), "Position: the text");
  }
}

TEST_CASE("an item's error comes in its turn, and the loader can go on") {
  const auto failing =
      data::range(9).map([](std::int64_t i) { return i == 4 ? throw tl::FileError("4.png: damaged") : i; });
  for (const int threads : {0, 3}) {
    for (const Stream& items : {Stream(failing), failing.prefetch(4)}) {
      auto loader = data::make_loader(items.group(2), {.threads = threads});
      CHECK(loader.next() == Numbers{0, 1});
      CHECK(loader.next() == Numbers{2, 3});
      CHECK_THROWS_SAYING(tl::FileError, loader.next(), "4.png: damaged");
      CHECK(rest_of_epoch(loader) == Batches{{6, 7}, {8}});
    }
    auto buckets = data::make_loader(
        failing.bucket([](std::int64_t) { return 1; }, {.max_frames = 4, .shuffle = false}), {.threads = threads});
    CHECK_THROWS_SAYING(tl::FileError, buckets.next(), "4.png: damaged");
    CHECK(rest_of_epoch(buckets) == Batches{{0, 1, 2, 3}, {5, 6, 7, 8}});
    std::string said;
    const auto skipping = failing.skip_bad_files([&](const tl::FileError& error) { said += error.what(); });
    CHECK(all(skipping.group(4), {.threads = threads, .epochs = 1}) == Batches{{0, 1, 2, 3}, {5, 6, 7, 8}});
    CHECK(said == "4.png: damaged");
  }
}

TEST_CASE("a loader runs a bounded way ahead, and can be dropped at any time") {
  std::atomic<std::int64_t> made{0};
  const auto endless = streamed_range(INT64_MAX).map([&](std::int64_t i) { return ++made, i; });
  {
    auto loader = data::make_loader(endless, {.threads = 3, .prefetch = 5});
    for (std::int64_t taken = 1; taken < 200; ++taken) {
      loader.next();
      REQUIRE(made <= taken + 5);
    }
    CHECK(loader.stats().batches == 199);
    CHECK(loader.stats().waited_seconds > 0);
    CHECK(loader.stats().input_wait() <= 1);
  }
  auto stuck = data::make_loader(endless.filter([](std::int64_t i) { return i == 0; }), {.threads = 2});
  CHECK(stuck.next() == 0);
}

}  // namespace pipeline_test
