#include <tensorlab/nn/hooks.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/tensors.hpp"

namespace hooks_test {

namespace nn = tl::nn;
using namespace test;
using X = Tensor<float>;
using Linear = nn::Linear<float, Device>;

/// [1] -> [1]: 2 x + 1
Linear doubling() {
  Linear layer(1, 1);
  nn::init::constant_(layer.weight, 2);
  nn::init::ones_(layer.bias);
  return layer;
}

X number(double value) { return make<float>({value}, {1}); }

struct Block {
  Linear linear = doubling();
  double gain = 3;
  TENSORLAB_MEMBERS(linear)
  X operator()(const X& x, double shift = 0) const { return linear(x) * gain + shift; }
};

struct Model {
  Block plain;
  std::vector<nn::Hooked<Block>> blocks = std::vector<nn::Hooked<Block>>(2);
  TENSORLAB_MEMBERS(plain, blocks)
  X operator()(const X& x) const { return blocks[1](blocks[0](plain(x)), 0.5); }
};

TEST_CASE("forward hooks read and replace values in order, until they are removed") {
  Linear layer = doubling();
  Values seen;
  const auto tenfold = nn::register_forward_hook(layer, [](const auto& y) { return y * 10; });
  nn::register_forward_hook(layer, [&](const X& x, const X& y) { seen = {x.item(), y.item()}; });
  const auto shift = nn::register_forward_pre_hook(layer, [](const X& x) { return x + 1; });
  nn::register_forward_hook(layer, [](const X& /*y*/) { return X(); });
  const Linear moved = std::move(layer);
  const X x = number(3);
  CHECK(moved(x).item() == 90);
  CHECK(seen == Values{4, 90});
  CHECK(x.item() == 3);
  tenfold.remove();
  shift.remove();
  CHECK(moved(x).item() == 7);
  CHECK(seen == Values{3, 7});
}

TEST_CASE("a hook may remove itself and register another") {
  Linear layer = doubling();
  tl::HookHandle once;
  once = nn::register_forward_hook(layer, [&](const X& y) {
    once.remove();
    nn::register_forward_hook(layer, [](const X& later) { return -later; });
    return y * 10;
  });
  CHECK(layer(number(1)).item() == 30);
  CHECK(layer(number(1)).item() == -3);
}

TEST_CASE("a hook that cannot be called is an error") {
  Linear layer = doubling();
  const Padded<float> batch(sample<float>({2, 3, 1}, 1), longs({3, 1}));
  const auto handle = nn::register_forward_hook(layer, [](const X& /*y*/) {});
  CHECK(error_of([&] { (void)layer(batch); })
            .starts_with("register_forward_hook: the hook on Linear does not take the layer's output, which is a "
                         "tensorlab::Padded<float"));
  handle.remove();
  nn::register_forward_pre_hook(layer, [](const Padded<float>& /*x*/) {});
  CHECK(error_of([&] { (void)layer(number(1)); }).find("the layer's input") != std::string::npos);

  Model model;
  const auto hook = [](const X& /*y*/) {};
  CHECK_ERROR(nn::register_forward_hook(model, "blocks.2", hook),
              "register_forward_hook: the model has no layer 'blocks.2'");
  CHECK_ERROR(nn::register_forward_hook(model, "plain", hook),
              "register_forward_hook: 'plain' is a Block, which runs no hooks; a module does if it is an nn::Hooked");
}

TEST_CASE("modules of your own take hooks, under the same keys, and a clone has them too") {
  Model model;
  model.blocks[0].gain = 1;
  Values seen;
  const auto note = [&](const X& y) { seen.push_back(y.item()); };
  nn::register_forward_hook(model, "plain.linear", note);
  nn::register_forward_hook(model, "blocks.0", note);
  nn::register_forward_hook(model.blocks[1], note);
  (void)model(number(0));
  CHECK(seen == Values{1, 7, 45.5});

  seen.clear();
  Model copy = nn::clone(model);
  (void)copy(number(0));
  CHECK(seen == Values{1, 7, 45.5});
  nn::register_forward_hook(copy.blocks[1], [](const X& y) { return y * 0; });
  CHECK(model(number(0)).item() == 45.5);
  CHECK(tl::detail::tensor_entries(model).contains("blocks.1.linear.weight"));
}

TEST_CASE("each kind of layer calls its hooks") {
  const Padded<float> x(sample<float>({2, 4, 2}, 1), longs({4, 2}));
  const auto check = [&](auto layer, const auto& input) {
    const Values plain = doubles(-layer(input).values());
    int calls = 0;
    nn::register_forward_hook(layer, [&](const Padded<float>& y) { return ++calls, -y; });
    CHECK(doubles(layer(input).values()) == plain);
    CHECK(calls == 1);
  };
  check(nn::Conv1d<float, Device>(2, 2, {.kernel = 2}), x);
  check(nn::Conv2d<float, Device>(1, 2, {.kernel = 2}), x.unsqueeze(3));
  check(nn::ConvTranspose1d<float, Device>(2, 2, {.kernel = 2}), x);
  check(nn::ConvTranspose2d<float, Device>(1, 2, {.kernel = 2}), x.unsqueeze(3));
  check(nn::LayerNorm<float, Device>(2), x);
  check(nn::RmsNorm<float, Device>(2), x);
  check(nn::GroupNorm<float, Device>(1, 2), x);
  check(nn::BatchNorm<float, Device>(2), x);
  check(nn::Gru<float, Device>(2, 2), x);
  check(nn::Sequential<Linear, nn::Relu>({2, 2}, {}), x);
  check(nn::Conv3d<float, Device>(1, 2, {.kernel = 1}), x.reshape({2, 4, 2, 1, 1}));
  check(nn::MultiheadAttention<float, Device>(2, 1), x);
  check(nn::GroupedQueryAttention<float, Device>(2, 1), x);
  const nn::TransformerOptions small{.dim_feedforward = 2, .dropout = 0};
  check(nn::TransformerEncoderLayer<float, Device>(2, 1, small), x);
  check(nn::TransformerEncoder<float, Device>({2, 1, small}, 1), x);
  check(nn::Gelu(), x);
  check(nn::Hooked<nn::Dropout>({.p = 0}), x);

  nn::Embedding<float, Device> embedding(3, 2);
  nn::register_forward_pre_hook(embedding, [](const auto& indices) { return indices * 0; });
  CHECK(doubles(embedding(longs({2}))) == doubles(embedding.weight.select(0, 0)));

  nn::Gru<float, Device> gru(2, 2);
  nn::register_forward_hook(gru, [](const auto& /*x*/, const auto& y) { return y * 0; });
  CHECK(doubles(gru(x, {}).output.values()) == Values(16, 0));
}

TEST_CASE("backward hooks see the gradients of each call, and may replace them") {
  Linear layer = doubling();
  Values seen;
  const auto first = nn::register_full_backward_hook(
      layer, [](const auto& grad_x, const auto& /*grad_y*/) { return grad_x.defined() ? grad_x + 1 : grad_x; });
  nn::register_full_backward_hook(layer, [&](const X& grad_x, const X& grad_y) {
    seen.insert(seen.end(), {grad_x.defined() ? grad_x.item() : -1, grad_y.item()});
  });
  const X x = number(1).requires_grad_();
  (layer(layer(x)) * 5 + x).backward();
  CHECK(seen == Values{11, 5, 23, 11});
  CHECK(x.grad().item() == 24);

  seen.clear();
  nn::zero_grad(layer);
  first.remove();
  const auto tenfold = nn::register_full_backward_pre_hook(layer, [](const X& grad_y) { return grad_y * 10; });
  layer(number(3)).backward();
  CHECK(seen == Values{-1, 10});
  CHECK(layer.weight.grad().item() == 30);

  seen.clear();
  const X y = nn::checkpoint(layer, x);
  tenfold.remove();
  y.backward();
  CHECK(seen == Values{2, 1});
}

TEST_CASE("a backward hook on a Padded gets Padded gradients") {
  Linear layer = doubling();
  Values seen;
  nn::register_full_backward_hook(layer, [&](const Padded<float>& grad_x, const Padded<float>& grad_y) {
    seen = doubles(grad_y.values());
    return grad_x + 1;
  });
  const X x = sample<float>({2, 2, 1}, 1).requires_grad_();
  tl::sum(layer(Padded<float>(x, longs({2, 1}))).values()).backward();
  CHECK(seen == Values{1, 1, 1, 0});
  CHECK(doubles(x.grad()) == Values{3, 3, 3, 0});
}

TEST_CASE("a graphed step calls a hook every time, even one that is newer than its graph") {
  Linear layer = doubling();
  std::string refusal;
  auto step = tl::train::graphed<Device>(
      [&](const X& x) {
        const tl::NoGrad no_grad;
        return layer(x);
      },
      {.on_refusal = [&](const std::string& cause) { refusal = cause; }});
  for (int i = 0; i < 3; ++i) CHECK(step(number(1)).item() == 3);
  CHECK(step.graph_count() == (tl::detail::has_graphs<Device> && tl::detail::caching_enabled() ? 1 : 0));
  int calls = 0;
  nn::register_forward_hook(layer, [&](const X& y) { return y * ++calls; });
  for (int i = 1; i <= 4; ++i) CHECK(step(number(1)).item() == 3 * i);
  CHECK((refusal.find("would not be called by a replay") != std::string::npos) ==
        (tl::detail::has_graphs<Device> && tl::detail::caching_enabled()));
}

TEST_CASE("a graphed step calls the hook of a parameter too") {
  const Linear layer = doubling();
  auto step = tl::train::graphed<Device>(
      [&](const X& x) {
        nn::zero_grad(layer);
        tl::sum(layer(x)).backward();
        return layer.bias.grad().clone();
      },
      {.on_refusal = [](const std::string& /*cause*/) {}});
  for (int i = 0; i < 4; ++i) CHECK(step(number(1)).item() == 1);
  CHECK(step.graph_count() == (tl::detail::has_graphs<Device> && tl::detail::caching_enabled() ? 1 : 0));
  layer.bias.register_hook([calls = 0](const X& gradient) mutable { return gradient * ++calls; });
  for (int i = 1; i <= 4; ++i) CHECK(step(number(1)).item() == i);
}

}  // namespace hooks_test
