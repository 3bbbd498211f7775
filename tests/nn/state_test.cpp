#include <optional>
#include <tensorlab/nn/dropout.hpp>
#include <tensorlab/nn/state.hpp>

#include "support/tensors.hpp"

namespace {

template <class T, class Device>
struct StateBlock {
  tl::nn::Parameter<T, Device> weight;
  tl::nn::Buffer<std::int64_t, Device> steps;
  bool training = true;
  TENSORLAB_MEMBERS(weight, steps)

  StateBlock(std::int64_t size, int value)
      : weight(tl::full<T, Device>({size}, T(value))), steps(tl::full<std::int64_t, Device>({}, value)) {}
};

template <class T = double, class Device = test::Device>
struct StateModel {
  std::vector<StateBlock<T, Device>> blocks;
  std::optional<StateBlock<T, Device>> head;
  tl::nn::Dropout dropout;
  TENSORLAB_MEMBERS(blocks, head, dropout)

  explicit StateModel(int first = 0) {
    for (const int value : {first, first + 1}) blocks.emplace_back(2, value);
  }
};

TEST_CASE("copy_state crosses dtypes and devices, in place") {
  const StateModel<float, tl::Cpu> source(5);
  StateModel<> target;
  const double* const address = target.blocks[1].weight.data();
  tl::nn::copy_state(target, source);
  CHECK_CLOSE(target.blocks[0].weight, {5, 5});
  CHECK_CLOSE(target.blocks[1].weight, {6, 6});
  CHECK(target.blocks[1].steps.item() == 6);
  CHECK(target.blocks[1].weight.data() == address);
  CHECK(target.blocks[1].weight.requires_grad());

  StateModel<tl::half, tl::Cpu> back;
  tl::nn::copy_state(back, target);
  CHECK_CLOSE(back.blocks[1].weight, {6, 6});
}

TEST_CASE("copy_state writes nothing unless everything fits") {
  StateModel<> target;
  StateModel<> source(5);
  const auto error = [&] { return test::error_of([&] { tl::nn::copy_state(target, source); }); };
  source.head.emplace(3, 0);
  CHECK(error() == "copy_state: the target has no 'head.steps'");
  target.head.emplace(4, 0);
  CHECK(error() == "copy_state: 'head.weight' is [4] in the target, but [3] in the source");
  source.head.reset();
  CHECK(error() == "copy_state: the source has no 'head.steps'");
  target.head.reset();
  target.blocks[1].weight.tie_to(target.blocks[0].weight);
  CHECK(error() == "copy_state: 'blocks.0.weight' and 'blocks.1.weight' are tied in the target, but not in the source");
  CHECK_CLOSE(target.blocks[0].weight, {0, 0});

  source.blocks[1].weight.tie_to(source.blocks[0].weight);
  tl::nn::copy_state(target, source);
  CHECK_CLOSE(target.blocks[1].weight, {5, 5});
  StateModel<> untied;
  tl::nn::copy_state(untied, source);
  CHECK_CLOSE(untied.blocks[1].weight, {5, 5});
}

TEST_CASE("clone copies deeply, and keeps ties, freezing and modes") {
  StateModel<> original(5);
  original.blocks[1].weight.tie_to(original.blocks[0].weight);
  original.dropout.p = 0.25;
  tl::nn::set_training(original, false);

  const auto copy = tl::nn::clone(original);
  original.blocks[0].weight.detach().zero_();
  original.blocks[1].steps.zero_();
  CHECK_CLOSE(copy.blocks[1].weight, {5, 5});
  CHECK(copy.blocks[1].steps.item() == 6);
  CHECK(tl::nn::count_parameters(copy) == 2);
  CHECK(copy.dropout.p == 0.25);
  CHECK_FALSE(copy.dropout.training);
  CHECK_FALSE(copy.blocks[0].training);

  copy.blocks[1].weight.backward(test::make<double>({1, 2}, {2}));
  CHECK_CLOSE(copy.blocks[0].weight.grad(), {1, 2});
  CHECK_FALSE(original.blocks[0].weight.grad().defined());

  original.blocks[0].weight.requires_grad_(false);
  CHECK_FALSE(tl::nn::clone(original).blocks[0].weight.requires_grad());
}

TEST_CASE("clone takes constructor arguments, or one parameter") {
  const StateBlock<double, test::Device> block(3, 7);
  const auto copy = tl::nn::clone(block, {3, 0});
  CHECK_CLOSE(copy.weight, {7, 7, 7});
  CHECK(test::error_of([&] { (void)tl::nn::clone(block, {2, 0}); }) ==
        "clone: 'weight' is [2] in the target, but [3] in the source");

  const auto weight = tl::nn::clone(block.weight);
  CHECK_CLOSE(weight, {7, 7, 7});
  CHECK(weight.data() != block.weight.data());
}

}  // namespace
