#include <sys/mman.h>
#include <unistd.h>

#include <any>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <optional>
#include <tensorlab/nn/dropout.hpp>
#include <tensorlab/nn/state.hpp>
#include <tensorlab/ops/elementwise.hpp>

#include "core/support.hpp"

namespace unlisted_test {

namespace nn = tl::nn;
using tl::detail::lists_may_be_whole;

struct Gain {
  nn::Parameter<float, test::Device> weight{test::floats({2, 3})};
  TENSORLAB_MEMBERS(weight)
};

struct Stateless {
  TENSORLAB_MEMBERS()
};

template <class Extra>
struct Aggregate {
  int heads = 2;
  Extra extra;
  Gain gain;
  TENSORLAB_MEMBERS(gain)
};

template <class Extra>
struct Constructed {
  Gain gain;
  TENSORLAB_MEMBERS(gain)
  explicit Constructed(Extra given) : extra(std::move(given)) {}
  Extra extra;
};

struct Base {
  Gain first;
  TENSORLAB_MEMBERS(first)
};
struct ForgetsBase : Base {
  Gain second;
  TENSORLAB_MEMBERS(second)
};
struct InheritsList : Base {
  Gain second;
};
struct ListsBoth : Base {
  Gain second[2];
  TENSORLAB_MEMBERS(first, second)
};
struct ForgetsBaseByHand : Base {
  template <class F>
  void for_each_member(F&& /*f*/) {}
};

struct Distilled {
  Gain student, teacher;
  std::vector<Gain> judges = std::vector<Gain>(2);
  nn::Dropout always;
  TENSORLAB_MEMBERS(student)
  TENSORLAB_EXCLUDED(teacher, judges, always)
};

struct Tree {
  Gain gain;
  std::vector<Tree> children;
  TENSORLAB_MEMBERS(gain, children)
};

template <class... Extras>
constexpr int refused_when_built = (0 + ... + (lists_may_be_whole<Aggregate<Extras>>() ? 0 : 1));

template <class Module>
std::string refusal(const Module& module) {
  return test::error_of([&] { nn::count_parameters(module); });
}

const std::string remedy = "; add the member to TENSORLAB_MEMBERS, or to TENSORLAB_EXCLUDED";
const std::string lost_weight = ": it holds a parameter or buffer [2] that would never be trained or saved" + remedy;

TEST_CASE("the compiler sees what an aggregate leaves out of its list") {
  CHECK(refused_when_built<Gain, nn::Dropout, nn::Buffer<float, test::Device>, std::vector<Gain>, std::array<Gain, 2>,
                           std::optional<nn::Dropout>, std::map<std::string, std::vector<Gain>>, std::unique_ptr<Gain>,
                           Tree> == 9);
  CHECK_FALSE(lists_may_be_whole<ForgetsBase>());
  CHECK_FALSE(lists_may_be_whole<InheritsList>());
}

TEST_CASE("plain data, layers without state and pointers to other models need no listing") {
  CHECK(refused_when_built<double, std::string, std::vector<float>, std::optional<int>, std::any, Stateless,
                           test::Tensor<float>, std::function<void()>, const Gain*, const Gain&, float[3]> == 0);
  const auto other = std::make_unique<Gain>();
  const std::vector<Gain> others(2);
  CHECK(nn::count_parameters(Constructed(other.get())) == 2);
  CHECK(nn::count_parameters(Constructed(std::span(others))) == 2);
  CHECK(nn::count_parameters(Constructed(std::array{test::Floats(4), test::Floats(4)})) == 2);
  CHECK(nn::count_parameters(Constructed(nn::Parameter<float, test::Device>())) == 2);
  CHECK(nn::count_parameters(ListsBoth{}) == 6);
  Tree tree;
  tree.children.resize(2);
  CHECK(nn::count_parameters(tree) == 6);
}

TEST_CASE("what a class with a constructor leaves out is refused when the module is first walked") {
  CHECK(refusal(Constructed(Gain{})) == "Constructed" + lost_weight);
  CHECK(refusal(Constructed(std::optional(Gain{}))) == "Constructed" + lost_weight);
  CHECK(refusal(Constructed(std::vector<Gain>(3))) == "Constructed" + lost_weight);
  CHECK(refusal(Aggregate<const std::vector<Gain>>{.extra = std::vector<Gain>(1)}) == "Aggregate" + lost_weight);
  CHECK(refusal(ForgetsBaseByHand{}) == "ForgetsBaseByHand" + lost_weight);
  const std::string lost_mode = ": it holds a layer, such as Dropout, that set_training would never reach" + remedy;
  CHECK(refusal(Constructed(std::vector<nn::Dropout>(1))) == "Constructed" + lost_mode);
  std::vector<Constructed<nn::Dropout>> blocks;
  blocks.emplace_back(nn::Dropout{});
  CHECK(refusal(blocks) == "Constructed at '0'" + lost_mode);
}

TEST_CASE("a parameter in any other unlisted container is refused by the first backward pass") {
  Constructed model(std::map<std::string, Gain>{});
  const Gain& hidden = model.extra["head"];
  nn::zero_grad(model);
  CHECK(test::error_of([&] {
          tl::sum(model.gain.weight * hidden.weight).backward();
        }).starts_with("backward: a parameter [2] gets a gradient, but no module lists it"));
  CHECK_FALSE(model.gain.weight.grad().defined());

  const Constructed<std::int64_t> without_containers(0);
  nn::zero_grad(without_containers);
  tl::sum(without_containers.gain.weight * hidden.weight).backward();
  CHECK_CLOSE(hidden.weight.grad(), {2, 3});

  const Gain by_itself;
  tl::sum(model.gain.weight * by_itself.weight).backward();
  CHECK_CLOSE(by_itself.weight.grad(), {2, 3});
}

TEST_CASE("a number that only lies near the heap is not taken for a container") {
  const auto hidden = std::make_unique<Gain>();
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const auto start = reinterpret_cast<std::uintptr_t>(hidden.get()) / page * page;
  std::uintptr_t unmapped = start;
  for (unsigned char resident = 0; ::mincore(std::bit_cast<void*>(unmapped), 1, &resident) == 0; unmapped += page) {
    if (unmapped - start >= 1 << 25) return test::skip("all addresses near the heap are mapped");
  }
  const Constructed model(unmapped);
  nn::zero_grad(model);
  tl::sum(model.gain.weight * hidden->weight).backward();
  CHECK_CLOSE(hidden->weight.grad(), {2, 3});
}

TEST_CASE("an excluded member is left alone") {
  Constructed opaque(test::Floats(3));
  const auto never_walked = std::make_unique<Gain>();
  Distilled model;
  CHECK(nn::count_parameters(model) == 2);
  nn::set_training(model, false);
  CHECK(model.always.training);
  nn::zero_grad(opaque);
  tl::sum(opaque.gain.weight * model.judges[1].weight).backward();
  CHECK_CLOSE(opaque.gain.weight.grad(), {2, 3});
}

TEST_CASE("a clone has the plain fields of its original") {
  Aggregate<std::vector<float>> model{.heads = 8, .extra = {1, 2}};
  const auto copy = nn::clone(model);
  CHECK(copy.heads == 8);
  CHECK(copy.extra == test::Floats{1, 2});
  CHECK(copy.gain.weight.data() != model.gain.weight.data());

  struct Options {
    std::string name;
    std::vector<std::unique_ptr<int>> owned;
    test::Tensor<float> state;
  };
  const Aggregate<Options> stateful{.extra = {.name = "first", .state = test::floats({5})}};
  const auto apart = nn::clone(stateful);
  stateful.extra.state.zero_();
  CHECK(apart.extra.name == "first");
  CHECK_CLOSE(apart.extra.state, {5});
}

TEST_CASE("a clone has the excluded members of its original, and refers to nothing in it") {
  Distilled model;
  model.judges[1].weight = test::floats({7, 8});
  model.always.p = 0.25;
  const Distilled copy = nn::clone(model);
  CHECK_CLOSE(copy.judges[1].weight, {7, 8});
  CHECK(copy.always.p == 0.25);

  const int first = 1, second = 2;
  CHECK(&nn::clone(Aggregate<const int&>{.extra = first}, {.extra = second}).extra == &second);
  using Wrapped = Aggregate<std::reference_wrapper<const int>>;
  CHECK(&nn::clone(Wrapped{.extra = first}, {.extra = second}).extra.get() == &second);
  CHECK(nn::clone(Aggregate<const int>{.extra = 3}, {.extra = 3}).extra == 3);
}

}  // namespace unlisted_test
