#include <random>
#include <set>
#include <tensorlab/backend/cpu/simd.hpp>
#include <tensorlab/io/safetensors.hpp>
#include <thread>

#include "inference/support.hpp"
#include "support/against_cpu.hpp"

namespace packed_test {

namespace nn = tl::nn;
using namespace test;

/// `layer` must give the same for x before and after its weight is packed.
template <class Layer, class X>
void check_packing(Layer layer, const X& x) {
  const tl::NoGrad no_grad;
  const Values weight = doubles(layer.weight), plain = doubles(tl::detail::values_of(layer(x)));
  REQUIRE(nn::pack_weights(layer) == 1);
  CHECK_CLOSE(tl::detail::values_of(layer(x)), plain);
  CHECK(is_packed(layer.weight));
  CHECK(doubles(layer.weight) == weight);
}

TEST_CASE("a packed linear layer gives the plain one's result at any size") {
  std::mt19937 bits(1);
  for (int trial = 0; trial < 40; ++trial) {
    const std::int64_t rows = trial < 15 ? trial : bits() % 420, inputs = 1 + bits() % 600, outputs = 1 + bits() % 300;
    INFO(rows, " x ", inputs, " x ", outputs);
    const nn::LinearOptions options{trial % 2 == 0, trial % 3 == 0 ? tl::Activation::relu : tl::Activation::none};
    check_packing(nn::Linear<>(inputs, outputs, options), tl::randn({rows, inputs}));
  }
  check_packing(nn::Linear<>(1100, 530), tl::randn({650, 1100}));  // several blocks each way, with AVX-512 too
  check_packing(nn::Linear<>(256, 33), Padded<float>(tl::randn({4, 70, 3, 256}), longs({0, 70, 1, 33})));
  check_packing(nn::Linear<>(7, 5), tl::randn({7, 9}).transpose(0, 1));
}

TEST_CASE("a packed convolution gives the plain one's result for any window") {
  std::mt19937 bits(2);
  const auto draw = [&](int least, int most) -> std::int64_t { return least + bits() % (most - least + 1); };
  for (int trial = 0; trial < 40; ++trial) {
    INFO("trial ", trial);
    const std::int64_t groups = draw(1, 3), inputs = groups * draw(1, 40), outputs = groups * draw(8, 50);
    const bool causal = trial % 4 == 0;
    check_packing(
        nn::Conv1d<>(inputs, outputs, {draw(1, 5), draw(1, 3), causal ? 0 : draw(0, 6), draw(1, 2), groups, causal}),
        Padded<float>(tl::randn({3, 90, inputs}), longs({draw(0, 90), 90, draw(0, 9)})));
    const nn::Conv2dOptions planar{{draw(1, 4), 2 * draw(1, 2)},
                                   {draw(1, 2), draw(1, 3)},
                                   {draw(0, 2), draw(0, 2)},
                                   {draw(1, 2), draw(1, 2)},
                                   groups};
    check_packing(nn::Conv2d<>(inputs, outputs, planar),
                  Padded<float>(tl::randn({2, 11, 9, inputs}), longs({draw(0, 11), 11})));
  }
}

TEST_CASE("the fast form of 3 taps with stride 2 holds at every length and padding") {
  for (std::int64_t frames = 3; frames < 17; ++frames) {
    check_packing(nn::Conv1d<>(64, 19, {.kernel = 3, .stride = 2, .padding = frames % 3}),
                  Padded<float>(tl::randn({3, frames, 64}), longs({frames, 0, frames - 2})));
  }
  nn::Conv1d<> wide(550, 70, {.kernel = 3, .stride = 2, .activation = tl::Activation::relu});
  nn::pack_weights(wide);
  CHECK(wide.weight.handle()->storage->packed->layout.halves_time);
  const auto x = tl::randn({2, 700, 550});
  const auto other_stride = tl::conv1d(x, wide.weight, wide.bias);
  CHECK_CLOSE(other_stride, doubles(tl::conv1d(x, wide.weight.clone(), wide.bias)));
  check_packing(std::move(wide), x);
}

TEST_CASE("a packed model holds each weight once, and gives its plain results and gradients") {
  EveryLayer model;
  const Values plain = doubles(model.result());
  tl::sum(model(model.tokens()).values()).backward();
  const Values gradient = doubles(model.conv.weight.grad());
  nn::zero_grad(model);
  nn::requires_grad_(model, false);

  nn::Linear<> whole_panels(50, 96);
  const std::int64_t before = tl::memory_stats<tl::Cpu>().allocated_bytes;
  nn::pack_weights(whole_panels);
  CHECK(tl::memory_stats<tl::Cpu>().allocated_bytes - before < 64);
  CHECK(nn::pack_weights(model) == 13);
  CHECK_CLOSE(model.result(), plain, 10);
  nn::for_each_parameter(model, [](const std::string& key, const auto& x) {
    INFO(key);
    CHECK(is_packed(x) == (x.dim() > 1 && key.find("pos_bias") == std::string::npos));
  });

  nn::requires_grad_(model, true);
  tl::sum(model(model.tokens()).values()).backward();
  CHECK_CLOSE(model.conv.weight.grad(), gradient, 10);
}

TEST_CASE("a packed weight is never stale") {
  const TemporaryFolder folder;
  tl::io::save(EveryLayer(), folder / "other");
  const std::vector<std::function<void(EveryLayer&)>> changes{
      [](EveryLayer& model) {
        tl::optim::Sgd optimizer(model, {.lr = 0.01});
        tl::sum(model(model.tokens()).values()).backward();
        optimizer.step();
      },
      [&](EveryLayer& model) { tl::io::load(model, folder / "other"); },
      [](EveryLayer& model) { model.attention.linear_pos->weight.data()[5] += 3; },
      [](EveryLayer& model) {
        const tl::NoGrad no_grad;
        model.lstm.weights[1].weight_hh.select(0, 2).fill_(1);
      },
      [](EveryLayer& model) { model.conv.weight = model.conv.weight * 2; },
      [](EveryLayer& model) { model.up.weight = nn::Parameter<>(tl::ones({64, 24})); }};
  for (std::size_t i = 0; i < changes.size(); ++i) {
    INFO("change ", i);
    EveryLayer plain;
    EveryLayer packed = nn::clone(plain);
    REQUIRE(nn::pack_weights(packed) == 13);
    const Tensor<float> before = packed.result();
    changes[i](plain);
    changes[i](packed);
    CHECK(relative_distance(packed.result(), before) > 1e-4);
    CHECK(relative_distance(packed.result(), plain.result()) < 1e-5);
    nn::pack_weights(packed);
    CHECK(relative_distance(packed.result(), plain.result()) < 1e-5);
  }
}

TEST_CASE("saving and loading leave a weight packed, and the file is that of the plain model") {
  const TemporaryFolder folder;
  EveryLayer model;
  tl::io::save(model, folder / "plain");
  nn::pack_weights(model);
  tl::io::save(model, folder / "packed");
  CHECK(is_packed(model.conv.weight));
  CHECK(tl::io::read_file(folder / "packed") == tl::io::read_file(folder / "plain"));

  const EveryLayer loaded = nn::with_deferred_init([&] {
    EveryLayer made;
    nn::pack_weights(made);
    tl::io::load(made, folder / "plain");
    return made;
  });
  CHECK(is_packed(loaded.image.weight));
  CHECK(doubles(loaded.result()) == doubles(model.result()));
}

TEST_CASE("a weight that is packed or quantised before it is drawn gets its initial values") {
  for (const bool quantizes : {false, true}) {
    for (const bool redraws_a_row : {false, true}) {
      const auto make = [=] {
        tl::manual_seed(3);
        nn::Linear<> made(20, 30);
        if (redraws_a_row) nn::init::normal_(made.weight.select(0, 1));
        (void)(quantizes ? nn::quantize(made) : nn::pack_weights(made));
        return made;
      };
      const nn::Linear<> deferred = nn::with_deferred_init(make);
      CHECK(values_in(deferred.weight) == values_in(make().weight));
      CHECK(nn::is_quantized(deferred.weight) == quantizes);
    }
  }
}

TEST_CASE("a weight that half holds exactly takes half the memory, and gives the same bits") {
  const TemporaryFolder folder;
  const tl::NoGrad no_grad;
  nn::Linear<> layer(300, 64), other(300, 64);
  layer.weight = tl::cast<float>(tl::cast<tl::half>(layer.weight * 1e-3));
  nn::copy_state(other, layer);
  other.weight[{63, 299}] = 1.0001;
  tl::io::save(other, folder / "other");
  const Values weight = doubles(layer.weight), other_weight = doubles(other.weight);
  const std::int64_t before = tl::memory_stats<tl::Cpu>().allocated_bytes;
  nn::pack_weights(layer);
  if (tl::detail::cpu::converts_half) CHECK(before - tl::memory_stats<tl::Cpu>().allocated_bytes == 2 * 300 * 64);
  CHECK(values_in(layer.weight) == weight);
  nn::pack_weights(other);
  for (const std::int64_t rows : {1, 7, 100}) {
    const auto x = tl::randn({rows, 300});
    CHECK(doubles(layer(x).slice(1, 0, 63)) == doubles(other(x).slice(1, 0, 63)));
  }
  // Only the last rows of this file need float.
  tl::io::load(layer, folder / "other");
  CHECK(values_in(layer.weight) == other_weight);
}

TEST_CASE("memory that others can see is not packed, and neither is another dtype") {
  std::vector<float> own(12, 1);
  nn::Linear<> shared(3, 4);
  shared.weight = nn::Parameter<>(tl::from_blob(own.data(), {4, 3}));
  CHECK(nn::pack_weights(shared) == 0);
  nn::Linear<double> precise(3, 4);
  CHECK(nn::pack_weights(precise) == 0);
}

TEST_CASE("cached positions serve every shorter length") {
  nn::MultiheadAttention<> plain(32, 2, {.positions = nn::Positions::relative});
  auto packed = nn::clone(plain, {32, 2, {.positions = nn::Positions::relative}});
  nn::pack_weights(packed);
  const tl::NoGrad no_grad;
  for (const auto& [frames, products] :
       {std::pair(9, 3), {9, 2}, {4, 2}, {1, 2}, {12, 3}, {9, 2}, {600, 3}, {600, 3}}) {
    INFO(frames, " frames");
    const auto x = tl::randn({2, frames, 32});
    Tensor<float> y;
    CHECK(launches_of("Linear", [&] { y = packed(x); }) == products);
    CHECK_CLOSE(y, doubles(plain(x)));
  }
}

TEST_CASE("threads may run a packed model while another reads its weights") {
  EveryLayer model;
  const Values expected = doubles(model.result());
  nn::pack_weights(model);
  std::vector<Tensor<float>> results(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Tensor<float>& result : results) threads.emplace_back([&] { result = model.result(); });
    nn::for_each_parameter(model, [](const std::string& /*key*/, const auto& x) { (void)x.to_vector(); });
  }
  for (const Tensor<float>& result : results) CHECK_CLOSE(result, expected, 10);
}

template <class Layer>
void check_fusions(Layer layer, const Padded<float>& x, const char* op) {
  const tl::NoGrad no_grad;
  const nn::LayerNorm<> norm(layer.weight.size(0));
  const Padded<float> y = layer(x), residual = tl::randn_like(y);
  const std::vector<std::pair<std::function<Padded<float>()>, Padded<float>>> cases{
      {[&] { return nn::fused_gelu(layer, x); }, tl::gelu(y)},
      {[&] { return nn::fused_silu(layer, x); }, tl::silu(y)},
      {[&] { return nn::fused_glu(layer, x); }, tl::glu(y)},
      {[&] { return nn::fused_add(residual, layer, x, 0, 0.25); }, residual + 0.25 * y},
      {[&] { return nn::fused_add_norm(norm, residual, layer, x).normalised; }, norm(residual + y)}};
  for (const bool is_one_pass : {false, true}) {
    if (is_one_pass) nn::pack_weights(layer);
    for (const auto& [fused, expected] : cases) {
      tl::Profiler profiler;
      const Padded<float> actual = fused();
      const auto events = profiler.stop().events;
      const auto is_separate = [](const auto& event) {
        return std::set<std::string>{"Gelu", "Silu", "Glu", "Add"}.contains(event.name);
      };
      CHECK(std::ranges::count(events, op, &tl::Profile::Event::name) == 1);
      CHECK(std::ranges::none_of(events, is_separate) == is_one_pass);
      CHECK_CLOSE(actual.values(), doubles(expected.values()), 4);
      CHECK(doubles(actual.lengths()) == doubles(expected.lengths()));
    }
  }
}

TEST_CASE("an activation or a residual joins a packed layer's pass") {
  const Padded<float> x(tl::randn({2, 31, 24}), longs({31, 17}));
  check_fusions(nn::Linear<>(24, 2 * 139), x, "Linear");
  check_fusions(nn::Conv1d<>(24, 2 * 21, {.kernel = 4, .stride = 2, .padding = 1}), x, "Conv");
}

TEST_CASE("fusion leaves hooks and gradients as they are") {
  nn::Linear<> layer(8, 6);
  const auto x = tl::randn({5, 8});
  tl::sum(tl::gelu(layer(x))).backward();
  const Values gradient = doubles(layer.weight.grad());
  nn::zero_grad(layer);
  nn::pack_weights(layer);
  tl::sum(nn::fused_gelu(layer, x)).backward();
  CHECK_CLOSE(layer.weight.grad(), gradient);

  const tl::NoGrad no_grad;
  const Values expected = doubles(tl::silu(layer(x) + 1));
  const auto hook =
      nn::register_forward_hook(layer, [](const Tensor<float>& /*x*/, const Tensor<float>& y) { return y + 1; });
  CHECK_CLOSE(nn::fused_silu(layer, x), expected);
}

}  // namespace packed_test
