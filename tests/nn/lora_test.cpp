#include <tensorlab/io/lora.hpp>
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/nn/embedding.hpp>
#include <tensorlab/nn/state.hpp>
#include <tensorlab/nn/summary.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/files.hpp"
#include "support/reference.hpp"

namespace lora_test {

namespace nn = tl::nn;
using namespace test;
using X = Tensor<float>;
using Linear = nn::Linear<float, Device>;

struct Model {
  Linear query{3, 4, {.activation = tl::Activation::relu}};
  Linear value{4, 4, {.bias = false}};
  Linear head{4, 2};
  TENSORLAB_MEMBERS(query, value, head)
  auto operator()(const auto& x) const { return head(value(query(x))); }
};

Model base_model() {
  tl::manual_seed(1);
  return {};
}

bool is_body(const std::string& key) { return key != "head"; }

/// The keys, with a star after those that are trained.
std::string keys_of(const Model& model) {
  std::string keys;
  nn::for_each_parameter(model,
                         [&](const std::string& key, const X& x) { keys += key + (x.requires_grad() ? "* " : " "); });
  return keys;
}

void randomise_trained(const Model& model) {
  nn::for_each_parameter(model, [](const std::string& /*key*/, const X& x) {
    if (x.requires_grad()) nn::init::uniform_(x, -1, 1);
  });
}

TEST_CASE("an adapted layer agrees with PyTorch") {
  for_each_float([]<class T>() {
    const auto adapted = [] {
      nn::Linear<T, Device> layer(3, 4);
      nn::add_lora(layer, {.rank = 2, .alpha = 6});
      return layer;
    };
    CHECK_AS_PYTORCH_WITHIN(3, "lora_Linear", c.loaded(adapted())(c[0]));  // three products are rounded
  });
}

TEST_CASE("adapters start without effect, train alone, and merge into the old keys") {
  Model model = base_model();
  const Padded<float> x(sample<float>({2, 5, 3}, 1), longs({5, 2}));
  const Values before = doubles(model(x).values()), weight = doubles(model.query.weight);
  tl::optim::Adam older(model);

  CHECK(nn::add_lora(model, is_body, {.rank = 2, .alpha = 4}) == 2);
  CHECK(keys_of(model) ==
        "query.weight query.bias query.lora_A.weight* query.lora_B.weight* "
        "value.weight value.lora_A.weight* value.lora_B.weight* head.weight head.bias ");
  CHECK(doubles(model(x).values()) == before);
  CHECK(error_of([&] { older.step(); }).ends_with("make a new Adam"));

  tl::optim::Adam optimizer(model, {.lr = 0.02});
  Values losses;
  for (int step = 0; step < 10; ++step) {
    optimizer.zero_grad();
    const X y = nn::checkpoint(model, x).values(), loss = tl::sum(y * y);
    loss.backward();
    optimizer.step();
    losses.push_back(loss.item());
  }
  CHECK(losses.back() < losses.front() * 0.7);
  CHECK(doubles(model.query.weight) == weight);

  const Values tuned = doubles(model(x).values()), effective = doubles(model.query.effective_weight());
  CHECK(Values(tuned.end() - 6, tuned.end()) == Values(6, 0));
  CHECK(nn::summary(model, x).trainable_parameters == 30);
  Model removed = nn::clone(model);
  CHECK(doubles(removed(x).values()) == tuned);
  nn::remove_lora(removed);
  CHECK(doubles(removed(x).values()) == before);

  nn::merge_lora(model);
  CHECK(keys_of(model) == "query.weight query.bias value.weight head.weight head.bias ");
  CHECK(doubles(model.query.weight) == effective);
  CHECK_CLOSE(model(x).values(), tuned);
  CHECK(error_of([&] { optimizer.step(); }).ends_with("make a new Adam"));
}

TEST_CASE("an adapter's dropout acts only on its own input, and only in training") {
  Model model = base_model();
  const X x = sample<float>({4, 3}, 1);
  const Values before = doubles(model(x));
  nn::set_training(model, false);
  nn::add_lora(model, {.dropout = 1});
  randomise_trained(model);
  CHECK(doubles(model(x)) != before);
  nn::set_training(model, true);
  CHECK(doubles(model(x)) == before);
}

TEST_CASE("a graphed step trains adapters as op by op, and sees when they go") {
  const X x = sample<float>({4, 3}, 1);
  std::vector<Values> results;
  for (const int max_graphs : {0, 4}) {
    Model model = base_model();
    nn::add_lora(model, is_body, {.rank = 2, .dropout = 0.25});
    tl::optim::Adam optimizer(model, {.lr = 0.02});
    const auto train = [&](const X& input) {
      optimizer.zero_grad();
      tl::sum(model(input)).backward();
      optimizer.step();
    };
    auto step = tl::train::graphed<Device>(train, {.max_graphs = max_graphs});
    for (int i = 0; i < 5; ++i) step(x);
    CHECK(step.graph_count() ==
          (max_graphs > 0 && tl::detail::has_graphs<Device> && tl::detail::caching_enabled() ? 1 : 0));
    nn::merge_lora(model);
    results.push_back(doubles(model(x)));
    CHECK(error_of([&] { step(x); }).starts_with("backward: "));  // all is frozen, which a replay would not see
  }
  CHECK(results[0] == results[1]);
}

TEST_CASE("adapters resume from the weights and the optimizer's state") {
  const TemporaryFolder folder;
  const X x = sample<float>({4, 3}, 1);
  const auto step = [&](const Model& model, tl::optim::Adam& optimizer) {
    optimizer.zero_grad();
    tl::sum(model(x)).backward();
    optimizer.step();
    return doubles(model(x));
  };
  Model first, second;
  nn::add_lora(first, is_body);
  nn::add_lora(second, is_body);
  tl::optim::Adam optimizer(first), resumed(second);
  step(first, optimizer);
  tl::io::save(first, folder / "weights");
  tl::io::save(optimizer.state(first), folder / "optimizer");
  tl::io::load(second, folder / "weights");
  auto state = resumed.state(second);
  tl::io::load(state, folder / "optimizer");
  CHECK(step(second, resumed) == step(first, optimizer));
}

struct Tied {
  nn::Embedding<float, Device> embedding{4, 3};
  Linear head{3, 4};
  struct Scaled : Linear {
    using Linear::Linear;
  } scaled{3, 3};
  TENSORLAB_MEMBERS(embedding, head, scaled)
};

TEST_CASE("what cannot be adapted or merged is refused, and the model stays as it was") {
  Model model;
  const std::string keys = keys_of(model);
  CHECK_ERROR(nn::add_lora(model, [](const std::string& key) { return key == "q_proj"; }),
              "add_lora: the predicate chose none of the model's linear layers, whose keys are like 'query'");
  CHECK(error_of([&] { nn::add_lora(model, {.rank = 0}); }).starts_with("add_lora: rank must be at least 1"));
  CHECK_ERROR(nn::merge_lora(model), "merge_lora: the model has no adapters");
  CHECK(keys_of(model) == keys);
  nn::add_lora(model.head);
  CHECK_ERROR(nn::add_lora(model), "add_lora: 'head' already has a LoRA adapter, and cannot take an adapter");
  CHECK(model.query.weight.requires_grad());

  Tied tied;
  tied.head.weight.tie_to(tied.embedding.weight);
  CHECK(error_of([&] { nn::add_lora(tied); }).starts_with("add_lora: 'scaled' derives from nn::Linear"));
  nn::add_lora(tied, [](const std::string& key) { return key == "head"; });
  CHECK(error_of([&] { nn::merge_lora(tied); }).starts_with("merge_lora: the weight of 'head' is tied to another"));
  tied.head.weight = nn::clone(tied.head.weight);
  CHECK_NOTHROW(nn::merge_lora(tied));
}

TEST_CASE("adapters are saved alone with PEFT's keys, and load into the base model") {
  const TemporaryFolder folder;
  const X x = sample<float>({4, 3}, 1);
  Model tuned = base_model();
  nn::add_lora(tuned.query, {.rank = 2, .alpha = 5});
  nn::add_lora(tuned, [](const std::string& key) { return key == "value"; }, {.rank = 4, .use_rslora = true});
  nn::requires_grad_(tuned.head);
  randomise_trained(tuned);
  tl::io::save_lora(tuned, folder / "adapter");
  CHECK(tl::io::SafetensorsReader(folder / "adapter/adapter_model.safetensors").keys() ==
        std::vector<std::string>{"base_model.model.head.bias", "base_model.model.head.weight",
                                 "base_model.model.query.lora_A.weight", "base_model.model.query.lora_B.weight",
                                 "base_model.model.value.lora_A.weight", "base_model.model.value.lora_B.weight"});

  Model model = base_model();
  tl::io::load_lora(model, folder / "adapter");
  CHECK(keys_of(model) == keys_of(tuned));
  CHECK(doubles(model(x)) == doubles(tuned(x)));

  tl::optim::Adam optimizer(model);
  randomise_trained(model);
  tl::io::load_lora(model, folder / "adapter");
  CHECK(doubles(model(x)) == doubles(tuned(x)));
  CHECK_NOTHROW(optimizer.step());
}

TEST_CASE("a folder of adapters that does not fit is refused, and the model stays as it was") {
  const TemporaryFolder folder;
  Model model;
  const std::string keys = keys_of(model);
  const auto load = [&](const std::string& layer, const tl::Shape& a, const tl::Shape& b, const std::string& settings) {
    tl::io::SafetensorsWriter writer;
    writer.add("base_model.model." + layer + ".lora_A.weight", tl::ones(a));
    if (b.rank() > 0) writer.add("base_model.model." + layer + ".lora_B.weight", tl::ones(b));
    writer.write(folder / "adapter_model.safetensors");
    folder.write("adapter_config.json", R"({"peft_type": "LORA")" + settings + '}');
    tl::io::load_lora(model, folder.path());
  };
  CHECK_THROWS_SAYING(tl::FileError, load("key", {2, 3}, {4, 2}, ""),
                      "has an adapter for 'key', which is no nn::Linear");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 9}, {4, 2}, ""), "but its layer's weight is [4, 3]");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {4, 1}, ""), "different: base_model.model.query.lora_B");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {}, ""), "missing: base_model.model.query.lora_B.weight");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {4, 2}, R"(, "use_dora": true)"),
                      "adapter_config.json: \"use_dora\" is not supported");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {4, 2}, R"(, "init_lora_weights": "pissa")"), "is pissa");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {4, 2}, R"(, "alpha_pattern": {"q.*": 1})"), "expression");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {4, 2}, R"(, "r": 4)"),
                      "adapter_config.json: \"r\" is 4, but 'query' has the rank 2");
  CHECK_THROWS_SAYING(tl::FileError, load("query", {2, 3}, {4, 2}, R"(, "modules_to_save": ["score", "head"])"),
                      "missing: base_model.model.head.weight");
  std::filesystem::rename(folder / "adapter_model.safetensors", folder / "adapter_model.bin");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::load_lora(model, folder.path()), "adapter_model.bin, a Python pickle");
  CHECK(keys_of(model) == keys);

  load("query", {2, 3}, {4, 2}, R"(, "lora_alpha": 1, "alpha_pattern": {"uery": 2, "query": 3})");
  CHECK_CLOSE(model.query.effective_weight() - model.query.weight, Values(12, 3));
}

TEST_CASE("a bias that PEFT trained beside an adapter is loaded, and stays trained") {
  const TemporaryFolder folder;
  tl::io::SafetensorsWriter writer;
  writer.add("base_model.model.query.lora_A.weight", tl::ones({2, 3}));
  writer.add("base_model.model.query.lora_B.weight", tl::ones({4, 2}));
  writer.add("base_model.model.query.base_layer.bias", tl::full({4}, 7));
  writer.write(folder / "adapter_model.safetensors");
  folder.write("adapter_config.json", R"({"peft_type": "LORA", "r": 2, "bias": "lora_only"})");
  Model model;
  tl::io::load_lora(model, folder.path());
  CHECK_CLOSE(model.query.bias, Values(4, 7));
  CHECK(keys_of(model) ==
        "query.weight query.bias* query.lora_A.weight* query.lora_B.weight* value.weight head.weight head.bias ");
}

}  // namespace lora_test
