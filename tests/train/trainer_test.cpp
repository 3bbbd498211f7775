#include <csignal>

#include "train/run.hpp"

namespace trainer_test {

using namespace test::training;

TEST_CASE("trainer: it keeps the last checkpoints, and replaces a run only when asked") {
  const test::TemporaryFolder folder;
  folder.write("step-1", "a user's file");
  const auto weights = Run({.epochs = 4, .folder = folder.path(), .checkpoints = {.every_steps = 5, .keep = 3}}).fit();
  const Names kept{"step-00000009-epoch-0003", "step-00000010-epoch-0003", "step-00000012-epoch-0004", "step-1"};
  CHECK(names_in(folder.path()) == kept);
  CHECK(names_in(folder / kept[2]) ==
        Names{"losses.safetensors", "optimizer.safetensors", "state.json", "weights.safetensors"});
  CHECK_THROWS_SAYING(tl::FileError, Run({.folder = folder.path()}).fit(), "holds the checkpoints of another run");
  CHECK(Run(resuming(folder.path())).fit() == weights);
  CHECK(names_in(folder.path()) == kept);

  fs::remove(folder / kept[2] / "optimizer.safetensors");
  tl::nn::Linear<> for_inference(2, 1);
  tl::io::load(for_inference, tl::train::list_checkpoints(folder.path())[0] / "weights.safetensors");
  CHECK(for_inference.weight.to_vector() == weights);

  Run({.folder = folder.path(), .checkpoints = {.overwrite = true}}).fit();
  CHECK(names_in(folder.path()) == Names{"step-00000003-epoch-0001", "step-1"});
  Run first(resuming(folder.path()));
  first.trainer.after_step = [&] {
    CHECK_THROWS_SAYING(tl::FileError, Run(resuming(folder.path())).fit(), "another run is using it");
    first.trainer.stop();
  };
  first.fit();
  Run stopped(resuming(folder.path()));
  stopped.fit();
  CHECK(stopped.trainer.step() == 4);
}

TEST_CASE("trainer: a signal saves first, and the run goes on as if there had been none") {
  const auto expected = Run({.epochs = 4}).fit();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXCPU}) {
    tl::detail::SignalHandlers whatever_started_the_test;
    whatever_started_the_test.set(signal, SIG_DFL);
    const test::TemporaryFolder folder;
    Run run(resuming(folder.path()));
    run.trainer.after_step = [&] {
      for (int i = 0; i < 2 && run.trainer.step() == 5; ++i) std::raise(signal);
    };
    CHECK_THROWS_SAYING(tl::train::Interrupted, run.fit(),
                        "after step 5; saved " + (folder / "step-00000005-epoch-0001").string());
    CHECK(Run(resuming(folder.path())).fit() == expected);
  }
}

TEST_CASE("trainer: a damaged checkpoint is set aside for the one before") {
  for (const char* file : {"weights.safetensors", "optimizer.safetensors", "state.json"}) {
    const test::TemporaryFolder folder;
    const auto expected = Run(resuming(folder.path())).fit();
    const fs::path path = folder / "step-00000012-epoch-0004" / file;
    std::string bytes = tl::io::read_file(path);
    ++bytes[path.extension() == ".json" ? bytes.find("12") : bytes.size() - 1];
    tl::io::write_file(path, bytes);
    folder.write(".unfinished/weights.safetensors", "half");
    Run run(resuming(folder.path()));
    CHECK(run.fit() == expected);
    CHECK(run.has_said("fails its checksum"));
    CHECK(run.has_said("resuming from " + (folder / "step-00000009-epoch-0003").string()));
    CHECK(names_in(folder.path()).back() == "step-00000012-epoch-0004.damaged");
    CHECK(folder.count_files() == 4);
    for (const fs::path& checkpoint : tl::train::list_checkpoints(folder.path()))
      fs::resize_file(checkpoint / file, 20);
    CHECK_THROWS_SAYING(tl::FileError, Run(resuming(folder.path())).fit(), "no checkpoint is whole");
  }
}

TEST_CASE("trainer: a full disk stops no step, and costs no checkpoint") {
  const test::TemporaryFolder folder;
  Run(resuming(folder.path(), 1)).fit();
  Run run(resuming(folder.path()));
  {
    const test::FileSizeLimit full_disk(400);
    std::signal(SIGXFSZ, SIG_DFL);
    CHECK_THROWS_SAYING(tl::FileError, run.fit(), "File too large");
  }
  CHECK(run.has_said("no checkpoint of step 6 was saved"));
  CHECK(run.trainer.step() == 12);
  CHECK(names_in(folder.path()) == Names{"step-00000003-epoch-0001"});
  CHECK(Run(resuming(folder.path())).fit() == run.model.weight.to_vector());
}

TEST_CASE("trainer: all that does not fit is listed, before any weight changes") {
  const test::TemporaryFolder folder;
  double best = INFINITY;
  Run first(resuming(folder.path(), 1));
  first.trainer.track("best", best);
  first.fit();

  Run wider(resuming(folder.path()), 3);
  wider.trainer.track("worst", best);
  std::string message;
  try {
    wider.fit();
  } catch (const tl::FileError& error) {
    message = error.what();
  }
  for (const char* part : {"missing: worst; unexpected: best",
                           "weight (float [1, 2] in the file, float [1, 3] in the model)", "weight.exp_avg ("}) {
    CHECK_MESSAGE(message.find(part) != std::string::npos, message);
  }
  CHECK(wider.model.bias.item() == 0);
  CHECK_THROWS_SAYING(tl::Error, wider.trainer.track("weights", best), "the name 'weights' is taken");
  CHECK_THROWS_SAYING(tl::Error, wider.trainer.track("../x", best), "must be letters");
  auto options = resuming(folder.path());
  options.settings = {{"--lr", "1"}};
  CHECK_THROWS_SAYING(tl::Error, Run(options).fit(), "other settings; --lr was '', but is '1'");

  const fs::path state = folder / "step-00000003-epoch-0001/state.json";
  std::string text = tl::io::read_file(state);
  tl::io::write_file(state, text.replace(text.find("\"version\": 1"), 12, "\"version\": 2"));
  CHECK_THROWS_SAYING(tl::Error, Run(resuming(folder.path())).fit(),
                      "has format version 2, but this tensorlab reads up to 1");
}

TEST_CASE("trainer: when memory runs out it saves, and other batches take the epoch again") {
  const test::TemporaryFolder folder;
  auto options = resuming(folder.path());
  Run run(options);
  run.change_loss = [&](const tl::Tensor<>& loss) {
    return run.trainer.step() == 5 ? tl::empty<float>({1LL << 50}) : loss;
  };
  CHECK_THROWS_AS(run.fit(), tl::OutOfMemory);
  options.batching = "smaller";
  Run smaller(options);
  smaller.fit();
  CHECK(smaller.has_said("epoch 2 starts again"));
  CHECK(smaller.trainer.step() == 5 + 9);
}

TEST_CASE("trainer: a step without a finite gradient is skipped and counted, and an epoch of them ends the run") {
  Run run({.epochs = 3});
  run.change_loss = [&](const tl::Tensor<>& loss) {
    return run.trainer.step() == 1 || run.trainer.step() >= 6 ? loss * NAN : loss;
  };
  std::vector<tl::train::Epoch> epochs;
  run.trainer.after_epoch = [&](const tl::train::Epoch& epoch) { epochs.push_back(epoch); };
  CHECK_THROWS_SAYING(tl::Error, run.fit(), "no step of epoch 3 had a finite gradient");
  CHECK(epochs.at(1).skipped_steps == 1);
  CHECK(std::isfinite(epochs[0].loss + run.model.bias.item()));
}

TEST_CASE("trainer: thawed layers, views of tracked tensors and any bytes survive a resume") {
  const auto outcome = [](const fs::path& folder, std::int64_t steps) {
    tl::nn::Linear<> model(2, 1);
    model.weight = tl::ones<float>({1, 2});
    model.bias = tl::zeros<float>({1});
    model.bias.requires_grad_(false);
    tl::optim::Adam optimizer(model);
    tl::train::Trainer trainer(model, optimizer,
                               {.epochs = 9, .max_steps = steps, .folder = folder, .checkpoints = {.resume = true}});
    auto counts = tl::zeros<float>({2});
    std::string bytes;
    trainer.on_message = nullptr;
    trainer.track("counts", counts);
    trainer.track("bytes", bytes);
    trainer.after_step = [&, view = counts.select(0, 1)] {
      view.copy_(view + 1);
      bytes += "%41\xE9";
      if (trainer.step() == 2) model.bias.requires_grad_();
    };
    trainer.fit(3, [&] { return tl::sum(model(tl::ones<float>({1, 2}))); });
    return std::tuple(model.bias.item(), counts.to_vector(), bytes);
  };
  const test::TemporaryFolder folder;
  outcome(folder / "a", 4);
  CHECK(outcome(folder / "a", 8) == outcome(folder / "b", 8));
}

TEST_CASE("trainer: it starts a used loader again, and does not take an old run for one that was to replace it") {
  auto loader = tl::data::make_loader(tl::data::range(3));
  for (int round = 0; round < 2; ++round) {
    Run run({.epochs = 2});
    run.trainer.fit(loader, [&](std::int64_t /*number*/) { return tl::sum(run.model.bias); });
    CHECK(run.trainer.step() == 6);
  }
  const test::TemporaryFolder folder;
  Run(resuming(folder.path())).fit();
  Run crashing({.folder = folder.path(), .checkpoints = {.overwrite = true}});
  crashing.trainer.after_step = [] { throw tl::Error("crash"); };
  CHECK_THROWS_AS(crashing.fit(), tl::Error);
  CHECK_THROWS_SAYING(tl::FileError, Run(resuming(folder.path())).fit(), "stopped before its first");
}

TEST_CASE("trainer: the end of an epoch that runs out of memory comes again, and a signal in the last is obeyed") {
  const test::TemporaryFolder folder;
  Run first(resuming(folder.path(), 1)), second(resuming(folder.path(), 1));
  first.trainer.after_epoch = [](const tl::train::Epoch& /*epoch*/) { (void)tl::empty<float>({1LL << 50}); };
  CHECK_THROWS_AS(first.fit(), tl::OutOfMemory);
  second.trainer.after_step = [] { FAIL("a step was taken again"); };
  second.trainer.after_epoch = [](const tl::train::Epoch& /*epoch*/) { std::raise(SIGTERM); };
  CHECK_THROWS_SAYING(tl::train::Interrupted, second.fit(), "step-00000003-epoch-0001");
}

TEST_CASE("trainer: a profile leaves the first steps out") {
  const test::TemporaryFolder folder;
  Run run({.profile = folder / "trace.json"});
  run.fit();
  CHECK(run.has_said("profile of 1 step:"));
  CHECK(run.has_said("Linear backward"));
  CHECK(!tl::detail::Json::parse(tl::io::read_file(folder / "trace.json"))["traceEvents"].items().empty());
}

// The fixture is this run, stopped after 5 steps. It is never written again: later versions must load it as it is.
TEST_CASE("trainer: a checkpoint of format version 1 goes on to the result of an unbroken run") {
  const test::TemporaryFolder folder;
  fs::copy(test::beside_program("checkpoint-1"), folder.path(), fs::copy_options::recursive);
  Run run(resuming(folder.path()));
  double best = 0;
  std::string note;
  tl::Tensor<> carried;
  tl::nn::Linear<> other(1, 1);
  run.trainer.track("best", best);
  run.trainer.track("note", note);
  run.trainer.track("carried", carried);
  run.trainer.track("other", other);
  const auto weights = run.fit(), expected = Run({.epochs = 4}).fit();
  CHECK(run.has_said("step-00000005-epoch-0001"));
  CHECK(weights[0] == doctest::Approx(expected[0]));
  CHECK(weights[1] == doctest::Approx(expected[1]));
  CHECK(best == INFINITY);
  CHECK(note == "naïve\n");
  CHECK(carried.to_vector() == std::vector{1.0F, 2.0F});
  CHECK(other.bias.item() == 3);
}

}  // namespace trainer_test
