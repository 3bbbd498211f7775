#include <csignal>

#include "train/run.hpp"

namespace trainer_test {

using namespace test::training;

TEST_CASE("trainer: a checkpoint comes before validation, which a resumed run then does once") {
  const auto expected = Run({.epochs = 3}).fit();
  for (const char* batching : {"", "smaller"}) {
    const test::TemporaryFolder folder;
    std::vector<std::int64_t> validated;
    auto options = resuming(folder.path(), 3);
    Run first(options);
    first.trainer.after_epoch = [&](const tl::train::Epoch& epoch) {
      if (epoch.number == 2) throw tl::Error("validation failed");
      validated.push_back(epoch.number);
    };
    CHECK_THROWS_SAYING(tl::Error, first.fit(), "validation failed");
    CHECK(names_in(folder.path()) == Names{"step-00000003-epoch-0001", "step-00000006-epoch-0001"});

    options.batching = batching;
    Run second(options);
    second.trainer.after_epoch = [&](const tl::train::Epoch& epoch) { validated.push_back(epoch.number); };
    CHECK(second.fit() == expected);
    CHECK(validated == std::vector<std::int64_t>{1, 2, 3});
    CHECK(names_in(folder.path()) ==
          Names{"step-00000003-epoch-0001", "step-00000006-epoch-0002", "step-00000009-epoch-0003"});
  }
}

TEST_CASE("trainer: it tells of an epoch that max_steps cut short") {
  Run cut({.epochs = 2, .max_steps = 5}), whole({.epochs = 2});
  cut.fit();
  whole.fit();
  const tl::train::Epoch last = cut.trainer.unfinished_epoch().value_or(tl::train::Epoch());
  CHECK(last.number == 2);
  CHECK(last.loss == doctest::Approx((cut.trainer.losses().at(0) + cut.trainer.losses().at(1)) / 2));
  CHECK(!whole.trainer.unfinished_epoch());
}

TEST_CASE("trainer: a loader that fails ends the run, after the steps so far are saved") {
  const test::TemporaryFolder folder;
  const auto outcome = [](const fs::path& place, std::int64_t unreadable) {
    Run run(resuming(place));
    auto loader = tl::data::make_loader(tl::data::range(3).map([=](std::int64_t i) {
      if (i == unreadable) throw tl::FileError("it has gone");
      return static_cast<float>(i);
    }));
    run.trainer.fit(loader, [&](float x) { return tl::sum(run.model(tl::full<float>({1, 2}, x))); });
    return run.model.weight.to_vector();
  };
  CHECK_THROWS_SAYING(tl::FileError, outcome(folder / "a", 2), "it has gone");
  CHECK(names_in(folder / "a") == Names{"step-00000002-epoch-0000"});
  CHECK(outcome(folder / "a", -1) == outcome(folder / "b", -1));
}

TEST_CASE("trainer: a checkpoint that cannot be read is not a damaged one") {
  const test::TemporaryFolder folder;
  Run(resuming(folder.path())).fit();
  const Names before = names_in(folder.path());
  // Each limit lets it open one file more: the lock, the folder, and then those of a checkpoint.
  const int first_free = tl::detail::Descriptor(::open("/", O_RDONLY | O_CLOEXEC)).get();
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  for (int more = 0; more < 4; ++more) {
    Run run(resuming(folder.path()));
    const rlimit few{static_cast<rlim_t>(first_free + more), usual.rlim_max};
    std::string failure;
    ::setrlimit(RLIMIT_NOFILE, &few);
    try {
      run.fit();
    } catch (const tl::FileError& error) {
      failure = error.what();
    }
    ::setrlimit(RLIMIT_NOFILE, &usual);
    CHECK(failure.ends_with("Too many open files"));
    CHECK(run.said.empty());
    CHECK(names_in(folder.path()) == before);
  }
}

TEST_CASE("trainer: a signal that the program ignores, as under nohup, stops nothing") {
  const test::TemporaryFolder folder;
  tl::detail::SignalHandlers handlers;
  handlers.set(SIGHUP, SIG_IGN);
  Run run(resuming(folder.path()));
  run.trainer.after_step = [] { std::raise(SIGHUP); };
  run.fit();
  CHECK(run.trainer.step() == 12);
}

TEST_CASE("trainer: no control character of a path reaches the terminal") {
  const test::TemporaryFolder folder;
  Run run(resuming(folder / "a\033[2J\n\u009Bé"));
  run.fit();
  CHECK(run.has_said("a\\x1b[2J\\x0a\\x9bé: has no checkpoint"));
}

}  // namespace trainer_test
