// Samples of the manual. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <iostream>
#include <tensorlab/diagnostics/profiler.hpp>
#include <tensorlab/distributed/data_parallel.hpp>
#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/graphed.hpp>
#include <tensorlab/train/trainer.hpp>

#include "support/files.hpp"

namespace model_samples {

namespace tl = tensorlab;
namespace nn = tensorlab::nn;
using Device = tl::Cpu;

// [module]
template <class T, class Device>
struct Classifier {
  nn::Linear<T, Device> hidden{40, 128, {.activation = tl::Activation::relu}};
  nn::Dropout dropout{.p = 0.1};
  nn::Linear<T, Device> output{128, 29};
  TENSORLAB_MEMBERS(hidden, dropout, output)

  auto operator()(const auto& x) const { return output(dropout(hidden(x))); }
};
// [/module]

// [sized]
template <class T, class Device>
struct Stack {
  std::vector<nn::Linear<T, Device>> layers;
  nn::Parameter<tl::Precise<T>, Device> gain;  // float where T is half or bf16
  TENSORLAB_MEMBERS(layers, gain)              // the keys are layers.0.weight, layers.0.bias, ... and gain

  Stack(std::int64_t features, int depth) : gain(tl::ones<tl::Precise<T>, Device>({features})) {
    for (int i = 0; i < depth; ++i) layers.emplace_back(features, features, nn::LinearOptions{.bias = true});
  }

  template <tl::Operand X>  // a Tensor or a Padded
  X operator()(X x) const {
    for (const auto& layer : layers) x = x + tl::gelu(layer(x));
    return x * tl::cast<T>(gain);
  }
};
// [/sized]

/// Few enough rows for the model to learn them by heart.
struct Task {
  Task() {
    nn::set_training(model, false);
    first_error = error();
  }
  [[nodiscard]] float error() const { return tl::cross_entropy(model(inputs), classes).item(); }

  Classifier<float, Device> model;
  tl::Tensor<> inputs = tl::randn({16, 40});
  tl::Tensor<std::int64_t> classes = tl::arange(16);
  float first_error = 0;
};

TEST_CASE("a module's size is chosen at run time") {
  const Stack<float, Device> stack(4, 3);
  CHECK(nn::count_parameters(stack) == 64);
  CHECK(stack(tl::ones({2, 4})).shape() == tl::Shape{2, 4});
}

TEST_CASE("recurrent layers hand their state on") {
  const nn::Lstm<> lstm(3, 4);
  const auto x = tl::randn({2, 6, 3}), start = x.slice(1, 0, 2), rest = x.slice(1, 2);
  // [recurrent]
  const auto y = lstm(x);                       // from a state of zeros
  const auto [first, state] = lstm(start, {});  // state.hidden and .cell: [layers * directions, batch, hidden]
  const auto [second, last] = lstm(rest, state.detach());  // goes on, without a gradient into `start`
  // [/recurrent]
  CHECK(tl::amax(tl::abs(tl::cat({first, second}, 1) - y)).item() < 1e-6);
}

TEST_CASE_FIXTURE(Task, "a loop of one's own learns") {
  const std::int64_t steps = 20;
  // [loop]
  tl::optim::Adam optimizer(model, {.lr = 1e-3, .max_grad_norm = 5});
  const tl::optim::OneCycle schedule{.max_lr = 2e-3, .total_steps = steps};
  for (std::int64_t step = 0; step < steps; ++step) {
    optimizer.zero_grad();
    tl::cross_entropy(model(inputs), classes).backward();
    optimizer.set_lr(schedule(step));
    optimizer.step();
  }
  // [/loop]
  CHECK(error() < first_error);
}

TEST_CASE_FIXTURE(Task, "groups and a moving average follow a step") {
  // [groups]
  tl::optim::AdamW optimizer(model, {.lr = 1e-3},
                             {{.keys = {"*.bias"}, .weight_decay = 0}, {.keys = {"hidden.*"}, .lr_scale = 0.1}});
  // [/groups]
  tl::cross_entropy(model(inputs), classes).backward();
  // [average]
  auto average = nn::clone(model);  // a model like any other
  tl::optim::MovingAverage moving(average, model, {.decay = 0.999});
  optimizer.step();
  moving.update();  // after each step
  // [/average]
  CHECK(error() < tl::cross_entropy(average(inputs), classes).item());
}

TEST_CASE_FIXTURE(Task, "a scaled loss takes a step") {
  const auto loss = tl::cross_entropy(model(inputs), classes);
  // [scaling]
  tl::optim::Adam optimizer(model, {.loss_scale = 65536});
  optimizer.scale_loss(loss).backward();  // divides the scale out of each gradient that it leaves
  optimizer.step();                       // on overflow it skips the step and halves the scale
  // [/scaling]
  CHECK(error() < first_error);
}

TEST_CASE_FIXTURE(Task, "the trainer learns, and leaves weights for inference") {
  const test::TemporaryFolder folder;
  const auto held_out = tl::data::from_tensors(inputs, classes);
  // [trainer]
  const auto batches = tl::data::from_tensors(inputs, classes).shuffle().batch(8);  // each is a std::tuple
  auto loader = tl::data::make_loader<Device>(batches);
  tl::optim::AdamW optimizer(model);
  tl::train::Trainer trainer(model, optimizer,
                             {.epochs = 10,
                              .schedule = tl::optim::OneCycle{.max_lr = 1e-3, .total_steps = 10 * batches.size()},
                              .folder = folder / "run",
                              .checkpoints = {.resume = true}});
  const auto loss_of = [&](const auto& batch) {
    const auto& [x, target] = batch;
    return tl::cross_entropy(model(x), target);
  };

  auto validation = tl::data::make_loader<Device>(held_out.batch(16));
  float best = INFINITY;
  trainer.track("best", best);  // in every checkpoint
  trainer.after_epoch = [&](const tl::train::Epoch&) {
    const tl::NoGrad no_grad;
    float total = 0;  // a sum, since a mean of means would give a short batch too much weight
    for (const auto& [x, target] : validation)
      total += tl::cross_entropy(model(x), target, {.reduction = tl::Reduction::sum}).item();
    best = std::min(best, total / static_cast<float>(held_out.size()));
  };
  trainer.fit(loader, loss_of);
  // [/trainer]
  CHECK(best < first_error);

  const float trained = error();
  nn::init::zeros_(model.output.weight);
  // [inference]
  tl::io::load(model, tl::train::list_checkpoints(folder / "run").front() / "weights.safetensors");
  // [/inference]
  CHECK(error() == trained);
}

TEST_CASE_FIXTURE(Task, "a graphed step learns") {
  tl::optim::Adam optimizer(model);
  // [graphed]
  auto step = tl::train::graphed<Device>([&](const auto& x, const auto& target) {
    optimizer.zero_grad();
    auto loss = tl::cross_entropy(model(x), target);
    loss.backward();
    optimizer.step();
    return loss;
  });
  optimizer.set_lr(2e-3);  // outside the step
  const auto loss = step(inputs, classes);
  // [/graphed]
  CHECK(error() < loss.item());
}

TEST_CASE_FIXTURE(Task, "a data-parallel loop also runs alone") {
  tl::optim::Adam optimizer(model);
  const auto batches = tl::data::from_tensors(inputs, classes).batch(8);
  // [parallel]
  const auto& world = tl::distributed::world();   // added
  tl::distributed::DataParallel parallel(model);  // added
  for (auto& [x, target] :
       tl::data::make_loader<Device>(batches.shard(world.rank(), world.size(), {.drop_last = true}))) {
    optimizer.zero_grad();
    parallel.backward(tl::cross_entropy(model(x), target));  // was loss.backward()
    optimizer.step();
  }
  // [/parallel]
  CHECK(error() < first_error);
}

TEST_CASE("a model is planned without data") {
  // [plan]
  using Planned = tl::Meta<Device>;
  Classifier<float, Planned> model;
  std::cout << nn::summary(model, tl::zeros<float, Planned>({8, 40})).string();

  tl::optim::Adam optimizer(model);
  const auto plan_for = [&](std::int64_t batch) {
    return tl::optim::plan_memory(optimizer, [&] { return tl::sum(model(tl::zeros<float, Planned>({batch, 40}))); });
  };
  std::cout << plan_for(8).string() << tl::optim::largest_batch(tl::memory_capacity<Device>(), plan_for);
  // [/plan]
  CHECK(plan_for(8).weights >= 4 * nn::count_parameters(model));
}

TEST_CASE_FIXTURE(Task, "the profiler writes a trace") {
  const test::TemporaryFolder folder;
  // [profiler]
  tl::Profiler profiler;
  {
    const tl::ProfileRange range("forward");
    (void)model(inputs);
  }
  const tl::Profile profile = profiler.stop();
  std::cout << profile.string();
  tl::io::write_file(folder / "trace.json", profile.chrome_trace());  // for ui.perfetto.dev
  // [/profiler]
  CHECK(tl::io::read_file(folder / "trace.json").find("forward") != std::string::npos);
}

}  // namespace model_samples
