#include <map>
#include <tensorlab/optim/adadelta.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/optim/clip.hpp>
#include <tensorlab/optim/moving_average.hpp>
#include <tensorlab/optim/rms_prop.hpp>
#include <tensorlab/optim/schedule.hpp>
#include <tensorlab/optim/sgd.hpp>

#include "optim/expected.hpp"
#include "support/tensors.hpp"

#if defined(TENSORLAB_HAS_CUDA)
#include <tensorlab/backend/cuda/stream.cuh>
#endif

namespace {

namespace optim = tl::optim;

template <class T, class Device>
tl::Tensor<T, Device> optim_values(const test::Values& values) {
  return tl::tensor<T, Device>(std::vector<T>(values.begin(), values.end()));
}

template <class T, class Device>
void give_gradient(const tl::Tensor<T, Device>& parameter, const test::Values& values) {
  parameter.backward(optim_values<T, Device>(values).reshape(parameter.shape()));
}

/// The model and the gradients of make_expected.py.
template <class T, class Device, class SecondT = T, class SecondDevice = Device>
struct TwoWeights {
  tl::nn::Parameter<T, Device> first{optim_values<T, Device>({1, -2, 0.5})};
  tl::nn::Parameter<SecondT, SecondDevice> second{optim_values<SecondT, SecondDevice>({0.25, 3})};
  TENSORLAB_MEMBERS(first, second)

  void set_gradients(int step) const {
    tl::nn::zero_grad(*this);
    give_gradient(first, {0.5 * step - 1, 0.125, -0.25 * step});
    if (step != 1) give_gradient(second, {2.0 - step, 0});
  }

  void train(optim::Optimizer& optimizer, int begin = 0, int end = 5) const {
    for (int step = begin; step < end; ++step) {
      set_gradients(step);
      if (step == 3) optimizer.set_lr(optimizer.lr() / 2);
      optimizer.step();
    }
  }

  [[nodiscard]] test::Values values() const {
    test::Values all = test::doubles(first);
    for (const double value : test::doubles(second)) all.push_back(value);
    return all;
  }
};

using FloatWeights = TwoWeights<float, test::Device>;
using WeightList = std::vector<tl::nn::Parameter<float, test::Device>>;

constexpr optim::AdamWOptions clipped_options{.lr = 0.1, .weight_decay = 0.3, .max_grad_norm = 1};

template <class Model>
void check_clipped_training() {
  const Model model;
  optim::AdamW optimizer(model, clipped_options);
  model.train(optimizer);
  CHECK(test::closeness(model.values(), from_pytorch::adamw_clipped, 1e-6));
}

std::map<std::string, test::Values> state_of(const optim::Optimizer& optimizer, const auto& model) {
  std::map<std::string, test::Values> found;
  const auto state = optimizer.state(model);
  tl::nn::for_each_tensor(state, [&](const std::string& key, const auto& x) { found[key] = test::doubles(x); });
  return found;
}

void check_schedule(const std::function<double(std::int64_t)>& schedule, const test::Values& expected) {
  for (std::int64_t step = 0; step < std::ssize(expected); ++step) {
    CHECK(schedule(step) / expected[step] == doctest::Approx(1).epsilon(1e-10));
  }
}

}  // namespace

TEST_CASE("a loss scale changes no step, halves on overflow and doubles after 2000 calm steps") {
  const auto trained = [](double loss_scale) {
    const FloatWeights model;
    optim::Adam optimizer(model, {.lr = 0.1, .eps = 0.5, .max_grad_norm = 5, .loss_scale = loss_scale});
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      optimizer.scale_loss(tl::sum(model.first * model.first) + tl::sum(model.second) * step).backward();
      optimizer.step();
    }
    return model.values();
  };
  CHECK(test::closeness(trained(4096), trained(0), test::tolerance<float>));

  const FloatWeights model;
  optim::Adam optimizer(model, {.loss_scale = 1024});
  const auto scale = [&] { return optimizer.scale_loss(tl::ones<float, test::Device>({})).item(); };
  give_gradient(model.first, {std::numeric_limits<double>::infinity(), 0, 0});
  optimizer.step();
  CHECK(scale() == 512);
  CHECK(optimizer.skipped_steps() == 1);

  auto state = optimizer.state(model);
  tl::nn::for_each_tensor(state, [](const std::string& key, const auto& x) {
    if (key == "first.loss_scale") x.select(0, 1).fill_(1998);
  });
  model.set_gradients(0);
  optimizer.step();
  CHECK(scale() == 512);
  optimizer.step();
  CHECK(scale() == 1024);
}

TEST_CASE("optimizers step as PyTorch's do") {
  test::for_each_dtype<tl::op::Adam>([&]<class T>() {
    const auto follows = [](const auto& make_optimizer, const test::Values& expected) {
      const TwoWeights<T, test::Device> model;
      optim::Optimizer optimizer = make_optimizer(model);
      model.train(optimizer);
      CHECK(optimizer.skipped_steps() == 0);
      return test::closeness(model.values(), expected, 8 * std::numeric_limits<T>::epsilon());
    };
    const optim::AdamOptions tuned{.lr = 0.1, .betas = {0.8, 0.9}, .eps = 1e-3, .weight_decay = 0.2};
    CHECK(follows([](const auto& m) { return optim::Adam(m); }, from_pytorch::adam_default));
    CHECK(follows([&](const auto& m) { return optim::Adam(m, tuned); }, from_pytorch::adam_tuned));
    CHECK(follows([](const auto& m) { return optim::AdamW(m, {.lr = 0.1}); }, from_pytorch::adamw_default));
    CHECK(follows([](const auto& m) { return optim::AdamW(m, clipped_options); }, from_pytorch::adamw_clipped));
    const optim::ParameterGroups groups{{.keys = {"sec*"}, .lr_scale = 0.25, .weight_decay = 0.5}, {.keys = {"*"}}};
    CHECK(follows([&](const auto& m) { return optim::AdamW(m, {0.1}, groups); }, from_pytorch::adamw_grouped));
    CHECK(follows([](const auto& m) { return optim::Sgd(m, {0.1}); }, from_pytorch::sgd_plain));
    CHECK(follows([](const auto& m) { return optim::Sgd(m, {0.1, 0.9, 0.25, 0.1}); }, from_pytorch::sgd_dampened));
    CHECK(follows([](const auto& m) { return optim::Sgd(m, {0.1, 0.9, 0, 0, true}); }, from_pytorch::sgd_nesterov));
    const optim::RmsPropOptions centred{
        .alpha = 0.9, .eps = 1e-3, .weight_decay = 0.1, .momentum = 0.5, .centered = true};
    CHECK(follows([](const auto& m) { return optim::RmsProp(m); }, from_pytorch::rms_prop_default));
    CHECK(follows([&](const auto& m) { return optim::RmsProp(m, centred); }, from_pytorch::rms_prop_tuned));
    CHECK(follows([](const auto& m) { return optim::Adadelta(m); }, from_pytorch::adadelta_default));
    CHECK(
        follows([](const auto& m) { return optim::Adadelta(m, {0.5, 0.8, 1e-2, 0.1}); }, from_pytorch::adadelta_tuned));
  });
}

TEST_CASE("an optimizer keeps only the state that its settings need, and refuses a group that names nothing") {
  const FloatWeights model;
  CHECK(state_of(optim::Sgd(model), model).size() == 3);
  CHECK(state_of(optim::Sgd(model, {.momentum = 0.9}), model).contains("second.momentum_buffer"));
  CHECK_ERROR(optim::Sgd(model, {}, {{.keys = {"third"}}}), "Sgd: no parameter has a key like 'third'");
  CHECK_ERROR(optim::Sgd(model, {.nesterov = true}), "Sgd: nesterov needs a momentum, and no dampening");
}

TEST_CASE("gradients accumulated over parts of a batch give the step of the whole, under loss scaling too") {
  const auto trained = [](std::int64_t parts) {
    const FloatWeights model;
    optim::Sgd optimizer(model, {.lr = 0.1, .loss_scale = 256});
    const auto rows = test::sample<float>({4, 3}, 1).reshape({parts, -1, 3});
    for (std::int64_t i = 0; i < parts; ++i) {
      optimizer.scale_loss(tl::mean(tl::exp(rows.select(0, i) * model.first)) / parts).backward();
    }
    optimizer.step();
    return model.values();
  };
  CHECK(test::closeness(trained(2), trained(1), test::tolerance<float>));
  CHECK(trained(1) != FloatWeights().values());
}

struct Counted {
  tl::nn::Parameter<float, test::Device> weight{optim_values<float, test::Device>({4, -HUGE_VAL})};
  tl::nn::Buffer<std::int64_t, test::Device> count{test::longs({0})};
  TENSORLAB_MEMBERS(weight, count)
};

TEST_CASE("a moving average follows the parameters, and copies the buffers") {
  const Counted model;
  Counted average;
  average.weight.detach().zero_();
  const optim::MovingAverage moving(average, model, {.decay = 0.75});
  model.weight.detach().select(0, 0).fill_(8);
  model.count.fill_(3);
  moving.update();
  moving.update();
  CHECK_CLOSE(average.weight, {5.75, -HUGE_VAL});
  CHECK(average.count.item() == 3);
  CHECK_ERROR(optim::MovingAverage(average, model, {.decay = 2}), "MovingAverage: decay must be from 0 to 1, not 2");
}

TEST_CASE("Adam clips by one norm across dtypes and devices") {
  check_clipped_training<TwoWeights<float, test::Device, double>>();
#if defined(TENSORLAB_HAS_CUDA)
  check_clipped_training<TwoWeights<float, test::Device, float, tl::Cpu>>();
  int cards = 0;
  REQUIRE(cudaGetDeviceCount(&cards) == cudaSuccess);
  if (cards > 1) check_clipped_training<TwoWeights<float, test::Device, float, tl::Cuda<1>>>();
#endif
}

TEST_CASE("Adam steps large, permuted, unaligned, empty and tied parameters once each, and no frozen one") {
  WeightList model;
  model.emplace_back(test::sample<float>({9001}, 1));
  model.emplace_back(test::sample<float>({0}, 2));
  model.emplace_back(test::sample<float>({3, 5, 7}, 3).permute({2, 0, 1}));
  model.emplace_back(test::sample<float>({4100}, 4).slice(0, 1, 4098));
  model.emplace_back(test::sample<float>({6}, 5)).requires_grad_(false);
  model.emplace_back().tie_to(model[0]);
  // An eps this large keeps the first step's dependence on the size of the gradient.
  optim::Adam optimizer(model, {.lr = 0.5, .eps = 1});
  std::vector<test::Values> expected;
  for (unsigned i = 0; i < 5; ++i) {
    test::Values& values = expected.emplace_back(test::doubles(model[i]));
    if (!model[i].requires_grad()) continue;
    const test::Values grad = test::sample_values(model[i].numel(), 10 + i);
    give_gradient(model[i], grad);
    for (std::size_t k = 0; k < grad.size(); ++k) values[k] -= 0.5 * grad[k] / (std::abs(grad[k]) + 1);
  }
  const tl::Saved<float, test::Device> stepped("op", model[0]);
  const tl::Saved<float, test::Device> frozen("op", model[4]);
  optimizer.step();
  for (std::size_t i = 0; i < 5; ++i) CHECK_CLOSE(model[i], expected[i]);
  CHECK_THROWS_AS(*stepped, tl::Error);
  CHECK_NOTHROW(*frozen);
  CHECK(!state_of(optimizer, model).contains("4.step"));

  optimizer.zero_grad();
  give_gradient(model[4].requires_grad_(), test::Values(6, 1));
  optimizer.step();
  for (double& value : expected[4]) value -= 0.25;
  for (std::size_t i = 0; i < 5; ++i) CHECK_CLOSE(model[i], expected[i]);
}

TEST_CASE("Adam skips and counts a step whose gradient is not finite") {
  const TwoWeights<float, test::Device, double> model;
  optim::AdamW optimizer(model, {.lr = 0.1});
  model.train(optimizer, 0, 2);
  for (const double bad : {test::not_a_number, std::numeric_limits<double>::infinity()}) {
    model.set_gradients(2);
    give_gradient(model.second, {0, bad});
    optimizer.step();
  }
  model.train(optimizer, 2, 5);
  CHECK(optimizer.skipped_steps() == 2);
  CHECK(test::closeness(model.values(), from_pytorch::adamw_default, 1e-6));
}

TEST_CASE("Adam's state, copied by name, resumes training exactly") {
  const FloatWeights model;
  optim::Adam optimizer(model, {.lr = 0.1});
  model.train(optimizer, 0, 3);
  const auto saved = state_of(optimizer, model);
  CHECK(saved.size() == 7);
  CHECK(saved.at("first.step") == test::Values{3});
  CHECK(saved.at("second.step") == test::Values{2});
  CHECK(saved.at("skipped_steps") == test::Values{0});

  const FloatWeights resumed{model.first.detach().clone(), model.second.detach().clone()};
  optim::Adam fresh(resumed, {.lr = 0.1});
  auto state = fresh.state(resumed);
  tl::nn::for_each_tensor(state, [&]<class X>(const std::string& key, X& x) {
    x.copy_(test::make<tl::DtypeOf<X>>(saved.at(key), x.shape()));
  });
  model.train(optimizer, 3, 5);
  resumed.train(fresh, 3, 5);
  CHECK(resumed.values() == model.values());
  CHECK(test::error_of([&] { state_of(fresh, model); }) ==
        "Adam: the parameter first is not one that this optimizer was made with");
}

TEST_CASE("Adam on Meta counts its state's bytes") {
  using Meta = tl::Meta<test::Device>;
  const tl::nn::Parameter<float, Meta> weight{tl::empty<float, Meta>({1000})};
  const auto before = tl::memory_stats<Meta>().allocated_bytes;
  optim::Adam optimizer(weight);
  // Two moments, then the step, the learning rate and the count of skipped steps.
  CHECK(tl::memory_stats<Meta>().allocated_bytes - before == 2 * 4000 + 3 * 8);
  weight.backward(tl::empty<float, Meta>({1000}));
  optimizer.step();
}

TEST_CASE("optimizers, clipping and schedules refuse senseless options") {
  const FloatWeights model;
  const auto refusal = [&](const optim::AdamWOptions& options) {
    return test::error_of([&] { const optim::AdamW optimizer(model, options); });
  };
  CHECK(refusal({.lr = -1}) == "AdamW: lr must be finite and at least 0, not -1");
  CHECK(refusal({.betas = {0.9, 1}}) == "AdamW: each of betas must be from 0 to below 1, not 1");
  CHECK(refusal({.eps = 0}) == "AdamW: eps must be above 0, not 0");
  CHECK(refusal({.weight_decay = -1}) == "AdamW: weight_decay must be finite and at least 0, not -1");
  CHECK(refusal({.max_grad_norm = 0}) == "AdamW: max_grad_norm must be above 0, not 0");
  CHECK(test::error_of([] { const optim::Adam optimizer{WeightList()}; }) ==
        "Adam: the model has no parameters; are they in its TENSORLAB_MEMBERS?");
  CHECK(test::error_of([&] { optim::clip_grad_norm_(model, -1); }) ==
        "clip_grad_norm_: max_norm must be above 0, not -1");
  CHECK(test::error_of([&] { optim::clip_grad_value_(model, 0); }) ==
        "clip_grad_value_: clip_value must be above 0, not 0");
  CHECK(test::error_of([] { optim::OneCycle{.max_lr = 1}(0); }) == "OneCycle: total_steps must be at least 1, not 0");
  CHECK(test::error_of([] { optim::CosineDecay{.lr = 1, .total_steps = 5, .warmup_steps = 5}(0); }) ==
        "CosineDecay: warmup_steps (5) must be from 0 to below total_steps (5)");
  CHECK(test::error_of([] { optim::StepDecay{.lr = 1}(0); }) == "StepDecay: step_size must be at least 1, not 0");
  CHECK(test::error_of([] { optim::ExponentialDecay{.lr = 1, .gamma = 0.5}(-1); }) ==
        "ExponentialDecay: steps count from 0, not from -1");
}

TEST_CASE("clip_grad_norm_ and clip_grad_value_") {
  test::for_each_dtype<tl::op::ClipGradNorm>([&]<class T>() {
    const TwoWeights<T, test::Device> model;
    CHECK(optim::clip_grad_norm_(model, 1).item() == 0);
    give_gradient(model.first, {3, -4, 0});
    give_gradient(model.second, {0, 12});
    const test::Tensor<double> norm = optim::clip_grad_norm_(model, 14);
    CHECK(norm.item() == 13);
    CHECK(test::doubles(model.first.grad()) == test::Values{3, -4, 0});
    CHECK(optim::clip_grad_norm_<test::Device>(model, 6.5).item() == 13);
    const double factor = 6.5 / (13 + 1e-6);
    CHECK_CLOSE(model.first.grad(), {3 * factor, -4 * factor, 0});
    CHECK_CLOSE(model.second.grad(), {0, 12 * factor});

    give_gradient(model.second, {test::not_a_number, 0});
    optim::clip_grad_value_(model, 1.75);
    CHECK_CLOSE(model.first.grad(), {3 * factor, -1.75, 0});
    CHECK_CLOSE(model.second.grad(), {test::not_a_number, 1.75});
    CHECK(std::isnan(optim::clip_grad_norm_(model, 1).item()));
  });

  WeightList large;
  test::Values grad = test::sample_values(140000, 6);
  give_gradient(large.emplace_back(tl::zeros<float, test::Device>({140000})), grad);
  const double norm = std::sqrt(std::inner_product(grad.begin(), grad.end(), grad.begin(), 0.0));
  CHECK(optim::clip_grad_norm_(large, 1).item() == doctest::Approx(norm).epsilon(1e-6));
  for (double& value : grad) value /= norm;
  CHECK_CLOSE(large[0].grad(), grad);
}

TEST_CASE("schedules give PyTorch's learning rates, and keep their last") {
  const optim::OneCycle one_cycle{.max_lr = 0.5, .total_steps = 12};
  const optim::CosineDecay cosine{.lr = 0.5, .total_steps = 12, .warmup_steps = 3, .final_lr = 0.1};
  const optim::LinearDecay linear{.lr = 0.5, .total_steps = 12, .warmup_steps = 3, .final_lr = 0.1};
  check_schedule(one_cycle, from_pytorch::one_cycle);
  check_schedule(optim::OneCycle{.max_lr = 0.5, .total_steps = 12, .pct_start = 0.05, .final_div_factor = 2},
                 from_pytorch::one_cycle_tuned);
  check_schedule(cosine, from_pytorch::cosine);
  check_schedule(linear, from_pytorch::linear);
  check_schedule(optim::StepDecay{.lr = 0.5, .step_size = 5}, from_pytorch::stepped);
  check_schedule(optim::ExponentialDecay{.lr = 0.5, .gamma = 0.9}, from_pytorch::exponential);
  CHECK(one_cycle(99) == one_cycle(11));
  CHECK(cosine(99) == 0.1);
  CHECK(linear(99) == 0.1);
  CHECK(optim::OneCycle{.max_lr = 0.5, .total_steps = 10, .pct_start = 0.1}(0) == 0.5);
}

#if defined(TENSORLAB_HAS_CUDA)
TEST_CASE("Adam does nothing while a fault is pending") {
  const FloatWeights model;
  const test::Values before = model.values();
  optim::Adam optimizer(model);
  const tl::Padded too_long{tl::zeros<float, test::Device>({1, 2}), test::longs({3})};
  model.train(optimizer, 0, 2);
  CHECK_THROWS_AS(tl::synchronize<test::Device>(), tl::Error);
  CHECK(optimizer.skipped_steps() == 2);
  CHECK(model.values() == before);
  model.train(optimizer);
  CHECK(test::closeness(model.values(), from_pytorch::adam_default, 1e-6));
}

TEST_CASE("a captured Adam step follows set_lr, and survives an eager step of other parameters") {
  // Captured before any step, the graph uploads the table itself. After one, it only launches.
  for (const bool warm : {false, true}) {
    const FloatWeights model;
    optim::AdamW optimizer(model, clipped_options);
    if (warm) model.train(optimizer, 0, 1);
    model.set_gradients(0);
    tl::CudaMemoryPool<test::Device> pool;
    cudaStream_t stream = tl::current_stream<test::Device>();
    cudaGraph_t graph = nullptr;
    {
      const tl::CudaScope scope(pool);
      REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
      optimizer.step();
      REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    }
    std::size_t nodes = 0;
    REQUIRE(cudaGraphGetNodes(graph, nullptr, &nodes) == cudaSuccess);
    CHECK(nodes == (warm ? 4 : 5));
    cudaGraphExec_t step_again = nullptr;
    REQUIRE(cudaGraphInstantiate(&step_again, graph, 0) == cudaSuccess);
    for (int step = warm ? 1 : 0; step < 5; ++step) {
      model.set_gradients(step);
      if (step == 3) optimizer.set_lr(0.05);
      if (step == 1) {
        optimizer.step();
      } else {
        REQUIRE(cudaGraphLaunch(step_again, stream) == cudaSuccess);
      }
    }
    CHECK(test::closeness(model.values(), from_pytorch::adamw_clipped, 1e-6));
    CHECK(cudaGraphExecDestroy(step_again) == cudaSuccess);
    CHECK(cudaGraphDestroy(graph) == cudaSuccess);
  }
}
#endif
