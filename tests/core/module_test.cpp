#include <array>
#include <map>
#include <memory>
#include <optional>
#include <tensorlab/nn/module.hpp>

#include "core/support.hpp"
#include "core/user_op.hpp"

namespace module_test {

namespace nn = tl::nn;
using Keys = std::vector<std::string>;
using Parameter = nn::Parameter<float, test::Device>;

struct Gain {
  Parameter weight{test::floats({2, 3})};
  Parameter bias;
  nn::Buffer<std::int64_t, test::Device> calls{test::longs({0})};
  bool training = true;
  TENSORLAB_MEMBERS(weight, bias, calls)
};

struct Stateless {
  TENSORLAB_MEMBERS()
};

struct Renamed {
  Parameter value{test::floats({1})};
  template <class F>
  void for_each_member(F&& f) {
    f("gamma", value);
  }
};

struct Network {
  std::vector<Gain> layers = std::vector<Gain>(2);
  std::array<Renamed, 1> norms;
  std::optional<Gain> head;
  Stateless activation;
  TENSORLAB_MEMBERS(layers, norms, head, activation)
};

static_assert(!std::is_copy_constructible_v<Gain> && !std::is_copy_assignable_v<Gain>);
static_assert(std::is_nothrow_move_constructible_v<Gain>);

Keys parameter_keys(const Network& network) {
  Keys keys;
  nn::for_each_parameter(network, [&](const std::string& key, const Parameter& /*value*/) { keys.push_back(key); });
  return keys;
}

struct Tagged : Parameter {
  using Parameter::Parameter;
  int tag = 7;
};

struct Typed {
  std::map<std::string, std::unique_ptr<Gain>> gains;
  Gain teacher;
  TENSORLAB_MEMBERS(gains)
  TENSORLAB_EXCLUDED(teacher)
};

struct Tree {
  Parameter value{test::floats({1})};
  std::vector<Tree> children;
  TENSORLAB_MEMBERS(value, children)
};

struct WithTagged {
  Tagged scale{test::floats({1})};
  TENSORLAB_MEMBERS(scale)
};

struct Misreported {
  Parameter value{test::floats({1})};
  nn::Buffer<std::int64_t, test::Device> calls{test::longs({0})};
  template <class F>
  void for_each_member(F&& f) {
    f("value", value), f("calls", calls);
  }
  TENSORLAB_MEMBER_TYPES(value)
};

struct Constant {
  const Parameter value{test::floats({1})};
  TENSORLAB_MEMBERS(value)
};

struct Extended : Stateless {
  nn::Buffer<std::int64_t, test::Device> calls{test::longs({0})};
  template <class F>
  void for_each_member(F&& f) {
    f("calls", calls);
  }
};

TEST_CASE("tensors keep their types, whether or not the lists give them") {
  using Counter = nn::Buffer<std::int64_t, test::Device>;
  static_assert(std::is_same_v<tl::detail::TensorTypes<Typed>, tl::Types<Parameter, Counter>>);
  static_assert(tl::detail::TensorTypes<Network>::contains<tl::detail::UnknownTensors>);
  Typed typed;
  typed.gains["a"] = std::make_unique<Gain>();
  typed.gains["b"] = std::make_unique<Gain>();
  typed.gains["b"]->weight.tie_to(typed.gains["a"]->weight);
  Keys keys;
  nn::for_each_tensor(typed, [&]<class X>(const std::string& key, X& tensor) {
    keys.push_back(key);
    CHECK(std::is_same_v<X, Counter> == key.ends_with("calls"));
    if constexpr (std::is_same_v<X, Parameter>) CHECK(&tensor == &typed.gains["a"]->weight);
  });
  CHECK(keys == Keys{"gains.a.weight", "gains.a.calls", "gains.b.calls"});

  Tree tree;
  tree.children.resize(1);
  keys.clear();
  nn::for_each_parameter(tree, [&](const std::string& key, const Parameter& /*value*/) { keys.push_back(key); });
  CHECK(keys == Keys{"value", "children.0.value"});

  int tag = 0;
  const WithTagged tagged;
  nn::for_each_parameter(tagged, [&](const std::string& /*key*/, const Tagged& value) { tag = value.tag; });
  CHECK(tag == 7);

  Constant constant;
  bool is_const = false;
  nn::for_each_tensor(constant, [&]<class X>(const std::string& /*key*/, X& /*x*/) { is_const = std::is_const_v<X>; });
  CHECK(is_const);

  Extended extended;
  keys.clear();
  nn::for_each_tensor(extended, [&](const std::string& key, const Counter& /*x*/) { keys.push_back(key); });
  CHECK(keys == Keys{"calls"});

  CHECK_THROWS_WITH(nn::zero_grad(Misreported()), doctest::Contains("the type of calls is not among"));
}

TEST_CASE("members are walked by PyTorch's keys, without those that are absent") {
  Network network;
  CHECK(parameter_keys(network) == Keys{"layers.0.weight", "layers.1.weight", "norms.0.gamma"});
  CHECK(nn::count_parameters(network) == 5);
  network.layers.clear();
  network.head.emplace().bias = test::floats({1});
  Keys keys;
  nn::for_each_tensor(network, [&](const std::string& key, const auto& /*value*/) { keys.push_back(key); });
  CHECK(keys == Keys{"norms.0.gamma", "head.weight", "head.bias", "head.calls"});
}

TEST_CASE("a parameter is a dense leaf of its own") {
  const auto source = test::counting({2, 4}).requires_grad_();
  const Parameter strided{source.slice(1, 0, 4, 2)};
  CHECK(strided.is_contiguous());
  strided.backward(test::counting({2, 2}));
  CHECK(strided.grad().defined());
  CHECK_FALSE(source.grad().defined());
  CHECK_FALSE(nn::Buffer<float, test::Device>{source}.requires_grad());
}

TEST_CASE("a tied weight is listed once, and collects both gradients") {
  Network network;
  auto& first = network.layers[0].weight;
  auto& second = network.layers[1].weight;
  second.tie_to(first);
  CHECK(parameter_keys(network) == Keys{"layers.0.weight", "norms.0.gamma"});
  user::times<float, test::Device>(first, second).backward(test::floats({1, 1}));
  CHECK(first.grad().to_vector() == test::Floats{4, 6});
  nn::zero_grad(network);
  CHECK_FALSE(second.grad().defined());
  CHECK_REFUSED(ShapeError, first.tie_to(network.norms[0].value), "tie_to: a parameter [2] cannot be tied to [1]");
}

TEST_CASE("set_training reaches every module that has a mode") {
  Network network;
  const Gain& head = network.head.emplace();
  nn::set_training(network, false);
  CHECK_FALSE(network.layers[1].training);
  CHECK_FALSE(head.training);
  nn::set_training(network, true);
  CHECK(head.training);
}

}  // namespace module_test
