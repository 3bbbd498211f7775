// A graphed step gives what the step itself gives. On Cpu that is trivially so, which checks the tests.
#include <tensorlab/nn/batch_norm.hpp>
#include <tensorlab/nn/dropout.hpp>
#include <tensorlab/nn/linear.hpp>
#include <tensorlab/ops/ctc_loss.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/optim/moving_average.hpp>
#include <tensorlab/train/trainer.hpp>

#include "support/tensors.hpp"

namespace graphed_test {

using test::Device;
using Value = test::Tensor<float>;
using Batch = std::pair<tl::Padded<float>, tl::Padded<std::int64_t>>;

bool replays() { return tl::detail::has_graphs<Device> && tl::detail::caching_enabled(); }

struct Model {
  tl::nn::Linear<float, Device> first{3, 8};
  tl::nn::BatchNorm<float, Device> norm{8};
  tl::nn::Dropout dropout{0.3};
  tl::nn::Linear<float, Device> last{8, 4};
  float gain = 1;
  TENSORLAB_MEMBERS(first, norm, dropout, last)

  [[nodiscard]] Value loss(const test::Padded<float>& x, const test::Padded<std::int64_t>& labels) const {
    return tl::ctc_loss(last(dropout(norm(first(x)))) * gain, labels, {.blank = 0});
  }

  [[nodiscard]] test::Values state() const {
    test::Values all = test::doubles(first.weight);
    for (const Value& part : {Value(last.weight), Value(norm.running_var)})
      std::ranges::copy(test::doubles(part), std::back_inserter(all));
    return all;
  }
};

/// Two shapes, and other elements and lengths each time.
Batch batch_of(std::int64_t step) {
  const std::int64_t frames = step % 3 == 2 ? 9 : 6;
  const auto values = tl::to<tl::Cpu>(test::sample<float>({2, frames, 3}, static_cast<unsigned>(step)));
  const auto labels = tl::tensor<std::int64_t>({1 + step % 3, 2, 3, 1}).reshape({2, 2});
  return {{values, tl::tensor<std::int64_t>({frames - step % 2, 3 + step % 4})},
          {labels, tl::tensor<std::int64_t>({2, 1 + step % 2})}};
}

TEST_CASE("replays follow new data, lengths, dropout masks and learning rates") {
  const auto train = [](int max_graphs) {
    tl::manual_seed(1);
    const Model model;
    tl::optim::Adam optimizer(model);
    int calls = 0;
    const auto learn = [&](const test::Padded<float>& x, const test::Padded<std::int64_t>& labels) {
      ++calls;
      optimizer.zero_grad();
      const Value loss = model.loss(x, labels);
      loss.backward();
      optimizer.step();
      return loss;
    };
    auto step = tl::train::graphed<Device>(learn, {.max_graphs = max_graphs});
    std::vector<Value> losses;  // read at the end, since each must outlive later replays
    for (int i = 0; i < 12; ++i) {
      optimizer.set_lr(0.01 * (1 + i));
      const Batch batch = batch_of(i);
      losses.push_back(step(tl::to<Device>(batch.first), tl::to<Device>(batch.second)));
    }
    CHECK(step.graph_count() == (replays() ? max_graphs : 0));
    CHECK(calls == (replays() ? std::array{12, 6, 4}[max_graphs] : 12));
    test::Values results = model.state();
    for (const Value& loss : losses) results.push_back(loss.item());
    return results;
  };
  const test::Values expected = train(0);
  CHECK(train(1) == expected);
  CHECK(train(2) == expected);
}

TEST_CASE("numbers, layouts and absent tensors each get a graph of their own") {
  auto step = tl::train::graphed<Device>([](const Value& x, const Value& y, float factor) {
    const Value scaled = (y.defined() ? x - y : x) * factor;
    return std::pair(scaled.slice(1, 0, 1), scaled.slice(1, 1, 2));
  });
  for (int round = 0; round < 3; ++round) {
    const double a = round;
    const Value x = test::make<float>({a, 2, 3, 4}, {2, 2});
    CHECK(test::doubles(step(x, Value(), 2.0F).first) == test::Values{2 * a, 6});
    CHECK(test::doubles(step(x, Value(), 3.0F).second) == test::Values{6, 12});
    CHECK(test::doubles(step(x.transpose(0, 1), Value(), 2.0F).first) == test::Values{2 * a, 4});
    CHECK(test::doubles(step(x, x.transpose(0, 1), 2.0F).second) == test::Values{-2, 0});
  }
  CHECK(step.graph_count() == (replays() ? 4 : 0));
  step.clear();
  CHECK(step.graph_count() == 0);
}

TEST_CASE("fit_graphed trains as fit does, also where hooks freeze, thaw and change layers") {
  const auto train = [](bool is_graphed) {
    std::vector<Batch> batches;
    batches.reserve(18);
    for (int i = 0; i < 18; ++i) batches.push_back(batch_of(i));
    tl::manual_seed(1);
    Model model;
    tl::optim::Adam optimizer(model);
    const auto schedule = [](std::int64_t step) { return 0.05 / static_cast<double>(1 + step); };
    tl::train::Trainer trainer(model, optimizer, {.epochs = 2, .schedule = schedule, .progress = {.stream = nullptr}});
    trainer.after_step = [&] {
      const std::int64_t step = trainer.step();
      if (step == 6 || step == 12) model.first.weight.requires_grad_(step == 12);
      if (step == 20) model.last.weight.requires_grad_(false).requires_grad_(true);
      if (step == 26) tl::nn::set_training(model.norm, false);
      if (step == 16) model.gain = 2;
      if (step == 32) model.dropout.p = 0.6;
    };
    test::Values results;
    trainer.after_epoch = [&](const tl::train::Epoch& epoch) { results.push_back(epoch.loss); };
    auto loader = tl::data::make_loader<Device>(tl::data::from_vector(batches), {.epochs = 2});
    int calls = 0;
    const auto loss = [&](const auto& batch) { return ++calls, model.loss(batch.first, batch.second); };
    is_graphed ? trainer.fit_graphed(loader, loss) : trainer.fit(loader, loss);
    CHECK((calls < 36) == (is_graphed && replays()));
    std::ranges::copy(model.state(), std::back_inserter(results));
    return results;
  };
  CHECK(train(true) == train(false));
}

TEST_CASE("a graphed step follows changes to layers, optimizers and averages, and to a watched model's own fields") {
  const auto train = [](int max_graphs) {
    tl::manual_seed(1);
    Model model, average;
    tl::optim::Adam optimizer(model, {.lr = 0.01});
    tl::optim::MovingAverage moving(average, model, {.decay = 0.5});
    int calls = 0;
    const auto learn = [&](const test::Padded<float>& x, const test::Padded<std::int64_t>& labels) {
      ++calls;
      optimizer.zero_grad();
      model.loss(x, labels).backward();
      optimizer.step();
      moving.update();
    };
    auto step = tl::train::graphed<Device>(learn, {.max_graphs = max_graphs});
    const std::vector<std::function<void()>> changes{
        [] {},
        [&] { model.dropout.p = 0.6; },
        [&] { model.norm.options.momentum = 0.9; },
        [&] { model.first.weight.requires_grad_(false); },
        [&] { model.first.weight.requires_grad_(true); },
        [&] { optimizer = tl::optim::Adam(model, {.lr = 0.02}); },
        [&] { moving.set_decay(0.9); },
        [&] { tl::nn::set_training(model, false); },
        [&] { step.watch(model); },
        [&] { model.gain = 2; },
    };
    const Batch batch = batch_of(0);
    for (const auto& change : changes) {
      change();
      for (int i = 0; i < 3; ++i) step(tl::to<Device>(batch.first), tl::to<Device>(batch.second));
    }
    CHECK(calls == std::ssize(changes) * (replays() && max_graphs > 0 ? 2 : 3));
    return std::pair(model.state(), average.state());
  };
  CHECK(train(1) == train(0));
}

struct Doubling {
  tl::nn::Parameter<float, Device> weight{test::make<float>({1}, {1})};
  bool training = true;
  TENSORLAB_MEMBERS(weight)

  Value operator()(const Value& x) const { return x * weight * (training ? 2 : 1); }
};

TEST_CASE("a graphed function follows the mode of any module, and a weight that is replaced") {
  Doubling model;
  const tl::NoGrad no_grad;
  int calls = 0;
  auto run = tl::train::graphed<Device>([&](const Value& x) { return ++calls, model(x); });
  const auto check_gives = [&](float expected) {
    for (int i = 0; i < 3; ++i) CHECK(run(test::make<float>({1}, {1})).item() == expected);
  };
  check_gives(2);
  tl::nn::set_training(model, false);
  tl::nn::set_training(model, true);
  check_gives(2);
  CHECK(calls == (replays() ? 2 : 6));
  tl::nn::set_training(model, false);
  check_gives(1);
  model.weight = tl::nn::Parameter<float, Device>(test::make<float>({5}, {1}));
  check_gives(5);
}

TEST_CASE("a graphed backward pass serves an optimizer outside it, with and without zero_grad") {
  const Value weight = test::make<float>({1}, {1}).requires_grad_();
  auto backward = tl::train::graphed<Device>([&](const Value& x) { tl::sum(weight * x).backward(); });
  for (const int uses : {1, 1, 1, 4, 1}) {
    weight.zero_grad();
    for (int i = 0; i < uses; ++i) backward(test::make<float>({2}, {1}));
    REQUIRE(weight.grad().defined());
    CHECK(weight.grad().item() == 2 * uses);
  }
}

#if defined(TENSORLAB_HAS_CUDA)
TEST_CASE("a replay marks the weights as changed, and a step that sets the learning rate is refused" *
          doctest::skip(!replays())) {
  const tl::nn::Linear<float, Device> layer(1, 1);
  tl::optim::Adam optimizer(layer);
  const Value x = tl::ones<float, Device>({1, 1});
  auto step = tl::train::graphed<Device>([&](const Value& input) {
    optimizer.zero_grad();
    tl::sum(layer(input)).backward();
    optimizer.step();
  });
  step(x), step(x);
  const Value outdated = tl::sum(layer.weight * layer.weight);
  step(x);
  CHECK_THROWS_AS(outdated.backward(), tl::Error);

  auto scheduled = tl::train::graphed<Device>([&](const Value& /*input*/) { optimizer.set_lr(optimizer.lr() / 2); });
  scheduled(x);
  CHECK_THROWS_WITH_AS(scheduled(x), doctest::Contains("call set_lr outside the step"), tl::DeviceError);
}

TEST_CASE("a step that waits, or uses another card, is refused with the cause" * doctest::skip(!replays())) {
  const Value x = test::make<float>({2}, {1});
  const auto waits = [](const Value& value) { return value * value.item(); };
  auto strict = tl::train::graphed<Device>(waits);
  (void)strict(x);
  CHECK_THROWS_WITH_AS(strict(x), doctest::Contains("not wait for it"), tl::DeviceError);
  CHECK_THROWS_WITH_AS(strict(x.clone().requires_grad_()), doctest::Contains("needs a gradient"), tl::Error);

  std::vector<std::string> causes;
  const tl::train::GraphOptions options{.on_refusal = [&](const std::string& cause) { causes.push_back(cause); }};
  auto lenient = tl::train::graphed<Device>(waits, options);
  for (int i = 0; i < 3; ++i) CHECK(lenient(x).item() == 4);
  CHECK(causes.size() == 1);

  int cards = 0;
  if (cudaGetDeviceCount(&cards) != cudaSuccess || cards < 2) return;
  auto strays = tl::train::graphed<Device>([](const Value& value) { (void)tl::to<tl::Cuda<1>>(value); });
  strays(x);
  CHECK_THROWS_WITH_AS(strays(x), doctest::Contains("an op runs on Cuda<1>"), tl::DeviceError);
}

TEST_CASE("graphs share their memory, and give it up when other work needs it" * doctest::skip(!replays())) {
  constexpr std::int64_t megabyte = 1 << 20;
  const auto reserved = [] { return tl::memory_stats<Device>().reserved_bytes; };
  auto step = tl::train::graphed<Device>(
      [](const Value& x) {
        const Value room = tl::empty<float, Device>({4 * megabyte + x.numel()});
        return x + 1;
      },
      {.max_graphs = 20});
  const auto run = [&](std::int64_t size) {
    CHECK(test::doubles(step(tl::ones<float, Device>({size}))) == test::Values(size, 2));
  };
  tl::empty_cache<Device>();
  run(1), run(1);
  const std::int64_t for_one = reserved();
  for (std::int64_t size = 2; size <= 200; ++size) run(size), run(size);
  CHECK(step.graph_count() == 20);
  CHECK(reserved() == for_one);

  tl::empty_cache<Device>();
  tl::set_memory_limit<Device>(reserved() + 8 * megabyte);
  CHECK_NOTHROW(run(300));
  run(1);
  CHECK(step.graph_count() == 0);
  tl::set_memory_limit<Device>(tl::no_memory_limit);
}
#endif

}  // namespace graphed_test
