#include <tensorlab/core/with_device.hpp>
#include <tensorlab/distributed/group.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace collectives_test {

using tl::distributed::RankError;
using tl::distributed::ReduceOp;
using tl::distributed::world;

#if defined(TENSORLAB_HAS_CUDA)
// job.sh reads the message.
TEST_CASE("collectives: of the cards, each rank has its own") {
  if (tl::detail::gpu::Driver().cards < 2) return;
  MESSAGE("the machine has two cards");
  CHECK(tl::describe_device<test::Device>().starts_with(tl::detail::message("cuda:", world().local_rank(), ' ')));
}
#endif

TEST_CASE("collectives: all_reduce_ combines each element, in every dtype and layout") {
  const int ranks = world().size();
  const double own = world().rank(), sum = ranks * (ranks - 1) / 2.0;
  test::for_each_dtype<tl::op::AllReduce>([&]<class T>() {
    const auto reduced = [&](ReduceOp how) { return world().all_reduce_(test::make<T>({own, 2}, {2}), how); };
    CHECK_CLOSE(reduced(ReduceOp::sum), {sum, 2.0 * ranks});
    CHECK_CLOSE(reduced(ReduceOp::product), {0, std::exp2(ranks)});
    CHECK_CLOSE(reduced(ReduceOp::min), {0, 2});
    CHECK_CLOSE(reduced(ReduceOp::max), {ranks - 1.0, 2});
  });
  const auto table = test::make<float>({own, 5, 1, 7}, {2, 2});
  world().all_reduce_(table.select(1, 0));
  CHECK_CLOSE(table, {sum, 5, 1.0 * ranks, 7});
  CHECK(world().all_reduce_(test::make<float>({}, {0, 3})).numel() == 0);
  CHECK(world().all_reduce(-world().rank(), ReduceOp::min) == 1 - ranks);
}

TEST_CASE("collectives: broadcast_ and all_gather move every dtype") {
  const int last = world().size() - 1;
  const double is_last = world().rank() == last ? 1 : 0;
  test::Values rows;
  for (int rank = 0; rank <= last; ++rank) rows.insert(rows.end(), {rank == last ? 1.0 : 0.0, 1, 0});
  test::for_each_dtype<tl::op::Broadcast>([&]<class T>() {
    CHECK_CLOSE(world().broadcast_(test::make<T>({is_last, 1 - is_last}, {2}), last), {1, 0});
    const auto all = world().all_gather(test::make<T>({is_last, 1, 0}, {3}));
    CHECK(all.shape() == tl::Shape{last + 1, 3});
    CHECK_CLOSE(all, rows);
  });
  CHECK(world().broadcast(std::string(world().rank(), 'x'), last) == std::string(last, 'x'));
  const auto texts = world().all_gather(std::string(world().rank(), '\0'));
  for (int rank = 0; rank <= last; ++rank) CHECK(texts.at(rank) == std::string(rank, '\0'));
  CHECK_THROWS_SAYING(tl::Error, world().broadcast("", last + 1), "there is no rank");
  CHECK_THROWS_SAYING(tl::Error, world().all_reduce_(test::sample<float>({2}, 1).requires_grad_()), "needs a gradient");
}

TEST_CASE("collectives: ranks that differ are all told, and can go on") {
  if (world().size() == 1) return;
  const bool is_odd = world().rank() == 1;
  CHECK_THROWS_SAYING(RankError, world().all_reduce_(test::sample<float>({is_odd ? 3 : 2}, 1)),
                      "all_reduce_: the ranks disagree: rank 0 has float [2] on " + test::Device::name() +
                          ", sum, but rank 1 has float [3]");
  CHECK_THROWS_SAYING(RankError, is_odd ? world().barrier() : (void)world().broadcast(""),
                      "out of step: rank 0 is at broadcast, but rank 1 at barrier");
  CHECK_THROWS_SAYING(RankError, world().check_same("list", is_odd ? "a\nb\n" : "a\n"),
                      "list: the ranks disagree: rank 0 has nothing more, but rank 1 has b");
  const auto fail_on_one = [&] {
    if (is_odd) throw tl::FileError("no room");
  };
  if (is_odd) CHECK_THROWS_SAYING(tl::FileError, world().together(fail_on_one), "no room");
  if (!is_odd) CHECK_THROWS_SAYING(tl::distributed::PeerFailed, world().together(fail_on_one), "rank 1: no room");
  CHECK(world().all_reduce(1) == world().size());
}

}  // namespace collectives_test
