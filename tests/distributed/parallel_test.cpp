#include <tensorlab/distributed/sharding.hpp>
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/ops/ctc_loss.hpp>
#include <tensorlab/ops/reduce.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/speech/models/asrt/model.hpp>

#include "distributed/support.hpp"

namespace parallel_test {

using test::Small;
using test::world;
using tl::distributed::DataParallel;
using Tensor = test::Tensor<double>;

/// Rank r has r + 3 rows of a batch. Through a batch norm of two, hardly any gradient would pass.
std::int64_t first_row(int rank) { return rank * (rank + 5) / 2; }
Tensor joined_batch(unsigned seed) { return test::smooth_sample({first_row(world().size()), 3}, seed); }
Tensor rows_of(int rank, const Tensor& x) { return x.slice(0, first_row(rank), first_row(rank + 1)); }
double own_rows() { return world().rank() + 3; }
Tensor error(const Tensor& y) { return tl::mean(y * y + y); }

TEST_CASE("DataParallel: asrt261 with CTC on ragged batches has the gradient of the joined batch") {
  using Model = tl::speech::Asrt261<float, test::Device>;
  tl::set_allow_tf32(false);
  const tl::speech::Asrt261Options options{.bins = 8, .classes = 5};
  tl::manual_seed(world().rank());
  Model model(options);
  DataParallel parallel(model);
  tl::manual_seed(0);
  const Model twin(options);

  // Rank r has r + 1 utterances, and pads them to a length of its own.
  const std::int64_t rank = world().rank(), count = world().size() * (world().size() + 1) / 2;
  const std::vector<std::int64_t> frames{16, 9, 24, 17, 8, 26}, labels{1, 1, 2, 1, 1, 2};
  const auto loss_on = [&](const Model& network, std::int64_t begin, std::int64_t end) {
    const auto lengths = [=](const auto& all) { return test::longs({all.begin() + begin, all.begin() + end}); };
    const std::int64_t longest = *std::max_element(frames.begin() + begin, frames.begin() + end);
    const auto features = test::sample<float>({6, 26, 8}, 3).slice(0, begin, end).slice(1, 0, longest);
    const auto targets = test::longs({1, 2, 3, 4, 2, 1, 4, 3, 2, 3, 1, 3}).reshape({6, 2}).slice(0, begin, end);
    return tl::ctc_loss(network(test::Padded<float>(features, lengths(frames))),
                        test::Padded<std::int64_t>(targets, lengths(labels)), {.blank = 0});
  };
  const auto loss = loss_on(model, rank * (rank + 1) / 2, (rank + 1) * (rank + 2) / 2);
  parallel.backward(loss, static_cast<double>(rank + 1));
  const auto joined = loss_on(twin, 0, count);
  joined.backward();
  CHECK_CLOSE(parallel.mean(loss), test::doubles(joined));
  test::check_same_gradients(model, twin, 1e-4);
}

TEST_CASE("DataParallel: accumulating exchanges nothing, and weighs all batches as one") {
  Small model, twin;
  DataParallel parallel(model, {.bucket_bytes = 1});
  const auto loss_on = [](const Small& small, const Tensor& x) { return error(small.last(small.first(x))); };
  for (unsigned step = 0; step < 2; ++step) {
    tl::nn::zero_grad(model);
    tl::nn::zero_grad(twin);
    const Tensor x = joined_batch(step), extra = test::smooth_sample({4, 3}, 9);
    if (world().rank() == 0) parallel.accumulate(loss_on(model, extra), 4);
    parallel.backward(loss_on(model, rows_of(world().rank(), x)), own_rows());
    const auto rows = static_cast<double>(x.size(0));
    ((loss_on(twin, x) * rows + loss_on(twin, extra) * 4.0) / (rows + 4)).backward();
    test::check_same_gradients(model, twin);
  }
  CHECK_THROWS_SAYING(tl::Error, parallel.backward(loss_on(model, joined_batch(0))),
                      "first.weight still has a gradient");
  CHECK_THROWS_SAYING(tl::Error, parallel.backward(loss_on(model, joined_batch(0)), -1), "the weight is -1");
}

TEST_CASE("DataParallel: layers that some ranks leave out, use twice, or freeze") {
  for (const std::int64_t bucket_bytes : {1, 1 << 20}) {
    Small model, twin;
    DataParallel parallel(model, {.bucket_bytes = bucket_bytes});
    for (int step = 0; step < 6; ++step) {
      INFO("step ", step);
      // Each checkpoint gives the middle layer a gradient of its own, which may come after its bucket has left.
      const auto loss_on = [=](const Small& small, int rank) {
        Tensor y = small.first(rows_of(rank, joined_batch(step)));
        for (int uses = step < 2 ? 0 : (step + rank) % 3; uses > 0; --uses) y = tl::nn::checkpoint(small.middle, y);
        return error(small.last(y));
      };
      for (const Small* small : {&model, &twin}) {
        tl::nn::requires_grad_(small->last, step != 4);
        tl::nn::zero_grad(*small);
      }
      parallel.backward(loss_on(model, world().rank()));
      for (int rank = 0; rank < world().size(); ++rank) (loss_on(twin, rank) / world().size()).backward();
      test::check_same_gradients(model, twin);
    }
  }
}

TEST_CASE("DataParallel: a bucket leaves while backward still runs") {
  Small model;
  DataParallel parallel(model, {.bucket_bytes = 1});
  bool last_has_left = false;
  model.middle.weight.on_grad_ready(
      [&](const Tensor& /*grad*/) { last_has_left = !model.last.weight.grad().defined(); });
  parallel.backward(error(model.last(model.middle(model.first(joined_batch(0))))));
  CHECK(last_has_left);
  CHECK(model.last.weight.grad().defined());
}

TEST_CASE("DataParallel: synchronised batch norm is that of the joined batch, also where a rank has none") {
  Small model, twin;
  DataParallel parallel(model, {.sync_batch_norm = true});
  const auto loss_on = [](const Small& small, const Tensor& x) {
    return error(small.last(small.norm(small.first(x))));
  };
  for (const int busy : {world().size(), std::max(world().size() - 1, 1)}) {
    tl::nn::zero_grad(model);
    tl::nn::zero_grad(twin);
    const Tensor x = joined_batch(busy) + 5.0;
    const bool has_batch = world().rank() < busy;
    CHECK(parallel.count_batches(has_batch) == busy);
    has_batch ? parallel.backward(loss_on(model, rows_of(world().rank(), x)), own_rows()) : parallel.sit_out();
    loss_on(twin, x.slice(0, 0, first_row(busy))).backward();
    test::check_same_gradients(model, twin);
    if (!has_batch) CHECK(model.norm.num_batches_tracked.item() == 1);
  }
  tl::distributed::broadcast_buffers(model);

  tl::nn::zero_grad(model);
  tl::nn::zero_grad(twin);
  const Tensor x = joined_batch(9), all_or_nothing = x.slice(0, 0, world().rank() == 0 ? tl::to_end : 0);
  parallel.backward(loss_on(model, all_or_nothing), static_cast<double>(all_or_nothing.size(0)));
  loss_on(twin, x).backward();
  test::check_same_gradients(model, twin);
  CHECK(test::closeness(test::weights_of(model), test::weights_of(twin), 1e-12));
}

TEST_CASE("DataParallel: ranks with other models are told at the start, and each draws its own numbers") {
  tl::nn::Linear<double, test::Device> layer(3, world().rank() == 1 ? 5 : 4);
  if (world().size() > 1) {
    CHECK_THROWS_SAYING(tl::distributed::RankError, DataParallel(layer),
                        "the model: the ranks disagree: rank 0 has weight [4, 3] of double");
  }
  Small model;
  const DataParallel parallel(model);
  const auto draws = world().all_gather(tl::rand<double, test::Device>({})).to_vector();
  CHECK(std::set(draws.begin(), draws.end()).size() == draws.size());
}

TEST_CASE("shard_optimizer: the same steps and the same file, from a part of the state") {
  Small model, twin;
  const tl::optim::AdamOptions options{.lr = 0.1, .max_grad_norm = 0.5};
  tl::optim::Adam sharded(model, options), whole(twin, options);
  tl::distributed::shard_optimizer(sharded, model);
  const auto step = [](Small& small, tl::optim::Optimizer& optimizer, unsigned seed) {
    optimizer.zero_grad();
    error(small.last(small.middle(small.first(joined_batch(seed))))).backward();
    optimizer.step();
  };
  for (unsigned seed = 0; seed < 3; ++seed) step(model, sharded, seed), step(twin, whole, seed);
  CHECK(test::weights_of(model) == test::weights_of(twin));
  const std::size_t held = test::weights_of(sharded.state(model)).size(),
                    all = test::weights_of(whole.state(twin)).size();
  CHECK(held <= all / world().size() + 10);

  const test::SharedFolder folder;
  const test::TemporaryFolder own;
  tl::distributed::save_optimizer(sharded, model, folder.path / "state");
  tl::io::save(whole.state(twin), own / "state");
  CHECK(tl::io::read_file(folder.path / "state") == tl::io::read_file(own / "state"));

  tl::optim::Adam resumed(model, options);
  tl::distributed::shard_optimizer(resumed, model);
  tl::distributed::load_optimizer(resumed, model, own / "state");
  step(model, resumed, 7), step(twin, whole, 7);
  CHECK(test::weights_of(model) == test::weights_of(twin));
}

}  // namespace parallel_test
