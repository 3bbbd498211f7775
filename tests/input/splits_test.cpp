// Splits stay apart, and loaders without a seed repeat no epoch.
#include <set>
#include <tensorlab/data/loader.hpp>
#include <tensorlab/data/records.hpp>
#include <tensorlab/ops/random.hpp>

#include "input/support.hpp"
#include "support/files.hpp"

namespace splits_test {

namespace tl = tensorlab;
namespace data = tensorlab::data;
using test::sorted;
using test::streamed_range;
using Numbers = std::vector<std::int64_t>;
using Dataset = data::Dataset<std::int64_t>;
using Stream = data::Stream<std::int64_t>;
using Batches = data::Stream<Numbers>;

Numbers rest_of_epoch(data::Loader<Numbers>& loader) {
  Numbers items;
  for (const Numbers& batch : loader) items.insert(items.end(), batch.begin(), batch.end());
  return items;
}

Numbers one_epoch(const Batches& batches, std::optional<std::uint64_t> seed = std::nullopt) {
  auto loader = data::make_loader(batches, {.seed = seed, .threads = 0});
  return rest_of_epoch(loader);
}

/// Each part keeps its items for every epoch and seed, in a new order, and together they are the numbers below `size`.
void check_split(const std::vector<Batches>& parts, std::int64_t size) {
  Numbers joined;
  for (std::uint64_t seed = 1; const Batches& part : parts) {
    auto loader = data::make_loader(part, {.seed = seed++, .threads = 0});
    const Numbers first = rest_of_epoch(loader), second = rest_of_epoch(loader);
    CHECK(first != second);
    CHECK(sorted(first) == sorted(second));
    CHECK(sorted(first) == sorted(one_epoch(part, 99)));
    joined.insert(joined.end(), first.begin(), first.end());
  }
  CHECK(sorted(joined) == one_epoch(data::range(size).group(7)));
}

TEST_CASE("the parts of a shuffled dataset stay apart") {
  const Dataset plain = data::range(101), shuffled = plain.shuffle();
  const Dataset halves = data::concatenate(std::vector{plain.take(30).shuffle(), plain.slice(30).shuffle()});
  for (const Dataset& all : {shuffled, shuffled.map(std::negate()).map(std::negate()), shuffled.shuffle(),
                             shuffled.shuffle_once(3), halves, halves.shuffle(), plain.cache().shuffle()}) {
    check_split({all.take(80).group(4), all.slice(80).group(4)}, 101);
    check_split({all.shard(0, 2).group(4), all.shard(1, 2).take(20).group(4), all.shard(1, 2).slice(20).group(4)}, 101);
    check_split({all.group(8).take(10), all.group(8).slice(10)}, 101);
    check_split({all.group(8).shard(0, 2), all.group(8).shard(1, 2)}, 101);
  }
  CHECK(sorted(one_epoch(shuffled.take(20).group(4))) != one_epoch(plain.take(20).group(4)));
}

TEST_CASE("a split still makes new batches in each epoch, and drop_last and sample leave out other items") {
  const Dataset shuffled = data::range(21).shuffle();
  const auto distinct = [](const Batches& batches) {
    auto loader = data::make_loader(batches, {.seed = 1, .threads = 0});
    std::set<Numbers> seen;
    for (int epoch = 0; epoch < 200; ++epoch) {
      for (const Numbers& batch : loader) seen.insert(sorted(batch));
    }
    return seen.size();
  };
  CHECK(distinct(shuffled.group(2).take(2)) == 6);
  CHECK(shuffled.shard(0, 2, {.drop_last = true}).size() == 10);
  CHECK(distinct(shuffled.shard(0, 2, {.drop_last = true}).group(1)) == 11);
  CHECK(one_epoch(shuffled.sample(3).group(1)).size() == 3);
  CHECK(distinct(data::range(21).sample(3).group(1)) == 21);
}

TEST_CASE("the shards of a shuffled stream stay apart") {
  const test::TemporaryFolder folder;
  tl::io::RecordWriter writer(folder / "numbers", {.shards = 8});
  for (int i = 0; i < 60; ++i) writer.write(std::to_string(i));
  writer.close();
  const auto parse = [](const tl::io::Record& record) -> std::int64_t { return std::stoll(record.bytes); };
  const auto is_small = [](std::int64_t i) { return i < 60; };
  for (const Stream& all : {streamed_range(60).shuffle(20), data::range(70).shuffle().filter(is_small),
                            streamed_range(60).cache().shuffle(20), streamed_range(70).take(60).shuffle(20),
                            data::records(writer.paths(), {.shuffle_files = true}).map(parse)}) {
    check_split({all.shard(0, 2).group(4), all.shard(1, 2).group(4)}, 60);
    check_split({all.group(4).shard(0, 2), all.shard(1, 2).shard(0, 2).group(4), all.shard(1, 2).shard(1, 2).group(4)},
                60);
  }
  const Stream even = streamed_range(60).shard(0, 2).shuffle(9), odd = streamed_range(60).shard(1, 2).shuffle(9);
  check_split({even.shard(0, 2).group(4), even.shard(1, 2).group(4), odd.group(4)}, 60);

  const Stream uneven = streamed_range(62).shuffle(20);
  Numbers joined;
  for (int index = 0; index < 3; ++index) {
    const Numbers own = one_epoch(uneven.shard(index, 3, {.drop_last = true}).group(4), index);
    CHECK(own.size() == 20);
    joined.insert(joined.end(), own.begin(), own.end());
  }
  CHECK(std::set(joined.begin(), joined.end()).size() == 60);
}

TEST_CASE("a position in the shard of a shuffled stream resumes, also one from version 1.0") {
  const Batches batches = streamed_range(20).shuffle(5).shard(1, 2, {.drop_last = true}).group(1);
  auto loader = data::make_loader(batches, {.seed = 1}), resumed = data::make_loader(batches);
  loader.next();
  resumed.seek(loader.position());
  CHECK(rest_of_epoch(resumed) == rest_of_epoch(loader));

  // That version took every second item of the shuffled order. This is after three of them.
  resumed.seek(data::Position::parse("tensorlab-position-1 1 0 3 3 6 5"));
  const Numbers order = one_epoch(streamed_range(20).shuffle(5).group(1), 1);
  Numbers expected;
  for (int place = 7; place < 20; place += 2) expected.push_back(order[place]);
  CHECK(rest_of_epoch(resumed) == expected);
}

TEST_CASE("a loader that is made anew goes on with the next epoch, and manual_seed starts it again") {
  const Batches batches = data::range(30).shuffle().group(4);
  auto kept = data::make_loader(batches, {.seed = 5});
  const std::vector epochs{rest_of_epoch(kept), rest_of_epoch(kept), rest_of_epoch(kept)};
  for (int run = 0; run < 2; ++run) {
    tl::manual_seed(5);
    for (const Numbers& expected : epochs) CHECK(one_epoch(batches) == expected);
  }
  auto early = data::make_loader(batches);
  tl::manual_seed(5);
  CHECK(rest_of_epoch(early) == epochs[0]);
}

TEST_CASE("a pipeline that is made anew repeats no epoch, and resumes") {
  const auto make = [] { return data::range(30).shuffle().group(4); };
  tl::manual_seed(5);
  const Numbers first = one_epoch(make());
  auto interrupted = data::make_loader(make());
  const data::Position position = interrupted.position();
  const Numbers second = rest_of_epoch(interrupted), third = one_epoch(make());
  CHECK(std::set{first, second, third}.size() == 3);

  tl::manual_seed(5);
  auto resumed = data::make_loader(make());
  CHECK(resumed.position() == data::Position{5});
  resumed.seek(position);
  CHECK(rest_of_epoch(resumed) == second);
  CHECK(one_epoch(make()) == third);
}

TEST_CASE("a pipeline that is made anew repeats no epoch while another loader is rewound") {
  auto validation = data::make_loader(data::range(4).group(2));
  std::set<Numbers> epochs;
  for (int epoch = 0; epoch < 4; ++epoch) {
    epochs.insert(one_epoch(data::range(30).shuffle().group(4)));
    validation.seek(data::Position{1});
    rest_of_epoch(validation);
  }
  CHECK(epochs.size() == 4);
}

TEST_CASE("a stage that changes a cached tensor in place leaves the cache as it was") {
  const auto read_and_clear = [](const tl::Tensor<float>& x) {
    const float value = x.item();
    x.zero_();
    return value;
  };
  const auto ones = data::range(1).map([](std::int64_t /*i*/) { return tl::ones<float>({}); });
  const auto values = ones.cache().map(read_and_clear);
  CHECK(values[0] == 1);
  CHECK(values[0] == 1);
}

}  // namespace splits_test
