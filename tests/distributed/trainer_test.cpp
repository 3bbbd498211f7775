#include <csignal>
#include <tensorlab/ops/cross_entropy.hpp>
#include <tensorlab/ops/dropout.hpp>
#include <tensorlab/ops/reduce.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/train/trainer.hpp>

#include "distributed/support.hpp"

namespace job_trainer_test {

using test::world;
using Tensor = test::Tensor<double>;

constexpr std::int64_t rows = 13;

/// Seven batches an epoch, of which the last has one row.
struct Run {
  test::Small model;
  tl::optim::Adam optimizer{model, {.lr = 0.05}};
  tl::train::Trainer trainer;
  std::function<Tensor(const Tensor&)> in_between = std::identity();
  std::int64_t rows_seen = 0;
  std::string said;

  explicit Run(tl::train::TrainerOptions options) : trainer(model, optimizer, std::move(options)) {
    trainer.on_message = [this](const std::string& line) { said += line + '\n'; };
  }

  static tl::data::Dataset<tl::Tensor<double>> items() {
    const auto all = tl::to<tl::Cpu>(test::smooth_sample({rows, 3}, 1));
    return tl::data::range(rows).map([all](std::int64_t i) { return all.select(0, i); });
  }

  Tensor loss(const Tensor& x) {
    rows_seen += x.size(0);
    const Tensor y = model.last(in_between(model.norm(model.first(x))));
    return tl::mean(y * y + y);
  }

  test::Values fit(const tl::data::Stream<tl::Tensor<double>>& batches = items().batch(2)) {
    auto loader = tl::data::make_loader<test::Device>(batches);
    trainer.fit(loader, [this](const Tensor& x) { return loss(x); });
    return test::weights_of(model);
  }
};

bool is_same_everywhere(const test::Values& values) {
  const auto all =
      world().all_gather(std::string_view(reinterpret_cast<const char*>(values.data()), 8 * values.size()));
  return std::ranges::count(all, all[0]) == world().size();
}

TEST_CASE("Trainer: the ranks take the steps of one process on their joined batches, and see each row once") {
  const auto schedule = [](std::int64_t batches) { return 0.1 / static_cast<double>(1 + batches); };
  Run alone({});
  std::vector<float> losses;
  for (std::int64_t epoch = 0; epoch < 2; ++epoch) {
    for (std::int64_t row = 0; row < rows; row += 2 * world().size()) {
      alone.optimizer.zero_grad();
      const Tensor loss = alone.loss(test::smooth_sample({rows, 3}, 1).slice(0, row, row + 2 * world().size()));
      loss.backward();
      alone.optimizer.set_lr(schedule(7 * epoch + row / 2));
      alone.optimizer.step();
      losses.push_back(static_cast<float>(loss.item()));
    }
  }
  for (const bool shards : {false, true}) {
    Run run(
        {.epochs = 2, .schedule = schedule, .job = {.shard_optimizer = shards, .parallel = {.sync_batch_norm = true}}});
    run.trainer.after_step = [&] {
      CHECK(run.trainer.losses().back() == doctest::Approx(losses.at(run.trainer.step() - 1)));
    };
    const test::Values weights = run.fit();
    CHECK(test::closeness(weights, test::weights_of(alone.model), 1e-7));
    CHECK(is_same_everywhere(weights));
    CHECK(run.trainer.step() == std::ssize(losses));
    CHECK(world().all_reduce(run.rows_seen) == 2 * rows);
  }
}

TEST_CASE("Trainer: every row is seen once, whether the ranks share a loader or have data of their own") {
  const std::int64_t rank = world().rank(), ranks = world().size();
  const auto is_own = [=](std::int64_t i) { return i % ranks == rank; };
  const auto row = [items = Run::items()](std::int64_t i) { return items[i]; };
  const auto shuffled = tl::data::range(rows).shuffle();
  const auto own_copies = tl::data::range(4).map([=](std::int64_t i) { return 4 * rank + i; });
  const std::vector<tl::data::Stream<std::int64_t>> pipelines{shuffled, shuffled.shard(rank, ranks),
                                                              shuffled.filter(is_own),
                                                              shuffled.shuffle(4).shard(rank, ranks), own_copies};
  for (const auto& numbers : pipelines) {
    Run run({});
    tl::manual_seed(rank);
    auto loader = tl::data::make_loader(numbers.group(2));
    const auto seen = tl::zeros<std::int64_t>({rows});
    run.trainer.fit(loader, [&](const std::vector<std::int64_t>& batch) {
      for (const std::int64_t i : batch) ++seen.data()[i];
      return run.loss(tl::to<test::Device>(row(batch[0])).unsqueeze(0));
    });
    std::vector<std::int64_t> once(&numbers == &pipelines.back() ? 4 * ranks : rows, 1);
    once.resize(rows);
    CHECK(world().all_reduce_(seen).to_vector() == once);
  }
}

TEST_CASE("Trainer: each mean in the loss counts by what it is over, under a loss scale too") {
  // Each rank has one row. They have 1, 3 and 0 labels, and 3, 1 and 2 frames.
  const auto inputs = test::smooth_sample({3, 3, 3}, 1);
  const auto labels = test::longs({2, -100, -100, 0, 1, 3, -100, -100, -100}).reshape({3, 3});
  const auto frames = test::longs({3, 1, 2});
  for (const int terms : {1, 3}) {
    const auto loss_on = [&](const test::Small& model, std::int64_t begin, std::int64_t end) {
      const Tensor y = model.first(inputs.slice(0, begin, end));
      Tensor by_label = tl::cross_entropy(y, labels.slice(0, begin, end));
      if (terms == 1) return by_label;
      return by_label + 0.5 * tl::mean(test::Padded<double>(y * y, frames.slice(0, begin, end))) + tl::mean(y);
    };
    test::Small model, twin;
    tl::optim::Adam optimizer(model, {.loss_scale = 64});
    tl::train::Trainer trainer(model, optimizer, {.max_steps = 1});
    auto loader = tl::data::make_loader(tl::data::range(world().size()));
    trainer.fit(loader, [&](std::int64_t i) { return loss_on(model, i, i + 1); });
    const Tensor joined = loss_on(twin, 0, world().size());
    joined.backward();
    test::check_same_gradients(model, twin);
    CHECK(trainer.losses().at(0) == doctest::Approx(joined.item()));
  }
}

TEST_CASE("Trainer: fit_graphed takes the steps of fit, with uneven batches, weights, hooks and a sharded optimizer") {
  // Batches have 2 or 3 rows, and the last round of an epoch leaves a rank without one.
  const auto all = tl::to<tl::Cpu>(test::smooth_sample({3 * 25, 3}, 1));
  const auto batches =
      tl::data::range(25).map([all](std::int64_t i) { return all.slice(0, 3 * i, 3 * i + (i % 6 == 1 ? 2 : 3)); });
  for (const int variant : {0, 1, 2}) {
    INFO("variant ", variant);
    std::array<test::Values, 2> weights, losses;
    std::array<int, 2> calls{};
    for (const int graphs : {0, 1}) {
      Run run({.epochs = 3, .job = {.shard_optimizer = variant == 2, .parallel = {.sync_batch_norm = false}}});
      run.trainer.before_epoch = [&] { run.model.norm.bias.requires_grad_(run.trainer.epoch() != 2); };
      const auto inputs_of = [&](const Tensor& x) {
        if (variant == 1)
          run.trainer.set_loss_weight(1.0 + world().rank() + static_cast<double>(run.trainer.step() % 3));
        return x;
      };
      const auto loss = [&](const Tensor& x) { return ++calls[graphs], run.loss(x); };
      auto loader = tl::data::make_loader<test::Device>(batches);
      graphs == 1 ? run.trainer.fit_graphed(loader, inputs_of, loss)
                  : run.trainer.fit(loader, [&](const Tensor& x) { return loss(inputs_of(x)); });
      CHECK(run.said.find("op by op") == std::string::npos);
      weights[graphs] = test::weights_of(run.model);
      losses[graphs].assign(run.trainer.losses().begin(), run.trainer.losses().end());
    }
    CHECK(test::closeness(weights[1], weights[0], 1e-10));
    CHECK(test::closeness(losses[1], losses[0], 1e-6));
    if (tl::detail::has_graphs<test::Device>) CHECK(calls[1] <= calls[0] - 12);
  }
}

TEST_CASE("Trainer: fit_graphed runs a loss that calls a collective at every step, whatever the ranks' shapes") {
  const auto all = tl::to<tl::Cpu>(test::smooth_sample({3 * 24, 3}, 1));
  const auto batches =
      tl::data::range(24).map([all](std::int64_t i) { return all.slice(0, 3 * i, 3 * i + (i % 5 == 1 ? 2 : 3)); });
  Run run({.epochs = 2, .job = {.parallel = {.sync_batch_norm = false}}});
  std::int64_t calls = 0;
  auto loader = tl::data::make_loader<test::Device>(batches);
  run.trainer.fit_graphed(loader, std::identity(), [&](const Tensor& x) {
    ++calls;
    return run.loss(x) * world().all_reduce_(tl::ones<double, test::Device>({}));
  });
  if (world().size() > 1) CHECK(calls == run.trainer.step());
  CHECK(run.trainer.step() == 2 * 24 / world().size());
}

TEST_CASE("Trainer: a plain mean counts by its elements, and a loop of one mean for each row by the rows") {
  const auto inputs = test::smooth_sample({21, 3}, 1);
  // Sequence s has s + 1 frames, and each rank has two sequences.
  const auto error = [&](const test::Small& model, std::int64_t begin, std::int64_t end) {
    const Tensor y = model.first(inputs.slice(0, begin * (begin + 1) / 2, end * (end + 1) / 2));
    return tl::mean(y * y);
  };
  for (const bool loops : {false, true}) {
    const auto loss_on = [&](const test::Small& model, std::int64_t begin, std::int64_t end) {
      Tensor sum = error(model, begin, loops ? begin + 1 : end);
      for (std::int64_t s = begin + 1; loops && s < end; ++s) sum = sum + error(model, s, s + 1);
      return loops ? sum / (end - begin) : sum;
    };
    test::Small model, twin;
    tl::optim::Adam optimizer(model);
    tl::train::Trainer trainer(model, optimizer, {.max_steps = 1});
    auto loader = tl::data::make_loader(tl::data::range(2 * world().size()).batch(2));
    trainer.fit(loader, [&](const auto& batch) { return loss_on(model, batch.data()[0], batch.data()[1] + 1); });
    loss_on(twin, 0, 2 * world().size()).backward();
    test::check_same_gradients(model, twin);
  }
}

TEST_CASE("DataParallel: accumulated batches count by their labels") {
  const auto inputs = test::smooth_sample({4, 3, 3}, 1);
  const auto labels = test::longs({2, 1, -100, 3, -100, -100, 0, 1, 3, -100, -100, -100}).reshape({4, 3});
  const auto loss_on = [&](const test::Small& model, std::int64_t begin, std::int64_t end) {
    return tl::cross_entropy(model.first(inputs.slice(0, begin, end)), labels.slice(0, begin, end));
  };
  test::Small model, twin;
  tl::distributed::DataParallel parallel(model);
  if (world().rank() == 0) parallel.accumulate(loss_on(model, 0, 1));
  parallel.backward(loss_on(model, 1 + world().rank(), 2 + world().rank()));
  loss_on(twin, 0, 1 + world().size()).backward();
  test::check_same_gradients(model, twin);
}

TEST_CASE("Trainer: if one rank's loss is NaN at step 7, every rank skips step 7") {
  Run run({.epochs = 4});
  run.in_between = [&](const Tensor& x) {
    return run.trainer.step() == 6 && world().rank() == 1 % world().size() ? x * test::not_a_number : x;
  };
  std::vector<test::Values> after;
  run.trainer.after_step = [&] { after.push_back(test::doubles(run.model.last.weight)); };
  CHECK(is_same_everywhere(run.fit()));
  CHECK(run.optimizer.skipped_steps() == 1);
  CHECK(after.at(6) == after.at(5));
  CHECK(after.at(7) != after.at(6));
}

TEST_CASE("Trainer: a signal to one rank saves all, and the job goes on to the same bits") {
  const auto with_dropout = [](const Tensor& x) { return tl::dropout(x, 0.3); };
  for (const bool deals : {true, false}) {
    // Data of their own gives the ranks 7, 6 and 4 batches, so that some have none at the checkpoint.
    const auto batches = Run::items().batch(2).take(deals ? 7 : std::array{7, 6, 4}.at(world().rank()));
    const test::SharedFolder folder;
    tl::train::TrainerOptions options{.epochs = 3, .job = {.shard_optimizer = deals}};
    Run unbroken(options);
    unbroken.in_between = with_dropout;
    const test::Values expected = unbroken.fit(batches);

    options.folder = folder.path;
    options.checkpoints.resume = true;
    Run first(options);
    first.in_between = with_dropout;
    first.trainer.after_step = [&] {
      if (first.trainer.step() == 5 && world().rank() == world().size() - 1) std::raise(SIGUSR1);
    };
    CHECK_THROWS_SAYING(tl::train::Interrupted, first.fit(batches), "stopped by SIGUSR1 after step 5");
    Run second(options);
    second.in_between = with_dropout;
    CHECK(second.fit(batches) == expected);
    CHECK(second.said.empty() == (world().rank() > 0));
  }
}

TEST_CASE("Trainer: a loader that fails on one rank stops and saves all") {
  const test::SharedFolder folder;
  const tl::train::TrainerOptions options{
      .epochs = 2, .folder = folder.path, .checkpoints = {.resume = true}, .job = {.deal_batches = true}};
  const auto failing = tl::data::range(rows).map([items = Run::items()](std::int64_t i) {
    if (i == 2 * (2 * world().size() - 1)) throw tl::FileError("it has gone");
    return items[i];
  });
  CHECK_THROWS_SAYING(tl::Error, Run(options).fit(failing.batch(2)), "it has gone");
  Run second(options);
  CHECK(second.fit() == Run({.epochs = 2}).fit());
  CHECK(second.said.ends_with("step-00000001-epoch-0000\n") == (world().rank() == 0));
}

TEST_CASE("Trainer: all ranks save before a validation that only one of them does") {
  const test::SharedFolder folder;
  Run run({.epochs = 1, .folder = folder.path});
  std::size_t saved = 0;
  if (world().rank() == 0)
    run.trainer.after_epoch = [&](const tl::train::Epoch&) { saved = tl::train::list_checkpoints(folder.path).size(); };
  CHECK(is_same_everywhere(run.fit()));
  CHECK(saved == (world().rank() == 0 ? 1U : 0U));
}

TEST_CASE("Trainer: one rank's stop, settings or full disk are those of all") {
  Run stopping({.epochs = 9});
  stopping.trainer.after_step = [&] {
    if (stopping.trainer.step() == 2 && world().rank() == world().size() - 1) stopping.trainer.stop();
  };
  CHECK(is_same_everywhere(stopping.fit()));
  CHECK(stopping.trainer.step() == 2);

  if (world().size() > 1) {
    CHECK_THROWS_SAYING(tl::distributed::RankError, Run({.epochs = 1 + world().rank()}).fit(),
                        "rank 0 has epochs 1, but rank 1 has epochs 2");
  }

  // The limit holds for the whole process, and NCCL may make files of its own.
  if (std::is_same_v<test::Device, tl::Cpu>) {
    const test::SharedFolder folder;
    Run full({.epochs = 2, .folder = folder.path});
    const test::FileSizeLimit limit(100);
    CHECK_THROWS_SAYING(tl::FileError, full.fit(), "too large");
    CHECK(full.trainer.epoch() == 2);
  }
}

// These end the job, so program_test.sh runs them, in a folder of its own.
TEST_SUITE("endings" * doctest::skip()) {
  TEST_CASE("a rank throws") {
    Run run({.epochs = 3, .folder = "thrown", .checkpoints = {.resume = true}});
    run.in_between = [&](const Tensor& x) {
      if (run.trainer.epoch() == 1 && world().rank() == 1) throw std::runtime_error("a fault of this rank alone");
      return x;
    };
    run.fit();
    CHECK(run.said.starts_with("resuming from"));
    CHECK(run.trainer.step() == 4 + 2 * 7);
  }

  TEST_CASE("a rank leaves") {
    if (world().rank() != 1) CHECK_NOTHROW(world().barrier());
  }
}

}  // namespace job_trainer_test
