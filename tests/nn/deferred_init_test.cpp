#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/nn/conv.hpp>
#include <tensorlab/nn/embedding.hpp>
#include <tensorlab/nn/linear.hpp>
#include <tensorlab/nn/weight_norm.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace deferred_init_test {

namespace nn = tl::nn;
using namespace test;
using Linear = nn::Linear<float, Device>;

/// Its constructor does what constructors do to new weights.
struct Model {
  nn::Embedding<float, Device> embedding{5, 3, {.padding_idx = -1}};
  nn::Conv1d<float, Device> conv = nn::weight_norm(nn::Conv1d<float, Device>(3, 4, {.kernel = 2}));
  Linear redrawn{4, 4}, scaled{4, 4}, patched{4, 4}, teacher{4, 4}, head;
  TENSORLAB_MEMBERS(embedding, conv, redrawn, scaled, patched, head)
  TENSORLAB_EXCLUDED(teacher)

  explicit Model(int classes) : head(4, classes) {
    nn::init::kaiming_normal_(redrawn.weight);
    scaled.weight = scaled.weight * 0.5;
    nn::init::normal_(patched.weight.select(0, 1));
    nn::init::zeros_(patched.bias.slice(0, 0, 2));
  }
};

std::vector<Values> weights_of(const Model& model) {
  std::vector<Values> weights{doubles(model.teacher.weight)};
  nn::for_each_tensor(model, [&](const std::string& /*key*/, const auto& x) { weights.push_back(doubles(x)); });
  return weights;
}

bool is_waiting(const Tensor<float>& x) { return x.handle()->storage->deferred != nullptr; }

TEST_CASE("io::load<Model> gives the bits that building and then loading gives, whatever the file leaves out") {
  const TemporaryFolder folder;
  tl::io::save(Model(2), folder / "weights");
  for (const auto& [classes, fresh] : {std::pair<int, std::string>(7, "head.*"), {7, "*"}, {2, "patched.bias"}}) {
    INFO(fresh);
    tl::manual_seed(5);
    Model built(classes);
    tl::io::load(built, folder / "weights", {.fresh = {fresh}});
    const Values next = doubles(tl::rand<float, Device>({2}));

    tl::manual_seed(5);
    const auto loaded = tl::io::load<Model>(folder / "weights", {.fresh = {fresh}}, classes);
    CHECK(!is_waiting(loaded.head.weight));
    CHECK(!is_waiting(loaded.teacher.weight));
    CHECK(weights_of(loaded) == weights_of(built));
    CHECK(doubles(tl::rand<float, Device>({2})) == next);
  }
  CHECK(tl::io::load<Model>(folder / "weights", 2).head.weight.size(0) == 2);
  CHECK_THROWS_SAYING(tl::FileError, tl::io::load<Model>(folder / "weights", 3), "different: head.weight");
}

TEST_CASE("a weight that is loaded is never drawn") {
  const TemporaryFolder folder;
  tl::io::save(Model(2), folder / "weights");
  nn::with_deferred_init([&] {
    Model model = nn::with_deferred_init([] { return Model(2); });
    std::string drawn;
    nn::for_each_tensor(model, [&](const std::string& key, const auto& x) { drawn += is_waiting(x) ? "" : key + ' '; });
    CHECK(drawn == "scaled.weight patched.bias ");

    bool has_run = false;
    const auto note = [](const tl::detail::Handle& /*target*/, const tl::detail::Handle& /*source*/, const void* flag) {
      **static_cast<bool* const*>(flag) = true;
    };
    tl::detail::fill_or_defer(model.head.weight, note, {}, &has_run);
    tl::io::load(model, folder / "weights");
    CHECK(!is_waiting(model.head.weight));
    CHECK(!has_run);
  });
}

TEST_CASE("a layer that outlives a failed load has its initial values") {
  tl::manual_seed(5);
  const Linear expected(3, 2);
  tl::manual_seed(5);
  std::optional<Linear> layer;
  const auto build_and_load = [&] { tl::io::load(layer.emplace(3, 2), "/no/such/file"); };
  CHECK_THROWS_AS(nn::with_deferred_init(build_and_load), tl::FileError);
  CHECK(doubles(layer->weight) == doubles(expected.weight));
  CHECK(!is_waiting(Linear(3, 2).weight));
}

}  // namespace deferred_init_test
