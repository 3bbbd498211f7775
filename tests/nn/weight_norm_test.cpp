#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/nn/conv_transpose.hpp>
#include <tensorlab/nn/linear.hpp>
#include <tensorlab/nn/spectral_norm.hpp>
#include <tensorlab/nn/state.hpp>
#include <tensorlab/nn/summary.hpp>
#include <tensorlab/nn/weight_norm.hpp>
#include <tensorlab/optim/moving_average.hpp>
#include <tensorlab/optim/sgd.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/files.hpp"
#include "support/reference.hpp"

namespace weight_norm_test {

namespace nn = tl::nn;
using namespace test;
using Linear = nn::Linear<float, Device>;
using Conv = nn::Conv1d<float, Device>;

template <class Module>
std::string keys_of(const Module& module) {
  std::string keys;
  nn::for_each_tensor(module, [&](const std::string& key, const auto& /*tensor*/) { keys += key + ' '; });
  return keys;
}

template <class P = float, class Module>
Tensor<P> tensor_of(const Module& module, const std::string& key) {
  return Tensor<P>(tl::detail::tensor_entries(module).at(key).tensor);
}

template <class T, class Layer>
void check_both_norms(const std::string& name, Layer (*make)()) {
  // The weight, the result and the gradient of each are rounded.
  CHECK_AS_PYTORCH_WITHIN(2, "weight_norm_" + name, c.loaded(nn::weight_norm(make(), {c.get("axis")}))(c[0]));
  const auto twice = [&](reference::Case<T>& c) {
    Layer layer = c.loaded(nn::spectral_norm(make(), {.n_power_iterations = c.get("iterations")}));
    tensor_of<tl::Precise<T>>(layer, "weight_u").copy_(c.precise(1).detach());
    tensor_of<tl::Precise<T>>(layer, "weight_v").copy_(c.precise(2).detach());
    layer.training = c.get("training") != 0;
    const Tensor<T> x = c[0], first = layer(x);
    return first + layer(x);
  };
  CHECK_AS_PYTORCH_WITHIN(3, "spectral_norm_" + name, twice(c));
}

TEST_CASE("weight norm and spectral norm agree with PyTorch") {
  for_each_float([]<class T>() { check_both_norms<T>("Linear", +[] { return nn::Linear<T, Device>(3, 2); }); });
  using T = double;
  check_both_norms<T>("Conv1d", +[] { return nn::Conv1d<T, Device>(4, 2, {.kernel = 3, .padding = 1, .groups = 2}); });
  check_both_norms<T>("Conv2d", +[] { return nn::Conv2d<T, Device>(2, 3, {.kernel = {3, 2}, .padding = 1}); });
  check_both_norms<T>("ConvTranspose1d", +[] { return nn::ConvTranspose1d<T, Device>(3, 2, {3, 2}); });
  check_both_norms<T>("ConvTranspose2d", +[] { return nn::ConvTranspose2d<T, Device>(2, 3, {{1, 2}, 2}); });
}

TEST_CASE("weight norm starts from the layer's weight, and its removal keeps the results and the layout") {
  tl::set_allow_tf32(false);
  Conv conv(4, 3, {.kernel = 2});
  const Padded<float> x(sample<float>({2, 5, 4}, 1), longs({5, 3}));
  const Values before = doubles(conv(x).values());
  const tl::Shape strides = conv.weight.strides();

  nn::weight_norm(conv);
  CHECK(keys_of(conv) == "bias weight_g weight_v ");
  CHECK(!conv.weight.defined());
  CHECK_CLOSE(conv(x).values(), before);
  CHECK_ERROR(nn::spectral_norm(conv), "spectral_norm: the layer already has weight_norm, and cannot take another");
  CHECK_ERROR(nn::remove_spectral_norm(conv), "remove_spectral_norm: the layer has no spectral norm");

  nn::init::constant_(tensor_of(conv, "weight_g"), 2);
  const Values scaled = doubles(conv(x).values());
  nn::remove_weight_norm(conv);
  CHECK(keys_of(conv) == "weight bias ");
  CHECK(conv.weight.strides() == strides);
  CHECK(conv.weight.requires_grad());
  CHECK_CLOSE(tl::sum(conv.weight * conv.weight, {1, 2}), Values(3, 4));
  CHECK_CLOSE(conv(x).values(), scaled);
  CHECK_ERROR(nn::remove_weight_norm(conv), "remove_weight_norm: the layer has no weight norm");
  CHECK(error_of([&] { nn::weight_norm(conv, {.axis = 3}); }).starts_with("weight_norm: "));
  CHECK(error_of([&] { nn::spectral_norm(conv, {.n_power_iterations = 0}); }).starts_with("spectral_norm: n_power"));

  nn::weight_norm(conv).weight = sample<float>({3, 4, 2}, 2);
  CHECK(error_of([&] { (void)conv(x); }).starts_with("weight_norm: the layer's `weight` was assigned"));
}

TEST_CASE("spectral norm finds the largest singular value, in training mode only") {
  Linear layer(2, 2);
  layer.weight = make<float>({0, 4, 1, 0}, {2, 2});
  nn::spectral_norm(layer, {.n_power_iterations = 8});
  CHECK(keys_of(layer) == "bias weight_orig weight_u weight_v ");
  const Values start = doubles(tensor_of(layer, "weight_u"));
  nn::set_training(layer, false);
  (void)layer(sample<float>({1, 2}, 1));
  CHECK(doubles(tensor_of(layer, "weight_u")) == start);

  nn::set_training(layer, true);
  (void)layer(sample<float>({1, 2}, 1));
  nn::remove_spectral_norm(layer);
  CHECK_CLOSE(layer.weight, Values{0, 1, 0.25, 0});
}

TEST_CASE("a checkpoint iterates once for each call, and computes each again with the vectors that it had") {
  const Linear plain = nn::spectral_norm(Linear(5, 4));
  const Linear checkpointed = nn::clone(plain, {5, 4});
  const auto real = sample<float>({3, 5}, 1), fake = sample<float>({3, 5}, 2);
  const auto first = plain(real);
  tl::sum(first * plain(fake)).backward();

  const auto again = nn::checkpoint(checkpointed, real);
  const auto nested = nn::checkpoint([&](const Tensor<float>& x) { return nn::checkpoint(checkpointed, x); }, fake);
  tl::sum(again * nested).backward();
  CHECK(doubles(tensor_of(checkpointed, "weight_u")) == doubles(tensor_of(plain, "weight_u")));
  CHECK_CLOSE(tensor_of(checkpointed, "weight_orig").grad(), doubles(tensor_of(plain, "weight_orig").grad()));
}

TEST_CASE("both norms can be captured as a graph, and each replay iterates") {
  const Linear first = nn::weight_norm(Linear(3, 5)), second = nn::spectral_norm(Linear(5, 4));
  const Linear eager = nn::clone(second, {5, 4});
  auto step = tl::train::graphed<Device>([&](const Tensor<float>& x) { return second(first(x)).detach(); });
  const auto x = sample<float>({2, 3}, 1);
  for (int i = 0; i < 4; ++i) CHECK(doubles(step(x)) == doubles(eager(first(x))));
  CHECK(step.graph_count() == (tl::detail::has_graphs<Device> && tl::detail::caching_enabled() ? 1 : 0));
}

TEST_CASE("clone, summary, ties and frozen weights go with a norm") {
  Linear layer(3, 2), twin(3, 2);
  twin.weight.tie_to(layer.weight);
  nn::requires_grad_(layer, false);
  nn::weight_norm(layer);
  CHECK(tensor_of(layer, "weight_v").handle() == twin.weight.handle());
  CHECK(!tensor_of(layer, "weight_g").requires_grad());

  const auto x = sample<float>({4, 3}, 1);
  const Values expected = doubles(layer(x));
  const Linear copy = nn::clone(layer, {3, 2});
  nn::init::zeros_(tensor_of(layer, "weight_g"));
  CHECK(doubles(copy(x)) == expected);
  CHECK(keys_of(nn::clone(twin, nn::spectral_norm(Linear(3, 2)))) == "weight bias ");
  CHECK_ERROR(nn::copy_state(twin, layer), "copy_state: the source has no 'weight'");

  nn::spectral_norm(twin);
  for (const auto& [summary, parameters] : {std::pair(nn::summary(layer, x), 10), {nn::summary(twin, x), 8}}) {
    REQUIRE(summary.layers.size() == 1);
    CHECK(summary.layers[0].type == "Linear");
    CHECK(summary.layers[0].parameters == parameters);
  }
}

TEST_CASE("whoever holds a layer's parameters from before a change says so") {
  Linear layer(3, 2), average(3, 2);
  tl::optim::Sgd before(layer, {.lr = 0.1});
  const tl::optim::MovingAverage averaging(average, layer);
  nn::weight_norm(layer);
  tl::optim::Sgd after(layer, {.lr = 0.1});
  tl::sum(layer(sample<float>({4, 3}, 1))).backward();
  CHECK_ERROR(before.step(),
              "Sgd: the layer of the parameter [2, 3] has got or lost an adapter or a weight's norm since this was "
              "made; make a new Sgd");
  CHECK(error_of([&] { averaging.update(); }).ends_with("make a new MovingAverage"));
  const Values lengths = doubles(tensor_of(layer, "weight_g"));
  after.step();
  CHECK(doubles(tensor_of(layer, "weight_g")) != lengths);
  nn::remove_weight_norm(layer);
  CHECK(error_of([&] { after.step(); }).ends_with("make a new Sgd"));
}

TEST_CASE("both of PyTorch's sets of keys load") {
  const TemporaryFolder folder;
  const auto x = sample<float>({4, 3}, 1);
  const Linear modern = nn::weight_norm(Linear(3, 2), {.parametrization_keys = true});
  CHECK(keys_of(modern) == "bias parametrizations.weight.original0 parametrizations.weight.original1 ");
  tl::io::save(modern, folder / "modern");
  Linear older = nn::weight_norm(Linear(3, 2));
  tl::io::load(older, folder / "modern");
  CHECK(doubles(older(x)) == doubles(modern(x)));

  const Linear saved = nn::spectral_norm(Linear(3, 2));
  tl::io::SafetensorsWriter writer;
  writer.add("bias", saved.bias);
  writer.add("parametrizations.weight.original", tensor_of(saved, "weight_orig"));
  writer.add("parametrizations.weight.0._u", tensor_of(saved, "weight_u"));
  writer.add("parametrizations.weight.0._v", tensor_of(saved, "weight_v"));
  writer.write(folder / "spectral");
  Linear loaded = nn::spectral_norm(Linear(3, 2));
  tl::io::load(loaded, folder / "spectral");
  CHECK(doubles(loaded(x)) == doubles(saved(x)));
}

struct Forgetful {
  Linear listed{3, 3};
  Linear forgotten = nn::weight_norm(Linear(3, 3, {.bias = false}));
  TENSORLAB_MEMBERS(listed)
  explicit Forgetful(int /*hides_the_members*/) {}
};

TEST_CASE("a layer that is left out of the list is refused, even if a norm holds all its parameters") {
  const Forgetful model(0);
  const auto train = [&] {
    nn::zero_grad(model);
    tl::sum(model.forgotten(model.listed(sample<float>({2, 3}, 1)))).backward();
  };
  CHECK(error_of(train).find("TENSORLAB_MEMBERS") != std::string::npos);
}

}  // namespace weight_norm_test
