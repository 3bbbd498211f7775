#include <random>
#include <tensorlab/io/lora.hpp>

#include "inference/support.hpp"

namespace quantize_test {

namespace nn = tl::nn;
using namespace test;

/// Both sides round to steps of about a 26th of their spread, which is 1.1% of noise each.
constexpr double one_layer = 0.02;

template <class Layer>
void check_quantizing(Layer layer, const Padded<float>& x) {
  const tl::NoGrad no_grad;
  const Padded<float> plain = layer(x);
  REQUIRE(nn::quantize(layer) == 1);
  const Padded<float> rounded = layer(x);
  CHECK(relative_distance(rounded.values(), plain.values()) < one_layer);
  CHECK(relative_distance(rounded.values(), plain.values()) > 1e-4);
  CHECK(doubles(rounded.lengths()) == doubles(plain.lengths()));
  CHECK(is_packed(layer.weight));
}

TEST_CASE("quantised layers are near their float results at any size") {
  std::mt19937 bits(1);
  const auto draw = [&](int least, int most) -> std::int64_t { return least + bits() % (most - least + 1); };
  for (int trial = 0; trial < 20; ++trial) {
    INFO("trial ", trial);
    const std::int64_t groups = draw(1, 3), inputs = groups * draw(16, 150), outputs = groups * draw(8, 70);
    const Padded<float> x(tl::randn({3, 60, inputs}), longs({draw(0, 60), 60, 0}));
    check_quantizing(nn::Linear<>(inputs, outputs), x);
    check_quantizing(nn::Conv1d<>(inputs, outputs, {draw(1, 5), draw(1, 3), draw(0, 6), draw(1, 2), groups}), x);
    check_quantizing(
        nn::Conv2d<>(inputs, outputs, {{draw(1, 3), 2}, {draw(1, 2), draw(1, 2)}, {draw(0, 2), draw(0, 2)}, 1, groups}),
        Padded<float>(tl::randn({2, 9, 5, inputs}), longs({4, 9})));
  }
  // Several blocks each way, with AVX-512 too.
  check_quantizing(nn::Linear<>(2100, 530), Padded<float>(tl::randn({2, 330, 2100}), longs({330, 320})));
}

TEST_CASE("an utterance gives the same bits alone and in a batch, and an outlier or NaN stays in its frame") {
  nn::Linear<> layer(256, 50);
  const tl::NoGrad no_grad;
  const auto x = tl::randn({40, 256});
  const auto plain = layer(x);
  nn::quantize(layer);
  const auto whole = layer(x);
  for (const std::int64_t rows : {1, 5, 13})
    CHECK(doubles(layer(x.slice(0, 3, 3 + rows))) == doubles(whole.slice(0, 3, 3 + rows)));

  x[{0, 7}] = not_a_number;
  x[{1, 200}] = -HUGE_VAL;
  x[{2, 9}] = 1e30;
  x[3] = 0;
  const auto y = layer(x);
  CHECK(tl::all(tl::isnan(y.slice(0, 0, 2))).item());
  CHECK(tl::all(tl::isfinite(y.select(0, 2))).item());
  CHECK(doubles(y.select(0, 3)) == doubles(layer.bias));
  CHECK(doubles(y.slice(0, 4)) == doubles(whole.slice(0, 4)));
  CHECK(relative_distance(whole, plain) < one_layer);
}

TEST_CASE("each output channel has a scale of its own") {
  nn::Linear<> layer(64, 8, {.bias = false});
  const tl::NoGrad no_grad;
  layer.weight = layer.weight * tl::tensor<float>({1e-20F, 1e-6F, 1, 1e6F, 1e20F, 1, 1, 0}).unsqueeze(1);
  const auto x = tl::randn({300, 64}), plain = layer(x);
  nn::quantize(layer);
  const auto y = layer(x);
  for (int j = 0; j < 7; ++j) CHECK(relative_distance(y.select(1, j), plain.select(1, j)) < one_layer);
  CHECK(doubles(y.select(1, 7)) == Values(300, 0));
}

TEST_CASE("a quantised model takes a quarter of the memory, and a predicate chooses its layers") {
  nn::Linear<> large(512, 512);
  const std::int64_t before = tl::memory_stats<tl::Cpu>().allocated_bytes;
  nn::quantize(large);
  CHECK(before - tl::memory_stats<tl::Cpu>().allocated_bytes == 3 * 512 * 512);

  EveryLayer model;
  const Tensor<float> plain = model.result();
  CHECK(nn::quantize(model, [](const std::string& key) { return key != "conv" && key != "head"; }) == 11);
  CHECK(nn::is_quantized(model.attention.in_proj_weight));
  CHECK(!model.attention.in_proj_weight.requires_grad());
  CHECK(!nn::is_quantized(model.conv.weight));
  CHECK(model.conv.weight.requires_grad());
  CHECK(!nn::is_quantized(model.embedding.weight));
  CHECK(nn::quantize(model) == 13);
  CHECK(relative_distance(model.result(), plain) < 2 * one_layer);
  CHECK(is_packed(model.embedding.weight));
  CHECK(is_packed(model.lstm.weights[0].weight_hh));
  CHECK_THROWS_SAYING(tl::Error, nn::quantize(model, [](const std::string& /*key*/) { return false; }),
                      "the model's keys are like 'embedding'");
  CHECK_THROWS_SAYING(tl::Error, model.embedding(longs({40})), "index 40 is out of range");
}

TEST_CASE("a quantised weight stays so when it is read, and follows when it is written to") {
  nn::Linear<> layer(32, 40, {.bias = false});
  nn::quantize(layer);
  const auto x = tl::randn({6, 32});
  const Values before = doubles(layer(x)), weight = values_in(layer.weight);
  CHECK(layer.weight.at({1, 2}) == weight[34]);
  CHECK(doubles(layer(x)) == before);

  layer.weight.select(0, 35).zero_();
  CHECK(doubles(layer(x).select(1, 35)) == Values(6, 0));
  layer.weight.data()[35 * 32] = 2;
  CHECK(relative_distance(layer(x).select(1, 35), 2 * x.select(1, 0)) < one_layer);
  CHECK(nn::is_quantized(layer.weight));

  for (const float value : {std::nanf(""), 0.0F}) {
    layer.weight.data()[0] = value;
    CHECK(tl::detail::packed_weight_of(layer.weight.handle()->storage)->is_finite == (value == 0));
  }
}

TEST_CASE("a quantised weight that is unfrozen becomes float, so a checkpoint keeps its small steps") {
  const TemporaryFolder folder;
  nn::Linear<> layer(32, 40, {.bias = false});
  nn::quantize(layer);
  const Values rounded = values_in(layer.weight);
  nn::requires_grad_(layer);
  CHECK(!nn::is_quantized(layer.weight));
  CHECK(doubles(layer.weight) == rounded);

  tl::sum(layer(tl::ones({32}))).backward();
  tl::optim::Sgd(layer, {.lr = 1e-5}).step();
  tl::io::save(layer, folder / "weights");
  CHECK(doubles(layer.weight) != rounded);
  CHECK(doubles(tl::io::SafetensorsReader(folder / "weights").get("weight")) == doubles(layer.weight));
}

TEST_CASE("a backward pass does not count as a write to the quantised weights") {
  EveryLayer model;
  nn::quantize(model, [](const std::string& key) { return key != "embedding"; });
  tl::sum(model(EveryLayer::tokens()).values()).backward();
  REQUIRE(model.embedding.weight.grad().defined());
  nn::for_each_parameter(model, [](const std::string& key, const auto& parameter) {
    INFO(key);
    CHECK(!parameter.handle()->storage->may_differ_from_packed);
  });
}

TEST_CASE("an adapter folder holds a quantised layer in float") {
  const TemporaryFolder folder;
  EveryLayer model;
  nn::quantize(model);
  nn::add_lora(model, [](const std::string& key) { return key == "up"; });
  model.conv.bias.requires_grad_();
  tl::io::save_lora(model, folder / "adapter");
  const tl::io::SafetensorsReader file(folder / "adapter/adapter_model.safetensors");
  CHECK(!file.contains("base_model.model.conv.weight_scale"));
  CHECK(doubles(file.get("base_model.model.conv.weight")) == values_in(model.conv.weight));
}

TEST_CASE("gradients pass through a quantised layer, so adapters can be trained on it") {
  nn::Linear<> layer(32, 20);
  nn::quantize(layer);
  const auto x = tl::randn({6, 32}).requires_grad_();
  tl::sum(layer(x)).backward();
  CHECK_CLOSE(x.grad(), doubles(tl::broadcast_to(tl::sum(layer.weight, 0), {6, 32})));
  nn::add_lora(layer);
  tl::sum(layer(x)).backward();
  std::int64_t trained = 0;
  nn::for_each_parameter(layer,
                         [&](const std::string& /*key*/, const auto& each) { trained += each.grad().defined(); });
  CHECK(trained == 2);

  tl::optim::Sgd(layer, {.lr = 1e-5}).step();
  const Values adapted = doubles(layer.effective_weight());
  CHECK(adapted != values_in(layer.weight));
  nn::merge_lora(layer);
  CHECK(!nn::is_quantized(layer.weight));
  CHECK(values_in(layer.weight) == adapted);
}

TEST_CASE("a quantised model is saved in int8, and loads exactly into a quantised model or a float one") {
  const TemporaryFolder folder;
  EveryLayer model;
  tl::io::save(model, folder / "float");
  nn::quantize(model);
  tl::io::save(model, folder / "int8");
  const tl::io::SafetensorsReader file(folder / "int8");
  CHECK(file.dtype("conv.weight") == "int8");
  CHECK(file.shape("conv.weight") == tl::Shape{48, 64, 3});
  CHECK(file.shape("conv.weight_scale") == tl::Shape{48});
  CHECK(file.bytes() < tl::io::SafetensorsReader(folder / "float").bytes() / 3);
  const auto by_hand =
      tl::cast<float>(file.get<std::int8_t>("conv.weight")) * file.get("conv.weight_scale").reshape({48, 1, 1});
  CHECK(doubles(by_hand) == values_in(model.conv.weight));

  for (const char* name : {"int8", "float"}) {
    EveryLayer other;
    nn::quantize(other);
    (void)other.up.weight.data();
    tl::io::load(other, folder / name);
    CHECK(doubles(other.result()) == doubles(model.result()));
    CHECK(doubles(other.up.weight) == values_in(model.up.weight));
    CHECK(is_packed(other.conv.weight));
  }
  auto plain = tl::io::load<EveryLayer>(folder / "int8");
  CHECK(!nn::is_quantized(plain.conv.weight));
  CHECK(doubles(plain.image.weight) == values_in(model.image.weight));
  nn::pack_weights(plain);
  tl::io::load(plain, folder / "int8");
  CHECK(values_in(plain.conv.weight) == values_in(model.conv.weight));

  EveryLayer partly;
  const Values initial = doubles(partly.up.weight);
  tl::io::load(partly, folder / "int8", {.fresh = {"up.weight"}});
  CHECK(doubles(partly.up.weight) == initial);
  CHECK(doubles(partly.conv.weight) == values_in(model.conv.weight));
}

TEST_CASE("int8 weights that another program rounded without the bounds cannot overflow") {
  const TemporaryFolder folder;
  tl::io::SafetensorsWriter writer;
  writer.add("weight",
             tl::cat(std::vector{tl::full<std::int8_t>({1, 128}, 127), tl::full<std::int8_t>({1, 128}, -128)}));
  writer.add("weight_scale", tl::tensor<float>({0.5, 2}));
  writer.write(folder / "weights");
  nn::Linear<> layer(128, 2, {.bias = false});
  nn::quantize(layer);
  tl::io::load(layer, folder / "weights");
  CHECK(relative_distance(layer(tl::ones({128})), tl::tensor<float>({127 * 64, -128 * 256})) < one_layer);

  tl::io::SafetensorsWriter without_scales;
  without_scales.add("weight", tl::ones<std::int8_t>({2, 128}));
  without_scales.write(folder / "bare");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::load(layer, folder / "bare"), "weight (int8 [2, 128] in the file");
}

TEST_CASE("attention to keys and values in half equals that to the same values in float") {
  tl::manual_seed(2);
  for (const std::int64_t depth : {5, 64, 72}) {
    const auto key = tl::cast<tl::half>(tl::randn({2, 3, 300, depth})).transpose(1, 2);
    const auto value = tl::cast<tl::half>(tl::randn({2, 300, 3, depth}));
    for (const std::int32_t queries : {1, 5, 9}) {
      INFO("depth ", depth, ", queries ", queries);
      const auto query = tl::randn({2, queries, 3, depth});
      auto expected = tl::scaled_dot_product_attention(query, tl::cast<float>(key), tl::cast<float>(value),
                                                       tl::HeadLayout::time_first);
      expected.select(0, 0).fill_(0);
      const auto lengths = tl::tensor<std::int32_t>(std::vector{0, queries});
      CHECK(relative_distance(tl::detail::attend_to_half(query, key, value, lengths), expected) < 1e-6);
    }
  }
}

}  // namespace quantize_test
